"""Gathers the pairs of one output into batches."""

from __future__ import annotations

import reprlib
from array import array
from collections.abc import Callable
from typing import Any

from ._columns import Batch, Column, Shape, describe, encode, shape_of, size_of
from ._native import native

BATCH_BYTES = 64 * 1024
MAX_BATCH_BYTES = 16 * BATCH_BYTES
MAX_BATCH_PAIRS = 2048

# What `native.append` answers.
REFUSED, ADDED, FULL = range(3)


class Writer:
    """In a component, pairs of plain types go to a buffer in C, and all others stay here."""

    def __init__(self, write: Callable[[Batch], None]) -> None:
        # The C loop appends to this by itself. It is None while pairs are pending.
        self.buffer: object = None
        self._pending: list[Any] = []
        # Follows the size of recent pairs, since measuring each one would cost too much.
        self._limit = 1
        self._write = write
        self._shapes: tuple[Shape, Shape] | None = None

    def add(self, pair: object) -> None:
        """Raises TypeError or ValueError for a pair that cannot be written."""
        if self.buffer is not None:
            outcome = native.append(self.buffer, pair)
            if outcome != ADDED:
                self.flush()
            if outcome != REFUSED:
                return
            self.buffer = None
        self.check(pair)
        self._pending.append(pair)
        if len(self._pending) >= self._limit:
            self.flush()

    def check(self, pair: object) -> tuple[Shape, Shape]:
        """Says what is wrong with a pair, if anything. The first good pair sets the types."""
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(f"expected a pair, as in `yield key, value`, not {reprlib.repr(pair)}")
        shapes = shape_of(pair[0]), shape_of(pair[1])
        if self._shapes is None:
            self._shapes = shapes
        if shapes != self._shapes:
            side = 0 if shapes[0] != self._shapes[0] else 1
            name = ("key", "value")[side]
            raise TypeError(
                f"the {name} {reprlib.repr(pair[side])} is {describe(shapes[side])}, but earlier "
                f"{name}s were {describe(self._shapes[side])}: one output keeps one type"
            )
        return shapes

    def flush(self) -> None:
        if self._shapes is None:
            return
        if self.buffer is not None:
            batch = take_batch(self.buffer, self._shapes)
            if batch.length:
                self._write(batch)
        elif self._pending:
            pairs, self._pending = self._pending, []
            fitting = len(pairs) * BATCH_BYTES // (self._send(pairs, self._shapes) + 1)
            self._limit = max(1, min(fitting, 4 * self._limit, MAX_BATCH_PAIRS))
            self.buffer = new_buffer(self._shapes)

    def _send(self, pairs: list[Any], shapes: tuple[Shape, Shape]) -> int:
        key_shape, value_shape = shapes
        keys, values = zip(*pairs, strict=True)
        batch = Batch(len(pairs), encode(key_shape, keys), encode(value_shape, values))
        size = size_of(batch)
        if size <= MAX_BATCH_BYTES or len(pairs) == 1:
            self._write(batch)
            return size
        # Pairs grew suddenly, and the host limits the size of a call.
        del batch
        step = max(1, len(pairs) * BATCH_BYTES // size)
        starts = range(0, len(pairs), step)
        return sum(self._send(pairs[start : start + step], shapes) for start in starts)


def _kinds(shape: Shape) -> tuple[type, ...]:
    return () if shape is None else shape if isinstance(shape, tuple) else (shape,)


def new_buffer(shapes: tuple[Shape, Shape]) -> object:
    """A buffer in C for pairs of these shapes, or None outside a component."""
    if not native:
        return None
    key, value = ("".join(kind.__name__[0] for kind in _kinds(shape)) for shape in shapes)
    return native.buffer(key, isinstance(shapes[0], tuple), value, isinstance(shapes[1], tuple))


def take_batch(buffer: object, shapes: tuple[Shape, Shape]) -> Batch:
    length, parts = native.take(buffer)
    keys, values = map(_kinds, shapes)
    columns = [
        Column(kind, array("q" if kind is int else "d", data))
        if kind in (int, float)
        else Column(kind, data, array("I", ends))
        for kind, (data, ends) in zip(keys + values, parts, strict=True)
    ]
    return Batch(length, columns[: len(keys)], columns[len(keys) :])
