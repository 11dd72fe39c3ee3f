"""Runs one role of a job in a unit test, with the checks on types that a real run has.

An exception from the job passes through. Side files are opened from the current folder.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ._columns import Batch, Column, decode, encode, shape_of
from ._driver import roles_of
from ._job import Job
from ._task import Task

__all__ = ["Output", "run_combine", "run_map", "run_reduce"]


@dataclass
class Output:
    """What a task wrote. Counters are by group, then by name."""

    pairs: list[tuple[Any, Any]] = field(default_factory=list)
    named: dict[str, list[tuple[Any, Any]]] = field(default_factory=dict)
    counters: dict[str, dict[str, int]] = field(default_factory=dict)
    status: str | None = None


def run_map(
    job: type[Job],
    records: Iterable[str | tuple[Any, Any]],
    *,
    config: Mapping[str, str] | None = None,
    input_path: str | None = None,
    input_name: str | None = None,
) -> Output:
    """Runs setup, `map` and cleanup. A record is a line of text or a `(key, value)` pair."""

    def feed(task: Task) -> None:
        offset = 0
        for record in records:
            key, value = (offset, record) if isinstance(record, str) else record
            task.map(Batch(1, _columns([key]), _columns([value])))
            if isinstance(record, str):
                offset += len(record.encode("utf-8", "surrogateescape")) + 1

    return _run(job, "map", _Recorder(Output(), input_path, input_name), config, feed)


def run_reduce(
    job: type[Job], groups: Iterable[Sequence[Any]], *, config: Mapping[str, str] | None = None
) -> Output:
    """Runs setup, `reduce` and cleanup. A group is `(key, values)`, and maybe the full keys."""
    return _run(job, "reduce", _Recorder(Output()), config, lambda task: _reduce(task, groups))


def run_combine(
    job: type[Job], groups: Iterable[Sequence[Any]], *, config: Mapping[str, str] | None = None
) -> Output:
    """As `run_reduce`, for `combine`."""
    return _run(job, "combine", _Recorder(Output()), config, lambda task: _reduce(task, groups))


def _run(
    job: type[Job],
    method: str,
    host: _Recorder,
    config: Mapping[str, str] | None,
    feed: Callable[[Task], None],
) -> Output:
    roles_of(job)
    task = Task(job, method, host, config or {})
    task.setup()
    try:
        feed(task)
    finally:
        task.cleanup()
    return host.output


def _reduce(task: Task, groups: Iterable[Sequence[Any]]) -> None:
    for key, values, *rest in groups:
        values = list(values)
        full_keys = _columns(list(rest[0])) if rest else []
        task.reduce(_columns([key]), [len(values)], Batch(len(values), full_keys, _columns(values)))


def _columns(items: list[Any]) -> list[Column]:
    return encode(shape_of(items[0]), items) if items else []


def _pairs(batch: Batch) -> Iterable[tuple[Any, Any]]:
    return zip(decode(batch.keys, batch.length), decode(batch.values, batch.length), strict=True)


@dataclass
class _Recorder:
    output: Output
    path: str | None = None
    name: str | None = None

    def write(self, batch: Batch) -> None:
        self.output.pairs.extend(_pairs(batch))

    def write_named(self, output: str, batch: Batch) -> None:
        self.output.named.setdefault(output, []).extend(_pairs(batch))

    def more_items(self) -> Batch | None:
        return None

    def increment(self, group: str, counter: str, amount: int) -> None:
        counters = self.output.counters.setdefault(group, {})
        counters[counter] = counters.get(counter, 0) + amount

    def status(self, message: str) -> None:
        self.output.status = message

    def input_path(self) -> str | None:
        return self.path

    def input_name(self) -> str | None:
        return self.name

    def trace(self, index: int) -> None:
        """Only the real host looks for a failing record."""
