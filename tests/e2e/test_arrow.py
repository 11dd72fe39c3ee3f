"""Arrow IPC in and out. pyarrow judges what is written, and Parquet's reader what is read."""

import io
import json
import random
import struct
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from e2e.checks import MAP_ONLY, error, peak_mebibytes, printed
from e2e.rows import as_columns, as_text, converted, reading

MOMENT = datetime(2024, 2, 29, 1, 2, 3)
# Our writer gives each of these the type that it has here.
OWN_TYPES = {
    "text": pa.array(["żółć", None, ""]),
    "bytes": pa.array([b"\xff", None, b""]),
    "int": pa.array([-(2**63), None, 2**63 - 1]),
    "float": pa.array([0.1, None, float("-inf")]),
    "bool": pa.array([True, None, False]),
    "date": pa.array([date.min, None, date.max]),
    "naive": pa.array([MOMENT, None, datetime.max], pa.timestamp("us")),
    "zoned": pa.array([MOMENT, None, MOMENT], pa.timestamp("us", "UTC")),
    "decimal": pa.array([Decimal("-1.50"), None, Decimal(10**35)], pa.decimal128(38, 2)),
    "list": pa.array([[1, None], None, []]),
    "map": pa.array([[(1, "a"), (2, None)], None, []], pa.map_(pa.int64(), pa.string())),
    "struct": pa.array([{"a": [{"b": 1.5}, None]}, None, {"a": None}]),
}
WORDS = ["more than twelve bytes", None, "b"]
OTHER_TYPES = {
    **{kind: pa.array([-100, None, 100], kind) for kind in ["int8", "int16", "int32"]},
    **{f"uint{n}": pa.array([0, None, 2**n - 1], f"uint{n}") for n in [8, 16, 32, 64]},
    "float16": pa.array([1.5, None, -65504.0], pa.float16()),
    "float32": pa.array([19.99, None, 1e-45], pa.float32()),
    "large_string": pa.array(WORDS, pa.large_string()),
    "string_view": pa.array(WORDS, pa.string_view()),
    "large_binary": pa.array(WORDS, pa.large_binary()),
    "binary_view": pa.array(WORDS, pa.binary_view()),
    "fixed_binary": pa.array([b"ab", None, b"\0\xff"], pa.binary(2)),
    "dictionary": pa.array(WORDS).dictionary_encode(),
    "uuid": pa.array([uuid.UUID(int=1 << 127).bytes, None, bytes(16)], pa.uuid()),
    "date64": pa.array([date(1969, 12, 31), None, date.max], pa.date64()),
    **{
        f"{name}_{unit}": pa.array([value, None, value], kind)
        for unit in ["s", "ms", "us", "ns"]
        for name, value, kind in [
            ("naive", MOMENT, pa.timestamp(unit)),
            ("zoned", MOMENT.replace(tzinfo=UTC), pa.timestamp(unit, "Asia/Tokyo")),
            ("duration", timedelta(seconds=-90), pa.duration(unit)),
            ("time", time(23, 59, 59), (pa.time32 if unit in ("s", "ms") else pa.time64)(unit)),
        ]
    },
    **{
        str(kind): pa.array([Decimal("-1.25"), None, Decimal(7)], kind)
        for kind in [
            pa.decimal32(5, 2),
            pa.decimal64(12, 3),
            pa.decimal256(20, 2),
            pa.decimal256(60, 4),
        ]
    },
    "large_list": pa.array([["a"], None, []], pa.large_list(pa.large_string())),
    "fixed_list": pa.array([[1, 2], [3, None], [5, 6]], pa.list_(pa.int8(), 2)),
    "nested_keys": pa.array([[([1], 2)], None, []], pa.map_(pa.list_(pa.int8()), pa.int8())),
    "null": pa.nulls(3),
}
NUMBERS = pa.table({"n": range(1000), "word": pa.array(list("abcd") * 250).dictionary_encode()})
ARROW = reading("in", "arrow", "auto")


def encoded(table, form="file", chunk=None, **options):
    sink, start = io.BytesIO(), {"file": pa.ipc.new_file, "stream": pa.ipc.new_stream}[form]
    with start(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=chunk)
    return sink.getvalue()


def written(parts):
    """The table in these part files, which are mapped and not read."""
    table = pa.concat_tables(pa.ipc.open_file(pa.memory_map(str(p))).read_all() for p in parts)
    table.validate(full=True)
    return table


def through(mrhost, content, schema="auto", *flags):
    mrhost.write("in", content)
    return written(converted(mrhost, "in", "arrow", schema, "arrow", *flags))


@pytest.mark.parametrize("form", ["file", "stream"])
@pytest.mark.parametrize("codec", [None, "lz4", "zstd"])
def test_our_types_come_back_as_they_were(mrhost, form, codec):
    table = pa.table(OWN_TYPES).take([0, 1, 2] * 700 + [0, 2] * 700)
    content = encoded(table, form, chunk=2100, compression=codec)
    assert through(mrhost, content, "auto", "--compress", codec or "none").equals(table)
    size = (mrhost.folder / "out/part-m-00000.arrow").stat().st_size
    assert (size < table.nbytes / 2) == bool(codec)


def assert_reads_as_parquet_does(mrhost, table):
    """The file `in` holds `table`."""
    pq.write_table(table, mrhost.folder / "in.parquet")
    expected = written(converted(mrhost, "in.parquet", "parquet", "auto", "arrow")).to_pydict()
    schema = written((mrhost.folder / "out").glob("part-*")).schema
    found = written(converted(mrhost, "in", "arrow", "auto", "arrow"))
    assert (found.schema, found.to_pydict()) == (schema, expected)
    assert found.num_rows == table.num_rows > 0
    assert as_text(mrhost, "in", "arrow") == as_text(mrhost, "in.parquet", "parquet")


def test_every_type_reads_as_it_does_from_parquet(mrhost):
    table = pa.table(OWN_TYPES | OTHER_TYPES)
    mrhost.write("in", encoded(table))
    assert_reads_as_parquet_does(mrhost, table)


def test_the_types_that_parquet_lacks(mrhost):
    spans = [pa.MonthDayNano([14, 3, 2 * 10**9]), None, pa.MonthDayNano([-1, 0, -1500])]
    table = pa.table(
        {
            "runs": pa.RunEndEncodedArray.from_arrays([2, 3], ["a", None]),
            "views": pa.ListViewArray.from_arrays([1, 0, 0], [2, 2, 0], [1, 2, 3]),
            "interval": pa.array(spans),
        }
    )
    assert through(mrhost, encoded(table)).to_pydict() == {
        "runs": ["a", "a", None],
        "views": [[2, 3], [1, 2], []],
        "interval": [
            '{"months":14,"days":3,"millis":2000}',
            None,
            '{"months":-1,"days":0,"millis":-0.0015}',
        ],
    }


def by_pandas(path):
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["a", None]),
            "name": ["x", None],
            "count": pd.array([1, None], "Int32"),
            "seen": pd.to_datetime([MOMENT, None]).as_unit("ns").tz_localize("Europe/Berlin"),
            "took": pd.to_timedelta([1.5, None], unit="s"),
        }
    )
    frame.to_feather(path)
    return pa.Table.from_pandas(frame)


def by_polars(path):
    frame = pl.DataFrame(
        {
            "name": WORDS,
            "kind": pl.Series(WORDS, dtype=pl.Categorical),
            "size": pl.Series(["s", "m", None], dtype=pl.Enum(["s", "m"])),
            "tags": [["a"], None, []],
            "point": pl.Series([[1, 2], [3, 4], [5, 6]], dtype=pl.Array(pl.Float32, 2)),
            "at": [time(1, 2), None, time(3)],
            "owner": [{"id": 1, "name": "x"}, None, {"id": None, "name": "y"}],
        }
    )
    frame.lazy().sink_ipc(path, compression="zstd")
    return frame.to_arrow()


def by_duckdb(path):
    query = """SELECT 1::TINYINT a, 2::UBIGINT b, 3::HUGEINT c, 1.5::DECIMAL(4, 1) d, 0.1::FLOAT e,
        'x'::ENUM('x') f, MAP {'k': [1]} g, [1, 2]::INT[2] h, '2024-02-29 01:02'::TIMESTAMP_S i"""
    table = duckdb.sql(query).to_arrow_table()
    path.write_bytes(encoded(table, "stream"))
    return table


@pytest.mark.parametrize("write", [by_pandas, by_polars, by_duckdb])
def test_what_other_programs_write(mrhost, write):
    assert_reads_as_parquet_does(mrhost, write(mrhost.folder / "in"))


@pytest.mark.parametrize("form", ["file", "stream"])
@pytest.mark.parametrize("size", [1, 3000, 10**6])
def test_every_row_is_read_once_with_its_number(mrhost, form, size):
    mrhost.write("in", encoded(NUMBERS, form, chunk=90))
    flags = [*ARROW, "--max-split-size", size]
    lines = printed(mrhost, *flags, *MAP_ONLY, "--output-format", "text")
    assert lines == [f"{n}\t{n}\t{'abcd'[n % 4]}" for n in range(1000)]
    splits = json.loads(mrhost("splits", *flags, "--json").stdout)
    assert len(splits) == {1: 12, 3000: 4, 10**6: 1}[size]


@pytest.mark.parametrize("has_deltas", [False, True])
def test_a_stream_may_change_its_dictionary(mrhost, has_deltas):
    words = [["a", "b"], ["a", "b", "c"], ["z"]]
    table = pa.table({"w": pa.chunked_array(pa.array(w).dictionary_encode() for w in words)})
    content = encoded(table, "stream", emit_dictionary_deltas=has_deltas)
    found = through(mrhost, content, "auto", "--max-split-size", 1)
    assert found["w"].to_pylist() == list("ababcz")


def test_a_stream_goes_through_a_pipe(mrhost):
    flags = [*reading("-", "arrow", "auto"), *MAP_ONLY, "--output-rows", "--output-format", "arrow"]
    stream = mrhost.run(*flags, stdin=encoded(NUMBERS, "stream", chunk=90)).stdout
    assert pa.ipc.open_stream(stream).read_all().to_pydict() == NUMBERS.to_pydict()


def test_a_schema_chooses_and_converts_columns(mrhost):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    nanos = pa.array([1_500], pa.timestamp("ns"))
    table = pa.table({"u": union, "N": [7], "at": nanos, "s": [{"x": "2024-03-01", "y": 1}]})
    mrhost.write("t/land=de/part.arrow", encoded(table))
    schema = "s:struct<x:date,z:int?>,n:float,at:timestamp,land:text,more:int?"
    assert as_columns(mrhost, "t", "arrow", schema) == [
        {
            "s": {"x": "2024-03-01", "z": None},
            "n": 7.0,
            "at": "1970-01-01T00:00:00.000001",
            "land": "de",
            "more": None,
        }
    ]
    assert "column u is a union" in error(mrhost, *reading("t", "arrow", "auto"))
    mrhost.write("in", encoded(table.select(["at"])))
    assert "finer than a microsecond" in error(mrhost, *ARROW)


def test_only_the_bad_rows_are_skipped(mrhost):
    bad = {0, 1, 700, 2999}
    table = pa.table(
        {
            "n": [None if n in bad else n for n in range(3000)],
            "text": ["x" * (5000 if n == 1500 else n % 900) for n in range(3000)],
        }
    )
    mrhost.write("in", encoded(table, chunk=2000))
    schema, limit = "text:text,n:int", ["--max-record-size", "1K"]
    assert "in, row 0 does not fit the schema: column n is null" in error(
        mrhost, *reading("in", "arrow", schema), *limit
    )
    rows = as_columns(mrhost, "in", "arrow", schema, *limit, "--skip-bad-records", 5)
    assert rows == [row for n, row in enumerate(table.to_pylist()) if n not in bad | {1500}]


@pytest.mark.parametrize("content", [b"", encoded(NUMBERS[:0]), encoded(NUMBERS[:0], "stream")])
def test_a_file_may_have_no_rows(mrhost, content):
    mrhost.write("t/a", content)
    mrhost.write("t/b", encoded(NUMBERS[:1]))
    assert as_columns(mrhost, "t", "arrow", "auto") == [{"n": 0, "word": "a"}]


FILE, STREAM = encoded(NUMBERS, chunk=500), encoded(NUMBERS, "stream", chunk=500)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (FILE[:-1], "it has no footer"),
        (STREAM[:-8], "no end mark"),
        (STREAM[:-99], "runs past the end"),
        (STREAM * 2, "bytes after the end"),
        (STREAM.replace(b"abcd", b"ab\xffd"), "UTF8"),
        (b"n,word\n1,a\n", "it looks like text"),
        (b"FEA1" + bytes(20), "Feather"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(mrhost, content, words):
    mrhost.write("in", content)
    assert words in error(mrhost, *ARROW)


def test_a_type_outside_the_standard_is_not_called_damage(mrhost):
    pl.Series("n", [1], pl.Int128).to_frame().write_ipc(mrhost.folder / "in")
    assert "is Arrow of a kind that mrhost cannot read" in error(mrhost, *ARROW)


def test_forged_bytes_give_rows_or_an_error(mrhost):
    chance, table = random.Random(1), pa.table(OWN_TYPES | OTHER_TYPES)
    for codec in [None, "lz4", "zstd"] * 10:
        content = bytearray(encoded(table, "stream", compression=codec))
        for _ in range(3):
            content[chance.randrange(len(content))] = chance.choice([0, 0x7F, 0xFF])
        mrhost.write("in", content)
        outcome = mrhost.run(*ARROW, *MAP_ONLY, code=None)
        assert outcome.code == 0 or (outcome.code == 1 and " in" in outcome.stderr)


def test_a_small_file_cannot_ask_for_much_memory(mrhost):
    count = 123_457
    nulls = pa.table({"n": pa.nulls(count)})
    inside = pa.table({"n": pa.LargeListArray.from_arrays([0, count], pa.nulls(count))})
    zeros = pa.table({"n": pa.array([0] * count, pa.int8())})
    for table, forged, words in [
        (nulls, 1 << 60, "--max-expansion"),
        (inside, 1 << 60, "--max-expansion"),
        (inside, 1 << 30, "--max-record-size"),
        (zeros, 1 << 29, "--max-expansion"),
    ]:
        content = encoded(table, compression="zstd" if table is zeros else None)
        mrhost.write("in", content.replace(struct.pack("<q", count), struct.pack("<q", forged)))
        assert words in error(mrhost, *ARROW)
    # Every row is the same megabyte.
    keys = pa.array([0] * 400, pa.int8())
    shared = pa.DictionaryArray.from_arrays(keys, ["x" * (1 << 20)])
    mrhost.write("in", encoded(pa.table({"text": shared})))
    assert peak_mebibytes(mrhost, *ARROW, *MAP_ONLY, "--output-format", "null", code=0) < 200


def test_what_arrow_cannot_hold_is_refused(mrhost):
    mrhost.write("in", b"\xff\n")
    output = ["--input", "in", "--output-format", "arrow"]
    assert "Arrow cannot hold the field value: its text is not UTF-8" in error(mrhost, *output)
    assert "takes zstd or lz4" in error(mrhost, *output, "--compress", "gzip", code=2)


@pytest.mark.parametrize(
    ("flags", "codec"),
    [([], "SNAPPY"), (["--compress", "none"], "UNCOMPRESSED"), (["--compress", "zstd"], "ZSTD")],
)
def test_parquet_is_snappy_unless_a_flag_says_otherwise(mrhost, flags, codec):
    table = pa.table(OWN_TYPES)
    mrhost.write("in", encoded(table))
    [part] = converted(mrhost, "in", "arrow", "auto", "parquet", *flags)
    assert part.name == "part-m-00000.parquet" and pq.read_table(part).equals(table)
    assert pq.read_metadata(part).row_group(0).column(0).compression == codec
