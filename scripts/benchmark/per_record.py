"""Python that runs for each record, against the same functions on native CPython."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import builds
from .contenders import SPARK_ENV, SPARK_HOME, mrhost
from .corpus import Corpus, only_file
from .measure import Contender
from .results import Rival, Row

PYTHON = Path(__file__).with_name("python")
ENGINES = "Polars", "DuckDB", "Daft", "PySpark"


def job(source: Path, work: str, *flags: str, name: str = "mrhost") -> Contender:
    module = builds.compiled(f"{PYTHON / 'per_record_job.py'}:{work}")
    return mrhost(source, "--mapper", module, *flags, name=name)


def pool(source: Path, work: str) -> Contender:
    command: list[str | Path] = [builds.python_with_rivals(), PYTHON / "pool_script.py", work]
    env = {"PYTHONUTF8": "1"}
    return Contender("a pool of two", [*command, only_file(source)], source, env, prints=True)


def with_udf(source: Path, work: str, engine: str) -> Contender:
    python = builds.python_with_rivals()
    # Daft reports on its own use unless it is told not to.
    env = {"DO_NOT_TRACK": "1"}
    if engine == "PySpark":
        builds.set_up("spark")
        archives = os.pathsep.join(map(str, (SPARK_HOME / "python/lib").glob("*.zip")))
        env = {**SPARK_ENV, "PYSPARK_PYTHON": str(python), "PYTHONPATH": archives}
    command: list[str | Path] = [python, PYTHON / "udf_script.py", engine, work, only_file(source)]
    return Contender(engine, command, source, env, prints=True, slow=True)


def against_all(title: str, work: str, make: Callable[[Corpus], Path], corpus: Corpus) -> Row:
    source = make(corpus)
    rivals = [Rival(with_udf(source, work, engine), 4) for engine in ENGINES]
    interpreted = Rival(job(source, work, "--interpret", name="`--interpret`"))
    return Row(title, job(source, work), [Rival(pool(source, work), 2), *rivals, interpreted])


def against_the_pool(title: str, work: str, make: Callable[[Corpus], Path], corpus: Corpus) -> Row:
    source = make(corpus)
    return Row(title, job(source, work), [Rival(pool(source, work), 2)])


def not_compiled(corpus: Corpus) -> Row:
    source = corpus.events("csv")
    interpreted = job(source, "Listed", "--interpret", name="`--interpret`")
    rivals = [Rival(pool(source, "Listed")), Rival(interpreted, most_slowdown=1.05)]
    title = "`csv.reader` with an escape on 3 million lines, not compiled"
    return Row(title, job(source, "Listed"), rivals)


def events(extension: str) -> Callable[[Corpus], Path]:
    return lambda corpus: corpus.events(extension)


ROWS: dict[str, Callable[[Corpus], Row]] = {
    "python-json": partial(against_all, "3 million JSON events", "Events", events("jsonl")),
    "python-log": partial(against_all, "3 million log lines, by `re`", "Requests", Corpus.requests),
    "python-rows": partial(against_all, "3 million rows of Parquet", "Visits", events("parquet")),
    "python-words": partial(against_the_pool, "words in 40 MB", "Words", Corpus.dictionary),
    "python-sessions": partial(
        against_the_pool, "sessions of 200,000 users in 3 million lines", "Sessions", events("csv")
    ),
    "python-top": partial(
        against_the_pool, "a top 10 for each of 90 keys in 3 million lines", "Top", events("csv")
    ),
    "python-not-compiled": not_compiled,
}
