"""The component's exports, for componentize-py. The module's body runs once, at build time."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import mrhost_bundle
from componentize_py_types import Err
from mrhost import Job
from mrhost._columns import Batch, Column
from mrhost._driver import find_job, roles_of, settings_of
from mrhost._task import Task
from mrhost._traceback import explain
from wit_world.imports import context, types

# `mrhost build` gives these folders in this order, and componentize-py numbers them.
SDK, PROJECT, PACKAGES = "/0", "/1", "/2"

CASES = {
    str: types.Column_Text,
    bytes: types.Column_Bytes,
    int: types.Column_Integers,
    float: types.Column_Floats,
}
KINDS = {case: kind for kind, case in CASES.items()}


def lift(fields: list[Any]) -> list[Column]:
    return [
        Column(KINDS[type(field)], field.value.data, field.value.ends)
        if isinstance(field.value, types.Strings)
        else Column(KINDS[type(field)], field.value)
        for field in fields
    ]


def lift_pairs(pairs: Any) -> Batch:
    return Batch(pairs.length, lift(pairs.keys), lift(pairs.values))


def lower(columns: list[Column]) -> list[Any]:
    return [
        CASES[kind](types.Strings(data, ends) if kind in (str, bytes) else data)
        for kind, data, ends in columns
    ]


def lower_pairs(batch: Batch) -> Any:
    return types.Pairs(batch.length, lower(batch.keys), lower(batch.values))


class Context:
    increment = staticmethod(context.increment)
    status = staticmethod(context.status)
    input_path = staticmethod(context.input_path)
    input_name = staticmethod(context.input_name)
    trace = staticmethod(context.trace)

    def write(self, batch: Batch) -> None:
        context.write(lower_pairs(batch))

    def write_named(self, output: str, batch: Batch) -> None:
        context.write_named(output, lower_pairs(batch))

    def more_items(self) -> Batch | None:
        pairs = context.more_items()
        return None if pairs is None else lift_pairs(pairs)


@contextmanager
def reporting(wrap: Callable[[str], object] = str) -> Iterator[None]:
    """Turns any exception into the export's error."""
    try:
        yield
    except BaseException as error:
        raise Err(wrap(explain(error, f"{SDK}/"))) from None
    finally:
        for stream in STREAMS:
            if not stream.closed:
                stream.flush()


def reseed() -> None:
    """Otherwise every task of every run would go on from the state in the snapshot."""
    if "random" in sys.modules:
        sys.modules["random"].seed()


# componentize-py makes an object for each call, so a role's state lives here.
TASKS: dict[str, Task] = {}


class Role:
    method: str

    def setup(self, task: Any) -> None:
        with reporting():
            reseed()
            config = dict(task.config)
            TASKS[self.method] = Task(
                JOB, self.method, Context(), config, task.index, task.count, task.tracing
            )
            TASKS[self.method].setup()

    def cleanup(self) -> None:
        with reporting():
            TASKS[self.method].cleanup()

    def failure(self, message: str) -> object:
        return types.Failure(TASKS[self.method].failed_at, message)


class Mapper(Role):
    method = "map"

    def map(self, batch: Any) -> None:
        with reporting(self.failure):
            TASKS[self.method].map(lift_pairs(batch))


class Reducer(Role):
    method = "reduce"

    def reduce(self, batch: Any) -> None:
        with reporting(self.failure):
            TASKS[self.method].reduce(lift(batch.keys), batch.ends, lift_pairs(batch.items))


class Combiner(Reducer):
    method = "combine"
    combine = Reducer.reduce


class Partitioner(Role):
    method = "partition"

    def partition(self, keys: list[Any], length: int, partitions: int) -> list[int]:
        with reporting(self.failure):
            return TASKS[self.method].partition(lift(keys), length, partitions)


class Driver:
    def defaults(self, config: list[tuple[str, str]]) -> list[tuple[str, str]]:
        with reporting():
            reseed()
            return settings_of(Task(JOB, "defaults", Context(), dict(config)).job)


def load_job() -> type[Job]:
    mrhost_bundle.Bundle([sys.prefix, PROJECT, PACKAGES]).install()
    # Compiling these on first use would cost every task tens of milliseconds.
    for module in "_strptime", "encodings.utf_8_sig", "encodings.latin_1":
        import_module(module)
    try:
        job = find_job(import_module("job"))
        roles_of(job)
    except BaseException as error:
        # `mrhost build` shows this file in place of componentize-py's own account.
        with open(os.path.join(SDK, "error.txt"), "w", encoding="utf-8") as file:
            file.write(explain(error, f"{SDK}/"))
        raise SystemExit(1) from None
    return job


# The interpreter's unbuffered streams lose the rest of a long line after a short write.
STREAMS = sys.stdout, sys.stderr = [
    io.TextIOWrapper(
        io.BufferedWriter(io.FileIO(descriptor, "w", closefd=False)),
        encoding="utf-8",
        errors="backslashreplace",
        line_buffering=True,
    )
    for descriptor in (1, 2)
]
JOB = load_job()

# The collector must neither copy the snapshot's pages nor run for every batch of pairs.
gc.collect()
gc.freeze()
gc.set_threshold(20_000)
