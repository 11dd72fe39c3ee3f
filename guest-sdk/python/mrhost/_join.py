"""Jobs that name their inputs: a mapper for each, and a reducer that joins them."""

from __future__ import annotations

from collections.abc import Iterator
from inspect import signature
from typing import Any

from ._job import Job

# After `map_`, these words name other methods.
_RESERVED = "setup", "cleanup", "batch"


class LastSide:
    """The values of one key in a join's last input. They may not fit in memory."""

    __slots__ = ("_has_values", "_is_taken", "_values")

    def __init__(self, values: Iterator[Any], has_values: bool) -> None:
        self._values = values
        self._has_values = has_values
        self._is_taken = False

    def __bool__(self) -> bool:
        return self._has_values

    def __iter__(self) -> Iterator[Any]:
        # A second loop would silently get nothing, as the inner loop of a join would.
        if self._is_taken:
            raise RuntimeError(
                "a join's last input streams, so only one loop can read it\n"
                "help: make that the outermost loop, or keep list(...) of it"
            )
        self._is_taken = self._has_values
        return self._values

    def __next__(self) -> Any:
        return next(self._values)


def inputs_of(job_class: type[Job]) -> tuple[str, ...]:
    inputs = getattr(job_class, "inputs", ())
    return tuple(inputs) if isinstance(inputs, list | tuple) else ()


def mapper_for(job_class: type[Job], input_name: str | None) -> str:
    """Returns the name of the method that maps this input."""
    own = f"map_{input_name}"
    if input_name in inputs_of(job_class) and hasattr(job_class, own):
        return own
    return "map_batch" if job_class.map is Job.map and hasattr(job_class, "map_batch") else "map"


def mappers_of(job_class: type[Job]) -> list[str]:
    """Returns the names of the methods that map the job's inputs, each once."""
    return [*dict.fromkeys(mapper_for(job_class, name) for name in inputs_of(job_class) or [""])]


def check_inputs(job_class: type[Job]) -> None:
    """Raises TypeError unless the job's methods fit its inputs."""
    job, inputs = job_class.__name__, inputs_of(job_class)
    for name in inputs:
        if not (isinstance(name, str) and name.isidentifier()) or name in _RESERVED:
            raise TypeError(
                f"{job}.inputs has {name!r}, but needs names that can follow map_, "
                f"other than {', '.join(_RESERVED)}"
            )
    if not inputs or job_class.reduce is Job.reduce:
        return
    wanted = f"reduce(self, key, {', '.join(inputs)})"
    reduce = signature(job_class.__new__(job_class).reduce)
    try:
        reduce.bind("key", *inputs)
    except TypeError:
        raise TypeError(f"{job} joins its inputs, so it needs {wanted}") from None
    for parameter, name in zip([*reduce.parameters][1:], inputs, strict=False):
        if parameter != name and parameter in inputs:
            raise TypeError(f"{job}.reduce gets its inputs in their order: write {wanted}")
