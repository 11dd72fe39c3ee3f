"""Yields seeded random values of a random type, and prints what the reducer gets for them."""

import random
from collections import Counter, namedtuple
from dataclasses import make_dataclass
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum

from mrhost import Job, Row

Colour = Enum("Colour", {"RED": "red", "BLUE": "blue"})
Point = namedtuple("Point", "x y")
Box = make_dataclass("Box", ["count", "inside"])
LAST_MICRO = (datetime.max - datetime.min) // timedelta(microseconds=1)


def moment(rng):
    micros = rng.choice([0, LAST_MICRO, rng.randrange(LAST_MICRO)])
    return datetime.min + timedelta(microseconds=micros)


def instant(rng):
    zone = rng.choice([timezone.utc, timezone(timedelta(seconds=rng.randrange(-80000, 80000)))])
    return (datetime(1900, 1, 1) + timedelta(rng.random() * 99999)).replace(tzinfo=zone)


SCALARS = [
    lambda rng: rng.choice([0, -1, 2**30, -(2**30), 2**30 - 1, rng.randrange(-(2**50), 2**50)]),
    lambda rng: rng.choice([0.0, -0.0, 1e300, rng.random()]),
    lambda rng: Decimal(
        f"{rng.randrange(-(10**20), 10**20) >> rng.randrange(70)}E{rng.randint(-8, 3)}"
    ),
    lambda rng: rng.choice([-(2**63), 2**63 - 1, 7]),
    lambda rng: rng.choice([float("nan"), float("inf"), -1.5]),
    lambda rng: "".join(rng.choices("ab\0é😀\uffff\udcff", k=rng.randrange(4))),
    lambda rng: rng.choice([*Colour, "green"]),
    lambda rng: rng.choice([bytes, bytearray])(rng.randbytes(rng.randrange(3))),
    lambda rng: rng.random() < 0.5,
    lambda rng: rng.choice([date.min, date.max, date(2000, 2, 29), moment(rng).date()]),
    moment,
    instant,
]


def random_maker(rng, depth):
    """Returns a function that makes values of one random type."""
    a, b = (random_maker(rng, depth - 1) for _ in "ab") if depth else (None, None)
    makers = [
        lambda rng: (a(rng), b(rng)),
        lambda rng: rng.choice([Point, Point, lambda *both: both])(a(rng), b(rng)),
        lambda rng: Box(a(rng), b(rng)),
        lambda rng: Row(index=a(rng), name=b(rng)),
        *[lambda rng: [a(rng) for _ in range(rng.randrange(3))]] * 2,
        lambda rng: dict(rng.sample([("a", a(rng)), ("", b(rng))], rng.randrange(3))),
        lambda rng: {rng.randrange(9): a(rng) for _ in range(rng.randrange(3))},
        lambda rng: Counter(f"word {rng.randrange(200)}" for _ in range(2)),
        lambda rng: [rng.choice([1, 2.5])],
        lambda rng: [rng.choice([-3, Decimal("0.25")])],
    ]
    make = rng.choice(makers if depth and rng.random() < 0.7 else SCALARS)
    nulls = rng.choice([0, 0.1, 0.9])
    return lambda rng: None if rng.random() < nulls else make(rng)


def printed(item):
    """The order of a dict's items depends on where batches happen to end."""
    if isinstance(item, dict):
        return "{" + ", ".join(sorted(f"{key!a}: {printed(it)}" for key, it in item.items())) + "}"
    if isinstance(item, list | tuple):
        names = getattr(item, "_fields", "")
        return f"{type(item).__name__}{names}({', '.join(map(printed, item))})"
    return ascii(item)


class RandomValues(Job):
    def __init__(self):
        rng = random.Random(int(self.config["seed"]))
        self.values = [random_maker(rng, depth) for depth in (0, 1, 2, 3, 3)]

    def map(self, offset, line):
        rng = random.Random(line)
        yield line, tuple(make(rng) for make in self.values)

    def reduce(self, line, values):
        yield from ((line, printed(value)) for value in values)
