"""Write a mrhost job as a class whose methods yield pairs.

from mrhost import Job

class Lengths(Job):
    def map(self, offset, line):
        yield len(line), 1

    def reduce(self, length, ones):
        yield length, sum(ones)
"""

from ._file import InputFile
from ._job import Job, Values
from ._row import Row

__all__ = ["InputFile", "Job", "Row", "Values"]
