"""Parquet files that DuckDB wrote."""

import json
import random
from decimal import Decimal

import duckdb
import pytest
from e2e.checks import MAP_ONLY, error, printed

PARQUET = ["--input", "in.parquet", "--input-format", "parquet"]
NESTED = """
SELECT i, nullif(i % 3, 0) AS maybe, 'word ' || i % 10 AS word, md5(i::TEXT) AS hash,
    CASE WHEN i % 5 > 0 THEN [nullif(j, 1) FOR j IN range(i % 4)] END AS list,
    [CASE WHEN j != 2 THEN range(j) END FOR j IN range(i % 6)] AS lists,
    CASE WHEN i % 7 > 0 THEN {a: nullif(i % 2, 0), b: {c: ['x' FOR j IN range(i % 3)]}} END AS s,
    [CASE WHEN j != 1 THEN {n: j, tags: range(j)} END FOR j IN range(i % 4)] AS structs,
    CASE WHEN i % 9 > 0 THEN MAP(['k' || j FOR j IN range(i % 3)],
        [range(j) FOR j IN range(i % 3)]) END AS map
FROM range(5000) t(i)
"""

SCALARS = [
    ("NULL::INT", None),
    ("true", True),
    ("(-128)::TINYINT", -128),
    ("255::UTINYINT", 255),
    ("65535::USMALLINT", 65535),
    ("4294967295::UINTEGER", 2**32 - 1),
    ("18446744073709551615::UBIGINT", 2**64 - 1),
    ("(-9223372036854775808)::BIGINT", -(2**63)),
    ("0.1::FLOAT", Decimal("0.1")),
    ("1e300::DOUBLE", Decimal("1e300")),
    ("'nan'::DOUBLE", "NaN"),
    ("'inf'::FLOAT", "Infinity"),
    ("'-inf'::DOUBLE", "-Infinity"),
    ("(-0.05)::DECIMAL(4, 2)", Decimal("-0.05")),
    ("0::DECIMAL(9, 0)", 0),
    ("123456789012.345678::DECIMAL(18, 6)", Decimal("123456789012.345678")),
    (f"'-{'9' * 28}.{'1' * 10}'::DECIMAL(38, 10)", Decimal(f"-{'9' * 28}.{'1' * 10}")),
    ("'é\"\\' || chr(10) || chr(0)", 'é"\\\n\0'),
    ("'b'::ENUM('a', 'b')", "b"),
    ("'{\"a\": 1}'::JSON", '{"a": 1}'),
    ("'\\xff\\x00a'::BLOB", "/wBh"),
    ("'f0112233-4455-6677-8899-aabbccddeeff'::UUID", "f0112233-4455-6677-8899-aabbccddeeff"),
    ("DATE '1969-12-31'", "1969-12-31"),
    ("DATE '0001-01-01'", "0001-01-01"),
    ("DATE 'infinity'", 2**31 - 1),
    ("TIME '23:59:59.25'", "23:59:59.25"),
    ("TIMESTAMP_S '2024-02-29 01:02:03'", "2024-02-29T01:02:03"),
    ("TIMESTAMP_MS '1969-12-31 23:59:59.999'", "1969-12-31T23:59:59.999"),
    ("TIMESTAMP '9999-12-31 23:59:59.999999'", "9999-12-31T23:59:59.999999"),
    ("TIMESTAMP_NS '2024-02-29 01:02:03.123456789'", "2024-02-29T01:02:03.123456789"),
    ("TIMESTAMPTZ '2024-02-29 01:02:03+02'", "2024-02-28T23:02:03Z"),
    ("TIMESTAMP 'infinity'", 2**63 - 1),
    ("INTERVAL '14 months 3 days 2 seconds'", {"months": 14, "days": 3, "millis": 2000}),
    ("MAP([1, 2], ['a', NULL])", {"1": "a", "2": None}),
    ("MAP([[1]], ['a'])", [{"key": [1], "value": "a"}]),
    ("[1, 2]::INT[2]", [1, 2]),
]


def write(mrhost, query, options=""):
    path = mrhost.folder / "in.parquet"
    duckdb.execute(f"COPY ({query}) TO ? (FORMAT parquet {options})", [str(path)])
    return path


def rows(mrhost, *flags):
    pairs = [line.split("\t", 1) for line in printed(mrhost, *PARQUET, *MAP_ONLY, *flags)]
    assert [int(number) for number, _ in pairs] == list(range(len(pairs)))
    return [json.loads(row, parse_float=Decimal) for _, row in pairs]


def test_every_simple_type(mrhost):
    write(mrhost, "SELECT " + ", ".join(f"{sql} AS c{i}" for i, (sql, _) in enumerate(SCALARS)))
    [row] = rows(mrhost)
    assert [(sql, row[f"c{i}"]) for i, (sql, _) in enumerate(SCALARS)] == SCALARS


@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "gzip", "zstd", "lz4", "brotli"])
@pytest.mark.parametrize("version", ["V1", "V2"])
def test_nulls_and_nested_columns(mrhost, codec, version):
    write(mrhost, NESTED, f", COMPRESSION {codec}, PARQUET_VERSION {version}, ROW_GROUP_SIZE 2048")
    expected = duckdb.execute(f"SELECT to_json(t) FROM ({NESTED}) t ORDER BY i").fetchall()
    assert rows(mrhost) == [json.loads(row) for (row,) in expected]


@pytest.mark.parametrize(
    ("flags", "count"), [([], 5), (["--no-split"], 1), (["--combine-splits"], 1)]
)
def test_a_split_for_each_row_group(mrhost, flags, count):
    path = write(mrhost, "FROM range(10000) t(i)", ", ROW_GROUP_SIZE 2048")
    splits = json.loads(mrhost("splits", *PARQUET, *flags, "--json").stdout)
    assert len(splits) == count
    assert sum(split["length"] for split in splits) == path.stat().st_size
    assert rows(mrhost, *flags) == [{"i": i} for i in range(10000)]


def test_columns_are_chosen_and_ordered(mrhost):
    write(mrhost, 'SELECT {x: 1, y: [2]} AS a, 3 AS b, \'z\' AS "c ""d"')
    lines = printed(mrhost, *PARQUET, "--columns", 'c "d,a')
    assert lines == ['0\t{"c \\"d":"z","a":{"x":1,"y":[2]}}']
    message = error(mrhost, *PARQUET, "--columns", "a,B")
    assert 'in.parquet has no column "B"' in message and "a,b,c" in message


def test_a_file_with_no_rows(mrhost):
    write(mrhost, "SELECT 1 AS a LIMIT 0")
    assert rows(mrhost) == []
    assert mrhost.run("--input", "in.parquet").stdout == b""


def test_a_row_over_the_limit_is_named(mrhost):
    write(mrhost, "SELECT repeat('x', i * 10) AS a FROM range(9) t(i)")
    message = error(mrhost, *PARQUET, "--max-record-size", 50)
    assert "in.parquet, row 5" in message and "--max-record-size" in message


@pytest.mark.parametrize("flags", [["text"], ["text", "--block-size", 100], ["key-value"]])
def test_parquet_read_as_text_names_the_flag(mrhost, flags):
    write(mrhost, "FROM range(1000)")
    assert "--input-format parquet" in error(
        mrhost, "--input", "in.parquet", "--input-format", *flags
    )


@pytest.mark.parametrize("keep", [0, 3, 100, -1])
def test_a_file_cut_short_is_named(mrhost, keep):
    path = write(mrhost, "FROM range(1000)")
    path.write_bytes(path.read_bytes()[:keep])
    assert "cannot read in.parquet as Parquet" in error(mrhost, *PARQUET)


@pytest.mark.parametrize("version", ["V1", "V2"])
def test_damage_is_never_a_crash(mrhost, version):
    options = f", COMPRESSION uncompressed, PARQUET_VERSION {version}"
    path = write(mrhost, f"{NESTED} LIMIT 40", options)
    whole, rng, failures = path.read_bytes(), random.Random(1), 0
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[rng.randrange(len(whole))] = rng.randrange(256)
        path.write_bytes(damaged)
        outcome = mrhost.run(*PARQUET, *MAP_ONLY, code=None)
        assert outcome.code in (0, 1) and "panicked" not in outcome.stderr, outcome.stderr
        assert outcome.code == 0 or "in.parquet" in outcome.stderr
        failures += outcome.code
    assert failures > 10
