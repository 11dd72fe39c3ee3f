"""Turns dicts and rows back into the dataclasses that a method's annotations name."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from enum import Enum
from functools import cache, partial
from inspect import signature
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from ._convert import Converter
from ._row import Row


def restorers(method: Callable[..., Any], is_reducer: bool) -> list[Converter | None]:
    """For the method's key, and its value or each side of a join. None leaves one as it is."""
    hints = hints_of(method)
    names = [*signature(method).parameters] if hints else []
    key, *values = *map(hints.get, names), None, None
    if is_reducer:
        values = [next(iter(get_args(value)), None) for value in values]
    return [_restorer(hint) if _has_dataclass(hint) else None for hint in (key, *values)]


def hints_of(owner: object) -> dict[str, Any]:
    try:
        return get_type_hints(owner)
    except Exception:
        # Annotations need not evaluate: a name may be imported only for a type checker.
        return {}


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
