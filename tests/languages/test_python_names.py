"""Whatever has names is matched to an output schema by them."""

import json

import pytest

HEAD = """
from collections import namedtuple
from dataclasses import dataclass
from mrhost import Job, Row

Place = namedtuple("Place", "lat lon")
Swapped = namedtuple("Swapped", "lon lat")
HERE = Place(lat=52.5, lon=13.4)

@dataclass
class Spot:
    lat: float
    lon: float

class Places(Job):
"""
PLACE = {"lon": 13.4, "lat": 52.5}
SCHEMA = "lon:float,lat:float"
PASS_ON = "def {}(self, key, values):\n        yield from values.with_keys()"


def run(mrhost, pairs, schema, *flags, more="", tail="", code=0):
    body = f"    def map(self, offset, line):\n        yield from [{pairs}]\n    {more}\n{tail}"
    mrhost.write("job.py", HEAD + body)
    job = ["--mapper", "job.py", "--input", "-", "--output-schema", schema]
    return mrhost.run(*job, "--output-format", "jsonl", *flags, stdin=b"a\n", code=code)


def rows(outcome):
    assert "warning" not in outcome.stderr
    return [json.loads(line) for line in outcome.stdout.splitlines()]


@pytest.mark.parametrize("pair", ["(None, {})", "({}, None)"])
@pytest.mark.parametrize(
    "value", ["HERE", "Spot(*HERE)", "Row(**HERE._asdict())", "HERE._asdict()"]
)
def test_a_key_or_a_value_with_names(mrhost, pair, value):
    assert rows(run(mrhost, pair.format(value), SCHEMA)) == [PLACE]


@pytest.mark.parametrize(
    ("flags", "more", "tail"),
    [
        (["--reducers", 0], "", ""),
        (["--reducer", "max"], "", ""),
        (["--jail"], "", ""),
        ([], PASS_ON.format("reduce"), ""),
        ([], PASS_ON.format("combine"), ""),
        (["--group-by", 2, "--sort-by", "2,1"], PASS_ON.format("reduce"), ""),
        ([], "", "class Next(Job):\n    def map(s, k, v): yield k, v\nsteps = [Places, Next]"),
    ],
)
def test_a_namedtuples_names_last_through_every_stage(mrhost, flags, more, tail):
    pairs = "(namedtuple('Key', 'day user')(1, 'ada'), HERE)"
    outcome = run(mrhost, pairs, f"user:text,day:int,{SCHEMA}", *flags, more=more, tail=tail)
    assert rows(outcome) == [{"user": "ada", "day": 1, **PLACE}]


def test_nested_and_optional_fields_and_text(mrhost):
    outcome = run(mrhost, "(None, {'at': [HERE]})", f"at:list<struct<{SCHEMA}>>")
    assert rows(outcome) == [{"at": [PLACE]}]
    outcome = run(mrhost, "(None, HERE)", f"{SCHEMA},name:text?")
    assert rows(outcome) == [{**PLACE, "name": None}]
    outcome = run(mrhost, "('a', HERE)", f"name:text,{SCHEMA}", "--output-format", "text")
    assert outcome.stdout == b"a\t13.4\t52.5\n"


def test_a_named_output_and_partition_folders(mrhost):
    flags = ["--named-output-format", "aside=jsonl", "--named-output-schema", f"aside={SCHEMA}"]
    pairs = "self.write_named('aside', None, HERE) or (None, HERE)"
    run(mrhost, pairs, SCHEMA, *flags, "--partition-output-by", "lon", "--output", "out")
    [aside] = (mrhost.folder / "out/_aside").glob("*.jsonl")
    [part] = (mrhost.folder / "out/lon=13.4").glob("part-*")
    assert (json.loads(aside.read_text()), json.loads(part.read_text())) == (PLACE, {"lat": 52.5})


def test_other_names_go_by_position_with_a_warning(mrhost):
    outcome = run(mrhost, "(None, HERE)", "lat:float,east:float")
    assert json.loads(outcome.stdout) == {"lat": 52.5, "east": 13.4}
    assert "warning: --output-schema has no column named lon, so" in outcome.stderr


@pytest.mark.parametrize(
    ("pairs", "schema", "cause"),
    [
        ("(None, HERE)", "lon:float,north:float", "lat is not in the schema"),
        ("(None, HERE)", "LON:float,LAT:float", "lat is not in the schema"),
        ("(None, HERE), (None, Swapped(13.4, 52.5))", SCHEMA, "tuples whose names differ"),
        ("(None, (13.4, 52.5)), (None, HERE)", SCHEMA, "tuples whose names differ"),
    ],
)
def test_a_name_is_never_put_in_anothers_column(mrhost, pairs, schema, cause):
    assert cause in run(mrhost, pairs, schema, code=1).stderr


def test_tuples_of_any_class_still_mix_and_come_back_plain(mrhost):
    pairs = "(1, HERE), (1, (1.0, 2.0)), (1, Swapped(3.0, 4.0)), (1, HERE)"
    more = "def reduce(self, key, values):\n        yield None, repr(list(values))"
    assert rows(run(mrhost, pairs, "all:text", more=more)) == [
        {"all": "[(52.5, 13.4), (1.0, 2.0), (3.0, 4.0), (52.5, 13.4)]"}
    ]
    assert len(rows(run(mrhost, "(None, HERE), (None, (1.0, 2.0))", "lat:float,lon:float"))) == 2


def test_a_numpy_record(mrhost):
    header = '# /// script\n# dependencies = ["numpy"]\n# ///\nimport numpy\n'
    tail = f"{header}ALL = numpy.array([HERE], [('lat', 'f8'), ('lon', 'f8')])"
    assert rows(run(mrhost, "(None, ALL[0])", SCHEMA, tail=tail)) == [PLACE]
    outcome = run(mrhost, "(None, {'at': ALL})", f"at:list<struct<{SCHEMA}>>", tail=tail)
    assert rows(outcome) == [{"at": [PLACE]}]
