"""Runs one role of a job over batches, for the real host or for a test's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, repeat
from operator import itemgetter
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from ._convert import Converter
from ._file import InputFile
from ._forms import Form, batch_form, group_forms
from ._job import Job, Pairs, Values
from ._join import LastSide, inputs_of, mapper_for
from ._native import native
from ._restore import restorers
from ._values import INTEGERS
from ._writer import Pair, Writer


class Items(NamedTuple):
    """Values of a reducer's groups. `keys` has their full keys, under `group-by`."""

    keys: list[Any] | None
    values: list[Any]


class Host(Protocol):
    """The contract's `context` and `typed-context`."""

    def writer(self, output: str | None) -> Writer: ...
    def more_items(self) -> Items | None: ...
    def increment(self, group: str, counter: str, amount: int) -> None: ...
    def status(self, message: str) -> None: ...
    def input_path(self) -> str | None: ...
    def input_name(self) -> str | None: ...
    def trace(self, index: int) -> None: ...
    def task_index(self) -> int: ...
    def task_count(self) -> int: ...
    def round(self) -> int: ...


class Task:
    """`method` is the role's main method: read, map, combine, partition or reduce.

    The job's exceptions pass through, and `failed_at` then says which record is to blame.
    """

    def __init__(
        self,
        job_class: type[Job],
        method: str,
        host: Host,
        config: Mapping[str, str],
        tracing: bool = False,
    ) -> None:
        self.begin(host, tracing)
        self.config = MappingProxyType(dict(config))
        self.failed_at = 0
        self._method = method
        self._sides = len(inputs_of(job_class)) if method == "reduce" else 0
        self._batches_reduced = 0
        self._is_reading = False
        # In two steps, so that the job's `__init__` can use the task and needs no arguments.
        self.job = job_class.__new__(job_class)
        self.job._mrhost = self
        job_class.__init__(self.job)

    def begin(self, host: Host, tracing: bool) -> None:
        """Starts all that belongs to one task and not to the job's object, such as its types."""
        self.host = host
        self._tracing = tracing
        self._output = host.writer(None)
        self._named: dict[str, Writer] = {}
        self._counters: dict[tuple[str, str], int] = {}
        self._status: str | None = None

    # Each is asked for only if the job wants it, so that `--incremental` sees what a task needs.
    @cached_property
    def index(self) -> int:
        return self.host.task_index()

    @cached_property
    def count(self) -> int:
        return self.host.task_count()

    @cached_property
    def round(self) -> int:
        return self.host.round()

    def setup(self) -> None:
        self._run_hook("setup")

    def cleanup(self) -> None:
        self._run_hook("cleanup")

    def read(self, file: InputFile) -> Iterator[int]:
        """Writes one record at each step, and gives the offset that was reached before it."""
        # The mapper has an instance of its own, whose setup is the one that counts.
        for _ in self.job.map_setup() or ():
            pass
        self._counters.clear()
        self._is_reading = True
        offset, add = file._offset(), self._output.add
        for pair in self.job.read(file) or ():
            add(pair)
            yield offset
            offset = file._offset()

    def map(self, keys: list[Any], values: list[Any]) -> None:
        self._feed(self._main, self.records(keys, values), self._tracing)

    def records(self, keys: list[Any], values: list[Any]) -> Iterator[Pair]:
        return zip(self._restored(0, keys), self._restored(1, values), strict=True)

    def reduce(self, keys: list[Any], ends: Sequence[int], items: Items) -> None:
        try:
            self._feed(self._main, self.groups(keys, ends, items), self._tracing)
        finally:
            self._batches_reduced += 1

    def groups(
        self, keys: list[Any], ends: Sequence[int], items: Items
    ) -> Iterator[tuple[Any, ...]]:
        return self._joined(keys, items) if self._sides else self._groups(keys, ends, items)

    def partition(self, keys: list[Any], partitions: int) -> list[int]:
        numbers = []
        restored = self._restored(0, keys)
        for self.failed_at, key in enumerate(restored):
            if self._tracing:
                self.host.trace(self.failed_at)
            number = self.job.partition(key, partitions)
            if not isinstance(number, int) or not 0 <= number < partitions:
                raise ValueError(f"partition gave {number!r}, not an int in range({partitions})")
            numbers.append(int(number))
        self.flush()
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
            if self._is_reading:
                raise RuntimeError("read cannot call write_named: yield the record to map")
            if self._method == "read":
                return
            writer = self._named[output] = self.host.writer(printable(output))
        writer.add((key, value))

    @cached_property
    def _main_name(self) -> str:
        if self._method != "map":
            return self._method
        input_name = self.host.input_name() if inputs_of(type(self.job)) else None
        return mapper_for(type(self.job), input_name)

    @cached_property
    def _main(self) -> Any:
        """The job's method that takes the task's records."""
        return getattr(self.job, self._main_name)

    @cached_property
    def forms(self) -> list[Form | None]:
        """The forms of the batch, the group or the sides, if the method takes any as columns."""
        forms = [batch_form(self._main)] if self._method == "map" else group_forms(self._main)
        return forms if any(forms) else []

    @cached_property
    def _restorers(self) -> list[Converter | None]:
        if self._method != "partition" and self.forms and not native:
            raise TypeError("only the sandbox gives frames and arrays: test the job with run_job")
        found = restorers(self._main, self._method in ("combine", "reduce"))
        return [*found, *repeat(None, self._sides)]

    def _restored(self, side: int, items: list[Any]) -> Iterable[Any]:
        """`side` is 0 for keys, and counts from 1 for values or the sides of a join."""
        restore = self._restorers[side]
        return map(restore, items) if restore else items

    def _rows(self, items: Items) -> list[Any]:
        """The values, each paired with its full key if the host gave those."""
        values = self._restored(self._sides or 1, items.values)
        return list(values if items.keys is None else zip(items.keys, values, strict=True))

    def _run_hook(self, name: str) -> None:
        hook = getattr(self.job, f"{self._method}_{name}")
        self._feed(lambda _key, _value: hook(), [(None, None)], tracing=False)

    def _feed(
        self, method: Callable[..., Pairs], records: Iterable[tuple[Any, ...]], tracing: bool
    ) -> None:
        try:
            loop = native.feed if native else feed
            loop(self, method, records, self._output, self.host.trace if tracing else None)
        finally:
            self.flush()

    def flush(self) -> None:
        for writer in self._output, *self._named.values():
            writer.flush()
        for (group, counter), amount in self._counters.items():
            self.host.increment(printable(group), printable(counter), amount)
        self._counters.clear()

    def _groups(self, keys: list[Any], ends: Sequence[int], items: Items) -> Iterator[Pair]:
        rows = self._rows(items)
        has_full_keys = items.keys is not None
        last = len(keys) - 1
        start = 0
        for index, key in enumerate(self._restored(0, keys)):
            end = ends[index]
            group: Iterator[Any] = iter(rows[start:end])
            start = end
            if index == last:
                group = chain(group, chain.from_iterable(self._more(self._batches_reduced)))
            if has_full_keys:
                yield key, Values(key, map(_second, group), group)
            else:
                yield key, Values(key, group)

    def _joined(self, keys: list[Any], items: Items) -> Iterator[tuple[Any, ...]]:
        """The host gives one value for each key, which has a list for each side."""
        sides: list[Any] = [*zip(*items.values, strict=True)] if self._sides > 1 else [items.values]
        streams = [*map(iter, sides[-1])]
        has_values = [*map(bool, sides[-1])]
        for side, restore in enumerate(self._restorers[1 : self._sides]):
            if restore:
                sides[side] = map(list, map(map, repeat(restore), sides[side]))
        if restore := self._restorers[self._sides]:
            streams = [map(restore, stream) for stream in streams]
        streams[-1] = chain(streams[-1], chain.from_iterable(self._more(self._batches_reduced)))
        last = map(LastSide, streams, has_values)
        return zip(self._restored(0, keys), *sides[:-1], last, strict=True)

    def _more(self, batch_number: int) -> Iterator[list[Any]]:
        while batch_number == self._batches_reduced:
            items = self.host.more_items()
            if items is None:
                return
            yield self._rows(items)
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


def printable(text: str) -> str:
    """The contract's strings are UTF-8, so they cannot hold an escaped byte."""
    return text.encode("utf-8", "backslashreplace").decode()
