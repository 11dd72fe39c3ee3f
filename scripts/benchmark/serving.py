"""The job server's rows. Each starts a server on loopback."""

import contextlib
import http.client
import itertools
import json
import multiprocessing
import re
import selectors
import socket
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from server import Server, wait_until
from support import TOOLS, Mrhost

from . import builds, results, system
from .corpus import Corpus
from .measure import OUTPUT, Contender, measure
from .results import Figures, Result, Rival, Row
from .system import BenchError

TENANTS = ["ana", "bo", "cy", "di", "ed"]
JOBS = 100_000
WATCHERS = 200
REQUESTS_PER_RUN = 200


@contextlib.contextmanager
def serving() -> Iterator[Server]:
    builds.binary()
    tenants = "".join(f"[tenants.{name}]\n" for name in TENANTS)
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=TOOLS) as name,
        Server(Mrhost(Path(name), Path(name) / "cache"), tenants) as server,
    ):
        yield server


def overhead(corpus: Corpus, runs: int) -> Result:
    text = corpus.kilobyte()
    job: list[str | Path] = ["--mapper", builds.rust("wc"), "--input", text, "--output", OUTPUT]
    direct = Contender("`run --jail`", [builds.binary(), "run", "--jail", *job], text)
    with serving() as server:
        submitted = Contender("mrhost", [builds.binary(), "submit", *job], text, server.env())
        # The first job uploads and compiles the module.
        measure(submitted, ordered=True, count_files=False)
        row = Row("`wc`, 1 KB, through the server", submitted, [Rival(direct, most_extra=0.1)])
        return results.run(row, runs)


def store_jobs(database: Path, count: int) -> None:
    """One a second until now, mostly of one tenant. Running that many would take hours."""
    first = int(time.time()) - count

    def job(number: int) -> tuple[str | int, ...]:
        tenant = TENANTS[0 if number % 2 else number % len(TENANTS)]
        name, when = f"daily-report-{number}.toml", (first + number) * 1000
        state = "succeeded" if number % 21 else "failed"
        identity = f"{number:016x}"
        return identity, tenant, name, name, state, when, when, when, f"job://{identity}"

    columns = "id, tenant, name, folded_name, state, submitted, started, ended, output"
    with contextlib.closing(sqlite3.connect(database, timeout=60)) as db, db:
        insert = f"INSERT INTO jobs ({columns}) VALUES ({', '.join('?' * 9)})"
        db.executemany(insert, map(job, range(count)))


def searches(count: int) -> list[str]:
    """The first page, a deep one, and each filter, with some that match almost nothing."""

    def ago(seconds: float) -> str:
        return f"{datetime.now(UTC) - timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"

    return [
        "",
        f"after={count // 10 | 1:016x}",
        "state=failed",
        "state=running",
        "name=report",
        "name=report-11.",
        "name=report-11.&state=succeeded",
        f"since={ago(20)}",
        f"until={ago(count * 0.9)}",
    ]


def watch(port: int, token: str, job: str) -> int:
    """Follows the job on many connections. Gives the fewest events that one got before its end."""
    head = f"GET /v1/jobs/{job}/events HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n"
    streams = [bytearray() for _ in range(WATCHERS)]
    with selectors.DefaultSelector() as selector:
        for stream in streams:
            connection = socket.create_connection(("127.0.0.1", port))
            connection.sendall(head.encode())
            selector.register(connection, selectors.EVENT_READ, (connection, stream))
        while selector.get_map():
            for key, _ in selector.select():
                connection, stream = key.data
                stream += (piece := connection.recv(1 << 16))
                if not piece:
                    selector.unregister(connection)
                    connection.close()
    return min(it.count(b"\ndata: ") if b'"type":"end"' in it else 0 for it in streams)


def time_pages(server: Server, count: int, requests: int) -> list[float]:
    queries = list(itertools.product([TENANTS[0], "operator"], searches(count)))
    tokens = {who: server.token(who) for who, _ in queries}
    times: dict[tuple[str, str], list[float]] = {query: [] for query in queries}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        for who, query in itertools.islice(itertools.cycle(queries), requests):
            headers = {"Authorization": f"Bearer {tokens[who]}"}
            start = time.perf_counter()
            connection.request("GET", f"/v1/jobs?{query}", headers=headers)
            body = connection.getresponse().read()
            times[who, query].append(time.perf_counter() - start)
            if not json.loads(body).get("items"):
                raise BenchError(f"/v1/jobs?{query} gave {body!r}")
            # Spreads the requests over many of the job's events, and stays under max-rate.
            time.sleep(0.005)
    for (who, query), taken in times.items():
        print(f"{who}, ?{query}: {statistics.median(taken):.4f} s", file=sys.stderr)
    return [seconds for taken in times.values() for seconds in taken]


def listing(corpus: Corpus, runs: int) -> Result:
    count = max(round(JOBS * corpus.scale), 100)
    # It keeps a core busy, and reports its status five times a second.
    flags = {"mapper": "probe.wasm", "input": "line", "define": "act=spin-on-status"}
    files = {"probe.wasm": builds.rust("probe"), "line": b"a\n"}
    spawning = multiprocessing.get_context("spawn")
    with serving() as server, ProcessPoolExecutor(1, spawning) as pool:
        store_jobs(server.state / "server.db", count)
        job = server.submit(flags, files)

        def metric(name: str) -> int:
            text = server.request("GET", "/metrics").body.decode()
            return int(re.findall(rf"^mrhost_{name}\S* (\d+)", text, re.M)[0])

        events = f"/v1/jobs/{job}/events?follow=false"
        wait_until(lambda: b'"status"' in server.request("GET", events).body)
        before, polls = metric("requests_total"), itertools.count(1)
        watchers = pool.submit(watch, server.port, server.token(TENANTS[0]), job)
        try:
            wait_until(lambda: metric("requests_total") - next(polls) >= before + WATCHERS)
            times = time_pages(server, count, runs * REQUESTS_PER_RUN)
        finally:
            state = server.request("POST", f"/v1/jobs/{job}/cancel").json["state"]
        if state not in ("running", "cancelled") or not watchers.result():
            raise BenchError("the clients did not watch a running job to the end")
        assert server.process is not None
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    subject = Figures(
        name="mrhost",
        runs=runs,
        seconds=statistics.quantiles(times, n=100, method="inclusive")[-1],
        fsync_seconds=None,
        peak_mebibytes=int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024,
        open_files=None,
        least_speedup=None,
        most_slowdown=None,
    )
    title = f"a page of {count:,} jobs, {WATCHERS} clients watching, 99th percentile"
    return Result(title, system.describe(), None, subject, [], most_seconds=0.05)


ROWS: dict[str, Callable[[Corpus, int], Result]] = {
    "server-overhead": overhead,
    "server-list": listing,
}
