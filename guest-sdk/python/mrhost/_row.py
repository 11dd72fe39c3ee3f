"""A row of a table, as `--input-schema` gives it."""

from __future__ import annotations

from collections import namedtuple
from functools import cache, lru_cache
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, ClassVar

_item = tuple.__getitem__


class Row(tuple[Any, ...]):
    """A tuple whose fields have names: `row.size`, `row["size"]` or `size, name = row`.

    `Row(size=1, name="a")` makes one. A field hides the method of its name, such as `count`.
    """

    __slots__ = ()
    _fields: ClassVar[tuple[str, ...]] = ()
    _positions: ClassVar[dict[str, int]] = {}

    def __new__(cls, /, **fields: Any) -> Row:
        return tuple.__new__(row_class(tuple(fields)), fields.values())

    def __getitem__(self, key: Any) -> Any:
        # A component has the same in C.
        return _item(self, self._positions[key] if isinstance(key, str) else key)

    def keys(self) -> tuple[str, ...]:
        """The names, so that `dict(row)` and `{**row}` work."""
        return self._fields

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._positions else default

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self))  # noqa: B905 - a keyword would cost time in each row.

    def _replace(self, /, **fields: Any) -> Row:
        """A row with these fields changed or added."""
        return Row(**{**self._asdict(), **fields})

    def __repr__(self) -> str:
        return f"Row({', '.join(f'{name}={item!r}' for name, item in self._asdict().items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        return make_row, (self._fields, tuple(self))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


@cache
def row_class(names: tuple[str, ...]) -> type[Row]:
    positions = {name: position for position, name in enumerate(names)}
    members: dict[str, Any] = {"__slots__": (), "_fields": names, "_positions": positions}
    for name, position in positions.items():
        if not (name.startswith("__") or (name.startswith("_") and hasattr(Row, name))):
            members[name] = field_getter(position, None)
    return type("Row", (Row,), members)


class Fields(tuple[Any, ...]):
    """A whole key or value that was a namedtuple. It is a plain tuple to the job, but if that
    yields it again, an output schema still finds its fields by name."""

    __slots__ = ()
    _names: ClassVar[tuple[str, ...]] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)

    @staticmethod
    @cache
    def named(names: tuple[str, ...]) -> type[Fields]:
        return type("tuple", (Fields,), {"__slots__": (), "_names": names})

    @staticmethod
    @lru_cache(1024)
    def covers(names: tuple[str, ...], cls: type) -> bool:
        """Whether fields with these names need no others to take a tuple of this class."""
        return join_names(names, names_of(cls)) == names


def names_of(cls: type) -> tuple[str, ...]:
    """Those of a tuple's fields, if it has any. `time.struct_time` has them in the third way."""
    for attribute in "_names", "_fields", "__match_args__":
        names = getattr(cls, attribute, ())
        if names and isinstance(names, tuple | list) and all(type(name) is str for name in names):
            return tuple(names)
    return ()


def join_names(earlier: tuple[str, ...], later: tuple[str, ...]) -> tuple[str, ...]:
    """Each field gets all its names, with `|` between. A plain tuple's is the empty one."""
    pairs = zip_longest(earlier, later, fillvalue="")
    return tuple("|".join(sorted({*a.split("|"), *b.split("|")})) for a, b in pairs)


def make_row(names: tuple[str, ...], items: Any) -> Row:
    return tuple.__new__(row_class(names), items)


# The class of a namedtuple's attributes, which is written in C.
field_getter: Any = type(vars(namedtuple("Pair", "first"))["first"])
