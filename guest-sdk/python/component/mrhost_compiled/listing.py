"""Lists the job's functions for the host's compiler, and finds them in that listing again.

The first line has the version and, as JSON, why each method is not compiled. host/crates/bytecode
describes the other lines. A function is known by its line alone, so equal functions share one.
"""

from __future__ import annotations

import dis
import gc
import json
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from inspect import CO_GENERATOR, CO_VARARGS, CO_VARKEYWORDS, unwrap
from types import CodeType, FunctionType

from mrhost import Job
from mrhost_abi import host_function
from mrhost_program import JOB

from . import models
from .catalog import COMPILED_FUNCTIONS

VERSION = "1 "
# The host takes no more than this.
MOST_BYTES = 64 << 10

_parse_exception_table = vars(dis)["_parse_exception_table"]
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
    functions = [found.__code__ for found in gc.get_objects() if type(found) is FunctionType]
    codes = [code for outer in functions if _is_own(outer) for code in _within(outer)]
    codes.sort(key=lambda code: (code.co_filename, code.co_firstlineno, code.co_code))
    near: list[CodeType] = []
    named_only = [model.__code__ for model in models.MODELS.values()]
    named_only += _of_library({name for code in codes for name in code.co_names})
    names, seen = methods, set(methods)
    known = codes + named_only
    while named := [inner for code in known if code.co_name in names for inner in _within(code)]:
        near += named
        names = {name for code in named for name in code.co_names} - seen
        seen |= names
    return near + codes


def _is_own(code: CodeType) -> bool:
    """A dataclass's `__init__` has no file."""
    is_made = code.co_filename == "<string>" and code.co_name == "__init__"
    return is_made or (code.co_filename.startswith(JOB) and code.co_name != "__annotate__")


def _of_library(names: set[str]) -> Iterator[CodeType]:
    """Gives the functions and properties of each module from which the job names one to compile."""
    for name, roots in COMPILED_FUNCTIONS.items():
        if name in sys.modules and names.intersection(roots):
            members = [*vars(sys.modules[name]).values()]
            classes = [member for member in members if isinstance(member, type)]
            inner = (member for cls in classes for member in vars(cls).values())
            members += (member.fget for member in inner if type(member) is property)
            for function in map(unwrap, filter(callable, members)):
                if type(function) is FunctionType and function.__module__ == name:
                    yield function.__code__


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and inner.co_name != "__annotate__":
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
    table = _parse_exception_table(code)
    handlers = "".join(f" {it.start},{it.end},{it.target},{it.depth},{it.lasti:d}" for it in table)
    return f"{counts} {int(bool(code.co_flags & CO_GENERATOR))} {code.co_code.hex()}{handlers}"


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
    return _read()[1].get(line_of(code), -1)
