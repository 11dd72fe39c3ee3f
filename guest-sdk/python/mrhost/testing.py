"""Runs one role of a job in this process, or a whole job in the sandbox, for a unit test.

An exception from a single role passes through. Side files are opened from the current folder.
"""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ._driver import roles_of
from ._file import UNBOUNDED, InputFile, Split, Stream
from ._job import Job
from ._recorder import Output, Recorder, as_pairs, received
from ._task import Items, Task
from ._values import shown
from ._writer import Pair

__all__ = ["Output", "check_splits", "run_combine", "run_job", "run_map", "run_read", "run_reduce"]

Config = Mapping[str, str] | None
Records = Iterable[str | tuple[Any, Any]]


def run_job(
    job: type[Job] | Sequence[type[Job]],
    records: Records | bytes | Mapping[str, Records],
    *,
    config: Config = None,
    flags: Mapping[str, object] | None = None,
    requirements: str | os.PathLike[str] | Sequence[str] | None = None,
    input_path: str | None = None,
    input_name: str | None = None,
) -> Output:
    """Runs a job or a list of steps in the sandbox, as `mrhost.run` does, or raises `JobError`.

    `records` are those of `run_map`, the bytes of a file, or a dict with the records of each input
    of a join. Classes from an imported file get only the requirements that the file declares.
    """
    from ._launch.whole_job import run_whole_job

    return run_whole_job(job, records, config, flags or {}, requirements, input_path, input_name)


def run_read(
    job: type[Job], content: bytes, *, config: Config = None, input_path: str | None = None
) -> Output:
    """Runs `read` on a file that has this content."""
    run = _Run(job, config, input_path)
    return run.host.output(run.read(content, Split(0, len(content))))


def check_splits(
    job: type[Job], content: bytes, *, config: Config = None, input_path: str | None = None
) -> None:
    """Asserts that `read` gives the whole file's records at every split size.

    It also reads the content as a compressed file is read: whole, and with no way to seek.
    """
    run = _Run(job, config, input_path)
    if not getattr(Task(job, "defaults", run.host, run.config).job, "splittable", False):
        raise TypeError(f"{job.__name__} needs `splittable = True`, or it never gets a split")
    expected = run.read(content, Split(0, len(content)))
    if not expected:
        raise AssertionError("the whole file gives no record, so there is nothing to compare")

    def compare(how: str, splits: list[Split]) -> None:
        found = [(pair, split) for split in splits for pair in run.read(content, split)]
        for index, (pair, split) in enumerate(found):
            if not _is_same([pair], expected[index : index + 1]):
                wanted = shown(expected[index]) if index < len(expected) else "no more"
                raise AssertionError(
                    f"{how}, record {index + 1} is {shown(pair)}, from the split at byte "
                    f"{split.start}, where the whole file has {wanted}"
                )
        if len(found) < len(expected):
            missing = shown(expected[len(found)])
            raise AssertionError(f"{how}, record {len(found) + 1} is missing: {missing}")

    for size in range(len(content) - 1, 0, -1):
        starts = range(0, len(content), size)
        splits = [Split(start, min(size, len(content) - start)) for start in starts]
        compare(f"in splits of {size} bytes", splits)
    compare("in a file that cannot seek", [Split(0, UNBOUNDED)])


def _is_same(a: Any, b: Any) -> bool:
    """Whether two values are equal, if one NaN counts as equal to another."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_is_same(a[name], b[name]) for name in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_is_same, a, b))
    return bool(a == b or (a != a and b != b))


def run_map(
    job: type[Job],
    records: Records,
    *,
    config: Config = None,
    input_path: str | None = None,
    input_name: str | None = None,
) -> Output:
    """Runs setup, `map` and cleanup. A record is a line, a `(key, value)` pair or a `Row`."""
    run = _Run(job, config, input_path, input_name)
    run.map(records)
    return run.host.output(run.host.take_pairs())


def run_reduce(job: type[Job], groups: Iterable[Sequence[Any]], *, config: Config = None) -> Output:
    """Runs setup, `reduce` and cleanup. A group is `(key, values)`, and maybe the full keys."""
    run = _Run(job, config)
    run.reduce("reduce", groups)
    return run.host.output(run.host.take_pairs())


def run_combine(
    job: type[Job], groups: Iterable[Sequence[Any]], *, config: Config = None
) -> Output:
    """As `run_reduce`, for `combine`."""
    run = _Run(job, config)
    run.reduce("combine", groups)
    return run.host.output(run.host.take_pairs())


class _Run:
    def __init__(
        self, job: type[Job], config: Config, path: str | None = None, name: str | None = None
    ) -> None:
        self.job = job
        self.roles = roles_of(job)
        self.config = config or {}
        self.host = Recorder(path, name)

    @contextmanager
    def task(self, method: str) -> Iterator[Task]:
        task = Task(self.job, method, self.host, self.config)
        task.setup()
        try:
            yield task
        finally:
            task.cleanup()

    def read(self, content: bytes, split: Split) -> list[Pair]:
        if "reader" not in self.roles:
            raise TypeError(f"{self.job.__name__} has no method `read(self, file)` for mrhost")
        source = io.BytesIO(content)
        source.seek(split.start)
        length = None if split.length == UNBOUNDED else len(content)
        path = self.host.path or "input"
        stream = Stream(lambda: path, split.start, length, source.read, source.seek)
        task = Task(self.job, "read", self.host, self.config)
        for _ in task.read(InputFile(stream, split)):
            pass
        task.flush()
        return self.host.take_pairs()

    def map(self, records: Records) -> None:
        with self.task("map") as task:
            for key, value in as_pairs(records):
                task.map([key], [value])

    def reduce(self, method: str, groups: Iterable[Sequence[Any]]) -> None:
        with self.task(method) as task:
            for key, values, *rest in groups:
                keys = received("key", rest[0]) if rest else None
                items = Items(keys, received("value", values))
                task.reduce(received("key", [key]), [len(items.values)], items)
