"""Takes a live class apart, so that it arrives with the attributes that it has now."""

from __future__ import annotations

import ast
import dataclasses
import inspect
import sys
from abc import ABCMeta
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumMeta
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import TYPE_CHECKING, Any

from ... import _rebuild
from . import source
from .hints import annotations_of, enclosing_variables, hints_of
from .recipe import Call, Named, Recipe, made_then

if TYPE_CHECKING:
    from .packer import Packer

# Python, `abc` and `typing` give these to a class as they make it.
AUTOMATIC = {
    *("__module__", "__slots__", "__slotnames__", "__firstlineno__", "__static_attributes__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__classdictcell__"),
    *("__orig_bases__", "__parameters__", "__type_params__", "__abstractmethods__", "_abc_impl"),
}
NAMEDTUPLE_MEMBERS = {"_fields", "_field_defaults", "_make", "_replace", "_asdict"}
# Unpickling an instance calls these, and another method may lead to an instance.
NEEDED_EARLY = {"__hash__", "__eq__", "__new__", "__setstate__", "__setattr__"}
FIELD_OPTIONS = "default", "default_factory", "init", "repr", "hash", "compare", "kw_only"


def reduce_class(packer: Packer, cls: Any) -> Recipe:
    variables, members = variables_of(cls), vars(cls)
    is_librarys = any(name.startswith(("__attrs_", "__pydantic_")) for name in members)
    if is_librarys or type(cls) not in (type, ABCMeta, EnumMeta):
        return _run_again(packer, cls, variables)

    name, bases = cls.__name__, members.get("__orig_bases__", cls.__bases__)
    # The analysis of state knows the job's own classes by their modules.
    head: dict[str, Any] = {"__module__": Call(getattr, packer.module_of(variables), "__name__")}
    made: set[str] = set()
    steps: list[Call] = []
    is_generated = True
    if isinstance(cls, EnumMeta):
        made = set(cls.__members__)
        head |= {key: getattr(cls, key)._value_ for key in cls.__members__}
        recipe: Recipe = _rebuild.make_class, (name, bases, EnumMeta, head)
        steps += _enum_attributes(cls)
    elif tuple in cls.__bases__ and members.keys() >= NAMEDTUPLE_MEMBERS:
        made = {*cls._fields, *NAMEDTUPLE_MEMBERS}
        recipe = _rebuild.make_namedtuple, (name, cls._fields, [*cls._field_defaults.values()])
        steps.append(Call(setattr, cls, "__module__", head["__module__"]))
    elif "__dataclass_fields__" in members:
        fields = dict(_dataclass_fields(cls))
        made = set(fields)
        # `dataclass` only asks whether there is such a method, and the real one comes later.
        head |= {"__post_init__": None} if "__post_init__" in members else {}
        plain = Call(_rebuild.make_class, name, bases, type(cls), head)
        recipe = _rebuild.make_dataclass, (plain, fields, _dataclass_options(cls))
    else:
        is_generated = False
        head |= {"__slots__": members["__slots__"]} if "__slots__" in members else {}
        recipe = _rebuild.make_class, (name, bases, type(cls), head)

    steps.append(Call(setattr, cls, "__qualname__", cls.__qualname__))
    for key, value in sorted(members.items(), key=lambda member: member[0] not in NEEDED_EARLY):
        is_special = key.startswith("_") and key.endswith("_")
        is_slot = isinstance(value, MemberDescriptorType | GetSetDescriptorType)
        if key in made or key in AUTOMATIC or is_slot:
            continue
        if not (is_generated and is_special) or _is_written(packer, value):
            steps.append(Call(_rebuild.set_member, cls, key, Named(key, name, value)))
    hints = Named("annotations", name, hints_of(cls, variables))
    return made_then(recipe, [*steps, Call(_rebuild.finish_class, cls, hints)])


def variables_of(cls: type) -> dict[str, Any]:
    """Returns the global variables of the code that has defined the class."""
    for member in vars(cls).values():
        code = member.__code__ if isinstance(member, FunctionType) else None
        if code and code.co_qualname.startswith(f"{cls.__qualname__}."):
            variables: dict[str, Any] = member.__globals__
            return variables
    # A class that `type` or `make_dataclass` has made may seem to come from the library.
    name = "__main__" if cls.__module__ in ("abc", "types") else cls.__module__
    return vars(sys.modules[name]) if name in sys.modules else {"__name__": name}


def _is_written(packer: Packer, member: Any) -> bool:
    """Whether a member is a method that the class's author wrote, and not a generated one."""
    function = getattr(member, "__func__", member)
    if not isinstance(function, FunctionType):
        return False
    inner = inspect.unwrap(function)
    home = inner.__globals__.get("__name__", "")
    if inner.__code__.co_qualname.startswith("__create_fn__.") or home.startswith("namedtuple_"):
        return False
    # `functools.total_ordering` adds methods of its own, which `dataclass` would not make again.
    return home == "functools" or not packer.is_library(home)


def _enum_attributes(cls: Any) -> Iterator[Call]:
    for member in cls.__members__.values():
        for key, value in vars(member).items():
            if not (key.startswith("_") and key.endswith("_")):
                yield Call(object.__setattr__, member, key, Named(key, str(member), value))


def _dataclass_fields(cls: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the options of the class's own fields. Their types come later, as they may name it."""
    for name in annotations_of(cls):
        field = cls.__dataclass_fields__.get(name)
        if field and field._field_type.name != "_FIELD_CLASSVAR":
            is_argument = field._field_type.name == "_FIELD_INITVAR"
            options = {option: getattr(field, option) for option in FIELD_OPTIONS}
            options |= {"metadata": dict(field.metadata)}
            given = {
                option: Named(name, cls.__name__, value)
                for option, value in options.items()
                if value is not dataclasses.MISSING
            }
            yield name, {**given, "type": dataclasses.InitVar if is_argument else object}


def _dataclass_options(cls: Any) -> dict[str, bool]:
    names = "init", "repr", "eq", "order", "unsafe_hash", "frozen"
    options = {name: getattr(cls.__dataclass_params__, name) for name in names}
    return options | {"slots": "__slots__" in vars(cls)}


def _run_again(packer: Packer, cls: type, variables: dict[str, Any]) -> Recipe:
    """Only the library that has built such a class can build it again, so its statement is run."""
    filename, node, lines = source.class_source(cls, variables)
    texts = [hint for hint in annotations_of(cls).values() if isinstance(hint, str)]
    flags = getattr(variables.get("annotations"), "compiler_flag", 0)
    excerpt = source.excerpt(source.sandbox_path(filename), node, lines, flags)
    if "<locals>" in cls.__qualname__:
        variables = {**variables, **enclosing_variables(cls.__qualname__, variables)}
    early = list(_names_outside_methods(node))
    for text in texts:
        with suppress(SyntaxError):
            early += _names_outside_methods(ast.parse(text))
    code = compile(excerpt.text, filename, "exec", flags, dont_inherit=True)
    before = [[name] for name in early if name != cls.__name__]
    after = [use for use in source.global_uses(code) if use[0] != cls.__name__]
    packer.note_imports(node, variables)
    first_steps = packer.bind(variables, before, cls.__name__, code)
    arguments = packer.module_of(variables), excerpt, cls.__name__, first_steps
    return made_then(
        (_rebuild.run_class, arguments), packer.bind(variables, after, cls.__name__, code)
    )


def _names_outside_methods(parent: ast.AST) -> Iterator[str]:
    """Yields the variables that a class statement reads as it runs."""
    bodies = parent.body if isinstance(parent, ast.FunctionDef) else []
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            yield node.id
        elif node not in bodies:
            yield from _names_outside_methods(node)
