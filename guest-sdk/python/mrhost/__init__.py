"""Write a mrhost job as a class whose methods yield pairs, and run it.

import mrhost

class Lengths(mrhost.Job):
    def map(self, offset, line):
        yield len(line), 1

    def reduce(self, length, ones):
        yield length, sum(ones)

frame = mrhost.run(Lengths, "book.txt").to_polars()
"""

import sys
from typing import TYPE_CHECKING

from ._file import InputFile
from ._job import Job, Values
from ._row import Row

__all__ = ["InputFile", "Job", "JobError", "Result", "Row", "Values", "run"]

if TYPE_CHECKING:
    from ._launch import JobError, Result, run
else:

    class _Outside(Exception):
        """Stands for those names in the sandbox, since a job's file may also be its script."""

        def __init__(self, *arguments, **keywords):
            raise RuntimeError(
                'a job cannot call mrhost.run: put that under `if __name__ == "__main__":`'
            )

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'mrhost' has no attribute {name!r}")
        if sys.platform == "wasi":
            return _Outside
        from . import _launch

        return getattr(_launch, name)

    def __dir__():
        return __all__
