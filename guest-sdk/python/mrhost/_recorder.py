"""The test kit's host, which keeps what a task writes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ._kinds import Tag
from ._row import Row
from ._values import to_bytes
from ._writer import Pair, Writer, admit


@dataclass
class Output:
    """What was written, as the next stage receives it. Counters are by group, then by name."""

    pairs: list[tuple[Any, Any]] = field(default_factory=list)
    named: dict[str, list[tuple[Any, Any]]] = field(default_factory=dict)
    counters: dict[str, dict[str, int]] = field(default_factory=dict)
    status: str | None = None


def received(side: str, items: Iterable[Any]) -> list[Any]:
    """Returns keys or values as a job gets them, in the one kind that holds them all."""
    kind, copies = None, []
    for item in items:
        kind, copy = admit(side, item, kind)
        copies.append(copy)
    copies = [admit(side, copy, kind)[1] for copy in copies]
    # A tuple of no fields is no column, and a tuple of one field is that field's.
    if kind and kind.tag == Tag.FIELDS and len(kind.children) < 2:
        return [copy[0] if copy else None for copy in copies]
    if kind and kind.tag == Tag.FIELDS:
        return [tuple(copy) for copy in copies]
    return copies


def as_pairs(records: Iterable[Any]) -> Iterator[Pair]:
    """Yields a test's lines, rows or pairs as a mapper gets them."""
    offset = 0
    for number, record in enumerate(records):
        value: Any
        if isinstance(record, str):
            key, value = offset, record
            offset += len(to_bytes(record)) + 1
        else:
            key, value = (number, record) if isinstance(record, Row) else record
        yield received("key", [key])[0], received("value", [value])[0]


class PairList(Writer):
    def __init__(self) -> None:
        self._pairs: list[Pair] = []

    def add(self, pair: object) -> None:
        self._pairs.append(self.admit(pair))

    def pairs(self) -> list[Pair]:
        keys = received("key", (key for key, _ in self._pairs))
        values = received("value", (value for _, value in self._pairs))
        return list(zip(keys, values, strict=True))


class Recorder:
    """Stands in for the host of a job that has one task."""

    def __init__(self, path: str | None = None, name: str | None = None) -> None:
        self.path = path
        self.name = name
        self._output = Output()
        self._writers: dict[str | None, PairList] = {}

    def take_pairs(self) -> list[Pair]:
        """Ends a stage."""
        return self._writers.pop(None, PairList()).pairs()

    def output(self, pairs: list[Pair]) -> Output:
        self._output.pairs = pairs
        for name, writer in self._writers.items():
            if name is not None and writer.kinds:
                self._output.named[name] = writer.pairs()
        return self._output

    def writer(self, output: str | None) -> Writer:
        return self._writers.setdefault(output, PairList())

    def more_items(self) -> None:
        return None

    def increment(self, group: str, counter: str, amount: int) -> None:
        counters = self._output.counters.setdefault(group, {})
        counters[counter] = counters.get(counter, 0) + amount

    def status(self, message: str) -> None:
        self._output.status = message

    def input_path(self) -> str | None:
        return self.path

    def input_name(self) -> str | None:
        return self.name

    def task_index(self) -> int:
        return 0

    def task_count(self) -> int:
        return 1

    def round(self) -> int:
        return 1

    def trace(self, index: int) -> None:
        """Only the real host looks for a failing record."""
