"""A timeout or a signal ends every wait for PostgreSQL, and the exit code tells what committed."""

import select
import signal
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from e2e.checks import source
from peers.postgres import PASSWORD, into

# Far below the 10 s after which a signal ends mrhost by force, and roomy on a busy machine.
PROMPTLY = 5


class Relay(socketserver.BaseRequestHandler):
    """Passes bytes between mrhost and the server, until mrhost sends the marker."""

    def handle(self):
        proxy = self.server
        with suppress(OSError), socket.create_connection(proxy.target) as server:
            while not (proxy.fault == "outage" and proxy.tripped.is_set()):
                ready = select.select([self.request, server], [], [])[0][0]
                data = ready.recv(1 << 16)
                if not data:
                    return
                if ready is self.request and proxy.marker in data and not proxy.tripped.is_set():
                    if proxy.delivers:
                        server.sendall(data)
                        server.recv(1 << 16)
                    proxy.tripped.set()
                    break
                (server if ready is self.request else self.request).sendall(data)
            if proxy.fault != "hang-up":
                proxy.done.wait()


@contextmanager
def faulty(db, marker, fault="silence", delivers=False):
    """A proxy on which that connection falls silent or hangs up, or all fall silent ("outage")."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.target = ("127.0.0.1", db.port)
        proxy.marker, proxy.fault, proxy.delivers = marker, fault, delivers
        proxy.tripped, proxy.done = threading.Event(), threading.Event()
        proxy.address = f"127.0.0.1:{proxy.server_address[1]}"
        proxy.url = f"postgres://loader:{PASSWORD}@{proxy.address}/postgres?sslmode=disable"
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield proxy
        finally:
            proxy.done.set()
            proxy.shutdown()


@pytest.fixture(autouse=True)
def table(db):
    db.sql("SET ROLE loader; CREATE TABLE t (key bigint, value text)")


def interrupt(mrhost, url, is_waiting, lines=("a",)):
    """Sends SIGTERM to a job once it waits. Gives its exit code and what it said."""
    with mrhost.start("run", *source(mrhost, lines), *into(url)) as process:
        try:
            while not is_waiting():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            process.send_signal(signal.SIGTERM)
            return process.wait(PROMPTLY), process.stderr.read().decode()
        finally:
            process.kill()


def count(db):
    return db.rows("SELECT count(*) FROM t")[0][0]


@pytest.mark.parametrize("marker", [b"loader", b"to_regclass", b"first row"])
def test_a_silent_server_at_the_login_the_early_check_or_the_load(mrhost, db, marker):
    lines = ["first row", *["x" * 100_000] * 200]
    with faulty(db, marker, "outage") as proxy:
        assert interrupt(mrhost, proxy.url, proxy.tripped.is_set, lines)[0] == 130
    with faulty(db, marker, "outage") as proxy:
        job = [*source(mrhost, lines[:1]), *into(proxy.url), "--timeout", "1s"]
        assert "--timeout" in mrhost.run(*job, code=1, timeout=PROMPTLY).stderr
    assert count(db) == 0


def test_connect_timeout_covers_the_login_and_the_next_server_is_tried(mrhost, db):
    with faulty(db, b"loader") as proxy:
        url = db.url("sslmode=disable&connect_timeout=1", host=f"{proxy.address},127.0.0.1")
        mrhost.run(*source(mrhost, ["a"]), *into(url), timeout=PROMPTLY)
        assert proxy.tripped.is_set()
    assert count(db) == 1


@pytest.mark.parametrize("when", ["IMMEDIATE", "DEFERRED"])
def test_a_slow_statement_or_commit_is_stopped_on_the_server_too(mrhost, db, when):
    db.sql(
        "CREATE FUNCTION slow() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END' "
        "LANGUAGE plpgsql; CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON t "
        f"DEFERRABLE INITIALLY {when} FOR EACH ROW EXECUTE FUNCTION slow()"
    )
    sleeping = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    assert interrupt(mrhost, db.url(), lambda: db.rows(sleeping))[0] == 130
    db.sql(f"SET lock_timeout = '{PROMPTLY}s'; BEGIN; LOCK t; COMMIT")
    assert count(db) == 0


@pytest.mark.parametrize("delivers", [True, False])
def test_the_exit_code_agrees_with_a_commit_that_is_not_answered(mrhost, db, delivers):
    with faulty(db, b"COMMIT", "silence", delivers) as proxy:
        code, _ = interrupt(mrhost, proxy.url, proxy.tripped.is_set)
    assert (code, count(db)) == ((0, 1) if delivers else (130, 0))
    with faulty(db, b"COMMIT", "hang-up", delivers) as proxy:
        outcome = mrhost.run(*source(mrhost, ["a"]), *into(proxy.url), code=None)
    assert (outcome.code, count(db)) == ((0, 2) if delivers else (1, 0))


def test_a_commit_whose_outcome_cannot_be_learned_says_how_to_ask(mrhost, db):
    with faulty(db, b"COMMIT", "outage", delivers=True) as proxy:
        code, message = interrupt(mrhost, proxy.url, proxy.tripped.is_set)
    assert code == 130 and "all the rows or none" in message
    assert db.sql(message[message.index("SELECT") :].splitlines()[0]) == "committed\n"
