"""Evaluates expressions here and in the sandbox, and prints those whose results differ."""

import abc
import collections
import contextlib
import dataclasses
import enum
import functools
import json
import operator
import re
import struct
import sys
import typing
import xml.etree.ElementTree
from datetime import date
from decimal import Decimal
from fractions import Fraction
from hashlib import sha256
from math import floor as round_down
from os import environ
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

import mrhost
import script_helpers
from script_helpers import shout

print("the top level runs")
UNUSED = open(__file__)  # noqa: SIM115
LIMIT = int(sys.argv[1]) * 2
WORD = re.compile(r"[a-z]+", re.IGNORECASE)
FIND = WORD.findall
STOP = {"a", "the"}
STOP.add("an")
ALIAS = STOP
PAIR = struct.Struct("<hh")
TABLE = {"twice": lambda x: x * 2, "square": lambda x: x * x, "curry": lambda x: lambda y: x - y}
TALLY = collections.defaultdict(lambda: LIMIT, known=1)
VALUES = (
    date(2024, 3, 1),
    Decimal("1.50"),
    Fraction(1, 3),
    ZoneInfo("Europe/Berlin"),
    PurePosixPath("a"),
)
KEYS = TABLE.keys()
script_helpers.MARK = "?"
T = typing.TypeVar("T")


def is_even(number):
    return number == 0 or is_odd(number - 1)


def is_odd(number):
    return number != 0 and is_even(number - 1)


def scaled(number, by=LIMIT, *, plus=LIMIT + 1):
    return number * by + plus


LIMIT += 100


@functools.cache
def fibonacci(number):
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


def repeated(times):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*arguments):
            return [function(*arguments)] * times

        return wrapper

    return decorate


@repeated(2)
def greet(name):
    """Has a text
over two lines."""  # fmt: skip
    return f"{name} {greet.__name__}"


@contextlib.contextmanager
def opened():
    yield LIMIT


def managed():
    with opened() as value:
        return value


@functools.singledispatch
def describe(item):
    return "other"


@describe.register
def _(item: int):
    return "int"


def counter():
    count = 10

    def step():
        nonlocal count
        count += 1

    return step, lambda: count


step, count = counter()


class Planet(enum.Enum):
    EARTH = 5.9, 6.3
    HOME = 5.9, 6.3

    def __init__(self, mass, radius):
        self.mass = mass

    @property
    def heavy(self):
        return self.mass > 1


class Colour(str, enum.Enum):
    RED = "red"


Access = enum.IntFlag("Access", "READ WRITE")
Point = collections.namedtuple("Point", "x y", defaults=[7])


class Span(typing.NamedTuple):
    start: int
    end: int = 9

    def __len__(self):
        return self.end - self.start


class Shape(typing.TypedDict):
    sides: int


@dataclasses.dataclass(frozen=True, slots=True, order=True)
class Node:
    name: str
    parent: "Node | None" = None


@dataclasses.dataclass
class Order:
    rate: typing.ClassVar[int] = LIMIT
    cents: int
    scale: dataclasses.InitVar[int] = 1
    tags: list[str] = dataclasses.field(default_factory=lambda: sorted(STOP))

    def __post_init__(self, scale):
        self.cents *= scale


@dataclasses.dataclass(kw_only=True)
class Refund(Order):
    reason: str = "none"

    def __repr__(self):
        return f"refund of {self.cents}, {self.reason}"


class Rule(abc.ABC, typing.Generic[T]):
    known: typing.ClassVar = []

    def __init_subclass__(cls, code):
        Rule.known.append(code)

    @abc.abstractmethod
    def apply(self, item: T): ...

    def label(self):
        return "rule"


@functools.total_ordering
class Floor(Rule[int], code="floor"):
    class Settings:
        strict = True

    def __init__(self, least):
        self.__least = least

    def apply(self, item):
        return max(item, self.__least)

    def label(self):
        return f"{super().label()} {Floor.Settings.strict}"

    @functools.cached_property
    def doubled(self):
        return self.__least * 2

    @classmethod
    def of(cls):
        return cls(cls.start())

    @staticmethod
    def start():
        return 3

    def __eq__(self, other):
        return self.doubled == other.doubled

    def __lt__(self, other):
        return self.doubled < other.doubled

    def __hash__(self):
        return self.__least


class Slotted:
    __slots__ = ("value",)


Floor.ZERO = Floor(0)
FLOORS = {Floor(1), Floor(2)}
SLOTTED = Slotted()
SLOTTED.value = {Node("leaf", Node("root")): Planet.HOME}


def make_class(size):
    class Sized:
        limit = size

        def get(self):
            return self.limit, size

    return Sized


Small, Large = make_class(1), make_class(2)

CASES = [
    lambda: (LIMIT, scaled(2), round_down(2.5), VALUES, [*KEYS]),
    lambda: (FIND("It is 9"), sorted(STOP), ALIAS is STOP, PAIR.pack(1, 2)),
    lambda: (TABLE["twice"](3), TABLE["square"](3), TABLE["curry"](5)(1), TALLY["new"]),
    lambda: (is_even(10), fibonacci(40), greet("ada"), managed(), describe(1), describe("")),
    lambda: (step(), count()),
    lambda: (Planet.HOME.name, Planet.EARTH.heavy, Colour("red") == "red", Access(3).value),
    lambda: (Point(1), len(Span(2)), Span(2)._asdict(), Shape(sides=3)),
    lambda: (Node("a") < Node("b"), SLOTTED.value, Order(2, 5), Order.rate, Refund(1, reason="x")),
    lambda: (Floor.of().apply(1), Floor.ZERO.label(), Floor(2) in FLOORS, Floor(1) >= Floor.ZERO),
    lambda: (Rule.known, sorted(Rule.__abstractmethods__), sorted(Floor.__abstractmethods__)),
    lambda: (Small().get(), Large().get(), Large.__qualname__),
    lambda: (xml.etree.ElementTree.fromstring("<a/>").tag, sha256(b"").hexdigest(), json.dumps(1)),
    lambda: (shout("a"), script_helpers.shout is shout, type(environ).__name__),
    functools.partial(operator.add, LIMIT, 1),
]


class Base(mrhost.Job):
    def map(self, offset, line):
        yield from enumerate(map(self.show, CASES))


class Evaluate(Base):
    def show(self, case):
        return repr(case())


there = mrhost.run(Evaluate, sys.argv[2])
for case, (_, shown) in zip(CASES, there, strict=True):
    if shown != (here := repr(case())):
        print(f"{here} became {shown}")
