"""Connecting to PostgreSQL: the URL, the environment, passwords and TLS."""

import os
import shutil
import socket
import subprocess

import pytest
from e2e.checks import source
from guests.probes import probe
from peers.postgres import PASSWORD, PROGRAMS, into

# Each row records the session that wrote it.
SESSION = """concat_ws(' ', current_database(), session_user, current_schema(), inet_server_port(),
    current_setting('TimeZone'), current_setting('DateStyle'), current_setting('work_mem'))"""
ODD_PASSWORD = "p:a\\s@s/?+ é"


@pytest.fixture(scope="module")
def shop(server):
    """Tables in two databases and two schemas. The user `odd` has a database of that name."""
    server.sql(f"CREATE ROLE odd LOGIN PASSWORD '{ODD_PASSWORD}'")
    for database in ["shop", "odd"]:
        server.sql(f"CREATE DATABASE {database}")
        for schema in ["public", "sales"]:
            server.sql(
                f"CREATE SCHEMA IF NOT EXISTS {schema}; GRANT USAGE ON SCHEMA {schema} TO public;"
                f"CREATE TABLE {schema}.t (key bigint, value text, s text DEFAULT {SESSION});"
                f"GRANT INSERT ON {schema}.t TO public",
                database,
            )


@pytest.fixture
def fill(db, shop, standby):
    """Puts the tests' own addresses into a text. Nothing listens on the port `closed`."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield lambda text: text.format(
            at=f"127.0.0.1:{db.port}",
            port=db.port,
            socket=db.folder,
            quoted_socket=str(db.folder).replace("/", "%2F"),
            standby=standby.port,
            closed=closed.getsockname()[1],
            password=PASSWORD,
        )


def take_sessions(db):
    query = "WITH a AS (DELETE FROM public.t RETURNING s), b AS (DELETE FROM sales.t RETURNING s) "
    return "".join(db.sql(query + "TABLE a UNION ALL TABLE b", name) for name in ["shop", "odd"])


def compare_with_psql(mrhost, db, url, env, expected):
    """Both write the same row, whose session has the words `expected`, or with None both fail."""
    insert = [PROGRAMS / "psql", "-Xw", "-c", "INSERT INTO t DEFAULT VALUES", url]
    psql = subprocess.run(insert, env={**os.environ, **env}, cwd=mrhost.folder, capture_output=True)
    theirs = take_sessions(db)
    outcome = mrhost.run(*source(mrhost, ["a"]), *into(url), env=env, code=None)
    assert take_sessions(db) == theirs, outcome.stderr
    assert (psql.returncode == 0) == (outcome.code == 0) == (expected is not None), psql.stderr
    assert set((expected or "").split()) <= set(theirs.split())
    return outcome


# The fixture `db` has pointed PGHOST and PGPORT at the server.
@pytest.mark.parametrize(
    ("url", "env", "expected"),
    [
        ("postgres:///shop", {}, "shop loader public {port}"),
        ("postgresql://", {"PGDATABASE": "shop", "PGUSER": "inserter"}, "shop inserter"),
        ("postgres://odd:p:a%5Cs%40s%2F%3F+%20é@", {}, "odd"),
        ("postgres://127.0.0.1/shop", {"PGDATABASE": "odd"}, "shop {port}"),
        ("postgres://inserter@{at}/shop", {"PGPORT": "{standby}"}, "inserter {port}"),
        ("postgres://:{port}/shop", {"PGPORT": "{standby}"}, "{port}"),
        ("postgres://127.0.0.1/shop?port={port}", {"PGPORT": "{standby}"}, "{port}"),
        ("postgres://127.0.0.1:{standby}/x?port={port}&dbname=shop", {}, "shop {port}"),
        ("postgres://{at}/shop?host={socket}&user=admin&sslmode=require", {}, "admin"),
        ("postgres://admin@{quoted_socket}/shop", {}, "admin"),
        ("postgres://admin@/shop", {"PGHOST": "{socket}"}, "admin"),
        ("postgres:///shop", {"PGHOST": "{socket}", "PGHOSTADDR": "127.0.0.1"}, "{port}"),
        ("postgres://[127.0.0.1]:{port}/sh%6fp", {}, "shop"),
        ("postgres:///shop", {"PGOPTIONS": "-c search_path=sales -c work_mem=9MB"}, "sales 9MB"),
        ("postgres:///shop?options=-csearch_path%3Dsales", {"PGOPTIONS": "-cwork_mem=9MB"}, "4MB"),
        ("postgres:///shop?options=", {"PGOPTIONS": "-c search_path=sales"}, "public"),
        ("postgres:///shop", {"PGTZ": "Asia/Tokyo", "PGDATESTYLE": "SQL, DMY"}, "Asia/Tokyo DMY"),
        ("postgres:///shop?client_encoding=utf8&keepalives_count=3&gssencmode=disable", {}, "shop"),
        ("postgres:///shop?application_name=me@work&connect_timeout=0", {}, "shop"),
        ("postgres://plain_only@/shop?ssl=true", {}, None),
        ("postgres://plain_only@/shop", {"PGSSLMODE": "require"}, None),
        ("postgres://plain_only@/shop", {"PGCHANNELBINDING": "require"}, None),
        ("postgres://tls_only@/shop?ssl_max_protocol_version=TLSv1.2&sslsni=0", {}, "tls_only"),
        ("postgres://127.0.0.1:{closed},{at}/shop", {}, "{port}"),
        ("postgres:///shop", {"PGHOST": "127.0.0.1,127.0.0.1", "PGPORT": "{closed},{port}"}, ""),
        # The standby has no such database, and a refused login ends the search.
        ("postgres://127.0.0.1:{standby},{at}/shop", {}, None),
        ("postgres:///shop", {"PGPORT": "{port},{port}"}, None),
        ("postgres:///shop?port=65536", {}, None),
        ("postgres:///shop?colour=red", {}, None),
        ("postgres:///shop?password=wrong", {}, None),
        ("postgres://?service=sales", {}, "shop inserter sales"),
        ("postgres:///odd", {"PGSERVICE": "sales"}, "odd inserter sales"),
        ("postgres:///shop?service=absent", {}, None),
    ],
)
def test_the_url_and_the_environment_mean_what_they_do_to_psql(
    mrhost, db, fill, url, env, expected
):
    mrhost.write(
        ".pg_service.conf",
        "[other]\nuser=odd\n\n[sales]\r\n# Ours\r\n dbname=shop\r\nuser=inserter\r\n"
        "options=-c search_path=sales\r\n[last]\nport=none\n",
    )
    env = {"PGUSER": "loader", "PGPASSWORD": "{password}", **env}
    env = {name: fill(value) for name, value in env.items()}
    compare_with_psql(mrhost, db, fill(url), env, expected and fill(expected))


@pytest.mark.parametrize(
    ("lines", "env", "expected"),
    [
        ("{at}:shop:loader:{password}", {}, "loader"),
        ("#*:*:*:*:no\r\n*:1:*:*:no\r\n*:*:odd:*:no\r\n*:*:*:*:{password}:x\r\n", {}, "loader"),
        ("*:*:*:*:no\n*:*:*:*:{password}", {}, None),
        ("localhost:*:*:*:{password}", {}, None),
        ("*:*:*:\\*:{password}", {}, None),
        ("*:*:*:odd:p\\:a\\\\s@s/?+ é\r\n", {"PGUSER": "odd"}, "odd"),
        ("*:*:*:*:{password}", {"PGPASSWORD": "wrong"}, None),
        ("*:*:*:*:{password}", {"PGPASSWORD": ""}, "loader"),
        ("*:*:*:*:{password}", {"PGPASSFILE": "absent"}, None),
        ("*:*:*:*:{password}", {"PGPASSFILE": ".pgpass", "HOME": "absent"}, "loader"),
    ],
)
def test_the_password_file_is_read_as_by_psql(mrhost, db, fill, lines, env, expected):
    mrhost.write(".pgpass", fill(lines)).chmod(0o600)
    compare_with_psql(mrhost, db, "postgres:///shop", {"PGUSER": "loader", **env}, expected)


def test_a_password_file_that_others_can_read_is_ignored(mrhost, db, shop):
    mrhost.write(".pgpass", f"*:*:*:*:{PASSWORD}").chmod(0o644)
    assert "chmod 600" in compare_with_psql(mrhost, db, "postgres://loader@/shop", {}, None).stderr


def test_the_client_certificate_in_the_home_folder_is_used(mrhost, db, shop):
    (mrhost.folder / ".postgresql").mkdir()
    for suffix in ["crt", "key"]:
        own = mrhost.folder / f".postgresql/postgresql.{suffix}"
        shutil.copy(db.folder / f"certified.{suffix}", own)
    compare_with_psql(mrhost, db, "postgres://certified@/shop", {}, "certified")


@pytest.mark.parametrize("wanted", ["read-write", "primary"])
def test_a_standby_is_passed_over_on_request(mrhost, db, standby, wanted):
    url = db.url(f"target_session_attrs={wanted}", host=f"127.0.0.1:{standby.port},127.0.0.1")
    mrhost.run(*source(mrhost, ["a"]), *into(url))
    assert db.rows("SELECT value FROM t") == [("a",)]


@pytest.mark.parametrize(
    ("query", "env", "named"),
    [
        ("client_encoding=latin1", {}, "client_encoding"),
        ("gssencmode=require", {}, "gssencmode"),
        ("target_session_attrs=standby", {}, "target_session_attrs"),
        ("", {"PGSSLCRL": "revoked.crl"}, "PGSSLCRL"),
        ("", {"PGREQUIREAUTH": "gss"}, "PGREQUIREAUTH"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(mrhost, db, query, env, named):
    assert named in mrhost.run(*source(mrhost), *into(db.url(query)), env=env, code=2).stderr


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
