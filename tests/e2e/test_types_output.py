"""Nulls, dates, decimals and nested values in each output format. pyarrow and DuckDB judge."""

import base64
import csv
import gzip
import io
import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from e2e.checks import MAP_ONLY, error, printed, source
from guests.columns import Map, Row, batch, job, singly
from guests.probes import probe
from guests.rows import in_batches, random_struct, random_value, schema_of
from support import parts

PARQUET = ["--output-format", "parquet"]
JSONL = ["--output-format", "jsonl"]
CSV = ["--output-format", "csv"]
TASK_PER_LINE = ["--input-format", "n-line", *MAP_ONLY]
SCHEMA = (
    "ip:text,day:date,start:timestamp,end:timestamptz,bot:bool,referrer:text?,pages:list<text>,"
    "geo:struct<country:text,city:text?>,paid:decimal(12,2),clicks:map<text,int>"
)
SESSION = dict(
    ip="10.0.0.7",
    day=date(2024, 3, 1),
    start=datetime(2024, 3, 1, 12, 0, 0, 500_000),
    end=datetime(2024, 3, 1, 12, 30, tzinfo=UTC),
    bot=False,
    referrer=None,
    pages=["/", "/cart"],
    geo=dict(country="de", city=None),
    paid=Decimal("12.5"),
    clicks=dict(b=1, a=2),
)


def rows(mrhost, values):
    """A map-only job that writes each of `values` as a batch of its own, with no key."""
    return [*job(mrhost, singly((None, value) for value in values)), *MAP_ONLY]


def parquet(mrhost, *flags):
    mrhost.run(*flags, *PARQUET, "--output", "out", "--overwrite")
    return pq.read_table(mrhost.folder / "out")


def values_of(table):
    return table.to_pylist(maps_as_pydicts="strict")


def arrow_type(kind):
    match kind:
        case ("?", inner):
            return arrow_type(inner)
        case ("list", item):
            return pa.list_(arrow_field("element", item))
        case ("map", key, value):
            return pa.map_(arrow_type(key), arrow_field("value", value))
        case ("struct", fields):
            return pa.struct([arrow_field(*field) for field in fields.items()])
    if kind.startswith("decimal"):
        return pa.decimal128(*map(int, kind[len("decimal(") : -1].split(",")))
    simple = dict(text="string", bytes="binary", int="int64", float="double", date="date32")
    times = dict(timestamp=pa.timestamp("us"), timestamptz=pa.timestamp("us", "UTC"))
    return times.get(kind) or pa.type_for_alias(simple.get(kind, kind))


def arrow_field(name, kind):
    return pa.field(name, arrow_type(kind), nullable=kind[0] == "?")


def from_text(value, kind):
    """What a member of JSON, or a field of CSV, stands for."""
    match kind:
        case _ if value is None:
            return None
        case ("?", inner):
            return from_text(value, inner)
        case tuple() if isinstance(value, str):
            return from_text(json.loads(value, parse_float=Decimal), kind)
        case ("list", item):
            return [from_text(it, item) for it in value]
        case ("map", key, inner):
            return {from_text(name, key): from_text(it, inner) for name, it in value.items()}
        case ("struct", fields):
            return {name: from_text(it, fields[name]) for name, it in value.items()}
        case "bool":
            return value in (True, "true")
    moments = dict.fromkeys(["timestamp", "timestamptz"], datetime.fromisoformat)
    readers = dict(text=str, bytes=base64.b64decode, int=int, float=float, date=date.fromisoformat)
    return {**readers, **moments}.get(kind, Decimal)(value)


@pytest.mark.parametrize("seed", range(20))
def test_random_rows_pass_a_spilling_shuffle_into_every_format(mrhost, seed):
    random = Random(seed)
    kind = random_struct(random, 3, 6)
    expected = [random_value(random, kind) for _ in range(1200)]
    pairs = random.sample(list(enumerate(expected)), len(expected))
    flags = job(mrhost, map(batch, in_batches(random, pairs)))
    flags += ["--output-rows", "--max-split-size", "50K", "--memory", "1M"]
    declared = [*flags, "--output-schema", schema_of(kind[1])]

    table = parquet(mrhost, *declared)
    assert table.schema == pa.schema(arrow_type(kind))
    assert values_of(table) == expected
    assert values_of(parquet(mrhost, *flags)) == expected
    for lines in [printed(mrhost, *declared, *JSONL), printed(mrhost, *flags, *JSONL)]:
        assert [from_text(line, kind) for line in lines] == expected

    as_text = pa.csv.ConvertOptions(
        column_types=dict.fromkeys(kind[1], pa.string()),
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
        null_values=[""],
    )
    lines = mrhost.run(*declared, *CSV, "--csv-allow-formulas").stdout
    parsing = pa.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
    table = pa.csv.read_csv(io.BytesIO(lines), None, parsing, as_text)
    assert [from_text(row, kind) for row in table.to_pylist()] == expected


def test_duckdb_reads_the_logical_types_and_statistics(mrhost):
    later = {**SESSION, "day": date(2024, 3, 5), "paid": -1, "referrer": "x"}
    parquet(mrhost, *rows(mrhost, [SESSION, later]), "--output-schema", SCHEMA)
    files = f"'{mrhost.folder}/out/*.parquet'"
    assert [str(it) for it in duckdb.sql(f"FROM {files}").types] == [
        *["VARCHAR", "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "BOOLEAN", "VARCHAR"],
        *["VARCHAR[]", "STRUCT(country VARCHAR, city VARCHAR)", "DECIMAL(12,2)"],
        "MAP(VARCHAR, BIGINT)",
    ]
    picked = duckdb.sql(f"SELECT pages[2], geo.city, clicks['a'], paid FROM {files}").fetchall()[0]
    assert picked == ("/cart", None, 2, Decimal("12.50"))
    columns = "path_in_schema, (stats_min_value, stats_max_value, stats_null_count)"
    statistics = dict(duckdb.sql(f"SELECT {columns} FROM parquet_metadata({files})").fetchall())
    assert statistics["day"] == ("2024-03-01", "2024-03-05", 0)
    assert statistics["paid"] == ("-1.00", "12.50", 0)
    assert statistics["referrer"] == ("x", "x", 1)


def test_each_type_has_its_printed_form(mrhost):
    flags = [*rows(mrhost, [SESSION]), "--output-schema", SCHEMA]
    fields = [
        *["10.0.0.7", "2024-03-01", "2024-03-01T12:00:00.500", "2024-03-01T12:30:00Z", "false"],
        *["\\N", '["/","/cart"]', '{"country":"de","city":null}', "12.50", '{"a":2,"b":1}'],
    ]
    assert printed(mrhost, *flags) == ["\t".join(fields)]
    mrhost.run(*flags, "--output-format", "sequence", "--output", "out")
    read_back = ["--input", "out", "--input-format", "sequence"]
    assert printed(mrhost, *read_back) == ["\t".join(fields)]
    lines = mrhost.run(*flags, *CSV).stdout.decode()
    fields[5] = ""
    assert list(csv.reader(io.StringIO(lines))) == [list(SESSION), fields]
    assert lines.endswith("\r\n")


def test_json_lines_without_a_schema_have_what_each_record_had(mrhost):
    values = [{"a": None}, {"b": [], "a": "x"}, {}, None]
    expected = [{"a": None}, {"a": "x", "b": []}, {}, {}]
    pairs = [(None, value) for value in values]
    for lines in [singly(pairs), [batch(pairs)]]:
        for reducers in [0, 1]:
            flags = [*job(mrhost, lines), *JSONL, "--reducers", reducers]
            assert list(map(json.loads, printed(mrhost, *flags))) == expected
    assert printed(mrhost, *rows(mrhost, [Map(a=1)]), *JSONL) == ['{"a":1}']


@pytest.mark.parametrize(
    ("pair", "schema", "expected"),
    [
        ((None, {"b": 1, "a": 2}), "a:int,b:float,c:text?", '{"a":2,"b":1.0,"c":null}'),
        (("k", {"n": 1}), "word:text,n:int", '{"word":"k","n":1}'),
        (("k", {"n": 1}), "word:text,all:struct<n:int>", '{"word":"k","all":{"n":1}}'),
        (("k", {"n": 1}), "word:text,all:map<text,int>", '{"word":"k","all":{"n":1}}'),
        (("k", {"n": 1}), None, '{"key":"k","n":1}'),
        (("k", None), "word:text,a:int?,b:int?", '{"word":"k","a":null,"b":null}'),
        ((None, 1), "word:text?,n:int", '{"word":null,"n":1}'),
        (({"b": 1, "a": 2}, 3), "a:int,b:int,n:int", '{"a":2,"b":1,"n":3}'),
        (({"a": 1}, {"c": 2, "b": 3}), "a:int,b:int,c:int", '{"a":1,"b":3,"c":2}'),
        ((None, Row(b=1, a=2)), "a:int,b:int", '{"a":2,"b":1}'),
        ((None, Map(b=1)), "a:int?,b:int", '{"a":null,"b":1}'),
        ((None, {"at": (1, 2)}), "at:struct<x:int,y:int>", '{"at":{"x":1,"y":2}}'),
        (("2024-03-01", "\\N"), "day:date,n:int?", '{"day":"2024-03-01","n":null}'),
        ((None, {"a, b": 0.1}), "`a, b`:decimal(3,2)", '{"a, b":0.10}'),
    ],
)
def test_fields_go_to_the_columns_by_name_or_by_position(mrhost, pair, schema, expected):
    flags = ["--output-schema", schema] if schema else []
    assert printed(mrhost, *job(mrhost, singly([pair])), *JSONL, *flags) == [expected]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (dict(geo=dict(country="de", city=5)), "says that geo.city is text, but it is integer"),
        (dict(geo=dict(city="Bonn")), "says that geo.country is text, but it is missing; text?"),
        (dict(pages=["/", None]), "says that pages[1] is text, but it is null"),
        (dict(paid=Decimal("0.001")), 'paid is decimal(12,2), but the job wrote "0.001"'),
        (dict(end=datetime(2024, 1, 1)), "end is timestamptz, but it is timestamp"),
        (dict(refferer="x"), "refferer is not in the schema"),
    ],
)
@pytest.mark.parametrize("form", ["parquet", "jsonl"])
def test_a_misfit_is_named_by_its_path_and_its_record(mrhost, form, change, problem):
    flags = rows(mrhost, [{**SESSION, **change, "ip": "the bad one"}])
    message = error(mrhost, *flags, "--output-format", form, "--output-schema", SCHEMA)
    assert problem in message and "the bad one" in message


def test_the_input_record_that_made_a_misfit_is_named_and_can_be_skipped(mrhost):
    flags = [*rows(mrhost, [{"n": 1}, {"n": None}, {"n": 3}]), *JSONL, "--output-schema", "n:int"]
    offset = (mrhost.folder / "in.txt").read_text().index("\n") + 1
    assert f"the mapper failed on in.txt, byte {offset}\n" in error(mrhost, *flags)
    mrhost.run(*flags, "--skip-bad-records", 1, "--output", "out")
    assert list(parts(mrhost.folder / "out").values()) == [b'{"n":1}\n{"n":3}\n']


def test_the_key_that_made_a_misfit_is_named(mrhost):
    flags = [*probe("reducer", key="text", value="text"), *source(mrhost, ["a|1", "b|x", "c|3"])]
    message = error(mrhost, *flags, *JSONL, "--output-schema", "n:int")
    assert "the reducer of partition 0 failed\n  key:    a\n" in message


def test_parquet_infers_a_schema_from_records_that_differ(mrhost):
    values = [{"a": None, "b": []}, {"b": [(1, "x")], "a": "text", "c": None}]
    table = parquet(mrhost, *rows(mrhost, values))
    assert values_of(table) == [
        dict(a=None, b=[], c=None),
        dict(a="text", b=[dict(_1=1, _2="x")], c=None),
    ]


def test_parts_may_have_their_fields_in_another_order_and_empty_ones_get_them_too(mrhost):
    lines = [*singly([(None, {"a": 1, "b": "x"}), (None, {"b": "y", "a": 2})]), "- 0 0"]
    table = parquet(mrhost, *job(mrhost, lines), *TASK_PER_LINE)
    assert values_of(table) == [dict(a=1, b="x"), dict(a=2, b="y")]
    assert pq.read_schema(mrhost.folder / "out/part-m-00002.parquet").names == ["a", "b"]


def test_csv_keeps_formulas_as_text_and_numbers_as_they_are(mrhost):
    risky = ["=1+1", "+cmd|x", "-A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1"]
    plain = ["-5", "+1.5", "-", "it's", "a;=1", "", "+49 30 1234567", "@ada", "- item", "+kQx7Zp2"]
    flags = [*rows(mrhost, [{"=a": text, "n": -1} for text in risky + plain]), *CSV]

    def cells(*more):
        return list(csv.reader(io.StringIO(mrhost.run(*flags, *more).stdout.decode())))

    guarded = [f"'{text}" for text in risky] + plain
    assert cells() == [["'=a", "n"], *([text, "-1"] for text in guarded)]
    assert [text for text, _ in cells("--csv-allow-formulas")] == ["=a", *risky, *plain]


def test_csv_has_a_header_in_every_part_and_takes_a_separator_and_a_codec(mrhost):
    flags = [*job(mrhost, singly([("k", None), ("k", "")])), *CSV, "--reducers", 2]
    mrhost.run(*flags, "--output-separator", ";", "--compress", "gzip", "--output", "out")
    written = parts(mrhost.folder / "out")
    assert list(written) == ["part-r-00000.csv.gz", "part-r-00001.csv.gz"]
    texts = sorted(map(gzip.decompress, written.values()))
    assert texts == [b"key;value\r\n", b'key;value\r\nk;\r\nk;""\r\n']


@pytest.mark.parametrize("reducers", [0, 1])
def test_a_file_is_converted_by_name_with_no_code(mrhost, reducers):
    mrhost.write("t.csv", "day,extra,size,name\n2024-03-01,x,7,pear\n2024-03-02,y,,fig\n")
    flags = ["--input", "t.csv", "--input-format", "csv", "--reducers", reducers, "--output-rows"]
    table = parquet(mrhost, *flags, "--output-schema", "name:text,size:int?,day:date")
    assert table.to_pydict() == dict(
        name=["pear", "fig"], size=[7, None], day=[date(2024, 3, 1), date(2024, 3, 2)]
    )
    back = printed(mrhost, "--input", "out", "--input-format", "parquet", "--output-rows", *CSV)
    assert back == ["name,size,day\r", "pear,7,2024-03-01\r", "fig,,2024-03-02\r"]
    message = error(mrhost, *flags, *PARQUET, "--output-schema", "name:int")
    assert "t.csv" in message and "name" in message and "pear" in message


def test_output_rows_leaves_the_key_out_of_every_format(mrhost):
    flags = [*job(mrhost, singly([("k", (1, "a"))])), "--output-rows"]
    assert printed(mrhost, *flags) == ["1\ta"]
    assert printed(mrhost, *flags, *JSONL) == ['{"value_1":1,"value_2":"a"}']
    assert printed(mrhost, *flags, *CSV, "--output-schema", "n:int,s:text") == ["n,s\r", "1,a\r"]


def test_a_named_output_has_its_own_format_and_schema(mrhost):
    late = [batch([(None, {"day": day})], "late") for day in [None, date(2024, 3, 1)]]
    lines = [batch([("k", 1)]), *late, batch([(None, {"why": [1]})], "odd")]
    flags = [*job(mrhost, lines), *JSONL, "--named-output-format", "late=parquet"]
    mrhost.run(*flags, "--named-output-schema", "odd=why:list<float>", "--output", "out")
    table = pq.read_table(mrhost.folder / "out/_late/part-m-00000.parquet")
    assert values_of(table) == [dict(day=None), dict(day=date(2024, 3, 1))]
    assert (mrhost.folder / "out/_odd/part-m-00000.jsonl").read_text() == '{"why":[1.0]}\n'
    message = error(mrhost, *flags, "--named-output-schema", "late=day:date")
    assert "named output late: --named-output-schema says that day is date" in message


def test_nested_text_that_is_not_utf8_is_named(mrhost):
    message = error(mrhost, *rows(mrhost, [{"geo": {"city": "caf\udce9"}}]), *PARQUET)
    assert "the field geo.city: its text is not UTF-8" in message


def test_sqlite_gets_its_natural_types(mrhost):
    values = [SESSION, {**SESSION, "referrer": "x", "extra": 1}]
    flags = [*rows(mrhost, values), "--db", "sqlite://t.db", "--table", "t", "--output-rows"]
    for _ in range(2):
        mrhost.run(*flags, *TASK_PER_LINE)
    with closing(sqlite3.connect(mrhost.folder / "t.db")) as connection:
        found = connection.execute("SELECT *, datetime(end), pages ->> 1 FROM t").fetchall()
    assert found[0] == (
        *["10.0.0.7", "2024-03-01", "2024-03-01 12:00:00.500", "2024-03-01 12:30:00+00:00", 0],
        *[None, '["/","/cart"]', '{"country":"de","city":null}', "12.5", '{"b":1,"a":2}', None],
        *["2024-03-01 12:30:00", "/cart"],
    )
    assert [(row[5], row[10]) for row in found] == [(None, None), ("x", 1)] * 2
