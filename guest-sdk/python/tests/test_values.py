import copy
import pickle
import re
from collections import Counter, OrderedDict, deque, namedtuple
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum
from uuid import UUID

import pytest
from mrhost import Job, Row
from mrhost._kinds import Tag
from mrhost._recorder import PairList, received
from mrhost.testing import run_map

Point = namedtuple("Point", "x y")
TOKYO = timezone(timedelta(hours=9))


@dataclass
class Geo:
    country: str
    city: str | None = None


def tag_of(values):
    writer = PairList()
    for value in values:
        writer.add((None, value))
    return writer.kinds[1].tag


@pytest.mark.parametrize(
    "items",
    [
        [None, "a", None, "\udcff"],
        [True, False],
        [-(2**63), 2**63 - 1],
        [date.min, date.max],
        [datetime.min, datetime.max],
        [("a", None), (None, 1.5)],
        [[], [[]], [[None]], [["a"]], None],
        [{"a": None}, {"a": "x", "b": 1}, {}, None],
        [{}, {1: "a"}, {2: None}],
        [{"pair": (1, "a")}],
        [Row(size=1, name=None), Row(size=2, name="b")],
    ],
)
def test_items_come_back_as_they_went(items):
    assert repr(received("value", items)) == repr(items)


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([Geo("de")], [{"country": "de", "city": None}]),
        ([Point(1, 2)], [(1, 2)]),
        ([[Point(1, 2), (3, 4)]], [[Row(x=1, y=2), Row(x=3, y=4)]]),
        ([("a",)], ["a"]),
        ([{"b", "a"}, deque("c"), {"d": 1}.keys()], [["a", "b"], ["c"], ["d"]]),
        ([Counter("aab"), OrderedDict(b=2, a=1)], [{"a": 2, "b": 1}, {"a": 1, "b": 2}]),
        ([IntEnum("Level", "LOW").LOW, Enum("Size", {"BIG": 7}).BIG], [1, 7]),
        ([bytearray(b"a"), memoryview(b"b")], [b"a", b"b"]),
        ([UUID(int=1)], ["00000000-0000-0000-0000-000000000001"]),
        ([{"n": 1}, {"n": 2.5}], [{"n": 1.0}, {"n": 2.5}]),
        ([[1, Decimal("2.5")]], [[Decimal("1.0"), Decimal("2.5")]]),
        ([Decimal("1E+2"), Decimal("-0.00")], [Decimal("100.00"), Decimal("0.00")]),
        ([datetime(2024, 3, 1, 9, tzinfo=TOKYO)], [datetime(2024, 3, 1, tzinfo=timezone.utc)]),
        ([Row(a=1), {"b": 2}], [{"a": 1}, {"b": 2}]),
    ],
)
def test_items_come_back_in_the_type_that_holds_them_all(items, expected):
    assert repr(received("value", items)) == repr(expected)


def test_dicts_with_many_names_become_a_map_only_if_each_has_few():
    assert tag_of([{f"word {n}": n} for n in range(70)]) == Tag.MAP
    assert tag_of([dict.fromkeys(map(str, range(2000)), 1)]) == Tag.MAP
    wide = dict.fromkeys(map(str, range(100)), "text")
    assert tag_of([wide, {**wide, "more": "x"}, {"size": 1}]) == Tag.STRUCT


def endless():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        (1, 1.0, "the value 1.0 is float, but earlier values were int"),
        (1.0, 1, "the value 1 is int, but earlier values were float"),
        (1, True, "the value True is bool, but earlier values were int"),
        (("a", "b"), "ab", "is str, but earlier values were (str, str)"),
        (("a", 1), ("a", 1, 2), "is (str, int, int), but earlier values were (str, int)"),
        (("a", 1), None, "a tuple is several fields: write None in each"),
        (("a", 1), ("a", 1.5), "value[1] is float, but was int before"),
        (date.min, datetime.min, "is naive datetime, but earlier values were date"),
        (datetime.max, datetime.now(TOKYO), "is aware datetime, but earlier values were naive"),
        ({"geo": {"city": "x"}}, {"geo": Geo("de", 5)}, "value.geo.city is int, but was str"),
        ({"a b": [1]}, {"a b": ["x"]}, "value['a b'][] is str, but was int before"),
        ({1: 1}, {"a": 1}, "has keys of str, but had keys of int before"),
        (None, {1: 1, "a": 2}, "has a key that is str"),
        (None, {(1, 2): 3}, "has the key (1, 2)"),
        (None, {"a": [1, object()]}, "value.a[1] is the object"),
        (None, {"a": timedelta(1)}, "write its total_seconds()"),
        (None, (n for n in ()), "write list(...) of it"),
        (None, {1, "a"}, "a set whose items cannot be sorted"),
        (1, 2**63, "an int of 64 bits"),
        (1, [10**5000], "value[0] is an int of 16610 bits"),
        (2, 2.5, "help: write float(...) of each"),
        (Decimal("2.5"), 2, "help: write Decimal(...) of each"),
        ("Dune", 1984, "write str(...) of each"),
        ("a", "\ud800", "has half of a surrogate pair"),
        ("a", "\udcc3\udca9", "has half of a surrogate pair"),
        ([0.5], [2**53 + 1], "value[0] is 9007199254740993 among floats"),
        (None, Decimal("NaN"), "a decimal is finite"),
        (Decimal(1) / 3, Decimal(10**11), "over 38 digits when the field has 28 after the point"),
        (None, datetime.min.replace(tzinfo=TOKYO), "outside the years 1 to 9999"),
        (None, endless(), "is nested over 32 deep, or holds itself"),
        (None, {str(n): n or "a" for n in range(2000)}, "has over 1,024 names"),
    ],
    ids=lambda item: item if isinstance(item, str) and item.isascii() else "",
)
def test_a_value_that_cannot_be_written_is_explained(good, bad, message):
    writer = PairList()
    writer.add(("key", good))
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        writer.add(("key", bad))
    writer.add(("key", good))
    assert writer.pairs() == [("key", good)] * 2


@pytest.mark.parametrize("pair", ["ab", ("a", 1, 2), ["a", 1], {"a": 1, "b": 2}])
def test_only_pairs_can_be_written(pair):
    with pytest.raises(TypeError, match="expected a pair"):
        PairList().add(pair)


def test_a_value_is_written_as_it_was_when_yielded():
    class Growing(Job):
        def map(self, offset, line):
            row = {"seen": []}
            for letter in line:
                row["seen"].append(letter)
                yield None, row

    assert run_map(Growing, ["ab"]).pairs == [(None, {"seen": ["a"]}), (None, {"seen": ["a", "b"]})]


def test_a_row_is_read_by_name_and_unpacked():
    row = Row(**{"count": 3, "index": 4, "unit price": 5, "_fields": 6, "__class__": 7, "_id": 8})
    count, index, *_ = row
    assert (row.count, row["count"], row[0], count) == (3, 3, 3, 3)
    assert (row.index, index, row["unit price"], row._id, row[1:3]) == (4, 4, 5, 8, (4, 5))
    assert (row["_fields"], row["__class__"], row.get("size", 9)) == (6, 7, 9)
    assert {**row} == row._asdict() == dict(zip(row._fields, range(3, 9), strict=True))
    assert repr(Row(a=1)._replace(a=2, b=3)) == "Row(a=2, b=3)"
    assert copy.deepcopy(row).count == pickle.loads(pickle.dumps(row)).count == 3
    with pytest.raises(KeyError, match="size"):
        row["size"]
