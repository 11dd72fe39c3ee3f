"""--input postgres://… --query SQL."""

import datetime as dt
import re
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from e2e.checks import error, peak_mebibytes, printed, terminate
from peers.postgres import PASSWORD
from server import wait_until

RUNNING = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'loader' AND query LIKE '%sleep%'"


def query(db, sql):
    return ["--input", db.url("sslmode=disable"), "--query", sql]


def table(mrhost, db, sql, *flags):
    mrhost.run(*query(db, sql), *flags, "--output", "out.parquet", "--overwrite")
    return pq.read_table(mrhost.folder / "out.parquet")


UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
VALUES = {
    "true": True,
    "(-32768)::int2": -32768,
    "(-2147483648)::int4": -(2**31),
    "9223372036854775807": 2**63 - 1,
    "4294967295::oid": 2**32 - 1,
    "19.99::float4": 19.99,
    "'-infinity'::float8": float("-inf"),
    "(-12345678.90)::numeric(10,2)": Decimal("-12345678.90"),
    "0.00001::numeric": Decimal("0.00001"),
    "1e20::numeric": Decimal(10**20),
    "1200::numeric(4,-2)": Decimal(1200),
    "repeat('9', 38)::numeric": Decimal("9" * 38),
    "1 / 3.0": Decimal("0." + "3" * 20),
    "'é😀'::text": "é😀",
    "'a'::char(3)": "a  ",
    "'happy'::mood": "happy",
    "7::positive": 7,
    """'{"a":  1}'::json""": '{"a":  1}',
    """'{"a":  1}'::jsonb""": '{"a": 1}',
    f"'{UUID}'::uuid": UUID,
    "'\\x00ff'::bytea": b"\0\xff",
    "'0001-01-01'::date": dt.date.min,
    "'9999-12-31 23:59:59.999999'::timestamp": dt.datetime.max,
    "'1969-12-31 12:00+01'::timestamptz": dt.datetime(1969, 12, 31, 11, tzinfo=dt.UTC),
    "'07:08:10.50'::time": "07:08:10.5",
    "ARRAY[1, NULL]": [1, None],
    "ARRAY[1.5, 2.25]": [Decimal("1.5"), Decimal("2.25")],
    "'{}'::text[]": [],
    "ARRAY['happy'::mood]": ["happy"],
}


@pytest.mark.parametrize("jail", [[], ["--jail"]])
def test_values_are_exact(mrhost, db, jail):
    db.sql("CREATE TYPE mood AS ENUM ('happy'); CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    values = ", ".join(f"{value} AS c{index}" for index, value in enumerate(VALUES))
    sql = f"SELECT v.* FROM generate_series(1, 2) n LEFT JOIN (SELECT {values}) v ON n = 1;"
    found, nulls = table(mrhost, db, sql, *jail).to_pylist()
    assert dict(zip(VALUES, found.values(), strict=True)) == VALUES
    assert set(nulls.values()) == {None}


def test_a_numeric_takes_its_greatest_scale(mrhost, db):
    sql = "SELECT CASE WHEN n < 9000 THEN n ELSE 0.125 END AS v FROM generate_series(1, 9000) n"
    assert table(mrhost, db, sql)["v"].to_pylist() == [*range(1, 9000), Decimal("0.125")]
    empty = table(mrhost, db, "SELECT 1::numeric(9,2) AS v WHERE false")
    assert (empty.num_rows, str(empty.schema.field("v").type)) == (0, "decimal128(9, 2)")


@pytest.mark.parametrize(
    "value",
    [
        "'1 day'::interval",
        "'10.0.0.1'::inet",
        "1.5::money",
        "int4range(1, 3)",
        "ROW(1, 'a')",
        "ARRAY['1 day'::interval]",
        "ARRAY[[1], [2]]",
        "'NaN'::numeric",
        "1 / 3e30::numeric",
        "'infinity'::date",
        "'0044-03-15 BC'::timestamp",
        "ARRAY['infinity'::timestamptz]",
    ],
)
def test_what_no_column_holds_is_refused_with_casts_that_work(mrhost, db, value):
    sql = f'SELECT {value} AS "my value"'
    message = error(mrhost, *query(db, sql))
    assert "the column my value of --query" in message
    casts = re.findall(r'CAST\(.*?\) AS "my value"', message)
    assert casts
    for cast in casts:
        assert table(mrhost, db, f"SELECT {cast} FROM ({sql}) q").num_rows == 1


@pytest.mark.parametrize(
    "sql, words",
    [
        ("SELECT 1 / (9000 - n) AS v FROM generate_series(1, 9000) n", "division by zero"),
        (
            "SELECT n < 9000 OR pg_terminate_backend(pg_backend_pid()) AS v, pg_sleep(n / 9000) "
            "FROM generate_series(1, 9000) n",
            "--query failed",
        ),
        ("DELETE FROM t RETURNING n", "read-only"),
        ("COMMIT; DELETE FROM t", "multiple commands"),
        ("DROP TABLE t", "returns no columns"),
        ("SELECT $1::int", "has a parameter"),
    ],
)
def test_a_query_that_fails_or_writes_fails_the_job(mrhost, db, sql, words):
    db.sql("CREATE TABLE t AS SELECT 1 AS n; GRANT ALL ON t TO loader")
    assert words in error(mrhost, *query(db, sql), code=None)
    assert db.rows("SELECT * FROM t") == [(1,)]


def test_the_rows_are_of_one_snapshot(mrhost, db):
    sql = "SELECT current_setting('transaction_isolation') AS level"
    assert printed(mrhost, *query(db, sql)) == ["0\trepeatable read"]


def test_the_password_is_nowhere(mrhost, db):
    reports = ["--report", "report.json", "--report", "report.html", "--incremental", "kept"]
    urls = [db.url(), db.url(user="nobody"), db.url("bad=1"), db.url().replace("postgres:", "pg:")]
    urls += [f"orders={db.url()}", db.url(f"password={PASSWORD}&sslmode=never")]
    for url in urls:
        assert PASSWORD not in mrhost.run(url, "--query", "SELECT 1", code=2).stderr
        for flags in [["--query", "SELECT 1 AS n"], ["--query", "SELECT"], ["--jail"]]:
            outcome = mrhost.run("--input", url, *flags, *reports, code=None)
            assert PASSWORD not in outcome.stderr
            files = [path for path in mrhost.folder.rglob("*") if path.is_file()]
            assert files and not any(PASSWORD.encode() in path.read_bytes() for path in files)


def test_stopping_the_job_stops_the_query(mrhost, db):
    with mrhost.start("run", *query(db, "SELECT pg_sleep(600)")) as process:
        wait_until(lambda: db.rows(RUNNING + " AND wait_event = 'PgSleep'") == [(1,)])
        terminate(process)
        assert process.wait(20) != 0
    wait_until(lambda: db.rows(RUNNING) == [(0,)])
    endless = query(db, "SELECT generate_series(1, 1000000000000) AS n")
    assert printed(mrhost, *endless, "--limit", 2) == ["0\t1", "1\t2"]


def test_memory_does_not_grow_with_the_rows(mrhost, db):
    sql = "SELECT n, repeat('x', 100000) AS x FROM generate_series(1, 3000) n"
    assert peak_mebibytes(mrhost, *query(db, sql), "--columns", "n", code=0) < 200
