"""Loading an SQLite table."""

import sqlite3
import time
from contextlib import closing

import pytest
from e2e.checks import MAP_ONLY, as_ordinary_user, source, terminate
from guests.probes import probe
from support import example

DB = ["--output-format", "db", "--db", "sqlite://results.db"]
COUNTS = [*DB, "--table", "counts", "--output-schema", "word:text,count:int"]


def sql(mrhost, statement):
    with closing(sqlite3.connect(mrhost.folder / "results.db")) as connection, connection:
        return connection.execute(statement).fetchall()


def word_count(mrhost, *lines):
    return ["--mapper", example("wc"), *source(mrhost, lines), *COUNTS]


def test_a_table_is_created_and_then_added_to(mrhost):
    assert mrhost.run(*word_count(mrhost, "a b a", "c"), "--reducers", 3).stdout == b""
    mrhost.run(*word_count(mrhost, "z"))
    assert sql(mrhost, "SELECT * FROM counts") == [("b", 1), ("c", 1), ("a", 2), ("z", 1)]


def test_every_type_is_kept(mrhost):
    job = [*probe(key="text,int", value="float,bytes"), *source(mrhost, ["é\0|-7|inf|00ff"])]
    mrhost.run(*job, *DB, "--table", "t")
    rows = sql(mrhost, "SELECT key_1, key_2, value_1, value_2 FROM t")
    assert rows == [("é\0", -7, float("inf"), b"\x00\xff")]


def test_an_empty_output_creates_the_declared_table(mrhost):
    mrhost.run(*word_count(mrhost))
    columns = sql(mrhost, "SELECT name, type FROM pragma_table_info('counts')")
    assert columns == [("word", "TEXT"), ("count", "INTEGER")]


def test_columns_are_matched_by_name(mrhost):
    sql(mrhost, "CREATE TABLE counts (id INTEGER PRIMARY KEY, Count REAL, word VARCHAR(9))")
    mrhost.run(*word_count(mrhost, "a a"))
    assert sql(mrhost, "SELECT * FROM counts") == [(1, 2.0, "a")]


def test_a_missing_column_is_found_before_the_job_runs(mrhost):
    sql(mrhost, "CREATE TABLE counts (word TEXT, total INTEGER)")
    message = mrhost.run(*probe(), *source(mrhost, ["!fail"]), *COUNTS, code=1).stderr
    assert "has no column count" in message and "word, total" in message


def test_names_and_values_stay_text(mrhost):
    hostile = "x\"'); DROP TABLE kept; --"
    sql(mrhost, "CREATE TABLE kept (x)")
    schema = ["--output-schema", f"select:int,{hostile}:text"]
    mrhost.run(*source(mrhost, [hostile]), *DB, "--table", hostile, *schema)
    assert sql(mrhost, "SELECT name FROM sqlite_master") == [("kept",), (hostile,)]
    quoted = hostile.replace('"', '""')
    assert sql(mrhost, f'SELECT "select", "{quoted}" FROM "{quoted}"') == [(0, hostile)]


def test_a_failed_job_leaves_no_database(mrhost):
    job = [*probe(), *source(mrhost, ["a", "b", "c", "!fail"]), "--max-split-size", 2, *MAP_ONLY]
    mrhost.run(*job, *DB, "--table", "t", "--threads", 1, code=1)
    assert not (mrhost.folder / "results.db").exists()


def test_a_refused_row_takes_the_others_with_it(mrhost):
    sql(mrhost, "CREATE TABLE counts (word TEXT UNIQUE, count INTEGER)")
    mrhost.run(*word_count(mrhost, "z"))
    outcome = mrhost.run(*word_count(mrhost, "a b z"), "--output", "out", code=1)
    assert "UNIQUE" in outcome.stderr
    assert sql(mrhost, "SELECT * FROM counts") == [("z", 1)]
    assert not (mrhost.folder / "out").exists()


@pytest.mark.parametrize(
    ("kind", "field", "problem"), [("float", b"NaN", "NaN"), ("text", b"\xff", "not UTF-8")]
)
def test_a_value_that_would_change_is_refused(mrhost, kind, field, problem):
    mrhost.write("in.txt", field)
    job = [*probe(key=kind, value="none"), "--input", "in.txt", *DB, "--table", "t"]
    assert problem in mrhost.run(*job, code=1).stderr


@pytest.mark.parametrize(
    ("column", "kind", "kept", "changed"),
    [
        ("INTEGER", "text", ["123", "-7", "0.5", "0x10", "n/a"], "00123"),
        ("BIGINT", "text", ["9223372036854775807"], "9223372036854775808"),
        ("DECIMAL(5, 2)", "text", ["1.1"], "1.10"),
        ("STRING", "text", ["1e", "inf", ""], "1e3"),
        ("DATE", "text", ["2024-02-29"], " 12"),
        ("REAL", "text", ["2.0", "0.1"], "9007199254740993"),
        ("REAL", "int", [2**53 + 2, -(2**63)], 2**53 + 1),
        ("DOUBLE", "int", [0], 2**63 - 1),
    ],
)
def test_a_value_that_its_column_would_change_fails(mrhost, column, kind, kept, changed):
    sql(mrhost, f"CREATE TABLE t (key {column})")
    job = [*probe(key=kind, value="none"), *MAP_ONLY, *DB, "--table", "t"]
    mrhost.run(*job, *source(mrhost, kept))
    message = mrhost.run(*job, *source(mrhost, [*kept, changed]), code=1).stderr
    assert f"the column key of the table t is {column}" in message and str(changed) in message
    read = str if kind == "text" else int
    assert [read(key) for (key,) in sql(mrhost, "SELECT key FROM t")] == kept


@pytest.mark.parametrize("table", ["(key TEXT)", "(key)", "(key BLOB)", "(key ANY) STRICT"])
def test_a_column_that_converts_no_text_takes_any(mrhost, table):
    sql(mrhost, f"CREATE TABLE t {table}")
    mrhost.run(*probe(key="text", value="none"), *source(mrhost, ["00123"]), *DB, "--table", "t")
    assert sql(mrhost, "SELECT key FROM t") == [("00123",)]


def test_a_float_keeps_every_digit_in_a_text_column(mrhost):
    numbers = [0.1 + 0.2, 1e300, 5e-324, float("inf")]
    sql(mrhost, "CREATE TABLE t (key TEXT)")
    job = [*probe(key="float", value="none"), *source(mrhost, numbers), *MAP_ONLY]
    mrhost.run(*job, *DB, "--table", "t")
    assert [float(key) for (key,) in sql(mrhost, "SELECT key FROM t")] == numbers


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
@pytest.mark.parametrize("read_only", ["data/t.db", "data"])
def test_a_read_only_file_or_folder_is_refused_before_any_task(mrhost, read_only, journal):
    with closing(sqlite3.connect(mrhost.write("data/t.db", ""))) as connection:
        connection.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE t (key, value)")
    (mrhost.folder / read_only).chmod(0o500)
    job = [*probe(), *source(mrhost, ["!fail"]), "--db", "sqlite://data/t.db", "--table", "t"]
    message = mrhost.run(*job, wrapper=as_ordinary_user(), code=1).stderr
    (mrhost.folder / read_only).chmod(0o700)
    assert "cannot load the table t in data/t.db" in message


@pytest.mark.parametrize(
    ("table", "problem"),
    [("TABLE t (word, count)", "has no column key"), ("VIEW t AS SELECT 1 key", "is a view")],
)
def test_a_table_that_takes_no_record_is_refused_before_any_task(mrhost, table, problem):
    sql(mrhost, f"CREATE {table}")
    job = [*probe(), *source(mrhost, ["!fail"]), *DB, "--table", "t"]
    assert problem in mrhost.run(*job, code=1).stderr


def test_the_early_check_changes_nothing(mrhost):
    sql(mrhost, "PRAGMA user_version = 7")
    before = (mrhost.folder / "results.db").read_bytes()
    mrhost.run(*probe(), *source(mrhost, ["!fail"]), *DB, "--table", "t", code=1)
    assert (mrhost.folder / "results.db").read_bytes() == before


# A writer holds up the early check, and a reader the commit.
@pytest.mark.parametrize("lock", ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE", "BEGIN; SELECT * FROM t"])
@pytest.mark.parametrize("ending", ["timeout", "signal", "release"])
def test_a_wait_for_another_process_ends(mrhost, lock, ending):
    sql(mrhost, "CREATE TABLE t (key, value)")
    job = [*source(mrhost, ["a"]), *DB, "--table", "t"]
    with closing(sqlite3.connect(mrhost.folder / "results.db")) as other:
        other.executescript(lock)
        timeout = ["--timeout", "500ms"] if ending == "timeout" else []
        with mrhost.start("run", *job, *timeout) as process:
            time.sleep(0.5)
            if ending == "signal":
                terminate(process)
            elif ending == "release":
                other.rollback()
            assert process.wait(8) == {"timeout": 1, "signal": 130, "release": 0}[ending]
            assert (b"--timeout" in process.stderr.read()) == (ending == "timeout")
    assert sql(mrhost, "SELECT value FROM t") == [("a",)] * (ending == "release")


def test_skipped_records_go_to_the_folder_beside_the_table(mrhost):
    job = [*probe(), *source(mrhost, ["a", "!fail"]), "--skip-bad-records", 1]
    mrhost.run(*job, *DB, "--table", "t", "--output", "out")
    assert sql(mrhost, "SELECT key FROM t") == [("a",)]
    files = {path.name: path.read_text() for path in (mrhost.folder / "out").iterdir()}
    assert files == {"_SUCCESS": "", "_skipped": "in.txt\t2\t!fail\n"}


def test_a_file_that_is_not_a_database_is_left_alone(mrhost):
    path = mrhost.write("results.db", "precious text, long enough to be taken for a header\n" * 9)
    before = path.read_bytes()
    assert "results.db" in mrhost.run(*word_count(mrhost, "a"), code=1).stderr
    assert path.read_bytes() == before


def test_overwrite_replaces_the_rows_in_one_transaction(mrhost):
    sql(mrhost, "CREATE TABLE counts (word TEXT, count INTEGER CHECK (count < 2))")
    mrhost.run(*word_count(mrhost, "a"), "--append")
    mrhost.run(*word_count(mrhost, "b b"), "--overwrite", code=1)
    assert sql(mrhost, "SELECT * FROM counts") == [("a", 1)]
    mrhost.run(*word_count(mrhost, "c"), "--overwrite")
    assert sql(mrhost, "SELECT * FROM counts") == [("c", 1)]


def test_overwrite_without_a_record_empties_a_table_and_makes_none(mrhost):
    mrhost.run(*source(mrhost), *DB, "--table", "t")
    for table in ["t", "absent"]:
        mrhost.run(*source(mrhost, []), *DB, "--table", table, "--overwrite")
    assert sql(mrhost, "SELECT * FROM t") == []
    assert sql(mrhost, "SELECT name FROM sqlite_schema") == [("t",)]


@pytest.mark.parametrize(
    "flags",
    [
        "--output-format db --table t",
        "--db sqlite://results.db",
        "--table t",
        "--db results.db --table t",
        "--db sqlite://:memory: --table t",
        "--db sqlite://results.db --table t --output-format jsonl",
        "--db sqlite://results.db --table t --compress gzip",
        "--db sqlite://results.db --table t --overwrite-partitions",
    ],
)
def test_flags_that_cannot_work_are_refused(mrhost, flags):
    mrhost.run(*source(mrhost), *flags.split(), code=2)
    assert not (mrhost.folder / "results.db").exists()
