"""Python's values through the C loop and the host, with the test kit's Python as the model."""

import importlib
import json
import textwrap
from pathlib import Path

import pytest
from mrhost.testing import run_job, run_map
from support import parts

RANDOM_VALUES = Path(__file__).parent / "jobs/python-types/random_values.py"
HEADER = """
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from mrhost import Job, Row
"""


@pytest.fixture
def run(mrhost):
    """Runs a job that has these methods, by default on one line."""

    def run(methods, *flags, before="", stdin=b"line\n", **options):
        body = textwrap.indent(textwrap.dedent(methods), "    ")
        mrhost.write("job.py", f"{textwrap.dedent(before)}{HEADER}class Test(Job):\n{body}")
        inputs = () if "--input" in flags else ("--input", "-")
        return mrhost.run("--mapper", "job.py", *inputs, *flags, stdin=stdin, **options)

    return run


@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(5, 100))]
)
def test_random_values_come_through_the_shuffle_as_the_kit_says(driving, monkeypatch, seed):
    monkeypatch.syspath_prepend(RANDOM_VALUES.parent)
    values = importlib.import_module("random_values")
    lines, config = [str(number % 250) for number in range(300)], {"seed": str(seed)}
    expected = run_map(values.RandomValues, lines, config=config).pairs
    found = run_job(values.RandomValues, lines, config=config).pairs
    assert sorted(found) == sorted((key, values.printed(value)) for key, value in expected)


def test_every_day_of_a_cycle_of_the_calendar_comes_back(run):
    methods = """
        def map(self, offset, line):
            days = range(date(1899, 1, 1).toordinal(), date(2299, 1, 1).toordinal())
            yield 0, (days[0], [date.fromordinal(day) for day in days])

        def reduce(self, key, values):
            [(first, days)] = values
            yield len(days), all(day.toordinal() == n for n, day in enumerate(days, first))
    """
    assert run(methods).stdout == b"146097\ttrue\n"


def test_the_host_sees_the_values_that_python_wrote(run):
    methods = """
        def map(self, offset, line):
            from zoneinfo import ZoneInfo
            twice = datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
            yield date(1, 1, 1), (datetime(1969, 12, 31, 23, 59, 59, 999999), twice, False, None,
                                  Decimal("-1" + "0" * 35 + ".01"), Decimal("12E-9"))
    """
    assert run(methods).stdout.decode().split() == [
        *("0001-01-01", "1969-12-31T23:59:59.999999", "2024-10-27T01:30:00Z", "false", "\\N"),
        *("-1" + "0" * 35 + ".01", "0.000000012"),
    ]


def test_a_value_is_written_as_it_was_when_yielded(run):
    methods = """
        def map(self, offset, line):
            row = {"seen": [], "raw": bytearray()}
            for letter in line[:3]:
                row["seen"].append(letter)
                row["raw"] += b"x"
                yield 0, row

        def reduce(self, key, rows):
            yield None, repr(list(rows))
    """
    expected = [{"seen": list("lin"[:count]), "raw": b"x" * count} for count in (1, 2, 3)]
    assert run(methods).stdout.decode() == f"{expected}\n"


def test_a_dict_keeps_its_names_and_a_field_finds_its_type_in_another_task(mrhost, run):
    mrhost.write("in/a", '{"z": null, "a": [], "n": 1}\n' * 3)
    mrhost.write("in/b", '{"z": "text", "a": [{"b": true}], "n": 0.5, "more": 2}\n')
    methods = """
        def map(self, offset, line):
            yield offset == 0, json.loads(line)

        def reduce(self, is_first, rows):
            yield from ((None, json.dumps(row)) for row in rows if is_first)
    """
    output = run(methods, "--input", "in", "--max-split-size", "10", before="import json")
    assert output.stdout.decode().splitlines() == [
        '{"z": null, "a": [], "n": 1.0}',
        '{"z": "text", "a": [{"b": true}], "n": 0.5, "more": 2}',
    ]


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ('{"geo": {"city": "a"}}', '{"geo": {"city": 5}}', "value.geo.city is int, but was str"),
        ("[0.5]", "[2**53 + 1]", "value[0] is 9007199254740993 among floats"),
        ("[0.5]", "[2**63 - 1]", "among floats"),
        ("(0.5, 1)", "(1, 1)", "value[0] is int, but was float"),
        ("1", "True", "the value True is bool"),
        ("1", "2**63", "an int of 64 bits"),
        ('"a"', r'"\ud800"', "half of a surrogate pair"),
        ("date.min", "datetime.min", "is naive datetime, but earlier values were date"),
        ("datetime.min", "datetime.now(UTC)", "is aware datetime, but earlier values were naive"),
        ("Decimal('0.1')", "Decimal(10**37)", "takes over 38 digits"),
        ("Decimal(1)", "Decimal('-Infinity')", "a decimal is finite"),
        ("Row(a=1, b=2)", "(1, 2)", "is (int, int), but earlier values were Row"),
        ("{'a': None}", "{'a': timedelta(1)}", "value.a is the timedelta"),
    ],
)
def test_a_value_that_does_not_fit_names_its_path_and_record(run, good, bad, message):
    methods = f"""
        def map(self, offset, line):
            yield line, {bad} if line == "bad" else {good}
    """
    error = run(methods, stdin=b"ok\n" * 3000 + b"bad\nok\n", code=1).stderr
    assert message in error
    assert "byte 9000" in error


def test_a_refused_record_leaves_no_part_of_itself(mrhost, run):
    methods = """
        def map(self, offset, line):
            yield line, {"list": [line, line], "last": line if line != "bad" else 1}
    """
    run(methods, "--skip-bad-records", 1, "--output", "out", stdin=b"a\nbad\nc\n")
    [output] = parts(mrhost.folder / "out").values()
    rows = [json.loads(line.split(b"\t")[1]) for line in output.splitlines()]
    assert rows == [{"list": [word, word], "last": word} for word in "ac"]


def test_a_float_among_ints_names_its_remedy_and_is_not_skipped(run):
    methods = """
        def map(self, offset, line):
            yield "all", {}(json.loads(line))

        def reduce(self, key, values):
            yield key, sum(values)
    """
    options = {"before": "import json", "stdin": b"2\n2.5\n2.0\n"}
    for flags in [(), ("--skip-bad-records", 9, "--output", "out")]:
        error = run(methods.format(""), *flags, code=1, **options).stderr
        assert "help:   write float(...)" in error and "--skip-bad-records" not in error
    assert run(methods.format("float"), **options).stdout == b"all\t6.5\n"


def test_surrogates_do_not_join_into_another_character(run):
    methods = """
        def map(self, offset, line):
            yield "key", json.loads(line)
    """
    options = {"before": "import json"}
    assert run(methods, stdin=b'"a"\n"\\udcc3"\n', **options).stdout == b"key\ta\nkey\t\xc3\n"
    error = run(methods, stdin=b'"a"\n"\\udcc3\\udca9"\n', code=1, **options).stderr
    assert "half of a surrogate pair" in error


def test_columns_are_freed(mrhost, run):
    mrhost.write("in.txt", "line\n" * 1500)
    methods = """
        def map(self, offset, line):
            yield 0, {"a": [Row(b="é" * 4000, c=[Decimal(1)] * 9)] * 3, "d": {1: b"x" * 9000}}

        def reduce(self, key, rows):
            yield key, sum(len(row["a"][2].b) for row in rows)
    """
    assert run(methods, "--input", "in.txt", "--guest-memory", "48M").stdout == b"0\t6000000\n"


def test_a_row_is_read_by_name_and_keeps_its_names_through_the_shuffle(mrhost, run):
    mrhost.write("in.csv", "unit price,count,index,day\n2.50,3,a,2024-03-01\n,4,b,2024-03-02\n")
    methods = """
        def map(self, position, row):
            count, index, price = row
            assert (row.count, row["count"], row[0], row[-3], row[:1]) == (*[count] * 4, (count,))
            assert (row.index, row["unit price"], row.get("day")) == (index, price, None)
            for key, error in ("day", KeyError), (3, IndexError), (2**70, IndexError):
                with TestCase().assertRaises(error):
                    row[key]
            yield 0, row

        def reduce(self, key, rows):
            for row in rows:
                yield None, {**row, "twice": row.count * 2}
    """
    flags = ["--input", "in.csv", "--input-format", "csv", "--output-format", "jsonl"]
    flags += ["--input-schema", "count:int,index:text,unit price:decimal(5,2)?"]
    assert run(methods, *flags, before="from unittest import TestCase").stdout.splitlines() == [
        b'{"count":3,"index":"a","unit price":2.50,"twice":6}',
        b'{"count":4,"index":"b","unit price":null,"twice":8}',
    ]


# These two have the requirements of examples, whose interpreters are then compiled only once.
def test_numpy_values_are_written_as_pythons_own(run):
    before = """
        # /// script
        # dependencies = ["numpy"]
        # ///
        import numpy as np
    """
    methods = """
        def map(self, offset, line):
            for _ in range(2):
                yield np.uint8(7), {
                    "scalars": (np.bool_(True), np.float32(0.5), np.str_("a"), np.array(3)),
                    "matrix": np.arange(4).reshape(2, 2),
                    "day": np.datetime64("2024-03-01"),
                    "times": np.array(["2024-03-01T12:00", "NaT"], "datetime64[ns]"),
                }

        def reduce(self, key, rows):
            yield from ((key, repr(row)) for row in rows)
    """
    assert run(methods, before=before).stdout.decode() == 2 * (
        "7\t{'scalars': (True, 0.5, 'a', 3), 'matrix': [[0, 1], [2, 3]], "
        "'day': datetime.date(2024, 3, 1), 'times': [datetime.datetime(2024, 3, 1, 12, 0), None]}\n"
    )


def test_a_pydantic_model_is_a_row(run):
    before = """
        # /// script
        # dependencies = ["pydantic>=2,<3"]
        # ///
        from pydantic import BaseModel
    """
    methods = """
        class Order(BaseModel):
            day: date
            tags: set[str] = set()

        def map(self, offset, line):
            yield None, self.Order.model_validate_json(line)
    """
    lines = b'{"day": "2024-03-01"}\n{"day": "2024-03-02", "tags": ["b", "a"]}\n'
    output = run(methods, "--output-format", "jsonl", before=before, stdin=lines).stdout
    assert output == b'{"day":"2024-03-01","tags":[]}\n{"day":"2024-03-02","tags":["a","b"]}\n'
