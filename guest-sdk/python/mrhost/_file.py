"""The file that a job's `read` method gets."""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

READ_BYTES = 64 << 10
# The length of the one split of a file that cannot seek.
UNBOUNDED = 2**63 - 1


class Split(NamedTuple):
    """A reader gives the records that start in these bytes, and may read on to finish the last."""

    start: int
    length: int

    @property
    def end(self) -> int:
        return self.start + self.length


class Stream(io.RawIOBase):
    """The contract's `split-input`. It can seek if the file has a `length`."""

    def __init__(
        self,
        path: Callable[[], str | None],
        start: int,
        length: int | None,
        read: Callable[[int], bytes],
        seek: Callable[[int], object],
    ) -> None:
        self._path = path
        self.position = start
        self._length = length
        self._read = read
        self._seek = seek

    @cached_property
    def name(self) -> str | None:
        """Asked for late, since `--incremental` then counts the task as depending on its path."""
        return self._path()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._length is not None

    def tell(self) -> int:
        return self.position

    def readinto(self, buffer: Any) -> int:
        if self._length is not None and self.position >= self._length:
            return 0
        data = self._read(min(len(buffer), 16 * READ_BYTES))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if self._length is None:
            raise io.UnsupportedOperation("the file cannot seek")
        position = offset + (0, self.position, self._length)[whence]
        if position < 0:
            raise OSError(f"cannot seek to {position}, before the start of the file")
        self._seek(min(position, self._length))
        self.position = position
        return position


class InputFile(io.BufferedReader):
    """A binary file, already decompressed, and open at `split.start`. `name` is its path."""

    def __init__(self, stream: Stream, split: Split) -> None:
        super().__init__(stream, READ_BYTES)
        self.split = split
        self._stream = stream

    def _offset(self) -> int:
        """As `tell`, but also once the job has closed the file."""
        return self._stream.position if self.closed else self.tell()
