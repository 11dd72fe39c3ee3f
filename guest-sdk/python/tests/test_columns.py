import enum
import random
from collections import namedtuple

import pytest
from mrhost._columns import Column, decode, encode, shape_of


def test_text_is_laid_end_to_end_by_byte():
    assert encode(str, ["a", "", "é", "😀"]) == [Column(str, "aé😀".encode(), [1, 1, 3, 7])]


def test_any_bytes_survive_as_text():
    generator = random.Random(1)
    pieces = [b"a", b"\xc3", b"\xa9", b"\xff", b"\xed\xa0\x80", "😀".encode(), b"\0"]
    for _ in range(300):
        items = [b"".join(generator.choices(pieces, k=generator.randrange(4))) for _ in range(5)]
        [raw] = encode(bytes, items)
        column = raw._replace(kind=str)
        assert encode(str, decode([column], 5)) == [column]


@pytest.mark.parametrize(
    "items",
    [
        [None, None],
        [b"", b"\xff"],
        [-(2**63), 2**63 - 1],
        [0.5, float("inf")],
        [("a", 1, 2.0, b"b"), ("é", -1, 0.0, b"")],
    ],
)
def test_items_come_back_as_they_went(items):
    assert decode(encode(shape_of(items[0]), items), len(items)) == items


def test_subclasses_are_written_as_their_base():
    item = namedtuple("Row", "level name")(enum.IntEnum("Level", "LOW").LOW, "x")
    assert decode(encode(shape_of(item), [item]), 1) == [(1, "x")]
