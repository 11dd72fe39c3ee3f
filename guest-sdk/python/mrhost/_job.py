"""What a job's author sees."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from ._file import InputFile
    from ._task import Task

Pairs = Iterable[tuple[Any, Any]] | None


class Values:
    """The values of one key, in order. They can be read once, and may not fit in memory."""

    __slots__ = ("_key", "_pairs", "_values")

    def __init__(
        self, key: Any, values: Iterator[Any], pairs: Iterator[tuple[Any, Any]] | None = None
    ) -> None:
        self._key = key
        self._values = values
        # With full keys, `values` draws on `pairs`, so that the two keep one position.
        self._pairs = pairs

    def __iter__(self) -> Iterator[Any]:
        return self._values

    def __next__(self) -> Any:
        return next(self._values)

    def with_keys(self) -> Iterator[tuple[Any, Any]]:
        """The values not yet read, as `(full key, value)`. Full keys differ under `group-by`."""
        if self._pairs is None:
            return zip(repeat(self._key), self._values)
        return self._pairs


class _Round:
    """`Job.round`, which gives way to a job's own attribute or method, from any of its bases."""

    def __get__(self, job: Job | None, owner: type[Job]) -> Any:
        inherited: Any = super(Job, owner if job is None else job)
        if job is None or hasattr(inherited, "round"):
            return inherited.round
        return _task_of(job).round


class Job:
    """Override the methods that the job needs. No state passes from one task to another.

    A key or a value is `None`, a `str`, `bytes`, `int`, `float`, `bool`, `date`, `datetime` or
    `Decimal`, or a list, tuple, dict or dataclass of those. Each field keeps its type from one
    pair to the next, but may be `None`. Setup and cleanup methods may yield pairs too.
    """

    _mrhost: Task

    # Declared only, so that a job may inherit a helper of either name from any of its bases.
    if TYPE_CHECKING:
        # Whether `read` gives just the records that start in `file.split`.
        splittable: bool
        # The names of the job's inputs. `map_NAME` maps each, and `reduce` then joins them.
        inputs: ClassVar[Sequence[str]]
        # The number of the step's round, from 1.
        round: int

        def map_batch(self, batch: Any, /) -> Pairs:
            """Runs in place of `map`, on a DataFrame or a dict of arrays. It yields columns."""

        def read(self, file: InputFile, /) -> Pairs:
            """Yields the records of a file for `map`. It runs in an instance of its own."""
    else:
        round = _Round()

    def defaults(self) -> Mapping[str, str | int | bool | Sequence[str]]:
        """Flags that the job sets for itself, such as `{"reducer": "sum"}`."""
        return {}

    def map_setup(self) -> Pairs:
        """Runs before a map task's first record."""
        return None

    def map(self, key: Any, value: Any, /) -> Pairs:
        """Runs for each record. Text input gives a byte offset and a line."""
        return [(key, value)]

    def map_cleanup(self) -> Pairs:
        """Runs after a map task's last record, or after one that failed."""
        return None

    def combine_setup(self) -> Pairs:
        """Runs before a combiner's first key."""
        return None

    def combine(self, key: Any, values: Values, /) -> Pairs:
        """Shrinks map output, any number of times. It must yield the types that it reads."""
        return zip(repeat(key), values)

    def combine_cleanup(self) -> Pairs:
        """Runs after a combiner's last key."""
        return None

    def partition_setup(self) -> None:
        """Runs before a partitioner's first key."""

    def partition(self, key: Any, partitions: int, /) -> int:
        """The reducer for `key`, from 0 to `partitions - 1`. It must depend on the key alone."""
        raise NotImplementedError("the job has partition_setup but no partition")

    def reduce_setup(self) -> Pairs:
        """Runs before a reduce task's first key."""
        return None

    def _identity(self, key: Any, values: Values, /) -> Pairs:
        """Runs for each key, in sorted order. A join gets one argument for each input."""
        return values.with_keys()

    # Its parameters depend on `inputs`.
    reduce: Callable[..., Pairs] = _identity
    del _identity

    def reduce_cleanup(self) -> Pairs:
        """Runs after a reduce task's last key, or after one that failed."""
        return None

    @property
    def config(self) -> Mapping[str, str]:
        """What `-D` gave."""
        return _task_of(self).config

    @property
    def task_index(self) -> int:
        """The number of this split or partition, from 0."""
        return _task_of(self).index

    @property
    def task_count(self) -> int:
        """How many tasks this phase has."""
        return _task_of(self).count

    @property
    def input_path(self) -> str | None:
        """The file that is being read, or that a mapper's current record came from."""
        return _task_of(self).host.input_path()

    @property
    def input_name(self) -> str | None:
        """The name of a mapper's input."""
        return _task_of(self).host.input_name()

    def increment(self, group: str, counter: str, amount: int = 1) -> None:
        """Adds to a counter."""
        _task_of(self).increment(group, counter, amount)

    def status(self, message: str) -> None:
        """Sets a line for the progress display and the report."""
        _task_of(self).status(message)

    def write_named(self, output: str, key: Any, value: Any) -> None:
        """Writes a pair to a named output, past the shuffle."""
        _task_of(self).write_named(output, key, value)


def _task_of(job: Job) -> Task:
    try:
        return job._mrhost
    except AttributeError:
        raise RuntimeError("no task is running: in a test, use mrhost.testing") from None
