"""Python's values to the contract's columns and back, a whole column at a time."""

from __future__ import annotations

import reprlib
from array import array
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

from ._native import native

# The type of a key or a value: None, one kind of field, or a tuple of kinds.
Shape = type | tuple[type, ...] | None

INTEGERS = range(-(2**63), 2**63)


class Column(NamedTuple):
    kind: type
    # The bytes of all the items if `kind` is str or bytes, and else the numbers.
    data: Any
    ends: Sequence[int] = ()


class Batch(NamedTuple):
    length: int
    keys: list[Column]
    values: list[Column]


def shape_of(item: object) -> Shape:
    """Raises TypeError or ValueError for an item that cannot be written."""
    if item is None:
        return None
    if isinstance(item, tuple):
        return tuple(map(_kind_of, item))
    return _kind_of(item)


def describe(shape: Shape) -> str:
    if isinstance(shape, tuple):
        return f"({', '.join(kind.__name__ for kind in shape)})"
    return "None" if shape is None else shape.__name__


def _kind_of(field: object) -> type:
    if isinstance(field, str):
        if not field.isascii():
            _to_bytes(field)
        return str
    if isinstance(field, bool):
        raise TypeError(f"cannot write the bool {field}: write int(...) or str(...) of it")
    if isinstance(field, int):
        if not INTEGERS.start <= field < INTEGERS.stop:
            raise ValueError(
                f"cannot write an int of {field.bit_length()} bits, as integers are signed "
                "and have 64: write str(...) or float(...) of it"
            )
        return int
    if isinstance(field, float):
        return float
    if isinstance(field, bytes):
        return bytes
    if field is None or isinstance(field, tuple):
        raise TypeError(f"cannot write {reprlib.repr(field)} inside a tuple")
    raise TypeError(
        f"cannot write the {type(field).__name__} {reprlib.repr(field)}: "
        "write str, bytes, int, float, a tuple of those, None, or json.dumps(...) of it"
    )


def _to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def encode(shape: Shape, items: Sequence[Any]) -> list[Column]:
    """Raises an exception, without saying where, if any of `items` is not of `shape`."""
    if shape is None:
        require(type(None), items)
        return []
    if isinstance(shape, tuple):
        require(tuple, items)
        fields = zip(*items, strict=True)
        return [_encode_field(kind, field) for kind, field in zip(shape, fields, strict=True)]
    return [_encode_field(shape, items)]


def require(kind: type, items: Sequence[Any]) -> None:
    for found in set(map(type, items)):
        if found is bool or not issubclass(found, kind):
            raise TypeError(f"{found.__name__} is not {kind.__name__}")


def _encode_field(kind: type, items: Sequence[Any]) -> Column:
    if kind is str:
        text = "".join(items)  # Refuses all but str.
        if text.isascii():
            return Column(str, text.encode(), list(accumulate(map(len, items))))
        try:
            items = list(map(str.encode, items))
        except UnicodeEncodeError:
            items = list(map(_to_bytes, items))
    else:
        require(kind, items)
    if kind is int:
        array("q", items)  # Refuses more than 64 bits.
    if kind is int or kind is float:
        return Column(kind, list(items))
    return Column(kind, b"".join(items), list(accumulate(map(len, items))))


def decode(columns: list[Column], length: int) -> list[Any]:
    if not columns:
        return [None] * length
    if len(columns) == 1:
        return _decode_field(columns[0])
    return list(zip(*map(_decode_field, columns), strict=True))


def _decode_field(column: Column) -> list[Any]:
    kind, data, ends = column
    if kind is int or kind is float:
        return list(data)
    if native:
        items: list[Any] = native.strings(data, ends, kind is str)
        return items
    spans = zip(chain((0,), ends), ends, strict=False)
    if kind is str:
        if not data.isascii():
            return [data[start:end].decode("utf-8", "surrogateescape") for start, end in spans]
        data = data.decode()
    return [data[start:end] for start, end in spans]


def size_of(batch: Batch) -> int:
    """About how many bytes the batch takes."""
    columns = batch.keys + batch.values
    return sum(len(data) + 4 * len(ends) if ends else 8 * len(data) for _, data, ends in columns)
