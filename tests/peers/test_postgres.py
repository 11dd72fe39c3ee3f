"""Loading a table in a real PostgreSQL server."""

import os
import signal
import time

import pytest
from e2e.checks import MAP_ONLY, source
from guests.probes import probe
from peers.postgres import PASSWORD, serving
from support import example

SCHEMA = ["--output-schema", "word:text,count:int"]


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


@pytest.fixture
def db(server, monkeypatch, tmp_path):
    """The server with no tables, and none of the user's own settings for PostgreSQL."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    server.sql(
        "DROP SCHEMA public CASCADE; CREATE SCHEMA public AUTHORIZATION loader;"
        "GRANT USAGE ON SCHEMA public TO inserter"
    )
    return server


def into(url, table="t"):
    return ["--output-format", "db", "--db", url, "--table", table]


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
    create(db, "key bigint, value text, slow bool DEFAULT (pg_sleep(0.001) IS NULL)")
    job = [*source(mrhost, (f"{n:20000}" for n in range(1000))), *into(db.url())]
    loading = "SELECT 1 FROM pg_stat_progress_copy WHERE tuples_processed > 0"
    with mrhost.start("run", *job) as process:
        while not db.rows(loading):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(60) != 0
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


def connects(mrhost, db, query, **url):
    query = query.replace("@", f"{db.folder}/")
    outcome = mrhost.run(*source(mrhost), *into(db.url(query, **url)), code=None)
    assert outcome.code == 0 or "--db" in outcome.stderr
    return outcome.code == 0


@pytest.mark.parametrize(
    ("query", "user", "accepted"),
    [
        ("", "tls_only", True),
        ("", "plain_only", True),
        ("sslmode=allow", "tls_only", True),
        ("sslmode=disable", "plain_only", True),
        ("sslmode=disable", "tls_only", False),
        ("sslmode=require&channel_binding=require", "tls_only", True),
        ("sslmode=require", "plain_only", False),
        ("sslmode=require&sslrootcert=@stranger.crt", "loader", False),
        ("sslmode=verify-ca", "loader", False),
        ("sslmode=verify-ca&sslrootcert=@stranger.crt", "loader", False),
        ("sslmode=verify-ca&sslrootcert=@missing.crt", "loader", False),
        ("sslmode=verify-full&sslrootcert=@authority.crt", "tls_only", True),
        ("sslrootcert=system", "loader", False),
        ("sslmode=require", "certified", False),
        ("sslmode=require&sslcert=@certified.crt&sslkey=@certified.key", "certified", True),
    ],
)
def test_tls_is_as_the_url_asks(mrhost, db, query, user, accepted):
    assert connects(mrhost, db, query, user=user) == accepted


@pytest.mark.parametrize(("mode", "accepted"), [("verify-ca", True), ("verify-full", False)])
def test_only_verify_full_checks_the_servers_name(mrhost, db, mode, accepted):
    query = f"hostaddr=127.0.0.1&sslmode={mode}&sslrootcert=@authority.crt"
    assert connects(mrhost, db, query, host="localhost") == accepted


def test_a_server_with_a_self_signed_certificate_or_without_tls(mrhost, db):
    try:
        db.control("restart", "self-signed")
        assert connects(mrhost, db, "sslmode=verify-full&sslrootcert=@self-signed.crt")
        assert not connects(mrhost, db, "sslmode=verify-full&sslrootcert=@authority.crt")
        db.control("restart", None)
        assert connects(mrhost, db, "")
        assert not connects(mrhost, db, "sslmode=require")
    finally:
        db.control("restart")


def test_a_unix_socket_needs_no_tls(mrhost, db):
    url = f"postgresql:///postgres?host={db.folder}&port={db.port}&user=admin&sslmode=require"
    mrhost.run(*word_count(mrhost, "a"), *into(url))
    assert db.rows("SELECT * FROM t") == [("a", 1)]


def test_the_password_may_come_from_the_environment_which_no_guest_sees(mrhost, db):
    url = db.url().replace(f":{PASSWORD}", "")
    job = [*probe(act="say-config", at="map"), *source(mrhost, ["a"]), *into(url)]
    assert "password" in mrhost.run(*job, code=1).stderr
    mrhost.run(*job, env={"PGPASSWORD": PASSWORD})
    rows = str(db.rows("SELECT key FROM t"))
    assert "say-config" in rows and PASSWORD not in rows


@pytest.mark.parametrize("report", ["report.json", "report.html"])
@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("postgres://loader:{secret}@{server}/postgres", 0),
        ("postgres://loader@{server}/postgres?password={secret}", 0),
        ("postgres://loader:{secret}x@{server}/postgres", 1),
        ("postgres://loader:{secret}@{server}/missing", 1),
        ("postgres://loader:{secret}@{server}x/postgres", 2),
        ("postgres://loader:x@{secret}@{server}/postgres", 2),
        ("postgres://loader:x?{secret}@{server}/postgres", 2),
        ("postgres://loader@{server}/postgres?password=x&{secret}=y", 2),
        ("postgres://loader:{secret}@{server}/postgres?sslmode=maybe", 2),
        ("mysql://loader:{secret}@{server}/postgres", 2),
    ],
)
def test_the_password_is_never_shown(mrhost, db, url, code, report):
    url = url.format(secret=PASSWORD, server=f"127.0.0.1:{db.port}")
    outcome = mrhost.run(*source(mrhost), *into(url), "--report", report, code=code)
    written = "".join(path.read_text() for path in mrhost.folder.glob("report.*"))
    assert PASSWORD not in outcome.stdout.decode() + outcome.stderr + written


@pytest.mark.parametrize("ending", ['"', '" oops', "", '"\ndb = 1'])
def test_the_password_in_a_broken_job_file_is_not_shown(mrhost, db, ending):
    mrhost.write("job.toml", f'input = "missing"\ntable = "t"\ndb = "{db.url()}{ending}\n')
    outcome = mrhost.run("--job", "job.toml", code=None)
    assert outcome.code != 0 and PASSWORD not in outcome.stderr
