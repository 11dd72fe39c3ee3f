"""Loading a table in a real PostgreSQL server."""

import signal
import time
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from e2e.checks import MAP_ONLY, source
from guests.columns import job as columns_job
from guests.columns import singly
from guests.probes import probe
from peers.postgres import into
from support import example

SCHEMA = ["--output-schema", "word:text,count:int"]


def word_count(mrhost, *lines):
    return ["--mapper", example("wc"), *source(mrhost, lines), *SCHEMA]


def tables(db):
    return sorted(db.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"))


def create(db, columns):
    db.sql(f"SET ROLE loader; CREATE TABLE t ({columns})")


def test_a_table_is_created_and_then_added_to(mrhost, db):
    mrhost.run(*word_count(mrhost, "a b a", "c"), *into(db.url()), "--reducers", 3)
    mrhost.run(*word_count(mrhost, "z"), *into(db.url(), "public.t"))
    assert db.rows("SELECT word, count FROM t") == [("b", 1), ("c", 1), ("a", 2), ("z", 1)]


def test_overwrite_replaces_the_rows_in_one_transaction(mrhost, db):
    create(db, "word text, count int CHECK (count < 2)")
    mrhost.run(*word_count(mrhost, "a"), *into(db.url()))
    mrhost.run(*word_count(mrhost, "b b"), *into(db.url()), "--overwrite", code=1)
    assert db.rows("SELECT * FROM t") == [("a", 1)]
    mrhost.run(*word_count(mrhost, "c"), *into(db.url()), "--overwrite")
    assert db.rows("SELECT * FROM t") == [("c", 1)]
    for table in ["t", "absent"]:
        mrhost.run(*source(mrhost, []), "--output-rows", *into(db.url(), table), "--overwrite")
    assert (db.rows("SELECT * FROM t"), tables(db)) == ([], [("t",)])


def test_many_rows(mrhost, db):
    mrhost.run(
        *source(mrhost, range(200_000)), "--max-split-size", "900K", *MAP_ONLY, *into(db.url())
    )
    assert db.rows("SELECT count(*), sum(value::int) FROM t") == [(200_000, sum(range(200_000)))]


@pytest.mark.parametrize(
    "columns", [None, "value_2 bytea, value_1 numeric, key_2 smallint, key_1 varchar(20), x serial"]
)
def test_every_type_is_kept_in_a_new_table_or_one_of_other_types(mrhost, db, columns):
    if columns:
        create(db, columns)
    lines = ["é\\N\t\\.|-7|1e-5|00ff5c", "|0|NaN|"]
    mrhost.run(*probe(key="text,int", value="float,bytes"), *source(mrhost, lines), *into(db.url()))
    rows = db.rows("SELECT key_1, key_2, value_1, value_2 FROM t ORDER BY key_2")
    assert rows == [("é\\N\t\\.", -7, 1e-5, "\\x00ff5c"), ("", 0, "NaN", "\\x")]


def test_nulls_times_decimals_lists_and_structs_get_their_own_types(mrhost, db):
    row = dict(
        day=date(2024, 3, 1),
        start=datetime(2024, 3, 1, 12, 0, 0, 5),
        until=datetime(2024, 3, 1, 12, tzinfo=UTC),
        bot=True,
        paid=Decimal("12.50"),
        pages=['a"\\,\t}', None, "NULL"],
        blobs=[b"\0\xff"],
        geo=dict(city="a\tb", at=[[1], []]),
    )
    lines = singly([(None, row), (None, dict.fromkeys(row))])
    for _ in range(2):
        mrhost.run(*columns_job(mrhost, lines), *into(db.url()), "--output-rows")
    types = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute"
    assert [it for (it,) in db.rows(f"{types} WHERE attrelid = 't'::regclass AND attnum > 0")] == [
        *["date", "timestamp without time zone", "timestamp with time zone", "boolean"],
        *["numeric(38,2)", "text[]", "bytea[]", "jsonb"],
    ]
    picked = "day, start, until = '2024-03-01 14:00+02' AS same, bot, paid, pages, blobs, geo"
    times = ["2024-03-01", "2024-03-01T12:00:00.000005", True]
    first = (*times, True, 12.5, row["pages"], ["\\x00ff"], row["geo"])
    assert db.rows(f"SELECT {picked} FROM t") == [first, (None,) * 8] * 2


def test_a_null_is_sent_in_binary_too(mrhost, db):
    lines = singly([("a", None), ("b", 1)])
    mrhost.run(*columns_job(mrhost, lines), *into(db.url()))
    assert db.rows("SELECT key, value FROM t") == [("a", None), ("b", 1)]


def test_the_server_parses_text_into_its_own_types(mrhost, db):
    create(db, "key date, value jsonb")
    job = [*source(mrhost, ['2024-02-29\t{"a": [1]}']), "--input-format", "key-value"]
    mrhost.run(*job, *into(db.url()))
    assert db.rows("SELECT key + 1, value -> 'a' AS a FROM t") == [("2024-03-01", [1])]


@pytest.mark.parametrize(
    ("columns", "problem"),
    [
        ("word varchar(3), count int", "too long"),
        ("word text, count bigint UNIQUE", "duplicate key"),
        ("word text, count bytea", "cannot hold integer"),
        ("word text, total int", "has no column count"),
        ("word text, count int, UNIQUE (count) INITIALLY DEFERRED", "duplicate key"),
    ],
)
def test_a_row_that_does_not_fit_takes_the_others_with_it(mrhost, db, columns, problem):
    create(db, columns)
    outcome = mrhost.run(*word_count(mrhost, "a b b lengthy"), *into(db.url()), code=1)
    assert problem in outcome.stderr
    assert db.rows("SELECT * FROM t") == []


@pytest.mark.parametrize("line", ["!fail", "zero \0 byte"])
def test_a_failed_job_leaves_no_table(mrhost, db, line):
    job = [*probe(), *source(mrhost, ["a", "b", "c", line]), "--max-split-size", 2, *MAP_ONLY]
    mrhost.run(*job, "--threads", 1, *into(db.url()), code=1)
    assert tables(db) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_during_the_load_leaves_no_rows(mrhost, db, number):
    # The load waits at a row in its middle, until the gate has a row.
    db.sql(
        "SET ROLE loader; CREATE TABLE gate (); CREATE FUNCTION pass() RETURNS bool AS 'BEGIN "
        "WHILE NOT EXISTS (TABLE gate) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN true; END' "
        "LANGUAGE plpgsql"
    )
    create(db, "key bigint, value text CHECK (key < 1e7 OR pass())")
    job = [*source(mrhost, (f"{n:20000}" for n in range(1000))), *into(db.url())]
    loading = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with mrhost.start("run", *job) as process:
        while not db.rows(loading):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(60) != 0
    db.sql("INSERT INTO gate DEFAULT VALUES")
    db.sql("BEGIN; LOCK t; COMMIT")
    assert db.rows("SELECT count(*) FROM t") == [(0,)]


def test_the_right_to_insert_is_enough_and_is_checked_first(mrhost, db):
    create(db, "word text, count bigint")
    target = into(db.url(user="inserter"))
    doomed = [*probe(), *source(mrhost, ["!fail"]), *SCHEMA]
    assert "permission denied" in mrhost.run(*doomed, *target, code=1).stderr
    db.sql("GRANT INSERT ON t TO inserter")
    mrhost.run(*word_count(mrhost, "a"), *target)
    assert db.rows("SELECT * FROM t") == [("a", 1)]


def test_names_and_values_stay_text(mrhost, db):
    hostile = "X\"'); DROP TABLE t; --"
    create(db, "x int")
    job = [*source(mrhost, [hostile]), "--output-schema", f"select:int,{hostile}:text"]
    mrhost.run(*job, *into(db.url(), hostile))
    assert tables(db) == [(hostile,), ("t",)]
    quoted = hostile.replace('"', '""')
    assert db.rows(f'SELECT "select", "{quoted}" FROM "{quoted}"') == [(0, hostile)]
    assert "63 bytes" in mrhost.run(*job, *into(db.url(), "x" * 64), code=2).stderr


@pytest.mark.parametrize("schema", [[], ["--output-schema", "key:text,value:text"]])
@pytest.mark.parametrize(
    ("setup", "problem"),
    [
        ("GRANT SELECT ON t TO inserter", "permission denied"),
        ("GRANT INSERT ON t TO inserter; ALTER TABLE t ENABLE ROW LEVEL SECURITY", "row-level"),
        ("ALTER TABLE t RENAME TO u; CREATE VIEW t AS TABLE u; GRANT ALL ON t TO inserter", "view"),
        ("ALTER TABLE t RENAME key TO k; ALTER TABLE t DROP value", "has no column key"),
        ("DROP TABLE t", "permission denied for schema"),
    ],
)
def test_a_table_that_takes_no_rows_is_refused_before_any_task(mrhost, db, setup, problem, schema):
    create(db, "key text, value text")
    db.sql(setup)
    doomed = [*probe(), *source(mrhost, ["!fail"]), *schema]
    assert problem in mrhost.run(*doomed, *into(db.url(user="inserter")), code=1).stderr


def test_a_standby_or_a_read_only_session_is_refused_before_any_task(mrhost, db, standby):
    create(db, "key text, value text")
    for url in [standby.url(), db.url("options=-cdefault_transaction_read_only%3Don")]:
        outcome = mrhost.run(*probe(), *source(mrhost, ["!fail"]), *into(url), code=1)
        assert "cannot execute COPY" in outcome.stderr


def test_the_right_to_insert_into_the_columns_in_use_is_enough(mrhost, db):
    create(db, "key text, value text, other text")
    db.sql("GRANT INSERT (value) ON t TO inserter")
    job = [*probe(key="none", value="text"), *source(mrhost, ["a"]), *MAP_ONLY]
    mrhost.run(*job, *into(db.url(user="inserter")))
    assert db.rows("SELECT value FROM t") == [("a",)]


@pytest.mark.parametrize(
    ("column", "kind", "kept", "changed"),
    [
        ("double precision", "int", "9007199254740994", "9007199254740993"),
        ("double precision", "text", "0.5", "9007199254740993"),
        ("real", "int", "16777216", "16777217"),
        ("integer", "text", "123", "00123"),
        ("numeric", "text", "0.50", "+4930123"),
        ("character varying(3)", "text", "éé ", "abc "),
        ("name", "text", "x" * 63, "x" * 64),
    ],
)
def test_a_value_that_its_column_would_change_fails(mrhost, db, column, kind, kept, changed):
    create(db, f"key {column}")
    job = [*probe(key=kind, value="none"), *into(db.url())]
    mrhost.run(*job, *source(mrhost, [kept]))
    message = mrhost.run(*job, *source(mrhost, [kept, changed]), code=1).stderr
    assert f"the column key of the table t is {column}" in message and changed in message
    assert db.rows(f"SELECT key = '{kept}' FROM t") == [(True,)]
