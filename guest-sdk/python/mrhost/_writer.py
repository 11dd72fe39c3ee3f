"""Gathers the pairs of one output into batches."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from typing import Any

from ._columns import Batch, Shape, describe, encode, require, shape_of, size_of

BATCH_BYTES = 64 * 1024
MAX_BATCH_BYTES = 16 * BATCH_BYTES
MAX_BATCH_PAIRS = 2048


class BadPair(Exception):
    """The pair at `position` of those pending cannot be written."""

    def __init__(self, position: int, error: Exception) -> None:
        self.position = position
        self.error = error


class Writer:
    """Callers add to `pending` unchecked, and flush once it holds `limit` pairs."""

    def __init__(self, write: Callable[[Batch], None]) -> None:
        self.pending: list[Any] = []
        # Follows the size of recent pairs, since measuring each one would cost too much.
        self.limit = 1
        self._write = write
        self._shapes: tuple[Shape, Shape] | None = None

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
        """Leaves nothing pending, even if it raises BadPair."""
        if not self.pending:
            return
        try:
            size = self._send(self.pending)
        except (TypeError, ValueError, OverflowError):
            self._blame()
            raise
        else:
            fitting = len(self.pending) * BATCH_BYTES // (size + 1)
            self.limit = max(1, min(fitting, 4 * self.limit, MAX_BATCH_PAIRS))
        finally:
            self.pending.clear()

    def _send(self, pairs: list[Any]) -> int:
        key_shape, value_shape = self._shapes or self.check(pairs[0])
        require(tuple, pairs)
        keys, values = zip(*pairs, strict=True)
        batch = Batch(len(pairs), encode(key_shape, keys), encode(value_shape, values))
        size = size_of(batch)
        if size <= MAX_BATCH_BYTES or len(pairs) == 1:
            self._write(batch)
            return size
        # Pairs grew suddenly, and the host limits the size of a call.
        del batch
        step = max(1, len(pairs) * BATCH_BYTES // size)
        return sum(self._send(pairs[start : start + step]) for start in range(0, len(pairs), step))

    def _blame(self) -> None:
        for position, pair in enumerate(self.pending):
            try:
                self.check(pair)
            except (TypeError, ValueError) as error:
                error.__suppress_context__ = True
                raise BadPair(position, error) from None
