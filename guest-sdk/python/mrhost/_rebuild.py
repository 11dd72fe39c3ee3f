"""Rebuilds, in the sandbox, the classes that `mrhost.run` has brought from a script or a notebook.

The pickle that `_launch.bring` writes calls these functions. Functions travel as source, because
the caller's Python may be another version than the sandbox's. All else travels as its value.
"""

from __future__ import annotations

import abc
import ast
import builtins
import dataclasses
import linecache
import os
import sys
from _pickle import Unpickler
from collections import namedtuple
from collections.abc import Callable
from functools import cached_property, lru_cache, singledispatch
from types import (
    CellType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
    new_class,
)
from typing import Any, NamedTuple

from ._file import Stream
from ._job import Job

# For each brought file, the texts of its brought definitions, which the analysis of state reads.
DEFINITIONS: dict[str, list[str]] = {}
# A class gets its `__init_subclass__` last, since that has already run for the classes that come.
_HOOKS: list[tuple[type, Any]] = []
# No class is abstract until all have their methods, since an instance may be loaded before that.
_ABSTRACT: list[type] = []


class Source(NamedTuple):
    path: str
    # The text compiles by itself, and has its definition on the lines that it had in the file.
    text: str
    start: int
    lines: list[str]
    # These are the compiler's flags for `from __future__`.
    flags: int


class _Unpickler(Unpickler):
    def persistent_load(self, item: Any) -> Any:
        return item


def load(path: str) -> dict[str, Any]:
    """Returns the variables of the job's module."""
    with open(path, "rb") as file:
        members: dict[str, Any] = _Unpickler(file).load()
    for cls, hook in _HOOKS:
        type.__setattr__(cls, "__init_subclass__", hook)
    for cls in _ABSTRACT:
        abc.update_abstractmethods(cls)
    return members


def first(item: Any, *_: Any) -> Any:
    return item


def make_module(name: str, path: str) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(__file__=path, __builtins__=builtins)
    if name == "__main__" or name not in sys.modules:
        sys.modules[name] = module
    return module


def _parse(source: Source) -> ast.Module:
    """Parses a definition, and notes its lines for tracebacks."""
    if not os.path.exists(source.path):
        DEFINITIONS.setdefault(source.path, []).append(source.text)
        entry: Any = linecache.cache.setdefault(source.path, (0, None, [], source.path))
        lines, end = entry[2], source.start - 1 + len(source.lines)
        lines += ["\n"] * (end - len(lines))
        lines[source.start - 1 : end] = source.lines
    return ast.parse(source.text, source.path)


def make_function(
    module: ModuleType, source: Source, owner: str, cells: dict[str, CellType]
) -> FunctionType:
    """Compiles a `def` or a `lambda`, and runs none of it. `owner` names the class around it."""
    statement: Any = _parse(source).body[0]
    if isinstance(statement, ast.If):
        statement = statement.body[0]
    node: Any = statement.value if isinstance(statement, ast.Expr) else statement
    node.type_params, node.args.defaults = [], []
    node.args.kw_defaults = [None] * len(node.args.kwonlyargs)
    # The function supplies the free variables. The class mangles private names as the owner did,
    # and keeps the definition's own name out of its reach.
    path = ["scope", f"____{owner}", getattr(node, "name", "<lambda>")]
    tree: Any = ast.parse(f"def scope({', '.join(cells)}):\n class {path[1]}: pass")
    tree.body[0].body[0].body = [statement]
    code = compile(tree, source.path, "exec", source.flags, dont_inherit=True)
    for name in path:
        inner = (item for item in code.co_consts if isinstance(item, CodeType))
        code = next(item for item in inner if item.co_name == name)
    closure = tuple(cells.get(name, CellType()) for name in code.co_freevars)
    return FunctionType(code, vars(module), closure=closure)


def make_cell() -> CellType:
    return CellType()


def make_method(function: Any, owner: Any) -> MethodType:
    return MethodType(function, owner)


def make_proxy(items: dict[Any, Any]) -> MappingProxyType[Any, Any]:
    return MappingProxyType(items)


def make_cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def make_cached_property(function: Any, name: str) -> Any:
    made = cached_property(function)
    made.attrname = name
    return made


def make_dispatcher(default: Any) -> Any:
    return singledispatch(default)


def register(dispatcher: Any, cls: type, function: Any) -> None:
    dispatcher.register(cls, function)


def make_class(name: str, bases: tuple[Any, ...], meta: type, members: dict[str, Any]) -> type:
    def fill(namespace: dict[str, Any]) -> None:
        # An enum notes its members only as they are assigned.
        for member, value in members.items():
            namespace[member] = value

    return _concrete(new_class(name, bases, {"metaclass": meta}, fill))


def _concrete(cls: type) -> type:
    if isinstance(cls, abc.ABCMeta):
        cls.__abstractmethods__ = frozenset()
        _ABSTRACT.append(cls)
    return cls


def make_namedtuple(name: str, fields: tuple[str, ...], defaults: list[Any]) -> type:
    make: Callable[..., type] = namedtuple
    return make(name, fields, rename=True, defaults=defaults)


def make_dataclass(cls: Any, fields: dict[str, dict[str, Any]], options: dict[str, bool]) -> Any:
    cls.__annotations__ = {name: field.pop("type") for name, field in fields.items()}
    for name, field in fields.items():
        setattr(cls, name, dataclasses.field(**field))
    return _concrete(dataclasses.dataclass(**options)(cls))


def run_class(module: ModuleType, source: Source, name: str, *_: Any) -> Any:
    """Runs a class statement again, for a class that a library has built, such as pydantic's."""
    exec(compile(_parse(source), source.path, "exec", source.flags, True), vars(module))
    return getattr(module, name)


def set_member(cls: type, name: str, value: Any) -> None:
    if name == "__init_subclass__":
        _HOOKS.append((cls, value))
    else:
        type.__setattr__(cls, name, value)


def finish_class(cls: Any, hints: dict[str, Any]) -> None:
    cls.__annotations__ = hints
    for name, field in vars(cls).get("__dataclass_fields__", {}).items():
        field.type = hints.get(name, field.type)


def disguise_input(stored: str, path: str | None, name: str | None) -> None:
    """Makes the file that holds a test's records look like the input that the test describes."""
    real_path, real_name = (vars(Job)[member].fget for member in ("input_path", "input_name"))

    def shown(found: str | None) -> str | None:
        return path if path and found == stored else found

    def input_name(job: Job) -> Any:
        return name if name and real_path(job) == stored else real_name(job)

    set_member(Job, "input_path", property(lambda job: shown(real_path(job))))
    set_member(Job, "input_name", property(input_name))
    set_member(Stream, "name", property(lambda stream: shown(stream._path())))
