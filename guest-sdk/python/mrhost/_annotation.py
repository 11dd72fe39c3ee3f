"""Tells the host what a mapper takes, from the annotation of its value."""

from __future__ import annotations

import dataclasses
from collections import abc
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from inspect import unwrap
from typing import Any, Literal, get_args, get_origin

from ._restore import (
    DEFAULTS_MARK,
    allows_none,
    annotations_of,
    has_default,
    hints_of,
    parameters_of,
    without_none,
)
from ._row import Row

# The input gives a timestamp its zone, and a decimal its scale.
_SCALARS = {
    str: "text",
    bytes: "bytes",
    int: "int",
    float: "float",
    bool: "bool",
    date: "date",
    datetime: "timestamp",
    Decimal: "decimal",
}
_LISTS = list, set, frozenset, abc.Sequence, abc.Iterable, abc.Collection


def input_settings(method: abc.Callable[..., Any]) -> dict[str, str]:
    """The driver's settings for a bound `map`, whose second parameter is the value."""
    try:
        name = parameters_of(method)[1]
    except (IndexError, TypeError, ValueError):
        return {}
    hint = without_none(hints_of(method).get(name, annotations_of(unwrap(method)).get(name)))
    if hint is Row or (isinstance(hint, str) and hint.strip("'\"") in ("Row", "mrhost.Row")):
        return {"row-type": "row"}
    if not (_is_dataclass(hint) and dataclasses.fields(hint)):
        return {}
    marks = [f"{DEFAULTS_MARK}:text?"] if _fills_defaults(hint, ()) else []
    return {"row-type": ",".join([_members(hint, ()), *marks])}


def _is_dataclass(hint: Any) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)


def _fills_defaults(hint: Any, outer: tuple[type, ...]) -> bool:
    """Whether some field, at any depth, takes its default in place of null."""
    if not _is_dataclass(hint):
        return any(_fills_defaults(inner, outer) for inner in get_args(hint))
    hints = hints_of(hint)
    return hint not in outer and any(
        has_default(field) or _fills_defaults(hints.get(field.name), (*outer, hint))
        for field in dataclasses.fields(hint)
    )


def _members(cls: Any, outer: tuple[type, ...]) -> str:
    hints, members = hints_of(cls), []
    for field in dataclasses.fields(cls):
        kind = _kind(hints.get(field.name, Any), (*outer, cls))
        mark = "?" if has_default(field) and not kind.endswith("?") else ""
        members.append(f'"{field.name}":{kind}{mark}')
    return ",".join(members)


def _kind(hint: Any, outer: tuple[type, ...]) -> str:
    """The type in the schema language, where `any` leaves it to the input."""
    mark = "?" if allows_none(hint) and hint is not Any else ""
    hint = without_none(hint)
    while hasattr(hint, "__supertype__"):
        hint = hint.__supertype__
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return _of_values(arguments) + mark
    if origin in _LISTS and arguments:
        return f"list<{_kind(arguments[0], outer)}>{mark}"
    if origin in (dict, abc.Mapping) and len(arguments) == 2:
        key, value = (_kind(argument, outer) for argument in arguments)
        # Values of any type may differ from name to name, as only a struct's can.
        is_map = key in _SCALARS.values() and not value.startswith("any")
        return (f"map<{key},{value}>" if is_map else "any") + mark
    if origin is None and isinstance(hint, type):
        if issubclass(hint, Enum):
            return _of_values([member.value for member in hint]) + mark
        if dataclasses.is_dataclass(hint) and hint not in outer and dataclasses.fields(hint):
            return f"struct<{_members(hint, outer)}>{mark}"
        return _SCALARS.get(hint, "any") + mark
    return "any" + mark


def _of_values(values: abc.Iterable[Any]) -> str:
    kinds = {_SCALARS.get(type(value), "any") for value in values}
    return kinds.pop() if len(kinds) == 1 else "any"
