"""Fixtures for the suites that compare mrhost with other programs."""

import os

import pytest
from peers.hadoop import Hadoop
from peers.postgres import serving


@pytest.fixture(scope="session")
def hadoop():
    """Runs a Java class of this folder, as `hadoop("Jobs", "identity", source, output)`."""
    jvm = Hadoop()
    yield jvm
    jvm.close()


@pytest.fixture(scope="session")
def server():
    with serving() as running:
        yield running


@pytest.fixture(scope="session")
def standby():
    """A second server, in recovery, with a table `t`."""
    with serving() as running:
        running.sql("CREATE TABLE t (key text, value text); GRANT ALL ON t TO loader")
        (running.folder / "data/standby.signal").touch()
        running.control("restart")
        yield running


@pytest.fixture
def db(server, monkeypatch, tmp_path):
    """The server with no tables. It is the default, and the user's own settings are hidden."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PGHOST", "127.0.0.1")
    monkeypatch.setenv("PGPORT", str(server.port))
    monkeypatch.setenv("HOME", str(tmp_path))
    server.sql(
        "DROP SCHEMA public CASCADE; CREATE SCHEMA public AUTHORIZATION loader;"
        "GRANT USAGE ON SCHEMA public TO inserter"
    )
    return server
