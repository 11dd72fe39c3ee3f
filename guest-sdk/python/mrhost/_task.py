"""Runs one role of a job over batches, for the real host or for a test's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from operator import itemgetter
from types import MappingProxyType
from typing import Any, Protocol

from ._columns import INTEGERS, Batch, Column, decode
from ._job import Job, Pairs, Values
from ._native import native
from ._writer import Writer


class Host(Protocol):
    """The contract's `context`."""

    def write(self, batch: Batch) -> None: ...
    def write_named(self, output: str, batch: Batch) -> None: ...
    def more_items(self) -> Batch | None: ...
    def increment(self, group: str, counter: str, amount: int) -> None: ...
    def status(self, message: str) -> None: ...
    def input_path(self) -> str | None: ...
    def input_name(self) -> str | None: ...
    def trace(self, index: int) -> None: ...


class Task:
    """`method` is the role's main method: map, combine, partition or reduce.

    The job's exceptions pass through, and `failed_at` then says which record is to blame.
    """

    def __init__(
        self,
        job_class: type[Job],
        method: str,
        host: Host,
        config: Mapping[str, str],
        index: int = 0,
        count: int = 1,
        tracing: bool = False,
    ) -> None:
        self.host = host
        self.config = MappingProxyType(dict(config))
        self.index = index
        self.count = count
        self.failed_at = 0
        self._method = method
        self._tracing = tracing
        self._output = Writer(host.write)
        self._named: dict[str, Writer] = {}
        self._counters: dict[tuple[str, str], int] = {}
        self._status: str | None = None
        self._batches_reduced = 0
        # In two steps, so that the job's `__init__` can use the task and needs no arguments.
        self.job = job_class.__new__(job_class)
        self.job._mrhost = self
        job_class.__init__(self.job)

    def setup(self) -> None:
        self._run_hook("setup")

    def cleanup(self) -> None:
        self._run_hook("cleanup")

    def map(self, batch: Batch) -> None:
        self.failed_at = 0
        keys, values = decode(batch.keys, batch.length), decode(batch.values, batch.length)
        self._feed(self.job.map, zip(keys, values, strict=True), self._tracing)

    def reduce(self, keys: list[Column], ends: list[int], items: Batch) -> None:
        self.failed_at = 0
        groups = self._groups(decode(keys, len(ends)), ends, items)
        try:
            self._feed(getattr(self.job, self._method), groups, self._tracing)
        finally:
            self._batches_reduced += 1

    def partition(self, keys: list[Column], length: int, partitions: int) -> list[int]:
        numbers = []
        for self.failed_at, key in enumerate(decode(keys, length)):
            if self._tracing:
                self.host.trace(self.failed_at)
            number = self.job.partition(key, partitions)
            if not isinstance(number, int) or not 0 <= number < partitions:
                raise ValueError(f"partition gave {number!r}, not an int in range({partitions})")
            numbers.append(int(number))
        self._flush_the_rest()
        return numbers

    def increment(self, group: str, counter: str, amount: int) -> None:
        if not (isinstance(group, str) and isinstance(counter, str) and isinstance(amount, int)):
            raise TypeError("increment takes a group and a counter as str, and an amount as int")
        total = self._counters.get((group, counter), 0) + amount
        if total not in INTEGERS:
            raise OverflowError(f"the counter {counter!r} went past 64 bits")
        self._counters[group, counter] = total

    def status(self, message: str) -> None:
        if message != self._status:
            self._status = message
            self.host.status(printable(str(message)))

    def write_named(self, output: str, key: Any, value: Any) -> None:
        writer = self._named.get(output)
        if writer is None:
            if not isinstance(output, str):
                raise TypeError(f"an output's name is a str, not {output!r}")
            writer = self._named[output] = Writer(partial(self.host.write_named, printable(output)))
        writer.add((key, value))

    def _run_hook(self, name: str) -> None:
        hook = getattr(self.job, f"{self._method}_{name}")
        self._feed(lambda _key, _value: hook(), [(None, None)], tracing=False)

    def _feed(
        self, method: Callable[[Any, Any], Pairs], records: Iterable[tuple[Any, Any]], tracing: bool
    ) -> None:
        try:
            loop = native.feed if native else feed
            loop(self, method, records, self._output, self.host.trace if tracing else None)
        finally:
            self._output.flush()
            self._flush_the_rest()

    def _flush_the_rest(self) -> None:
        for writer in self._named.values():
            writer.flush()
        for (group, counter), amount in self._counters.items():
            self.host.increment(printable(group), printable(counter), amount)
        self._counters.clear()

    def _groups(self, keys: list[Any], ends: list[int], items: Batch) -> Iterator[tuple[Any, Any]]:
        rows = _rows(items)
        has_full_keys = bool(items.keys)
        last = len(keys) - 1
        start = 0
        for index, key in enumerate(keys):
            end = ends[index]
            group: Iterator[Any] = iter(rows[start:end])
            start = end
            if index == last:
                group = chain(group, chain.from_iterable(self._more(self._batches_reduced)))
            if has_full_keys:
                yield key, Values(key, map(_second, group), group)
            else:
                yield key, Values(key, group)

    def _more(self, batch_number: int) -> Iterator[list[Any]]:
        while batch_number == self._batches_reduced:
            items = self.host.more_items()
            if items is None:
                return
            yield _rows(items)
        raise RuntimeError("a key's values are gone once its call has ended: keep list(values)")


def feed(
    task: Task,
    method: Callable[..., Pairs],
    records: Iterable[tuple[Any, ...]],
    writer: Writer,
    trace: Callable[[int], None] | None,
) -> None:
    """The loop over records. In a component, `native.feed` does the same in C."""
    for task.failed_at, record in enumerate(records):
        if trace:
            trace(task.failed_at)
        pairs = method(*record)
        for pair in () if pairs is None else pairs:
            writer.add(pair)


_second = itemgetter(1)


def _rows(items: Batch) -> list[Any]:
    """The values, each paired with its full key if the host gave those."""
    values = decode(items.values, items.length)
    if items.keys:
        return list(zip(decode(items.keys, items.length), values, strict=True))
    return values


def printable(text: str) -> str:
    """The contract's strings are UTF-8, so they cannot hold an escaped byte."""
    return text.encode("utf-8", "backslashreplace").decode()
