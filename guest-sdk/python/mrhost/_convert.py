"""Turns the objects of other classes into the built-in ones that mrhost writes."""

from __future__ import annotations

import dataclasses
import sys
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Mapping, MappingView, Set
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from functools import lru_cache, partial
from operator import attrgetter, methodcaller
from typing import Any

from ._kinds import Misfit
from ._row import Row, make_row

Converter = Callable[[Any], Any]

BUILT_IN = {type(None), str, bytes, int, float, bool, date, datetime, Decimal, list, dict, tuple}


def _sorted(items: Iterable[Any]) -> list[Any]:
    try:
        return sorted(items)
    except TypeError:
        raise Misfit("is a set whose items cannot be sorted: write a list") from None


# The first that fits counts. A subclass is written as its base, whatever methods it overrides.
_BY_BASE: list[tuple[Any, Converter]] = [
    (str, str.__str__),
    (int, int.__int__),
    (float, float.__float__),
    (bytes | bytearray | memoryview, lambda it: bytes(memoryview(it))),
    (datetime, lambda it: datetime.combine(datetime.date(it), datetime.timetz(it))),
    (date, lambda it: date(it.year, it.month, it.day)),
    (Decimal, Decimal),
    (Enum, attrgetter("value")),
    (Row, Row._asdict),
    (tuple, tuple),
    (Mapping, lambda it: dict(it.items())),
    (list | deque | range | array | MappingView, list),
    (Set, _sorted),
]


@lru_cache(1024)
def converter(cls: type) -> Converter | None:
    """It converts the object alone, not what the object holds."""
    if cls in BUILT_IN:
        return None
    # pandas' NaT is a datetime, whose fields mean nothing.
    if cls.__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return lambda _: None
    if issubclass(cls, tuple) and not issubclass(cls, Row | Enum) and hasattr(cls, "_fields"):
        return partial(make_row, tuple(cls._fields))
    for base, convert in _BY_BASE:
        if issubclass(cls, base):
            return convert
    if dataclasses.is_dataclass(cls):
        return _to_dict(field.name for field in dataclasses.fields(cls))
    if hasattr(cls, "__struct_fields__"):  # msgspec
        return _to_dict(cls.__struct_fields__)
    if hasattr(cls, "__attrs_attrs__"):
        return _to_dict(field.name for field in cls.__attrs_attrs__)
    if _extends(cls, "pydantic.main", "BaseModel"):
        return methodcaller("model_dump")
    if _extends(cls, "uuid", "UUID"):
        return str
    if _extends(cls, "numpy", "ndarray"):
        return _from_array
    if _extends(cls, "numpy", "datetime64"):
        return _from_datetime64
    if _extends(cls, "numpy", "void"):
        return _from_record
    if _extends(cls, "numpy", "floating"):
        return float
    if _extends(cls, "numpy", "generic") and not _extends(cls, "numpy", "timedelta64"):
        return methodcaller("item")
    return None


def _extends(cls: type, module: str, name: str) -> bool:
    """If the module has not been imported, no object can be of its class."""
    return issubclass(cls, getattr(sys.modules.get(module), name, ()))


def _to_dict(names: Iterable[str]) -> Converter:
    # Compiled, as the methods of a dataclass are: a loop over the names takes thrice as long.
    items = ", ".join(f"{name!r}: it.{name}" for name in names)
    convert: Converter = eval(f"lambda it: {{{items}}}")
    return convert


def _from_array(items: Any) -> Any:
    if items.dtype.kind in "mM" or items.dtype.names:
        # `tolist` would give nanoseconds as ints, and records without their names.
        return list(items) if items.ndim else items[()]
    return items.tolist()


def _from_record(record: Any) -> Any:
    names = record.dtype.names
    return _record_class(names)(record.item()) if names else record.item()


@lru_cache(1024)
def _record_class(names: tuple[str, ...]) -> type[tuple[Any, ...]]:
    """As a namedtuple's, but with any names."""
    return type("record", (tuple,), {"__slots__": (), "_fields": names})


def _from_datetime64(moment: Any) -> Any:
    unit, _ = sys.modules["numpy"].datetime_data(moment.dtype)
    item = moment.item() if unit in ("Y", "M", "W", "D") else moment.astype("M8[us]").item()
    if isinstance(item, int):
        raise Misfit(f"is {moment}, outside the years 1 to 9999", ValueError)
    return item
