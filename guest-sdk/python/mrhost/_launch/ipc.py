"""Reads the Arrow IPC files that the host writes, so that a result needs no library.

Arrow's metadata is in FlatBuffers, and the numbers here come from its Schema.fbs and Message.fbs.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

NULL, INT, FLOAT, BINARY, TEXT, BOOL, DECIMAL, DATE = range(1, 9)
TIMESTAMP, LIST, STRUCT, MAP = 10, 12, 13, 17
MAGIC = b"ARROW1"
CONTINUATION = b"\xff" * 4
EPOCH = datetime(1970, 1, 1)
# This has the eight bits of each byte, from the lowest.
BITS = [tuple(bool(byte >> place & 1) for place in range(8)) for byte in range(256)]


class Table(NamedTuple):
    """A table of FlatBuffers, whose fields are found by their numbers."""

    data: bytes
    start: int

    def _read(self, code: str, at: int) -> int:
        return int(struct.unpack_from(f"<{code}", self.data, at)[0])

    def _place(self, field: int) -> int:
        """Returns where the field is, or 0 if the table lacks it."""
        slots, slot = self.start - self._read("i", self.start), 4 + 2 * field
        offset = self._read("H", slots + slot) if slot < self._read("H", slots) else 0
        return offset and self.start + offset

    def _follow(self, at: int) -> int:
        return at + self._read("I", at)

    def _vector(self, field: int) -> tuple[int, int]:
        """Returns the start of a vector's items, and their count."""
        if not (place := self._place(field)):
            return 0, 0
        return self._follow(place) + 4, self._read("I", self._follow(place))

    def number(self, field: int, code: str) -> int:
        return (place := self._place(field)) and self._read(code, place)

    def table(self, field: int) -> Table:
        return Table(self.data, self._follow(self._place(field)))

    def text(self, field: int) -> str:
        start, length = self._vector(field)
        return self.data[start : start + length].decode()

    def tables(self, field: int) -> list[Table]:
        start, count = self._vector(field)
        return [Table(self.data, self._follow(start + 4 * index)) for index in range(count)]

    def pairs(self, field: int) -> Iterator[tuple[int, int]]:
        start, count = self._vector(field)
        return struct.iter_unpack("<qq", self.data[start : start + 16 * count])


class Batch:
    """A record batch, whose columns take their nodes and buffers in turn."""

    def __init__(self, header: Table, body: bytes) -> None:
        self._nodes, self._places, self._body = header.pairs(1), header.pairs(2), body

    def _buffer(self) -> bytes:
        start, length = next(self._places)
        return self._body[start : start + length]

    def _numbers(self, code: Any, count: int) -> list[Any]:
        return list(memoryview(self._buffer()).cast(code)[:count].tolist())

    def _bits(self, count: int) -> list[bool]:
        return list(chain.from_iterable(map(BITS.__getitem__, self._buffer())))[:count]

    def column(self, field: Table) -> list[Any]:
        count, nulls = next(self._nodes)
        if field.number(2, "B") == NULL:
            return [None] * count
        validity = self._bits(count) if nulls else self._buffer()
        items, convert = self._items(field, count)
        if nulls:
            items = [
                item if is_valid else None for item, is_valid in zip(items, validity, strict=True)
            ]
        return [None if item is None else convert(item) for item in items] if convert else items

    def _items(self, field: Table, count: int) -> tuple[list[Any], Callable[[Any], Any] | None]:
        """Returns the stored items, and the function that turns one into its value."""
        kind, details, children = field.number(2, "B"), field.table(3), field.tables(5)
        if kind in (INT, FLOAT):
            return self._numbers("q" if kind == INT else "d", count), None
        if kind == BOOL:
            return self._bits(count), None
        if kind == DATE:
            first_day = EPOCH.toordinal()
            return self._numbers("i", count), lambda days: date.fromordinal(first_day + days)
        if kind == TIMESTAMP:
            epoch = EPOCH.replace(tzinfo=UTC) if details.text(1) else EPOCH
            return self._numbers("q", count), lambda micros: epoch + timedelta(0, 0, micros)
        if kind == DECIMAL:
            data, scale = self._buffer(), details.number(1, "i")
            words = (data[16 * index : 16 * index + 16] for index in range(count))
            units = [int.from_bytes(word, "little", signed=True) for word in words]
            return units, lambda number: Decimal(f"{number}E{-scale}")
        if kind == STRUCT:
            names = [child.text(0) for child in children]
            rows = list(zip(*map(self.column, children), strict=True)) or [()] * count
            return rows, lambda row: dict(zip(names, row, strict=True))
        if kind not in (TEXT, BINARY, LIST, MAP):
            raise ValueError(f"the column {field.text(0)} has a type that mrhost does not write")
        offsets = self._numbers("i", count + 1)
        inner: Any = self.column(children[0]) if children else self._buffer()
        items = [inner[start:end] for start, end in pairwise(offsets)]
        if kind == MAP:
            return items, lambda entries: dict(entry.values() for entry in entries)
        return items, bytes.decode if kind == TEXT else None


def _messages(file: BinaryIO) -> Iterator[tuple[Table, int]]:
    """Yields each message's header and the length of its body, with the file at that body."""
    if file.read(8)[:6] != MAGIC:
        raise ValueError(f"{file.name} is not an Arrow file")
    # Zeros pad the magic number to the writer's alignment.
    while file.read(4) == bytes(4):
        pass
    while length := int.from_bytes(file.read(4), "little"):
        data = file.read(length)
        message = Table(data, int.from_bytes(data[:4], "little"))
        body_length = message.number(3, "q")
        end = file.tell() + body_length
        yield message.table(2), body_length
        file.seek(end + len(CONTINUATION))


def shape(path: Path) -> tuple[list[str], int]:
    """Returns the names of the columns and the count of rows, and reads no data."""
    with path.open("rb") as file:
        messages = _messages(file)
        schema, _ = next(messages)
        rows = sum(header.number(0, "q") for header, _ in messages)
        return [field.text(0) for field in schema.tables(1)], rows


def batches(path: Path) -> Iterator[list[list[Any]]]:
    """Yields the columns of each record batch, and holds one batch at a time."""
    with path.open("rb") as file:
        messages = _messages(file)
        fields = next(messages)[0].tables(1)
        for header, length in messages:
            batch = Batch(header, file.read(length))
            yield [batch.column(field) for field in fields]
