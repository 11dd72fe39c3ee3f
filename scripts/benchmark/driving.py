"""The rows of `mrhost.run`. They time calls in this process, as a notebook makes them."""

import os
import resource
import statistics
import subprocess
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import mrhost

from . import builds, system
from .corpus import Corpus, made, only_file
from .results import Figures, Result
from .system import BenchError, duckdb_command

SALES = """
    SELECT n AS id, 'user' || hash(n) % 200000 AS customer,
        CAST(hash(n, 1) % 100000 AS BIGINT) AS cents, hash(n, 2) % 1000 / 1000 AS rate
    FROM range({rows}) numbers(n)"""


class Words(mrhost.Job):
    def map(self, offset: int, line: str) -> Any:
        for word in line.split():
            yield word, 1

    def reduce(self, word: str, counts: mrhost.Values) -> Any:
        yield word, sum(counts)


def timed(name: str, call: Callable[[], object], runs: int, least: float | None = None) -> Figures:
    """Times `call` after one run that warms it up."""
    os.environ["MRHOST_BINARY"] = str(builds.binary())
    times = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Figures(name, runs, statistics.median(times[1:]), None, peak, None, least, None)


def warm_call(corpus: Corpus, runs: int) -> Result:
    text = corpus.kilobyte()
    subject = timed("mrhost", lambda: list(mrhost.run(Words, text, quiet=True)), runs)
    title = "`mrhost.run` of a class, 1 KB, warm"
    return Result(title, system.describe(), None, subject, [], most_seconds=0.3)


def sales(corpus: Corpus) -> Path:
    query = SALES.format(rows=round(10_000_000 * corpus.scale))

    def make(folder: Path) -> None:
        subprocess.run(duckdb_command(f"COPY ({query}) TO 'sales.parquet'"), cwd=folder, check=True)

    return only_file(made(corpus.root / "sales", make))


def copied(file: Path) -> mrhost.Result:
    return mrhost.run(None, file, reducers=0, output_rows=True, spread=True, quiet=True)


def against_pyarrow(title: str, file: Path, call: Callable[[], Any], runs: int) -> Result:
    read = import_module("pyarrow.parquet").read_table
    subject = timed("mrhost", call, runs)
    rival = timed("pyarrow's `read_table`", lambda: read(file), runs, least=0.5)
    if not call().equals(read(file)):
        raise BenchError("mrhost and pyarrow gave different tables")
    return Result(title, system.describe(), None, subject, [rival])


def returned_rows(corpus: Corpus, runs: int) -> Result:
    file = sales(corpus)
    title = "`mrhost.run(…).to_arrow()` with no code, 10 million rows of Parquet"
    return against_pyarrow(title, file, lambda: copied(file).to_arrow(), runs)


def returned_frame(corpus: Corpus, runs: int) -> Result:
    os.environ["MRHOST_BINARY"] = str(builds.binary())
    file = sales(corpus)
    result = copied(file)
    # `to_arrow` only maps the files, so this row copies the rows into memory too.
    title = "a result's 10 million rows into memory"
    return against_pyarrow(title, file, lambda: result.to_arrow().combine_chunks(), runs)


ROWS: dict[str, Callable[[Corpus, int], Result]] = {
    "run-warm": warm_call,
    "run-rows": returned_rows,
    "run-rows-read": returned_frame,
}
