"""Single roles and readers in the test kit. Whole jobs need the binary, as tests/languages has."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

import pytest
from mrhost import Job, Row
from mrhost._driver import roles_of, settings_of
from mrhost._traceback import explain
from mrhost.testing import check_splits, run_map, run_read, run_reduce


class Same(Job):
    def map(self, key, value):
        yield key, value


Level = IntEnum("Level", "LOW HIGH")


@dataclass(frozen=True, slots=True)
class Place:
    name: str
    within: "Place | None" = None


@dataclass
class Hit:
    cents: int
    level: Level | None = None
    places: list[Place] = field(default_factory=list)
    tags: set[str] = field(default_factory=set)

    def __post_init__(self):
        self.cents *= 100


def test_annotated_parameters_get_their_dataclasses_back():
    place, seen = Place("a", Place("b")), []
    hit = Hit(2, Level.HIGH, [place], {"x"})

    class Typed(Job):
        def map(self, key: Level, value: Hit):
            seen.append((key, value))
            yield place, (1, hit)

        def reduce(self, key: Place, values: Iterable[tuple[int, Hit]]):
            seen.extend(values.with_keys())

    [(key, value)] = run_map(Typed, [(1, Row(cents=300, other=1))]).pairs
    run_reduce(Typed, [(key, [value])])
    assert repr(seen) == repr([(1, Hit(3)), (place, (1, hit))])
    with pytest.raises(TypeError, match=r"Hit needs cents, but the record has only \['other'\]"):
        run_map(Typed, [Row(other=1)])


def test_a_dataclass_is_otherwise_a_dict_and_the_error_says_so():
    class Untyped(Job):
        def map(self, key, value: "NotImported"):  # noqa: F821
            yield key, value.cents

    with pytest.raises(AttributeError) as caught:
        run_map(Untyped, [(1, Hit(1))])
    assert "Read it as ['cents'], or annotate the parameter" in explain(caught.value)


class Lines(Job):
    splittable = True

    def map_setup(self):
        self.increment("setups", "seen")
        self.write_named("setups", None, 1)
        self.prefix = "line "
        yield "setup", 0

    def read(self, file):
        fault = self.config.get("fault")
        if file.split.start or fault == "seeks":
            file.seek(max(0, file.split.start - (fault != "loses")))
            if file.split.start:
                file.readline()
        while (offset := file.tell()) < file.split.end + (fault == "repeats"):
            if not (line := file.readline()):
                return
            yield self.prefix + line.decode().strip(), offset


def test_a_reader_runs_after_a_setup_that_leaves_no_trace():
    assert run_read(Lines, b"a\nb").pairs == [("line a", 0), ("line b", 2)]
    output = run_read(Lines, b"a")
    assert (output.counters, output.named) == ({}, {})
    assert dict(settings_of(Lines())) == {"roles": "reader,mapper", "splittable": "true"}


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("loses", AssertionError, "in splits of 5 bytes, record 3 is missing"),
        ("repeats", AssertionError, "record 4 is .* byte 5, where the whole file has no more"),
        ("seeks", io.UnsupportedOperation, "not seekable"),
    ],
)
def test_a_reader_is_checked_at_every_split_size(fault, error, message):
    check_splits(Lines, b"a\nbc\ndef\n")
    with pytest.raises(error, match=message):
        check_splits(Lines, b"a\nbc\ndef\n", config={"fault": fault})


def test_a_reader_may_close_its_file_but_not_write_named_outputs():
    class Text(Job):
        def read(self, file):
            with io.TextIOWrapper(file, "utf-16") as text:
                words = text.read().split()
            for word in words:
                yield file.name, word
            if "named" in self.config:
                self.write_named("out", None, 1)

    content = "a é".encode("utf-16")
    assert run_read(Text, content, input_path="f").pairs == [("f", "a"), ("f", "é")]
    with pytest.raises(RuntimeError, match="yield the record to map"):
        run_read(Text, content, config={"named": ""})


def test_a_helper_named_read_is_no_reader():
    class Called(Same):
        def read(self, path):
            return path

        def map_setup(self):
            self.tables = [self.read(path) for path in ("a", "b")]

    class Static(Same):
        @staticmethod
        def read(line):
            return line

        def map_setup(self):
            self.first = Static.read("a")

    class Bare(Same):
        def read(self):
            pass

    class Reader(Same):
        def read(self, f):
            yield None, self.rest(f)

        def rest(self, file):
            return file.read()

    assert roles_of(Called) == roles_of(Static) == roles_of(Bare) == ["mapper"]
    assert roles_of(Reader) == ["reader", "mapper"]
