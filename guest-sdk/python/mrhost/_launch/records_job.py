"""Two jobs that carry records between the caller's pickles and the host's files.

They run in the sandbox, so that the SDK's one encoder and decoder give the records their types.
"""

import pickle
from collections.abc import Iterator
from typing import Any

from mrhost import InputFile, Job


class Load(Job):
    """Reads a file of pickles, each of which is a list of pairs."""

    def read(self, file: InputFile) -> Iterator[tuple[Any, Any]]:
        while file.peek(1):
            yield from pickle.load(file)

    def map(self, key: Any, value: Any) -> Iterator[tuple[Any, Any]]:
        yield key, value


class Dump(Job):
    """Writes each record as a pickle, under the path of its file."""

    def map(self, key: Any, value: Any) -> Iterator[tuple[str | None, bytes]]:
        yield self.input_path, pickle.dumps((key, value))
