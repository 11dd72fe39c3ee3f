"""Finds the source of a live function or class, in a file or in a notebook's cell."""

from __future__ import annotations
import __future__

import ast
import dis
import linecache
import os
import sys
import warnings
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from ..._rebuild import Source

# The sandbox has the job's own files here, and leaves this prefix out of tracebacks.
JOB_FOLDER = "/python/job/"
LAZY_ANNOTATIONS = __future__.annotations.compiler_flag

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Unfit(Exception):
    """Says why something cannot be brought into the sandbox."""


class Definition(NamedTuple):
    node: Any
    # These are the names of the functions and classes around it, from the outermost.
    scopes: tuple[str, ...]
    # This is the name of the innermost class around it, if there is one.
    owner: str


def cell_name(filename: str) -> str | None:
    """Returns a name such as `Cell In[3]`, if IPython has compiled a cell under this filename."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    words = shell.compile.format_code_name(filename) if shell else None
    return " ".join(words) if words else None


def sandbox_path(filename: str) -> str:
    """Returns the path that makes the sandbox's tracebacks name the file as its author does."""
    return JOB_FOLDER + (cell_name(filename) or filename.removeprefix(os.getcwd() + os.sep))


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for item in code.co_consts:
        if isinstance(item, CodeType):
            yield from codes_in(item)


def global_uses(code: CodeType) -> Iterator[list[str]]:
    """Yields each use of a global variable, as its name and those of the attributes that follow."""
    for inner in codes_in(code):
        use: list[str] = []
        for step in dis.get_instructions(inner):
            if use and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                use.append(step.argval)
            elif step.opname != "EXTENDED_ARG":
                # pytest adds variables such as `@py_builtins`, which are not in the source.
                if use and use[0].isidentifier():
                    yield use
                loads = "LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS", "DELETE_GLOBAL"
                use = [step.argval] if step.opname in loads else []


def function_source(function: FunctionType) -> tuple[Definition, list[str]]:
    """Returns the function's definition, and the lines of its file."""
    code = function.__code__
    lines = _lines_of(code, function.__globals__)
    found = [
        definition
        for definition in _definitions("".join(lines))
        if isinstance(definition.node, Function)
        and getattr(definition.node, "name", "<lambda>") == code.co_name
        and _first_line(definition.node) == code.co_firstlineno
    ]
    if not found:
        raise Unfit(
            f"the source of {code.co_name} is not in {code.co_filename}: "
            "define it in a file or in a notebook's cell"
        )
    # One line may have several lambdas, and an inner one comes later.
    return max(reversed(found), key=lambda definition: _overlap(code, definition.node)), lines


def class_source(cls: type, variables: dict[str, Any]) -> tuple[str, ast.ClassDef, list[str]]:
    """Returns the file of the class statement, the statement, and the lines of that file."""
    methods = (getattr(member, "__func__", member) for member in vars(cls).values())
    codes = [
        method.__code__
        for method in methods
        if isinstance(method, FunctionType) and method.__globals__ is variables
    ]
    cells = [name for name in reversed(linecache.cache) if cell_name(name)]
    files = [code.co_filename for code in codes] or [variables.get("__file__", ""), *cells]
    path = tuple(cls.__qualname__.replace(".<locals>", "").split("."))
    found = [
        (filename, node, lines)
        for filename in dict.fromkeys(files)
        for lines in [linecache.getlines(filename, variables)]
        for node, scopes, _ in _definitions("".join(lines))
        if isinstance(node, ast.ClassDef)
        and (*scopes, node.name) == path
        and (not codes or node.lineno <= codes[0].co_firstlineno <= (node.end_lineno or 0))
    ]
    is_latest = variables.get(cls.__name__) is cls and bool(found) and found[0][0] in cells
    if len(found) == 1 or is_latest:
        return found[0]
    if found:
        raise Unfit(f"{cls.__name__} is defined more than once: run what uses it again")
    raise Unfit(f"{cls.__name__} was made by a library, and has no class statement to run again")


def excerpt(path: str, node: Any, lines: list[str], flags: int) -> Source:
    """Cuts out one definition. A function loses its decorators, whose results travel as values."""
    start = _first_line(node) if isinstance(node, ast.ClassDef) else node.lineno
    own = lines[start - 1 : node.end_lineno]
    if isinstance(node, ast.Lambda):
        segment = ast.get_source_segment("".join(lines), node)
        text = "\n" * (start - 1) + f"{'(':<{node.col_offset}}{segment})"
    elif node.col_offset:
        text = "\n" * (start - 2) + "if True:\n" + "".join(own)
    else:
        text = "\n" * (start - 1) + "".join(own)
    return Source(path, text, start, own, flags & LAZY_ANNOTATIONS)


def _lines_of(code: CodeType, variables: dict[str, Any]) -> list[str]:
    filename = code.co_filename
    if filename == "<string>" and sys.argv[:1] == ["-c"]:
        lines = sys.orig_argv[-len(sys.argv)].splitlines(keepends=True)
        return lines if code in _compiled("".join(lines)) else []
    # From Python 3.13.3 on, the interactive prompt keeps its lines by code object.
    typed: Any = getattr(linecache, "_getlines_from_code", lambda code: [])
    lines = linecache.getlines(filename, variables) or typed(code)
    # Another loader, such as pytest's, may have rewritten the code.
    is_plain = type(variables.get("__loader__")) is SourceFileLoader
    if is_plain and filename == variables.get("__file__") and code not in _compiled("".join(lines)):
        linecache.checkcache(filename)
        lines = linecache.getlines(filename, variables)
        if code not in _compiled("".join(lines)):
            raise Unfit(f"{filename} has changed since it was loaded: reload it, or start again")
    return lines


def _compile(text: str, flags: int) -> Any:
    """Returns None for a text that is not Python, as a cell with a mistake is."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return compile(text, "<source>", "exec", flags, dont_inherit=True)
        except (SyntaxError, ValueError):
            return None


@lru_cache(32)
def _compiled(text: str) -> list[CodeType]:
    code = _compile(text, 0)
    return list(codes_in(code)) if code else []


@lru_cache(256)
def _definitions(text: str) -> list[Definition]:
    def search(parent: ast.AST, scopes: tuple[str, ...], owner: str) -> Iterator[Definition]:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, Function | ast.ClassDef):
                yield Definition(node, scopes, owner)
                name = getattr(node, "name", "<lambda>")
                inner_owner = name if isinstance(node, ast.ClassDef) else owner
                yield from search(node, (*scopes, name), inner_owner)
            else:
                yield from search(node, scopes, owner)

    tree = _compile(text, ast.PyCF_ONLY_AST)
    return list(search(tree, (), "")) if tree else []


def _first_line(node: Any) -> int:
    return int([*getattr(node, "decorator_list", ()), node][0].lineno)


def _overlap(code: CodeType, node: Any) -> int:
    """Counts the instructions of `code` that come from the body of a lambda."""
    if not isinstance(node, ast.Lambda):
        return 0
    body: Any = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    places = (
        step.positions for step in dis.get_instructions(code) if step.opname != "RETURN_VALUE"
    )
    return sum(
        start <= (place.lineno, place.col_offset) < (place.end_lineno, place.end_col_offset) <= end
        for place in places
        if place and None not in place
    )
