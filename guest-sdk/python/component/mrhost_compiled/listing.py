"""Lists the job's functions for the host's compiler, and finds them in that listing again.

The first line has the version and, as JSON, why each method is not compiled. host/crates/bytecode
describes the other lines. A function is known by its line alone, so equal functions share one.
"""

from __future__ import annotations

import gc
import json
from collections.abc import Iterator, Mapping
from functools import cache
from inspect import CO_GENERATOR, CO_VARARGS, CO_VARKEYWORDS
from types import CodeType, FunctionType

from mrhost import Job
from mrhost_abi import host_function
from mrhost_program import JOB

from . import models

VERSION = "1 "
# The host takes no more than this.
MOST_BYTES = 64 << 10

_given = host_function("compiler#listing")


def make_listing(job: type[Job], obstacles: Mapping[str, str | None]) -> str:
    """`obstacles` has each of the job's main methods, with what keeps it from being compiled."""
    head = json.dumps({f"{job.__qualname__}.{method}": why for method, why in obstacles.items()})
    methods = {method for method, why in obstacles.items() if not why}
    room = MOST_BYTES
    lines: dict[str, None] = {}
    for line in map(line_of, _by_nearness(methods) if methods else ()):
        if line not in lines and len(line) < room:
            lines[line] = None
            room -= len(line) + 1
    return "\n".join([VERSION + head, *lines])


def _by_nearness(methods: set[str]) -> list[CodeType]:
    """Those that the methods name come first, in case there is no room for all."""
    functions = (found for found in gc.get_objects() if type(found) is FunctionType)
    codes = [code for it in functions if _is_wanted(it.__code__) for code in _within(it.__code__)]
    codes.sort(key=lambda code: (code.co_filename, code.co_firstlineno, code.co_code))
    near: list[CodeType] = []
    named_only = [model.__code__ for model in models.MODELS.values()]
    names, seen = methods, set(methods)
    known = codes + named_only
    while named := [inner for code in known if code.co_name in names for inner in _within(code)]:
        near += named
        names = {name for code in named for name in code.co_names} - seen
        seen |= names
    return near + codes


def _is_wanted(code: CodeType) -> bool:
    """A dataclass's `__init__` has no file."""
    is_made = code.co_filename == "<string>" and code.co_name == "__init__"
    is_own = code.co_filename.startswith((JOB, models.__file__))
    return is_made or (is_own and code.co_name != "__annotate__")


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and _is_wanted(inner):
            yield from _within(inner)


def parameter_count(code: CodeType) -> int:
    return (
        code.co_argcount
        + code.co_kwonlyargcount
        + (code.co_flags & (CO_VARARGS | CO_VARKEYWORDS)).bit_count()
    )


def variable_count(code: CodeType) -> int:
    return len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)


def line_of(code: CodeType) -> str:
    counts = f"{parameter_count(code)} {variable_count(code)} {code.co_stacksize}"
    return f"{counts} {int(bool(code.co_flags & CO_GENERATOR))} {code.co_code.hex()}"


@cache
def _read() -> tuple[dict[str, str | None], dict[str, int]]:
    head, *lines = (_given() or VERSION + "{}").split("\n")
    # The job may have replaced the decoder's methods.
    obstacles, _ = vars(json.JSONDecoder())["scan_once"](head, len(VERSION))
    return obstacles, {line: number for number, line in enumerate(lines)}


def obstacle_of(job: type[Job], method: str) -> str | None:
    """Raises KeyError for a method that is not listed, as none is under `--interpret`."""
    return _read()[0][f"{job.__qualname__}.{method}"]


def number_of(code: CodeType) -> int:
    """Returns -1 for a function that has not been compiled."""
    return _read()[1].get(line_of(code), -1) if _is_wanted(code) else -1
