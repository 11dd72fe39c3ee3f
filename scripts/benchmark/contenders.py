"""How each program is asked to do each job, in its best reasonable form."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from peers import hadoop as jvm
from support import TOOLS

from . import builds
from .corpus import only_file
from .measure import OUTPUT, REPORT, Contender
from .system import cores, duckdb_command, program

# The corpus has no space but blanks and line ends, so DuckDB need not look for others.
LINES = (
    "read_csv('{input}/*', columns = {{line: 'VARCHAR'}}, delim = '\t', {plain}, filename = true)"
)
WORDS = "unnest(string_split(line, ' ')) AS word"
QUERIES = {
    "word-count": f"""
        SELECT word, count(*) FROM (SELECT {WORDS} FROM {LINES})
        WHERE word <> '' GROUP BY word ORDER BY word""",
    "inverted-index": f"""
        SELECT word, array_to_string(list_sort(list(filename)), ',')
        FROM (SELECT DISTINCT * FROM (SELECT {WORDS}, filename FROM {LINES}) WHERE word <> '')
        GROUP BY word ORDER BY word""",
    # DuckDB chooses its reader by the file's extension.
    "sum-by-country": "SELECT country, sum(size) FROM '{file}' GROUP BY 1 ORDER BY 1",
    "join": """
        SELECT "user", age, size
        FROM '{input}/events.csv' JOIN '{input}/users.csv' USING ("user")""",
    "sort": """
        SELECT * FROM read_csv('{input}/*', columns = {{key: 'VARCHAR', value: 'VARCHAR'}},
            delim = '\t', {plain})
        ORDER BY key""",
}

# Two executor processes, with one core and 2 GiB each.
SPARK_MASTER = "local-cluster[2,1,2048]"
# With this master, spark-submit ignores --executor-memory.
SPARK_OPTIONS = ["--conf", "spark.executor.memory=2g", "--conf", "spark.ui.enabled=false"]
SPARK_HOME = TOOLS / "spark"
SPARK_ENV = {
    "SPARK_HOME": str(SPARK_HOME),
    "SPARK_SCALA_VERSION": "2.13",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
}


def mrhost(source: Path, *flags: str | Path, name: str = "mrhost") -> Contender:
    places: list[str | Path] = ["--input", source, "--output", OUTPUT, "--report", REPORT]
    return Contender(name, [builds.binary(), "run", *flags, *places], source)


def mrhost_job(source: Path, job: str, *flags: str | Path) -> Contender:
    """`job` is the text of a job file, which names the inputs."""
    path = builds.place("job").with_suffix(".toml")
    path.write_text(job)
    places: list[str | Path] = ["--job", path, "--output", OUTPUT, "--report", REPORT]
    return Contender("mrhost", [builds.binary(), "run", *flags, *places], source)


def mrhost_on_spark(source: Path, *flags: str | Path) -> Contender:
    builds.set_up("spark")
    # The workers of earlier runs have left a copy of every shipped file.
    shutil.rmtree(SPARK_HOME / "work", ignore_errors=True)
    job = mrhost(source, "--runner", "spark", "--master", SPARK_MASTER, *flags)
    return replace(job, command=[*job.command, "--", *SPARK_OPTIONS], env=SPARK_ENV)


def twice(job: Contender, at_once: bool) -> Contender:
    script = f'(mkdir other && cd other && "$@") {"&" if at_once else ";"} "$@" && wait'
    name = "mrhost" if at_once else "one after the other"
    return replace(job, name=name, command=["sh", "-c", script, "sh", *job.command])


def native(source: Path) -> Contender:
    return Contender("the native mapper", [builds.native_word_count(), source, OUTPUT], source)


def duckdb(source: Path, job: str, slow: bool = False) -> Contender:
    plain = "header = false, quote = '', escape = ''"
    folder = str(source).replace("'", "''")
    file = f"{folder}/{min(source.iterdir()).name}"
    query = QUERIES[job].format(input=folder, file=file, plain=f"{plain}, auto_detect = false")
    script = f"""SET threads = {cores()};
        COPY ({query}) TO '{OUTPUT}' (FORMAT csv, delimiter '\t', header false, quote '')"""
    return Contender("DuckDB", duckdb_command(script), source, slow=slow)


def duckdb_to_parquet(source: Path) -> Contender:
    file = str(only_file(source)).replace("'", "''")
    script = f"SET threads = {cores()}; COPY (FROM '{file}') TO '{OUTPUT}' (FORMAT parquet)"
    return Contender("DuckDB", duckdb_command(script), source)


def node_script(source: Path, script: Path) -> Contender:
    command: list[str | Path] = [program("node", "nodejs"), script, only_file(source)]
    return Contender("a Node script", command, source, prints=True)


def hadoop(source: Path, job: str) -> Contender:
    builds.set_up("hadoop")
    command = jvm.command("Jobs", job, source, OUTPUT, options=("-XX:+UseParallelGC",))
    return Contender("Hadoop", [*command], source, slow=True)


def dataframes(source: Path) -> Contender:
    builds.set_up("spark")
    job = Path(__file__).with_name("spark_word_count.py")
    submit: list[str | Path] = [SPARK_HOME / "bin/spark-submit", "--master", SPARK_MASTER]
    command = [*submit, *SPARK_OPTIONS, job, source, OUTPUT]
    return Contender("Spark DataFrames", command, source, env=SPARK_ENV, slow=True)


def gnu_sort(source: Path, slow: bool = False) -> Contender:
    options = [f"--parallel={cores()}", "--buffer-size=25%", f"--output={OUTPUT}"]
    command: list[str | Path] = [program("sort", "coreutils"), *options, only_file(source)]
    return Contender("GNU sort", command, source, env={"LC_ALL": "C"}, slow=slow)


def ripgrep(source: Path, literal: str) -> Contender:
    options = ["--no-config", "--no-line-number", "--fixed-strings", literal]
    command: list[str | Path] = [program("rg", "ripgrep"), *options, only_file(source)]
    return Contender("ripgrep", command, source, prints=True)


def python_script(source: Path, script: Path) -> Contender:
    command: list[str | Path] = [sys.executable, script, only_file(source)]
    name = f"a CPython {sys.version_info.major}.{sys.version_info.minor} script"
    return Contender(name, command, source, env={"PYTHONUTF8": "1"}, prints=True)


def mrjob(source: Path) -> Contender:
    job = Path(__file__).with_name("mrjob_word_count.py")
    options = ["--no-conf", "--runner=local", f"--num-cores={cores()}", "--no-bootstrap-mrjob"]
    options += [f"--python-bin={sys.executable}", f"--output-dir={OUTPUT}"]
    command: list[str | Path] = [sys.executable, job, *options, only_file(source)]
    return Contender("mrjob", command, source, env={"LC_ALL": "C"}, slow=True)
