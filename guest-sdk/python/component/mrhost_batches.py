"""Gathers the pairs of one output into batches, in a buffer that the C loop fills by itself."""

from __future__ import annotations

import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import _mrhost_native as native
from mrhost._convert import converter
from mrhost._row import Fields as NamedFields
from mrhost._row import Row, row_class
from mrhost._task import Items
from mrhost._writer import Writer
from mrhost_abi import host_function

# The address and the length of a list of columns.
Fields = tuple[int, int]
# The contract's `pairs`.
Batch = tuple[int, Fields, Fields]

# What `native.append` answers.
REFUSED, ADDED, FULL = range(3)

native.use_classes(Row, Decimal, row_class, converter, NamedFields)
Row.__getitem__ = native.row_getitem()  # type: ignore[method-assign]

more_items = host_function("typed-context#more-items")


def decode_items(batch: Batch) -> Items:
    length, keys, values = batch
    return Items(native.decode(keys, length) if keys[1] else None, native.decode(values, length))


class BatchWriter(Writer):
    """A batch lies in the buffer that `write` gets with it, until the next pair is added there."""

    # Whether a pair of Series or frames is many records, and whether one of arrays or lists is too.
    takes_frames = takes_arrays = False
    # Whether a pair has failed to fit the output's types.
    has_refused = False

    def __init__(self, write: Callable[[Batch, object], object]) -> None:
        self.buffer: object = None
        self._write = write
        self._columns: Any = None

    def add(self, pair: object) -> None:
        if self.takes_arrays and self._add_columns(pair):
            return
        outcome = native.append(self.buffer, pair) if self.buffer else REFUSED
        if outcome == REFUSED:
            if self.takes_frames and "pandas" in sys.modules and self._add_columns(pair):
                return
            outcome = self._add_unusual(pair)
        if outcome == FULL:
            self.flush()

    def _add_columns(self, pair: Any) -> bool:
        """Returns False for a pair that has no column."""
        from mrhost_columns import ColumnWriter, columns_in

        if columns := columns_in(pair, self.takes_arrays):
            self.flush()
            self._columns = self._columns or ColumnWriter(self._write)
            self._columns.add(pair, columns, self.takes_arrays)
        return bool(columns)

    def _add_unusual(self, pair: object) -> int:
        kinds = self.kinds
        try:
            pair = self.admit(pair)
        except Exception:
            self.has_refused = True
            raise
        if self.kinds and self.kinds != kinds:
            self.flush()
            self.buffer = native.buffer(*self.kinds)
        outcome: int = native.append(self.buffer, pair)
        if outcome == REFUSED:
            raise MemoryError
        return outcome

    def flush(self) -> None:
        if self.buffer and (batch := native.take(self.buffer)):
            self._write(batch, self.buffer)

    def open_for(self, pair: object) -> object:
        """Returns the first buffer, which is empty but has the pair's types."""
        self.admit(pair)
        self.buffer = self.kinds and native.buffer(*self.kinds)
        return self.buffer

    def is_full(self) -> bool:
        return bool(self.buffer and native.is_full(self.buffer))

    def go_on_in(self, buffers: list[object]) -> None:
        """Takes the buffers that compiled code has begun, each when the one before was full."""
        for buffer in buffers:
            self.flush()
            self.buffer = buffer
        buffers.clear()
        if self.is_full():
            self.flush()

    def scratch(self) -> BatchWriter:
        """Returns an empty writer of the same types, whose batches go nowhere."""
        writer = BatchWriter(lambda *_: None)
        writer.kinds, writer.buffer = self.kinds, self.kinds and native.buffer(*self.kinds)
        return writer

    def has_pairs_of(self, other: BatchWriter) -> bool:
        if self.kinds != other.kinds:
            return False
        return not self.buffer or bool(native.same_pairs(self.buffer, other.buffer))
