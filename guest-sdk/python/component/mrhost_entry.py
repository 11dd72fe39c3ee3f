"""The component's exports: the job's contract on one side, and the SDK's `Task` on the other."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from mrhost._columns import Batch, Column
from mrhost._driver import settings_of
from mrhost._task import Task
from mrhost_abi import host_function
from mrhost_program import describe, flush_streams, load_job, run_script

CASES = {str: "text", bytes: "bytes", int: "integers", float: "floats"}
KINDS = {case: kind for kind, case in CASES.items()}


def lift(fields: list[Any]) -> list[Column]:
    return [
        Column(KINDS[case], *data) if isinstance(data, tuple) else Column(KINDS[case], data)
        for case, data in fields
    ]


def lift_pairs(pairs: Any) -> Batch:
    length, keys, values = pairs
    return Batch(length, lift(keys), lift(values))


def lower(columns: list[Column]) -> list[Any]:
    return [
        (CASES[kind], (data, ends) if kind in (str, bytes) else data)
        for kind, data, ends in columns
    ]


def lower_pairs(batch: Batch) -> Any:
    return batch.length, lower(batch.keys), lower(batch.values)


write = host_function("context#write")
write_named = host_function("context#write-named")
more_items = host_function("context#more-items")
# A job may ask for each record, and the answers hold for a whole call.
input_path = cache(host_function("context#input-path"))
input_name = cache(host_function("context#input-name"))


class Context:
    increment = staticmethod(host_function("context#increment"))
    status = staticmethod(host_function("context#status"))
    trace = staticmethod(host_function("context#trace"))
    input_path = staticmethod(input_path)
    input_name = staticmethod(input_name)

    def write(self, batch: Batch) -> None:
        write(lower_pairs(batch))

    def write_named(self, output: str, batch: Batch) -> None:
        write_named(output, lower_pairs(batch))

    def more_items(self) -> Batch | None:
        pairs = more_items()
        return None if pairs is None else lift_pairs(pairs)


def export(function: Callable[..., Any], blame: Callable[[str], object] = str) -> Any:
    """Gives `function` the contract's result type, with any exception as its error."""

    def call(*arguments: Any) -> tuple[str, Any]:
        input_path.cache_clear()
        try:
            return "ok", function(*arguments)
        except BaseException as error:
            return "err", blame(describe(error))
        finally:
            flush_streams()

    return call


class Role:
    task: Task

    def __init__(self, method: str) -> None:
        self.method = method

    def setup(self, task: tuple[int, int, list[tuple[str, str]], bool]) -> None:
        index, count, config, tracing = task
        self.task = Task(load_job(), self.method, Context(), dict(config), index, count, tracing)
        self.task.setup()

    def map(self, batch: Any) -> None:
        self.task.map(lift_pairs(batch))

    def reduce(self, groups: Any) -> None:
        keys, ends, items = groups
        self.task.reduce(lift(keys), ends, lift_pairs(items))

    combine = reduce

    def partition(self, keys: list[Any], length: int, partitions: int) -> list[int]:
        return self.task.partition(lift(keys), length, partitions)

    def exports(self, interface: str) -> dict[str, Any]:
        work = getattr(self, self.method)
        return {
            f"{interface}#setup": export(self.setup),
            f"{interface}#{self.method}": export(work, lambda text: (self.task.failed_at, text)),
            f"{interface}#cleanup": export(lambda: self.task.cleanup()),
        }


def defaults(config: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return settings_of(Task(load_job(), "defaults", Context(), dict(config)).job)


EXPORTS = {
    **Role("map").exports("mapper"),
    **Role("combine").exports("combiner"),
    **Role("partition").exports("partitioner"),
    **Role("reduce").exports("reducer"),
    "driver#defaults": export(defaults),
    "run#run": lambda: ("ok" if run_script() else "err", None),
}
