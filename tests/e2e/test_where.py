"""--where keeps the rows that DuckDB keeps, and reads no more than it must."""

import datetime as dt
import json
import random
import shutil
import struct
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from e2e import parquet_footer as footers
from e2e.checks import MAP_ONLY, error, printed
from e2e.rows import as_columns, as_text, reading
from guests.probes import probe
from support import example

NAN, INFINITY = float("nan"), float("inf")
NOON = dt.datetime(2026, 3, 1, 12)
# Each column has its type, its values in order, and literals that lie among and between them.
COLUMNS = {
    "i": (pa.int64(), [-(2**63), -3, 0, 1, 7, 2**63 - 1], "-3|0|1|2.5|-0.5|7|'7'|1e30"),
    "u": (pa.uint64(), [0, 5, 2**63, 2**64 - 1], "5|-1|9223372036854775808|6"),
    "f": (pa.float64(), [-INFINITY, -1.5, -0.0, 0.1, 7.0, NAN], "-1.5|0|0.1|7|'nan'|'-inf'"),
    "d": (
        pa.decimal128(20, 2),
        [Decimal(text) for text in ["-7.25", "0", "0.10", "7", "300.01"]],
        "-7.25|0.1|0.105|7|-7.251|'300.01'",
    ),
    "s": (pa.string(), ["A", "a", "a_c", "abc", "it's", "z", "é"], "'a'|'abc'|'b'|'it''s'|'é'|''"),
    "day": (
        pa.date32(),
        [dt.date(1969, 12, 31), NOON.date(), dt.date(2026, 3, 2)],
        "'2026-03-01'|date '1970-01-01'|'2026-03-02'::date|timestamp '2026-03-01 12:00:00'",
    ),
    "time": (
        pa.timestamp("us"),
        [NOON.replace(hour=0), NOON, NOON.replace(microsecond=5)],
        "'2026-03-01'|'2026-03-01 12:00:00'|'2026-03-01T12:00:00.000005'|date '2026-03-02'",
    ),
    "zoned": (
        pa.timestamp("ms", "UTC"),
        [NOON.replace(hour=hour, tzinfo=dt.UTC) for hour in [10, 11, 12]],
        "'2026-03-01 12:00:00+01'|'2026-03-01 12:00:00'|timestamptz '2026-03-01 10:00:00Z'",
    ),
    "b": (pa.bool_(), [False, True], "true|false"),
    "land": (pa.string(), ["at", "de", "fr"], "'de'|'fr'|'b'"),
    "year": (pa.int64(), [9, 10, 2026], "9|10|'10'|100"),
}
PAIRS = [("i", "d"), ("d", "f"), ("day", "time"), ("s", "land"), ("u", "i"), ("year", "d")]
PATTERNS = ["'a%'", "'%c'", "'a_c'", "'_'", "'%''%'", "'a!_%' escape '!'", "'%'", "'A%c'"]
SCHEMA = (
    "n:int,i:int?,u:decimal(20,0)?,f:float?,d:decimal(20,2)?,s:text?,day:date?,time:timestamp?,"
    "zoned:timestamptz?,b:bool?,land:text?,year:int?"
)


def random_table(rng, rows):
    """Values drift upward with the row's number, so that statistics rule some groups out."""

    def value(values, row):
        index = int((row / rows + rng.uniform(-0.1, 0.1)) * len(values)) % len(values)
        return None if rng.random() < 0.1 else values[index]

    columns = {
        name: pa.array([value(values, row) for row in range(rows)], kind)
        for name, (kind, values, _) in COLUMNS.items()
    }
    return pa.table({"n": range(rows), **columns})


def random_filter(rng, depth=2):
    if depth and rng.random() < 0.6:
        parts = [random_filter(rng, depth - 1) for _ in range(2)]
        text = "(" + rng.choice([" and ", " or "]).join(parts) + ")"
        return rng.choice(["{}", "{}", "not {}", "({} is not true)", "({} is false)"]).format(text)
    name = rng.choice(list(COLUMNS))
    literals = COLUMNS[name][2].split("|")
    a, b = (rng.choice(literals) if rng.random() < 0.95 else "null" for _ in range(2))
    compare, maybe = rng.choice(["=", "<>", "<", "<=", ">", ">="]), rng.choice(["", "not"])
    return rng.choice(
        [
            f"{name} {compare} {a}",
            f"{name} {compare} {a}",
            f"{a} {compare} {name}",
            f"{name} {maybe} between {a} and {b}",
            f"{name} {maybe} in ({a}, {b})",
            f"{name} is {maybe} null",
            f"({name} is {maybe} distinct from {a})",
            f"s {maybe} {rng.choice(['like', 'ilike'])} {rng.choice(PATTERNS)}",
            f" {compare} ".join(rng.choice(PAIRS)),
            f"{maybe} b",
        ]
    )


def numbers(mrhost, where, *flags, path="t.parquet"):
    """The column n of the rows that are kept, of which the job reads no other."""
    lines = printed(mrhost, "--input", path, "--columns", "n", "--where", where, *MAP_ONLY, *flags)
    return sorted(int(line.split("\t")[1]) for line in lines)


def write_as(layout, database, table, folder):
    """Writes the table, and gives the flags that read it with n as its first column."""
    if layout in ["parquet", "parquet-as-text"]:
        pq.write_table(table, folder / "t", row_group_size=8)
        return reading("t", "parquet", "n:int" if layout == "parquet" else None)
    options = {
        "folders": "format parquet, partition_by (land, year)",
        "csv": "format csv",
        "jsonl": "format json",
    }
    database.sql(f"copy t to '{folder / 't'}' ({options[layout]})")
    return reading("t", *(("parquet", "n:int") if layout == "folders" else (layout, SCHEMA)))


@pytest.mark.parametrize(
    "layout, count",
    [("parquet", 100), ("folders", 40), ("parquet-as-text", 20), ("csv", 20)]
    + [pytest.param(layout, 2000, marks=pytest.mark.long) for layout in ["parquet", "folders"]],
)
def test_random_filters_keep_what_duckdb_keeps(mrhost, layout, count):
    rng, database = random.Random(f"{layout}{count}"), duckdb.connect()
    table = random_table(rng, 80)
    database.sql("set TimeZone = 'UTC'")
    database.from_arrow(table).create("t")
    flags, sizes = write_as(layout, database, table, mrhost.folder), set()
    for _ in range(count):
        where = random_filter(rng)
        expected = database.sql(f"select n from t where {where} order by n").fetchall()
        lines = printed(mrhost, *flags, "--where", where, *MAP_ONLY, "--combine-splits")
        values = [json.loads(line.split("\t")[1]) for line in lines]
        found = [value["n"] if layout == "parquet-as-text" else value for value in values]
        assert sorted(found) == [n for (n,) in expected], where
        sizes.add(len(found))
    assert len(sizes) > 10


ORDERS = pa.table(
    {
        "n": [1, 2, 3, 4],
        "land": ["de", "fr", None, "de"],
        "day": [dt.date(2026, 2, 28), *[dt.date(2026, 3, 1)] * 3],
        "user": [5, None, 10, 100],
    }
)


def write_orders(mrhost, format):
    pq.write_table(ORDERS, mrhost.folder / "orders.parquet")
    if format != "parquet":
        output = ["--output", f"orders.{format}"]
        if format == "json":
            mrhost.write(output[1], json.dumps(ORDERS.to_pylist(), default=str))
        else:
            mrhost.run("--input", "orders.parquet", *MAP_ONLY, "--output-rows", *output)
    return f"orders.{format}"


@pytest.mark.parametrize("format", ["csv", "jsonl", "json", "parquet", "avro", "arrow"])
def test_every_format_takes_a_filter_on_columns_that_the_job_does_not_read(mrhost, format):
    path = write_orders(mrhost, format)
    for where, kept in [
        ("day >= '2026-03-01' and LAND in ('de', 'fr')", [2, 4]),
        ("user > 9 and land is null or user is null", [2, 3]),
    ]:
        rows = as_columns(mrhost, path, format, "n:int", "--where", where)
        assert rows == [{"n": n} for n in kept]
        assert numbers(mrhost, where, path=path) == kept
        assert numbers(mrhost, where, "--jail", path=path) == kept
        if format != "arrow":
            rows = as_text(mrhost, path, format, "--where", where)
            assert [(int(row["n"]), len(row)) for row in rows] == [(n, 4) for n in kept]
    message = error(mrhost, *reading(path, format, "n:int"), "--where", "lnad = 'de'", code=2)
    assert "the column lnad" in message and "did you mean land?" in message


def test_a_file_is_filtered_with_no_other_flag(mrhost):
    path = write_orders(mrhost, "csv")
    mrhost.run("--input", path, "--where", "user >= 10", "--output", "kept.parquet")
    assert pq.read_table(mrhost.folder / "kept.parquet").to_pylist() == ORDERS.to_pylist()[2:]
    mrhost.run("--input", path, "--where", "user < 0", "--output", "none.parquet")
    assert pq.read_table(mrhost.folder / "none.parquet").column_names == ORDERS.column_names


def test_a_jailed_copy_has_the_chosen_columns(mrhost):
    flags = ["--input", write_orders(mrhost, "csv"), "--input-schema", "user:int?,n:int?"]
    flags += ["--columns", "user", "--jail", "--output", "out.parquet", "--overwrite"]
    for where in ["user < 0", "user >= 10"]:
        mrhost.run(*flags, "--where", where)
        assert pq.read_table(mrhost.folder / "out.parquet").column_names == ["user"]


def test_lines_are_refused_with_a_remedy_that_works(mrhost):
    path, job = write_orders(mrhost, "jsonl"), ["--mapper", example("grep"), "-D", "pattern=de"]
    message = error(mrhost, "--input", path, *job, "--where", "n > 1", code=2)
    assert "--where needs rows" in message and "--input-format jsonl" in message
    lines = printed(mrhost, *reading(path, "jsonl"), *job, "--where", "n > 1")
    assert len(lines) == 1 and '"n":4' in lines[0]


@pytest.mark.parametrize(
    "where, words",
    [
        ("", "expected a condition"),
        ("day >= 2026-03-01", "a date goes in single quotes"),
        ('land = "de"', "text goes in single quotes"),
        ("'land' = 'de'", "names no column"),
        ("day = '1 March'", "a date is written '2026-03-01'"),
        ("day < '2026-03-01 12:00'", "timestamp '2026-03-01 12:00:00'"),
        ("n = 'one'", "n, which is integer, with 'one'"),
        ("n = land", "with land, which is text"),
        ("lower(land) = 'de'", "in the mapper"),
        ("n + 1 = 2", "in the mapper"),
        ("day = current_date", "no clock"),
        ("n = 1; drop table t", "but found ;"),
        ("n in (select 1)", "--where"),
        ("(" * 500 + "n = 1" + ")" * 500, "may nest 40 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_explained(mrhost, where, words):
    path = write_orders(mrhost, "parquet")
    assert words in error(mrhost, "--input", path, "--where", where, code=2)


def test_fields_of_structs_and_odd_names(mrhost):
    geo = [{"city": "Ulm"}, {"city": None}, None, {"city": "Bonn"}]
    table = pa.table({"n": range(4), "geo": geo, "unit price": range(4), "tags": [[1], None] * 2})
    pq.write_table(table, mrhost.folder / "t.parquet", row_group_size=1)
    assert numbers(mrhost, "geo.city <> 'Ulm'") == [3]
    assert numbers(mrhost, "geo.city is null") == [1, 2]
    assert numbers(mrhost, "geo is null or tags is null") == [1, 2, 3]
    assert numbers(mrhost, '"unit price" > 1', "--where", "n < 3") == [2]


def test_records_keep_their_places(mrhost):
    mrhost.write("t.csv", "n,code\n1,7\n2,x\n3,08\n4,y\nbad,8\n")
    job = [*reading("t.csv", "csv", "n:int,code:text"), "--where", "code = 8 and n > 2", *MAP_ONLY]
    message = error(mrhost, *job)
    assert "t.csv, byte 20" in message and 'code is "y", which is not a number' in message
    mrhost.run(*job, "--skip-bad-records", 2, "--output", "out")
    assert (mrhost.folder / "out/part-m-00000").read_text() == "15\t3\t08\n"
    skipped = (mrhost.folder / "out/_skipped").read_text()
    assert skipped.count("\n") == 2 and "20" in skipped and "24" in skipped
    first = ["--where", "n > 2", "--limit", 1, *MAP_ONLY]
    assert printed(mrhost, *reading("t.csv", "csv", "n:int"), *first) == ["15\t3"]


def test_the_jobs_own_type_decides(mrhost):
    pq.write_table(pa.table({"n": [9, 10, 100]}), mrhost.folder / "t", row_group_size=1)
    for schema, kept in [("n:int", [100]), ("n:text", ["9"])]:
        rows = as_columns(mrhost, "t", "parquet", schema, "--where", "n > '50'")
        assert [row["n"] for row in rows] == kept


def write_months(mrhost):
    for month in range(1, 13):
        mrhost.write(f"t/year=2026/month={month:02}/a.csv", f"n\n{month}\n")


@pytest.mark.parametrize("path", ["t", "t/year=2026", "t/*/*", "t/**/*.csv"])
@pytest.mark.parametrize("jail", [[], ["--jail"]])
def test_folders_are_passed_over_unlisted(mrhost, path, jail):
    write_months(mrhost)
    # Listing this folder would fail the job.
    (mrhost.folder / "t/year=2026/month=01/broken.csv").symlink_to("nowhere")
    assert numbers(mrhost, "month between 9 and 10 and year = 2026", *jail, path=path) == [9, 10]
    assert numbers(mrhost, "month = '03' or month > 11 and n > 0", *jail, path=path) == [3, 12]
    assert "broken.csv" in error(mrhost, "--input", path, "--where", "month = 3 or n = 1")


def test_a_folders_type_does_not_depend_on_the_filter(mrhost):
    write_months(mrhost)
    rows = as_columns(mrhost, "t", "csv", "infer", "--where", "month = 12")
    assert rows == [{"n": 12, "year": 2026, "month": "12"}]
    mrhost.run("--input", "t", "--where", "year = 1999", "--output", "none.parquet")
    table = pq.read_table(mrhost.folder / "none.parquet")
    assert (table.num_rows, table.column_names) == (0, ["n", "year", "month"])


def test_a_file_that_contradicts_its_folder_is_not_trusted(mrhost):
    mrhost.write("t/month=1/a.csv", "n,month\n1,January\n")
    mrhost.write("t/month=2/a.csv", "n,month\n2,February\n")
    message = error(mrhost, "--input", "t", "--where", "month = 'February'")
    assert "its own column month" in message and "--raw-table-files" in message
    assert numbers(mrhost, "month = 'February'", "--raw-table-files", path="t") == [2]


def test_row_groups_are_passed_over_unread(mrhost):
    path, rows = mrhost.folder / "t.parquet", range(40)
    columns = {"n": rows, "s": [f"é{n:02}" for n in rows], "x": [float(n) for n in rows]}
    columns["day"] = [dt.date(2026, 1, 1) + dt.timedelta(n) for n in rows]
    columns["late"] = [Decimal(n) if n >= 30 else None for n in rows]
    pq.write_table(pa.table(columns), path, row_group_size=10)
    content, group = bytearray(path.read_bytes()), pq.read_metadata(path).row_group(2)
    start = group.column(0).dictionary_page_offset
    content[start : start + 60] = bytes([255]) * 60
    path.write_bytes(content)
    assert "damaged" in error(mrhost, "--input", path, "--where", "n = 25")
    for where in ["n > 29", "s like 'é3%'", "day >= '2026-01-31'", "late is not null"]:
        assert numbers(mrhost, where) == numbers(mrhost, where, "--no-split") == [*range(30, 40)]
    assert numbers(mrhost, "x between 30 and 30.5") == [30]
    report = mrhost.report("--input", path, "--where", "n in (5, 35)", *MAP_ONLY, "--output", "o")
    assert report["counters"]["mrhost"]["MAP_INPUT_RECORDS"] == 2
    assert len(list((mrhost.folder / "o").glob("part-*"))) == 2


BINARY = 8


@pytest.mark.parametrize(
    "values, where, statistics, has_order",
    [
        # An old writer compared bytes and unsigned numbers as if they had signs.
        (pa.array(["é", "a", "z"]), "v > 'zz'", {1: b"z", 2: b"a"}, True),
        (pa.array(["é", "a", "z"]), "v > 'zz'", {5: b"z", 6: b"a"}, False),
        (pa.array([2**31, 1], pa.uint32()), "v > 1", {1: b"\1\0\0\0", 2: b"\0\0\0\x80"}, True),
        (pa.array([2**31, 1], pa.uint32()), "v > 1", {5: b"\1\0\0\0", 6: b"\0\0\0\x80"}, True),
        # The greatest text is cut short.
        (pa.array(["abcd", "ab"]), "v = 'abcd'", {5: b"ab", 6: b"ab"}, True),
        (pa.array(["abé", "ab"]), "v > 'abc'", {5: b"ab\xc3", 6: b"ab"}, True),
        # NaN is left out, or has spoiled a bound.
        (pa.array([NAN, 1.0]), "v > 5", {5: struct.pack("d", 1), 6: struct.pack("d", 1)}, True),
        (pa.array([1.0, 9.0]), "v < 5", {5: struct.pack("d", NAN), 6: struct.pack("d", 9)}, True),
        (pa.array([None, 1]), "v is null", {5: bytes(8), 6: bytes(8)}, True),
        (pa.array([7, 1]), "v = 7", {5: b"\1", 6: b""}, True),
        (pa.array([7, 1]), "v = 7", {}, True),
    ],
)
def test_doubtful_statistics_hide_no_row(mrhost, values, where, statistics, has_order):
    path = mrhost.folder / "t.parquet"
    pq.write_table(pa.table({"n": range(len(values)), "v": values}), path)

    def change(footer, _):
        fields = {number: (BINARY, value) for number, value in statistics.items()}
        footers.columns(footer)[1][12] = (footers.STRUCT, fields)
        if not has_order:
            del footer[7]

    footers.edit(path, change)
    assert numbers(mrhost, where) == [0]


def test_each_named_input_has_its_own_filter(mrhost):
    mrhost.write("a.csv", "n,x\n1,1\n2,0\n3,1\n")
    mrhost.write("b.csv", "n,y\n4,0\n5,1\n")
    inputs = (
        "[[input]]\nname = 'a'\npath = 'a.csv'\n{}\n[[input]]\nname = 'b'\npath = 'b.csv'\n{}\n"
    )
    job = ["--job", "job.toml", "--columns", "n", *MAP_ONLY]

    def kept(*flags):
        return [int(line.split("\t")[-1]) for line in printed(mrhost, *job, *flags)]

    mrhost.write("job.toml", inputs.format("where = 'x = 1'", "where = 'y = 0'"))
    assert kept() == [1, 3, 4]
    assert kept("--where", "n > 1") == [3, 4]
    mrhost.write("job.toml", inputs.format("", ""))
    assert kept("--where", "a.x = 0 and n <> 4") == [2, 5]
    assert "both a and b" in error(mrhost, *job, "--where", "a.n = b.n", code=2)


def test_kept_work_is_not_reused_for_another_filter(mrhost):
    mrhost.write("t.csv", "land,n\nde,1\nfr,2\nde,4\n")
    job = [*reading("t.csv", "csv", "land:text,n:int"), "--mapper", example("sum-by-key")]
    mrhost.write(
        "job.toml", f"[[step]]\nmapper = '{example('sum-by-key')}'\n[[step]]\nreducers = 1\n"
    )
    resumed = [*job[:-2], "--job", "job.toml", "--resume", "--steps-dir", "steps"]
    for flags in [[*job, "--incremental", "kept"], resumed]:
        assert printed(mrhost, *flags, "--where", "n > 1") == ["de\t4", "fr\t2"]
        assert printed(mrhost, *flags, "--where", "n < 2") == ["de\t1"]


def test_a_drivers_filter_adds_to_the_users_and_spares_the_listing(mrhost):
    write_months(mrhost)
    (mrhost.folder / "t/year=2026/month=01/broken.csv").symlink_to("nowhere")
    job = [*probe("mapper"), "-D", "driver.where=month > 9", *reading("t", "csv"), *MAP_ONLY]
    for flags, count in [([], 3), (["--where", "n < 12"], 2), (["--jail"], 3)]:
        counters = mrhost.report(*job, *flags)["counters"]["mrhost"]
        assert counters["MAP_INPUT_RECORDS"] == count


def test_a_job_that_appends_is_told_apart_by_the_files_that_it_keeps(mrhost):
    job = ["--input", "t", "--where", "day > 0", "--append", "--output-format", "parquet"]
    for day in [1, 2]:
        shutil.rmtree(mrhost.folder / "t", ignore_errors=True)
        mrhost.write(f"t/day={day}/a.csv", "n\n7\n")
        mrhost.run(*job, "--output", "out")
    assert sorted(pq.read_table(mrhost.folder / "out")["day"].to_pylist()) == [1, 2]
