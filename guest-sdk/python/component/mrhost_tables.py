"""Turns the host's columns into NumPy arrays and DataFrames, with no object for each number."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import _mrhost_native as native
import numpy as np
from mrhost._forms import Form
from mrhost._kinds import Tag
from mrhost_wire import Column

_DTYPES: dict[int, str] = {
    Tag.INTEGER: "<i8",
    Tag.FLOAT: "<f8",
    Tag.BOOLEAN: "?",
    Tag.DATE: "<i4",
    Tag.TIMESTAMP: "<M8[us]",
    Tag.TIMESTAMPTZ: "<M8[us]",
}


class Field(NamedTuple):
    column: Column
    # True for each null. It is None if there is none.
    nulls: Any


def fields_of(keys: list[Column], values: list[Column]) -> dict[str, Field]:
    """Names the columns of a table. Those of a row or a dict have their own names."""
    fields = _named(values, "value")
    for name, field in reversed(_named(keys, "key").items()):
        if name not in fields or not (field.column.name or keys[0].name):
            fields = {f"_{name}" if name in fields else name: field, **fields}
    return fields


def _named(columns: list[Column], word: str) -> dict[str, Field]:
    outer = None
    if len(columns) == 1 and columns[0].head.tag in (Tag.STRUCT, Tag.TUPLE):
        outer, columns = _nulls(columns[0]), columns[0].children
    fields = {}
    for place, column in enumerate(columns):
        nulls = _nulls(column)
        if outer is not None:
            nulls = outer if nulls is None else nulls | outer
        name = column.name or (word if len(columns) == 1 else f"{word}{place + 1}")
        fields[name] = Field(column, nulls)
    return fields


def _nulls(column: Column) -> Any:
    head = column.head
    nulls = np.frombuffer(native.peek(head.presence, head.presence_length), "u1") != 1
    return nulls if nulls.any() else None


def ends_of(column: Column) -> list[int]:
    return memoryview(native.peek(column.head.ends, column.head.ends_length)).cast("I").tolist()


def _numbers(column: Column) -> Any:
    head = column.head
    # The copy is one that the job may change.
    return np.frombuffer(native.peek(head.data, head.data_length), _DTYPES[head.tag]).copy()


def _objects(field: Field, null: Any = None) -> Any:
    items = native.decode_at(field.column.address)
    objects = np.fromiter(items, object, len(items))
    if field.nulls is not None:
        objects[field.nulls] = null
    return objects


def _array(field: Field) -> Any:
    tag = field.column.head.tag
    # NumPy's times have no zone, so an instant stays an aware datetime.
    if tag not in _DTYPES or tag == Tag.TIMESTAMPTZ:
        return _objects(field)
    array = _numbers(field.column)
    if tag == Tag.DATE:
        array = array.astype("M8[D]")
    if field.nulls is None:
        return array
    if array.dtype.kind == "M":
        array[field.nulls] = np.datetime64("NaT", "D")
        return array
    return np.ma.MaskedArray(array, field.nulls.copy())


def _dates(field: Field) -> Any:
    """pandas has no type for a date. Rows of one day share its object."""
    days = _numbers(field.column)
    first, last = (int(days.min()), int(days.max())) if len(days) else (0, 0)
    if last - first < len(days):
        dates = np.arange(first, last + 1).astype("M8[D]").astype(object).take(days - first)
    else:
        dates = days.astype("M8[D]").astype(object)
    if field.nulls is not None:
        dates[field.nulls] = None
    return dates


def _series(field: Field, pd: Any) -> Any:
    tag = field.column.head.tag
    if tag == Tag.TEXT:
        return pd.array(_objects(field, np.nan), dtype="str", copy=False)
    if tag not in _DTYPES or tag == Tag.DATE:
        # With the dtype given, pandas infers no other from the objects.
        objects = _dates(field) if tag == Tag.DATE else _objects(field)
        return pd.Series(objects, dtype=object, copy=False)
    array = _numbers(field.column)
    if array.dtype.kind == "M":
        if field.nulls is not None:
            array[field.nulls] = np.datetime64("NaT", "us")
        return pd.array(array).tz_localize("UTC") if tag == Tag.TIMESTAMPTZ else array
    if field.nulls is None:
        return array
    masked = {"i": "IntegerArray", "f": "FloatingArray", "b": "BooleanArray"}[array.dtype.kind]
    return getattr(pd.arrays, masked)(array, field.nulls.copy())


def table_of(fields: dict[str, Field], length: int, form: Form) -> Any:
    if form is Form.ARRAYS:
        return {name: _array(field) for name, field in fields.items()}
    import pandas as pd

    columns = {name: _series(field, pd) for name, field in fields.items()}
    return pd.DataFrame(columns, index=pd.RangeIndex(length), copy=False)


def cutter(table: Any, form: Form) -> Callable[[int, int], Any]:
    """Returns the function that gives some rows of `table` as a table, without copying them."""
    if form is Form.ARRAYS:
        return lambda start, end: {name: array[start:end] for name, array in table.items()}
    import pandas as pd

    # This is how `groupby` cuts a frame. It takes a fraction of the time of `iloc`.
    whole, new_frame, new_index = table._mgr, pd.DataFrame._from_mgr, pd.RangeIndex._simple_new

    def cut(start: int, end: int) -> Any:
        rows = whole.get_slice(slice(start, end), 1)
        rows.axes[1] = new_index(range(end - start))
        return new_frame(rows, rows.axes)

    return cut
