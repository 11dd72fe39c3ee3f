"""Turns dicts and rows back into the dataclasses that a method's annotations name."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from inspect import signature, unwrap
from types import SimpleNamespace, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from ._convert import Converter
from ._row import Row

# The schema of a dataclass with defaults ends in this column, which no file has. In a row
# that has it, null stands for a field's default. In a schema that the user gave, it stays null.
DEFAULTS_MARK = "__defaults__"


def restorers(method: Callable[..., Any], is_reducer: bool) -> list[Converter | None]:
    """For the method's key, and its value or each side of a join. None leaves one as it is."""
    hints = hints_of(method)
    names = parameters_of(method) if hints else []
    key, *values = *map(hints.get, names), None, None
    if is_reducer:
        values = [next(iter(get_args(value)), None) for value in values]
    return [_restorer(hint) if _has_dataclass(hint) else None for hint in (key, *values)]


def parameters_of(method: Callable[..., Any]) -> list[str]:
    """The names, without evaluating annotations that may be only for a type checker."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return [*signature(method, annotation_format=Format.STRING).parameters]
    return [*signature(method).parameters]


def hints_of(owner: Any) -> dict[str, Any]:
    """Leaves out an annotation that does not evaluate, as a name for a type checker does not."""
    with suppress(Exception):
        return get_type_hints(owner)
    hints: dict[str, Any] = {}
    for base in reversed(owner.__mro__) if isinstance(owner, type) else [unwrap(owner)]:
        names = getattr(sys.modules.get(getattr(base, "__module__", "")), "__dict__", {})
        for name, hint in annotations_of(base).items():
            with suppress(Exception):
                hints |= get_type_hints(SimpleNamespace(__annotations__={name: hint}), names)
    return hints


def annotations_of(owner: Any) -> dict[str, Any]:
    """As they were written, where a name that is not defined stays text."""
    with suppress(Exception):
        if sys.version_info >= (3, 14):
            from annotationlib import Format, get_annotations

            return get_annotations(owner, format=Format.STRING)
        return dict(getattr(owner, "__annotations__", {}))
    return {}


def allows_none(hint: Any) -> bool:
    is_union = get_origin(hint) in (Union, UnionType)
    return hint is Any or (is_union and type(None) in get_args(hint))


def without_none(hint: Any) -> Any:
    """`T` for `T | None`."""
    known = [option for option in get_args(hint) if option is not type(None)]
    return known[0] if allows_none(hint) and len(known) == 1 else hint


def has_default(field: dataclasses.Field[Any]) -> bool:
    return (field.default, field.default_factory) != (dataclasses.MISSING, dataclasses.MISSING)


def _has_dataclass(hint: Any) -> bool:
    return dataclasses.is_dataclass(hint) or any(map(_has_dataclass, get_args(hint)))


def _restorer(hint: Any) -> Converter | None:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is None and isinstance(hint, type):
        if issubclass(hint, Enum):
            return lambda it: None if it is None else hint(it)
        return partial(_to_dataclass, hint) if dataclasses.is_dataclass(hint) else None
    if origin in (Union, UnionType):
        known = [it for it in arguments if it is not type(None)]
        return _restorer(known[0]) if len(known) == 1 else None
    inner = [_restorer(it) or _same for it in arguments]
    if origin in (list, set, frozenset) and inner:
        return lambda it: origin(map(inner[0], it)) if isinstance(it, list) else it
    if origin is dict and len(inner) == 2:
        return lambda it: it and {inner[0](key): inner[1](item) for key, item in it.items()}
    if origin is tuple and ... not in arguments:
        return lambda it: it and tuple(make(item) for make, item in zip(inner, it, strict=True))
    return None


def flat_dataclass(restore: Converter | None) -> Any:
    """Returns the dataclass that it makes of fields as they are, or False if it does more."""
    if restore is None:
        return None
    if not isinstance(restore, partial) or restore.func is not _to_dataclass:
        return False
    [cls] = restore.args
    hints = hints_of(cls)
    return all(_is_kept(hints.get(field.name)) for field in dataclasses.fields(cls)) and cls


def _is_kept(hint: Any) -> bool:
    hint = without_none(hint)
    return all(map(_is_kept, get_args(hint))) if get_origin(hint) is list else not _restorer(hint)


def _same(item: Any) -> Any:
    return item


@cache
def _fields(cls: Any) -> list[tuple[dataclasses.Field[Any], Converter | None]]:
    """Worked out on first use, since a dataclass may hold others of its class."""
    hints = hints_of(cls)
    return [(field, _restorer(hints.get(field.name))) for field in dataclasses.fields(cls)]


def _to_dataclass(cls: Any, item: Any) -> Any:
    """As pickle does, it calls no `__post_init__`, which has already shaped a yielded value."""
    if isinstance(item, Row):
        item = item._asdict()
        if DEFAULTS_MARK in item:
            _drop_nulls(cls, item)
    elif not isinstance(item, dict):
        return item
    made = object.__new__(cls)
    for field, restore in _fields(cls):
        if field.name in item:
            value = restore(item[field.name]) if restore else item[field.name]
        elif field.default is not dataclasses.MISSING:
            value = field.default
        elif field.default_factory is not dataclasses.MISSING:
            value = field.default_factory()
        else:
            raise TypeError(f"{cls.__name__} needs {field.name}, but the record has only {[*item]}")
        object.__setattr__(made, field.name, value)
    return made


def _drop_nulls(hint: Any, item: Any) -> None:
    """Removes each null, at any depth, whose field has a default and does not allow None."""
    if hasattr(hint, "__dataclass_fields__") and isinstance(item, dict):
        for name, inner, is_dropped in _null_rules(hint):
            if item.get(name) is not None:
                _drop_nulls(inner, item[name])
            elif is_dropped:
                item.pop(name, None)
    elif isinstance(item, list | dict) and _has_dataclass(hint):
        inner = without_none(get_args(hint)[-1]) if get_args(hint) else None
        for member in item.values() if isinstance(item, dict) else item:
            _drop_nulls(inner, member)


def dropped_nulls(cls: Any) -> list[str]:
    """Returns the names of the fields whose defaults may stand in for nulls."""
    return [name for name, _, is_dropped in _null_rules(cls) if is_dropped]


@cache
def _null_rules(cls: Any) -> list[tuple[str, Any, bool]]:
    """For each field that may need `_drop_nulls`: its name, its type, and whether its null goes."""
    hints, rules = hints_of(cls), []
    for field in dataclasses.fields(cls):
        hint = hints.get(field.name, Any)
        is_dropped = has_default(field) and not allows_none(hint)
        if is_dropped or _has_dataclass(hint):
            rules.append((field.name, without_none(hint), is_dropped))
    return rules
