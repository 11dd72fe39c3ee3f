"""Writes arrays, Series and DataFrames as the keys and values of many records at once."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any

import _mrhost_native as native
import numpy as np
from mrhost._kinds import Kind, Tag
from mrhost._writer import Writer
from mrhost_wire import LAYOUT, Head, heads_at

# The host takes this many records in a call, or fewer if they have more bytes than this.
ROWS, BYTES = 16 << 10, 8 << 20
# The years 1 to 9999.
_DAYS = -719_162, 2_932_896


def _pandas(*names: str) -> Any:
    """If pandas has not been imported, no object can be of its classes."""
    module = sys.modules.get("pandas")
    return tuple(getattr(module, name) for name in names) if module else ()


def _is_column(item: Any, takes_arrays: bool) -> bool:
    if isinstance(item, _pandas("Series", "Index", "DataFrame")):
        return True
    is_array = isinstance(item, list) or (hasattr(item, "dtype") and getattr(item, "ndim", 0) > 0)
    return takes_arrays and is_array


def columns_in(pair: Any, takes_arrays: bool) -> list[Any]:
    """Returns the columns of a pair. Only if it `takes_arrays` is a list or an array one."""
    if not isinstance(pair, tuple) or len(pair) != 2:
        return []
    items: list[Any] = []
    for side in pair:
        items += (
            side.values() if isinstance(side, dict) else side if isinstance(side, tuple) else [side]
        )
    return [item for item in items if _is_column(item, takes_arrays)]


class Source:
    """One field of all the records. It is an array of numbers, or else of objects."""

    def __init__(self, name: str, label: str, item: Any, length: int, is_column: bool) -> None:
        self.name, self.label = name.encode(), label
        self.nulls: Any = None
        self.is_aware = False
        if not is_column:
            self.array = _repeated(item, length)
        elif isinstance(item, _pandas("DataFrame")):
            raise TypeError(f"{label} is a DataFrame, which can only be a whole key or value")
        elif isinstance(item, list):
            self.array = np.fromiter(item, object, length)
        elif isinstance(item, np.ndarray):
            self._take_array(item)
        else:
            self._take_pandas(item)
        self.tag = self._convert()

    def _take_array(self, array: Any) -> None:
        if array.ndim > 1 or array.dtype.names:
            self.array = np.fromiter(array, object, len(array))
        elif hasattr(array, "mask"):
            self.array, self.nulls = array.data, np.ma.getmaskarray(array)
        else:
            self.array = array

    def _take_pandas(self, column: Any) -> None:
        dtype = column.dtype
        if isinstance(dtype, np.dtype) and dtype.kind != "O":
            # A NaN among floats stays a NaN, so that an input's own keep their value.
            self.array = column.to_numpy()
            return
        array = getattr(column, "array", column)
        self.nulls = np.asarray(array.isna())
        if getattr(dtype, "tz", None) is not None:
            self.array, self.is_aware = array.tz_convert(None).to_numpy(), True
        elif hasattr(dtype, "numpy_dtype") and dtype.kind in "iufb":
            self.array = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        elif hasattr(dtype, "categories"):
            kinds = np.fromiter([*dtype.categories, None], object, len(dtype.categories) + 1)
            self.array = kinds[array.codes]
        else:
            self.array = np.asarray(array, object)

    def _convert(self) -> Tag | None:
        """Gives `array` the contract's layout, and returns its kind. Objects have none."""
        array, kind, tag = self.array, self.array.dtype.kind, None
        if kind == "M":
            missing = np.isnat(array)
            self.nulls = missing if self.nulls is None else missing | self.nulls
        if self.nulls is not None and not self.nulls.any():
            self.nulls = None
        if kind in "iuf" or kind == "b":
            tag = {"f": Tag.FLOAT, "b": Tag.BOOLEAN}.get(kind, Tag.INTEGER)
            array = self._without_nulls(array, array.dtype.type(0))
            if kind == "u" and array.max() >= 2**63:
                raise ValueError(f"{self.label} has {array.max()}, but integers are signed")
            array = array.astype({"f": "<f8", "b": "?"}.get(kind, "<i8"), copy=False)
        elif kind == "M":
            array = self._without_nulls(array, np.zeros((), array.dtype))
            days = array.astype("M8[D]").view("<i8")
            if days.min() < _DAYS[0] or days.max() > _DAYS[1]:
                raise ValueError(f"{self.label} has a time outside the years 1 to 9999")
            if np.datetime_data(array.dtype)[0] in ("Y", "M", "W", "D"):
                tag, array = Tag.DATE, days.astype("<i4")
            else:
                tag = Tag.TIMESTAMPTZ if self.is_aware else Tag.TIMESTAMP
                array = array.astype("M8[us]", copy=False).view("<i8")
        elif kind == "m":
            raise TypeError(
                f"{self.label} has durations, which have no type in mrhost\n"
                "help: write their seconds, as .dt.total_seconds() gives them"
            )
        else:
            array = self._without_nulls(array.astype(object, copy=False), None)
        self.array = np.ascontiguousarray(array)
        return tag

    def _without_nulls(self, array: Any, placeholder: Any) -> Any:
        return array if self.nulls is None else np.where(self.nulls, placeholder, array)


def _repeated(item: Any, length: int) -> Any:
    if type(item) in (float, bool) or (type(item) is int and -(2**63) <= item < 2**63):
        return np.full(length, item, {int: "<i8", float: "<f8", bool: "?"}[type(item)])
    return np.fromiter(repeat(item, length), object, length)


class ObjectColumn(Writer):
    """Packs objects as the loop over records does, and follows their type from call to call."""

    buffer: object = None

    def pack(self, items: list[Any]) -> list[Head]:
        """The heads hold until the next call."""
        pairs = zip(repeat(None), zip(items))
        try:
            while refused := native.extend(self.buffer, pairs) if self.buffer else next(pairs):
                kinds: tuple[Kind, Kind] | None = self.kinds
                pair = self.admit(refused)
                if self.kinds and self.kinds != kinds:
                    self.buffer = native.buffer(*self.kinds)
                    pairs = zip(repeat(None), zip(items))
                elif not native.append(self.buffer, pair):
                    raise MemoryError
        finally:
            taken: Any = self.buffer and native.take(self.buffer)
        return heads_at(*taken[2])


class ColumnWriter:
    def __init__(self, write: Callable[[Any, object], object]) -> None:
        self._write = write
        self._objects: dict[str, ObjectColumn] = {}

    def add(self, pair: tuple[Any, Any], columns: list[Any], takes_arrays: bool) -> None:
        """`columns` are those of the pair. Anything else in it is the same for every record."""
        length = _common_length(columns)
        if not length:
            return
        key, value = pair
        if key is None and isinstance(value, _pandas("DataFrame")) and any(value.index.names):
            # It has come from `groupby` or `set_index`, and holds data.
            value = value.reset_index(drop=set(value.index.names) <= set(value.columns))
        sides = [
            self._sources(word, side, length, takes_arrays)
            for word, side in (("key", key), ("value", value))
        ]
        start, rows = 0, ROWS
        while start < length:
            end = min(start + rows, length)
            kept: list[Any] = []
            keys, values = (self._heads(*side, start, end, kept) for side in sides)
            if sum(head.data_length for head in keys + values) > BYTES and rows > 1:
                rows = (end - start) // 2 or 1
                continue
            self._write((end - start, _lower(keys, kept), _lower(values, kept)), kept)
            start = end

    def _sources(
        self, word: str, side: Any, length: int, takes_arrays: bool
    ) -> tuple[bool, list[Source]]:
        """Also says whether the fields are those of a struct."""
        is_frame = isinstance(side, _pandas("DataFrame"))
        named: Iterable[tuple[Any, Any]] = [] if side is None else [("", side)]
        if is_frame or isinstance(side, dict):
            named = side.items()
        elif isinstance(side, tuple):
            named = zip(getattr(side, "_fields", None) or repeat(""), side, strict=False)
        sources = []
        for place, (name, item) in enumerate(named):
            name = "_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
            label = word if item is side else f"the {word}'s column {name or place!r}"
            sources.append(Source(name, label, item, length, _is_column(item, takes_arrays)))
        if len({source.label for source in sources}) < len(sources):
            raise ValueError(f"the {word} has two columns of one name\nhelp: rename one of them")
        # A frame of keys is a tuple of fields, so that it meets the tuples of other inputs.
        is_struct = isinstance(side, dict) or (is_frame and word == "value")
        if len(sources) == 1 and not is_struct:
            sources[0].name = b""
        return is_struct, sources

    def _heads(
        self, is_struct: bool, sources: list[Source], start: int, end: int, kept: list[Any]
    ) -> list[Head]:
        heads = [Head(Tag.STRUCT, children=len(sources), length=end - start)] if is_struct else []
        for source in sources:
            name, name_length = _place(source.name, kept)
            head, *inner = self._pack(source, start, end, kept)
            heads += head._replace(name=name, name_length=name_length), *inner
        return heads

    def _pack(self, source: Source, start: int, end: int, kept: list[Any]) -> list[Head]:
        if source.tag is None:
            column = self._objects.setdefault(source.label, ObjectColumn())
            try:
                return column.pack(source.array[start:end].tolist())
            except (TypeError, ValueError) as error:
                message = str(error).replace("value[0]", source.label, 1)
                raise type(error)(message) from None
        data, data_length = _place(source.array[start:end], kept)
        head = Head(source.tag, length=end - start, data=data, data_length=data_length)
        if source.nulls is None:
            return [head]
        presence, length = _place(~source.nulls[start:end], kept)
        return [head._replace(nullable=True, presence=presence, presence_length=length)]


def _common_length(columns: list[Any]) -> int:
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise ValueError(
            f"the columns have {' and '.join(map(str, sorted(lengths)))} rows\n"
            "help: give a key and a value for each row"
        )
    indexed = [column for column in columns if isinstance(column, _pandas("Series", "DataFrame"))]
    if not all(column.index.equals(indexed[0].index) for column in indexed[1:]):
        raise ValueError(
            "the columns have different indexes, so their rows may not belong together\n"
            "help: take them from one frame, or pair them by position with .to_numpy()"
        )
    return lengths.pop()


def _place(buffer: Any, kept: list[Any]) -> tuple[int, int]:
    """Returns a buffer's address and length, and keeps it alive."""
    kept.append(buffer)
    return native.address(buffer), memoryview(buffer).nbytes


def _lower(heads: list[Head], kept: list[Any]) -> tuple[int, int]:
    # The host checks the alignment, even of an empty list.
    packed = bytearray(b"".join(LAYOUT.pack(*head) for head in heads))
    return _place(packed, kept)[0] if heads else 8, len(heads)
