"""--input sqlite://PATH --query SQL."""

import datetime as dt
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from e2e.checks import MAP_ONLY, error, peak_mebibytes, printed, terminate
from server import wait_until
from support import example

COUNT = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c {}) "


def database(mrhost, script, name="shop.db"):
    (mrhost.folder / name).parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(mrhost.folder / name)) as connection:
        connection.executescript(script)


def query(sql, name="shop.db"):
    return ["--input", f"sqlite://{name}", "--query", sql]


def table(mrhost, sql, *flags):
    mrhost.run(*query(sql), *flags, "--output", "out.parquet", "--overwrite")
    return pq.read_table(mrhost.folder / "out.parquet")


@pytest.fixture
def shop(mrhost):
    rows = "('de', 1), ('fr', 2), ('de', 4)"
    database(mrhost, f"CREATE TABLE t (land TEXT, n INTEGER); INSERT INTO t VALUES {rows}")
    return mrhost


@pytest.mark.parametrize("jail", [[], ["--jail"]])
def test_values_keep_their_types(mrhost, jail):
    database(
        mrhost,
        """CREATE TABLE t (i INT, r REAL, s TEXT, x BLOB, b BOOLEAN, d DATE, t DATETIME,
            z TIMESTAMP, price DECIMAL(9,2), epoch TIMESTAMP, never DATE);
        INSERT INTO t DEFAULT VALUES;
        INSERT INTO t VALUES (-9223372036854775807, 0.1, '007', x'00ff', 1, '2026-03-01',
            '2026-03-01 12:00:00.5', '2026-03-01 12:00:00+01:00', 5.00, 1700000000, NULL)""",
    )
    found = table(mrhost, "SELECT * FROM t; -- all", *jail)
    nulls, values = (list(row.values()) for row in found.to_pylist())
    times = [dt.datetime(2026, 3, 1, 12, 0, 0, 500_000), dt.datetime(2026, 3, 1, 11, tzinfo=dt.UTC)]
    assert nulls == [None] * 11
    assert values[:6] == [1 - 2**63, 0.1, "007", b"\0\xff", True, dt.date(2026, 3, 1)]
    assert values[6:] == [*times, 5.0, 1_700_000_000, None]
    kinds = [str(found.schema.field(name).type) for name in ["b", "price", "never"]]
    assert kinds == ["bool", "double", "date32[day]"]
    assert table(mrhost, "SELECT i, s FROM t WHERE 0", *jail).column_names == ["i", "s"]


def test_a_declared_scale_makes_a_whole_number_a_float(mrhost):
    columns = "a DECIMAL(20,10), b DECIMAL(10, 0), c DECIMAL(10)"
    database(mrhost, f"CREATE TABLE t ({columns}); INSERT INTO t VALUES (5, 5, 5)")
    kinds = table(mrhost, "SELECT * FROM t").schema.types
    assert list(map(str, kinds)) == ["double", "int64", "int64"]


def test_a_late_value_widens_its_column_or_names_a_cast(shop):
    rows = COUNT.format("LIMIT 9000") + "SELECT {} AS v FROM c"
    widened = table(shop, rows.format("iif(n < 5000, NULL, iif(n < 9000, n, 0.5))"))["v"]
    assert widened.to_pylist() == [None] * 4999 + [*map(float, range(5000, 9000)), 0.5]
    for value in ["iif(n < 9000, n, 'x')", "iif(n < 9000, 9007199254740993, 0.5)"]:
        message = error(shop, *query(rows.format(value)))
        assert "the column v of --query" in message and 'CAST("v" AS text) AS "v"' in message
        mended = f'SELECT CAST("v" AS text) AS "v" FROM ({rows.format(value)})'
        assert table(shop, mended).num_rows == 9000


def test_a_job_reads_its_columns_of_the_kept_rows(shop):
    job = ["--mapper", example("sum-by-key"), "--input-schema", "land:text,n:int"]
    sql = "SELECT n, land, n * 2 AS twice FROM t"
    assert printed(shop, *query(sql), *job, "--where", "twice > 2") == ["de\t4", "fr\t2"]
    message = error(shop, *query("SELECT land, nullif(n, 4) AS n FROM t"), *job)
    assert "the result of --query, row 2" in message


@pytest.mark.parametrize(
    "sql, words",
    [
        ("DELETE FROM t RETURNING n", "would write"),
        ("VACUUM INTO 'copy.db'", "would write"),
        ("ATTACH 'copy.db' AS other", "returns no columns"),
        ("SELECT 1; DELETE FROM t", "statements"),
        ("SELECT n, n FROM t", "a name of its own"),
        ("SELECT nope FROM t", "no such column: nope"),
        (
            COUNT.format("")
            + "SELECT iif(n < 9000, n, abs(-9223372036854775807 - 1 + 0 * n)) FROM c",
            "overflow",
        ),
    ],
)
def test_a_bad_query_fails_the_job_and_changes_nothing(shop, sql, words):
    before = (shop.folder / "shop.db").read_bytes()
    assert words in error(shop, *query(sql), code=None)
    assert [path.name for path in shop.folder.iterdir()] == ["shop.db"]
    assert (shop.folder / "shop.db").read_bytes() == before


def test_the_flags_go_together(shop):
    assert "needs --query" in error(shop, "--input", "sqlite://shop.db", code=2)
    assert "--query needs" in error(shop, "--input", "shop.db", "--query", "SELECT 1", code=2)
    assert "cannot read typo.db" in error(shop, *query("SELECT 1", "typo.db"))
    assert not (shop.folder / "typo.db").exists()
    spark = ["--runner", "spark", "--master", "local[1]"]
    assert "executors cannot read" in error(shop, *query("SELECT 1"), *spark, code=2)


@pytest.mark.parametrize("url", ["postgres://me:secret@/shop", "postgres:///shop?password=secret"])
def test_a_url_that_is_given_as_the_output_is_not_shown(shop, url):
    message = shop.run(*query("SELECT 1"), "--output", url, code=2).stderr
    assert "postgres:// are not supported" in message and "secret" not in message


@pytest.mark.parametrize(
    "slip", ["postgres:/me:secret@db/shop", "me:secret@db/shop", "host=db password=secret"]
)
def test_an_address_with_a_slip_is_not_shown(shop, slip):
    for job in [
        ["--input", slip, "--query", "SELECT 1"],
        ["--input", slip],
        [slip, "--query", "SELECT 1"],
        [*query("SELECT 1"), "--output", f"postgres:/{slip}"],
        *([*query("SELECT 1"), flag, slip] for flag in ["--file", "--mapper", "--job"]),
        [*query("SELECT 1"), "--output-format", "db", "--db", slip, "--table", "t"],
    ]:
        ran = shop.run(*job, code=None)
        assert ran.code in (1, 2) and "secret" not in ran.stderr


def test_the_database_is_not_replaced_but_may_be_loaded(shop):
    reads = query("SELECT * FROM t")
    assert "would replace" in error(shop, *reads, "--report", "shop.db", code=2)
    shop.run(
        *reads, "--output-format", "db", "--db", "sqlite://shop.db", "--table", "u", "--output-rows"
    )
    assert table(shop, "SELECT sum(n) AS n FROM u")["n"].to_pylist() == [7]


def test_a_job_file_joins_a_query_to_a_file(mrhost):
    database(mrhost, "CREATE TABLE t AS SELECT 5 AS n", "job/shop.db")
    mrhost.write("job/more.csv", "n\n6\n")
    tables = "[[input]]\npath = 'sqlite://shop.db'\nquery = 'SELECT n FROM t'\n"
    mrhost.write("job/job.toml", tables + "[[input]]\npath = 'more.csv'\ncolumns = 'n'\n")
    assert printed(mrhost, "--job", "job/job.toml", *MAP_ONLY) == ["0\t5", "2\t6"]


def test_kept_work_never_has_stale_rows(shop):
    job = [*query("SELECT * FROM t"), "--input-schema", "land:text,n:int"]
    mapper = example("sum-by-key")
    shop.write("job.toml", f"[[step]]\nmapper = '{mapper}'\n[[step]]\nreducers = 1\n")
    kept = [["--mapper", mapper, "--incremental", "kept"]]
    kept.append(["--job", "job.toml", "--resume", "--steps-dir", "steps"])
    for total in [2, 3]:
        database(shop, f"UPDATE t SET n = {total} WHERE land = 'fr'")
        for flags in kept:
            assert printed(shop, *job, *flags) == ["de\t5", f"fr\t{total}"]


def test_an_endless_query_ends_with_the_job(shop):
    endless = COUNT.format("")
    assert printed(shop, *query(endless + "SELECT n FROM c"), "--limit", 2) == ["0\t1", "1\t2"]
    counting = query(endless + "SELECT count(*) FROM c")
    assert "longer than" in error(shop, *counting, "--timeout", "300ms")
    with shop.start("run", *counting, "--temp-dir", ".") as process:
        wait_until(lambda: list(shop.folder.glob("*/stream-*")))
        terminate(process)
        assert process.wait(20) != 0 and b"interrupted" in process.stderr.read()
    rows = query(endless + "SELECT zeroblob(10000) AS x FROM c")
    assert "--max-disk" in error(shop, *rows, "--max-disk", "5M")


def test_memory_does_not_grow_with_the_rows(shop):
    rows = COUNT.format("LIMIT 3000") + "SELECT n, zeroblob(100000) AS x FROM c"
    assert peak_mebibytes(shop, *query(rows), "--columns", "n", code=0) < 200
