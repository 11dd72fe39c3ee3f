"""Values of CSV and JSON arrive unchanged, or are refused with their cause."""

import datetime as dt
import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from e2e.checks import MAP_ONLY, error, peak_mebibytes, printed
from e2e.rows import as_columns, as_text, converted, reading

HARD_TEXTS = [
    *("", " ", "\\N", "NULL", "a", "b", "a|b", "a;b", "'x'", "\ufeffa", "1.234", "two\r\nlines"),
    *("+49 30 1234567", "@ada", "- item", "-5 C", "=1+1", "'=1", "''-A1", "'@ada", "\tx", " =1"),
    None,
]


def column(mrhost, content, kind, *flags, format="csv"):
    mrhost.write("in", content)
    return [row["v"] for row in as_columns(mrhost, "in", format, f"v:{kind}", *flags)]


def refusal(mrhost, content, schema, *flags, format="csv"):
    mrhost.write("in", content)
    return error(mrhost, *reading("in", format, schema), *flags)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("names", [["a"], ["n"], ["raw"], ["a", "b"], ["=x", "n", "f", "raw"]])
def test_csv_output_reads_back_with_no_flag(mrhost, names, separator):
    rng = random.Random(23)
    kinds = {
        "n": ("int?", [None, -1, 2**63 - 1]),
        "f": ("float?", [None, 1.234, -2.5e-7, 1e22]),
        "raw": ("bytes?", [None, "", "+A1+", "+/8=", "AAAA"]),
    }
    columns = {name: kinds.get(name, ("text?", HARD_TEXTS)) for name in names}
    schema = ",".join(f"{json.dumps(name)}:{kind}" for name, (kind, _) in columns.items())
    # The first 1,000 rows are read one at a time, and the others many at once.
    rows = [{name: rng.choice(pool) for name, (_, pool) in columns.items()} for _ in range(2500)]
    rows += [{name: name if name in ("a", "b") else None for name in names}, dict.fromkeys(names)]
    mrhost.write("in.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    (part,) = converted(mrhost, "in.jsonl", "jsonl", schema, "csv", "--output-separator", separator)
    part.rename(mrhost.folder / "written")
    assert as_columns(mrhost, "written", "csv", schema) == rows


@pytest.mark.parametrize("more", [[], ["--jail"], ["--partition-output-by", "k"]])
def test_guarded_fields_are_counted(mrhost, more):
    for name in "ab":
        mrhost.write(f"d/{name}", "k,v\n1,=1\n2,@ada\n2,-A1\n")
    flags = [*reading("d", "csv"), *MAP_ONLY, "--output-rows", "--output-format", "csv", *more]
    counters = mrhost.report(*flags, "--output", "out")["counters"]["mrhost"]
    assert counters["CSV_GUARDED_FIELDS"] == 4
    counters = mrhost.report(*flags, "--output", "raw", "--csv-allow-formulas")["counters"]
    assert "CSV_GUARDED_FIELDS" not in counters["mrhost"]


def test_a_conversion_of_csv_keeps_nulls_and_empty_text_apart(mrhost):
    content = b'a,b\r\nx,\r\n,\r\n"","\'=1"\r\n'
    mrhost.write("in.csv", content)
    (part,) = converted(mrhost, "in.csv", "csv", None, "csv")
    assert part.read_bytes() == content


def test_an_empty_row_is_null_only_where_the_schema_allows_that(mrhost):
    assert column(mrhost, "k,v\n1,2\n,\n\n", "int?") == [2, None]
    assert column(mrhost, "k,v\n1,2\n,\n\n", "int") == [2]
    assert column(mrhost, "v\n1\n\n2\n\n\n", "int?") == [1, None, 2, None, None]


def test_a_row_of_nulls_is_named_since_it_may_be_an_unused_row(mrhost):
    flags = reading(mrhost.write("in", "k,v\n1,2\n,\n"), "csv", "v:int?")
    assert "read as a row of nulls" in mrhost.run(*flags, *MAP_ONLY).stderr
    assert "warning" not in mrhost.run(*flags, *MAP_ONLY, "--csv-keep-empty-rows").stderr


@pytest.mark.parametrize("lead", [0, 1500])
def test_a_blank_line_is_an_empty_field_in_a_table_of_one_column(mrhost, lead):
    content = "v\n" + "a\n" * lead + "\n\\N\nb\n\n"
    assert column(mrhost, content, "text")[lead:] == ["", "\\N", "b", ""]
    assert [row["v"] for row in as_text(mrhost, "in", "csv")[lead:]] == ["", "\\N", "b", ""]
    assert "needs integer?" in refusal(mrhost, "v\n1\n\n2\n", "v:int")
    assert column(mrhost, "v\n1\n\n", "int") == [1]


def test_a_decimal_comma_in_any_column_puts_a_point_in_doubt(mrhost):
    assert "ambiguous number" in refusal(mrhost, 'v,price\n2.000,"12,50"\n', "v:float")
    assert column(mrhost, 'v,name\n2.000,"Lee, Ada"\n', "float") == [2]
    assert column(mrhost, 'v,ids\n2.000,"1,2"\n0.5,3\n', "float") == [2, 0.5]


def test_a_column_of_counted_times_has_one_unit(mrhost):
    content, flag = "v\n1709287200123\n86400000\n", "--timestamp-format"
    assert "%s%3f" in refusal(mrhost, content, "v:timestamp", flag, "%s")
    assert column(mrhost, content, "timestamp", flag, "%s%3f")[1] == "1970-01-02T00:00:00"
    assert "%s%3f for milliseconds" in refusal(mrhost, '{"v":86400000}', "v:date", format="jsonl")


def test_only_a_guard_is_taken_from_a_field(mrhost):
    mrhost.write("in.csv", 'v\n"\'=1"\n\'=1\n"\'tis"\n')
    assert [row["v"] for row in as_text(mrhost, "in.csv", "csv")] == ["=1", "'=1", "'tis"]


@pytest.mark.parametrize("kind", ["float", "decimal(12,2)"])
def test_the_decimal_mark_is_named(mrhost, kind):
    german = "k;v\na;1.234,50\nb;2.000\nc;-0,25\nd;1\u202f000\ne;7\n"
    assert column(mrhost, german, kind, "--csv-decimal", ",") == [1234.5, 2000, -0.25, 1000, 7]
    english = 'k,v\na,"1,234.50"\nb,2.000\n'
    assert column(mrhost, english, kind, "--csv-decimal", ".") == [1234.5, 2]
    assert column(mrhost, "k;v\na;0.500\nb;2.50\nc;1234.000\n", kind) == [0.5, 2.5, 1234]
    assert column(mrhost, "k;v\na;2.000\nb;0.5", kind) == [2, 0.5]
    for content in ["k;v\n0.5;2.000\n", "k;v\na;2.000\nb;0.5\nc;1,5\n"]:
        assert "ambiguous number" in refusal(mrhost, content, f"v:{kind}")
    assert "decimals follow ','" in refusal(
        mrhost, "k;v\na;2.5\n", f"v:{kind}", "--csv-decimal", ","
    )


def test_the_decimal_mark_leaves_text_and_json_alone(mrhost):
    mrhost.write("in.csv", "t;l\n1,5;[1.5,2.000]\n")
    rows = as_columns(mrhost, "in.csv", "csv", "t:text,l:list<float>", "--csv-decimal", ",")
    assert rows == [{"t": "1,5", "l": [1.5, 2]}]


@pytest.mark.parametrize("lead", [0, 1500])
@pytest.mark.parametrize(
    ("row", "schema", "cause"),
    [
        ("a,2.000", "v:int", "ambiguous number"),
        ("a,4.00638E+12", "v:int", "lost its last digits"),
        ("a,4E+12", "v:decimal(20,0)", "lost its last digits"),
        ("a,1.2345678901234568e+18", "v:int?", "lost its last digits"),
        ("a,1.2345678901234568E18", "v:int", "lost its last digits"),
        ("k,v", "k:text", "repeats the header"),
        ("\ufeffk,v", "k:text,v:int", "repeats the header"),
        ("k,v", None, "repeats the header"),
        ("\ufeffv,k", "k:text", "byte order mark"),
    ],
)
def test_a_row_that_would_be_misread_is_refused(mrhost, lead, row, schema, cause):
    assert cause in refusal(mrhost, "k,v\n" + "a,1\n" * lead + f"{row}\nb,2\n", schema)


def test_an_exponent_that_loses_nothing_is_read(mrhost):
    content = "v\n1e+05\n1.2E+03\n1.23456789012E+11\n1e15\n1.5E12\n"
    assert column(mrhost, content, "int") == [10**5, 1200, 123456789012, 10**15, 15 * 10**11]


def test_two_columns_of_one_name_matter_only_if_asked_for(mrhost):
    assert column(mrhost, "name,v,name\na,1,b\n", "int") == [1]
    assert 'two columns named "v"' in refusal(mrhost, "v,v\n1,2\n", "v:int")
    assert "several columns" in refusal(mrhost, "v,v\n1,2\n", "V:int")


@pytest.mark.parametrize("format", ["csv", "jsonl", "json", "parquet", "avro"])
def test_a_near_miss_of_a_name_is_an_error(mrhost, format):
    pq.write_table(pa.table({"user_id": [7], "s": [{"zipCode": 1, "a_b": 2}]}), mrhost.folder / "t")
    (part,) = converted(mrhost, "t", "parquet", "auto", "jsonl" if format == "json" else format)
    mrhost.write("d/log_day=1/f", part.read_bytes())
    for schema, names in [
        ("userid:int?", ["userid", "user_id"]),
        ("s:struct<zip_code:int?>", ["s.zip_code", "zipCode"]),
        ("logday:int?", ["logday", "log_day"]),
    ]:
        message = error(mrhost, *reading("d", format, schema))
        assert all(name in message.splitlines()[0] for name in names)
        assert "--skip-bad-records" not in message
    rows = as_columns(mrhost, "d", format, "userid:int?,user_id:int,other:int?")
    assert rows == [{"userid": None, "user_id": 7, "other": None}]


def test_a_near_miss_in_json_concerns_only_the_object_that_has_it(mrhost):
    assert column(mrhost, '{"V":1,"v":2}\n{}\n', "int?", format="jsonl") == [2, None]
    assert "byte 8" in refusal(mrhost, '{"v":1}\n{"V":2}\n', "v:int?", format="jsonl")


def test_a_json_number_is_text_as_it_was_written(mrhost):
    values = ["1984", "1.50", "123456789012345678901234567890", "true"]
    content = "".join(f'{{"v":{value}}}\n' for value in values)
    assert column(mrhost, content, "text", format="jsonl") == values


@pytest.mark.parametrize("format", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("value", "spelling"),
    [
        ("1704112245123", None),
        ("1704112245.123", "%s"),
        ("1704112245123", "%s%3f"),
        ("1704112245123000", "%s%6f"),
        ("1704112245123000000", "%s%9f"),
        ("1704112245.1230004", "%s%.6f"),
        ('"2024-01-01T12:30:45.123000000Z"', None),
        ('"2024-01-01 12:30:45.123 GMT"', None),
        ('"2024-01-01T13:30:45.123000999+01:00"', "%Y-%m-%dT%H:%M:%S%.6f"),
    ],
)
def test_spellings_of_one_instant(mrhost, format, value, spelling):
    content = f"v\n{value}\n" if format == "csv" else f'{{"v":{value}}}\n'
    flags = ["--timestamp-format", spelling] if spelling else []
    (read,) = column(mrhost, content, "timestamptz", *flags, format=format)
    assert dt.datetime.fromisoformat(read) == dt.datetime(2024, 1, 1, 12, 30, 45, 123000, dt.UTC)


@pytest.mark.parametrize(
    ("value", "kind", "cause"),
    [
        ('"2023-11-14T22:13:20.123456001Z"', "timestamptz", "past the microsecond"),
        ('"14 Nov 2023 9:13:20.1234569"', "timestamp", "past the microsecond"),
        ('"2024-07-01 12:00:00 CEST"', "timestamptz", "zone has a name"),
        ("1709287200123456789", "timestamptz", "may count nanoseconds"),
        ("45352", "date", "day number for 2024-03-01"),
        ('"(12.50)"', "float", "type text"),
        (str(2**64), "int", "decimal(38,0)"),
        ("12.345", "decimal(8,2)", "decimal(38,3)"),
    ],
)
def test_a_sound_value_that_does_not_fit_is_not_called_bad(mrhost, value, kind, cause):
    for format, content in [("csv", f"v\n{value}\n"), ("jsonl", f'{{"v":{value}}}\n')]:
        message = refusal(mrhost, content, f"v:{kind}", format=format)
        assert cause in message and "--skip-bad-records" not in message


def test_half_a_surrogate_pair_is_not_blamed_on_the_encoding(mrhost):
    message = refusal(mrhost, '{"v":"cut \\ud83d"}\n', "v:text", format="jsonl")
    assert "surrogate pair" in message and "--encoding" not in message
    assert as_text(mrhost, "in", "jsonl") == [{"v": "cut \ud83d"}]


ROWS = [{"v": 'a "]" b\\', "more": [1, {"x": None}]}, {"v": "é"}]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps(ROWS, indent="\t", ensure_ascii=False).encode("utf-16"),
        "".join(json.dumps(row, indent=2) for row in ROWS),
        "[]\n" + "".join(json.dumps([row]) for row in ROWS),
    ],
    ids=["array", "windows", "utf-16", "objects", "arrays"],
)
def test_json_files(mrhost, content):
    assert column(mrhost, content, "text", format="json") == [row["v"] for row in ROWS]
    assert as_text(mrhost, "in", "json") == ROWS
    assert "--input-format json" in refusal(mrhost, content, "v:text", format="jsonl")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"v":1},{"v":2}', "ends inside"),
        ('[{"v":1} {"v":2}]', "expected a comma or ] at byte 9"),
        ('[{"v":1},]', "expected a value at byte 9"),
        ('[{"v":1 2}]', "byte 1 is not JSON"),
    ],
)
def test_broken_json_cannot_be_skipped(mrhost, content, cause):
    assert cause in refusal(mrhost, content, "v:int", "--skip-bad-records", 9, format="json")


def test_an_array_on_one_line_is_not_taken_for_one_record(mrhost):
    line = json.dumps(ROWS) + "\n"
    assert "--input-format json" in refusal(mrhost, line + "\n", None, format="jsonl")
    mrhost.write("two", line * 2)
    assert as_text(mrhost, "two", "jsonl", "--max-split-size", 10) == [ROWS] * 2
    mrhost.write("one.jsonl", line)
    assert as_text(mrhost, "one.jsonl", "jsonl") == [ROWS]


def test_a_bad_item_of_an_array_can_be_skipped(mrhost):
    content = json.dumps([{"v": 1}, {"v": "x"}, None, {"v": 3, "w": "x" * 99}, {"v": 4}])
    flags = ["--skip-bad-records", 3, "--max-record-size", 50]
    assert column(mrhost, content, "int", *flags, format="json") == [1, 4]


def test_a_large_array_is_streamed(mrhost):
    item = json.dumps({"v": 1, "pad": " " * 10_000}).encode() + b","
    mrhost.write("in.json.gz", gzip.compress(b"[" + item * 20_000 + b'{"v":2}]', 1))
    flags = [*reading("in.json.gz", "json", "v:int"), *MAP_ONLY, "--max-expansion", 9999]
    assert peak_mebibytes(mrhost, *flags, "--output", "out", "--output-rows", code=0) < 100
    assert (mrhost.folder / "out/part-m-00000").read_text() == "1\n" * 20_000 + "2\n"


def test_a_json_file_may_come_on_standard_input(mrhost):
    stdin = b'[\n  {"n": 1},\n  {"n": 2}\n]'
    assert printed(mrhost, *reading("-", "json"), stdin=stdin) == ['4\t{"n":1}', '16\t{"n":2}']
