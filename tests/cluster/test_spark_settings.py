"""mrhost keeps to Spark's settings, its limits and its oldest release."""

import ctypes
import json
import os
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing, suppress
from functools import partial
from glob import glob
from pathlib import Path
from select import select

import psutil
import pytest
from cluster.hdfs import unserved_port
from cluster.jobs import PATIENCE, assert_same, long, run_locally, sort, word_count
from cluster.seaweed import KEY, SECRET
from cluster.spark import OLDEST_RELEASE, THREADS, TWO_EXECUTORS, Spark, counters
from e2e.checks import MAP_ONLY, source
from support import ROOT

CRYPTO = {"spark.network.crypto.enabled": "true"}
AUTHENTICATE = {"spark.authenticate": "true", "spark.authenticate.secret": "of-this-test"}
SMALL_DRIVER = {"spark.driver.memory": "512m", "spark.driver.maxResultSize": "40m"}
ALLOW = "spark.mrhost.allowUnencryptedKeys"


def creations_in(folder):
    """A stream of inotify's events, with the names. Polling would miss a short task's folder."""
    libc, in_create = ctypes.CDLL(None), 0x100
    descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    assert libc.inotify_add_watch(descriptor, os.fsencode(folder), in_create) >= 0
    return open(descriptor, "rb", buffering=0)


def test_settings_of_the_user_and_the_administrator_win_and_spills_are_spread(mrhost, spark):
    mrhost.write("spark/conf/spark-defaults.conf", "spark.driver.maxResultSize 77m\n")
    disks = [mrhost.folder / f"disk-{n}" for n in range(2)]
    spark.variables["SPARK_LOCAL_DIRS"] = ",".join(map(str, disks))
    job = [*source(mrhost, range(1000)), "--reducers", 24, "--output", "out"]
    with (
        spark.running(THREADS, *job, arguments=["--name", "nightly"]) as (run, _),
        ExitStack() as stack,
    ):
        folders = [run.wait_for(partial(glob, f"{disk}/blockmgr-*"))[0] for disk in disks]
        watches = [stack.enter_context(creations_in(folder)) for folder in folders]
        run.finish()
        assert [b".mrhost-scratch-" in (watch.read() or b"") for watch in watches] == [True, True]
    settings = spark.settings()
    assert (settings["spark.app.name"], settings["spark.driver.maxResultSize"]) == (
        "nightly",
        "77m",
    )


@pytest.mark.parametrize(
    ("master", "settings", "is_refused"),
    long(
        [
            (TWO_EXECUTORS, {}, True),
            (TWO_EXECUTORS, AUTHENTICATE, True),
            (TWO_EXECUTORS, CRYPTO | AUTHENTICATE, False),
            (TWO_EXECUTORS, {ALLOW: "true"}, False),
            (THREADS, {}, False),
        ]
    ),
)
def test_keys_that_would_travel_in_the_clear_are_refused(spark, s3, master, settings, is_refused):
    s3.write({"in": b"a\nb\n"})
    job, code = ["--input", s3.path("in"), "--output", "out"], 2 if is_refused else 0
    _, stderr = spark.run(master, *job, settings={ALLOW: None, **settings}, code=code)
    assert (f"{ALLOW}=true" in stderr) == ("AWS_SECRET_ACCESS_KEY" in stderr) == is_refused
    titles = {job["Properties"]["spark.job.description"] for job in spark.events("JobStart")}
    assert (titles == {"waiting for executors"}) == is_refused
    assert KEY not in stderr and SECRET not in stderr


@pytest.mark.long
def test_keys_are_refused_before_yarn_hears_of_the_job(mrhost, spark, s3):
    s3.write({"in": b"a\n"})
    spark.variables["HADOOP_CONF_DIR"] = str(mrhost.write("conf/empty", "").parent)
    with unserved_port(is_listening=True) as (server, address):
        settings = {ALLOW: None, "spark.hadoop.yarn.resourcemanager.address": address}
        _, stderr = spark.run("yarn", "--input", s3.path("in"), settings=settings, code=2)
        assert f"{ALLOW}=true" in stderr and select([server], [], [], 0)[0] == []


@pytest.mark.long
def test_encryption_needs_authentication(mrhost, spark):
    _, stderr = spark.run(THREADS, *source(mrhost), settings=CRYPTO, code=1)
    assert "spark.authenticate must be enabled" in stderr


def wide_lines(mrhost):
    """Two files of 150 MB, which are more than the heap of `SMALL_DRIVER` could take."""
    for name in "ab":
        mrhost.write(f"in/{name}", "".join(f"{name}{n}\t{n:01000}\n" for n in range(150_000)))
    return ["--input", "in", "--input-format", "key-value", "--no-split"]


@pytest.mark.long
def test_large_tasks_print_through_a_small_driver(mrhost, spark):
    spark.run(TWO_EXECUTORS, *wide_lines(mrhost), *MAP_ONLY, settings=SMALL_DRIVER)
    expected = b"".join((mrhost.folder / "in" / name).read_bytes() for name in "ab")
    assert_same({"stdout": (mrhost.folder / "stdout").read_bytes()}, {"stdout": expected})


@pytest.mark.long
def test_large_tasks_load_a_database_through_a_small_driver(mrhost, spark):
    job = [*wide_lines(mrhost), "--reducers", 2, "--db", "sqlite://rows.db", "--table", "rows"]
    spark.run(TWO_EXECUTORS, *job, settings=SMALL_DRIVER)
    with closing(sqlite3.connect(mrhost.folder / "rows.db")) as database:
        rows = database.execute("select * from rows")
        whole = {key for key, value in rows if value == f"{int(key[1:]):01000}"}
    assert len(whole) == 300_000


@pytest.mark.long
def test_an_executor_is_lost_while_its_output_is_fetched(mrhost, spark):
    job = [*wide_lines(mrhost), *MAP_ONLY]
    printed = mrhost.folder / "stdout"
    with spark.running(TWO_EXECUTORS, *job) as (run, family):
        # The first task is printed when it is whole, and the second has then yet to be fetched.
        run.wait_for(lambda: printed.stat().st_size)
        run.process.send_signal(signal.SIGSTOP)
        for process in family.members():
            with suppress(psutil.NoSuchProcess):
                if "--executor-id" in process.cmdline():
                    process.kill()
        run.process.send_signal(signal.SIGCONT)
        run.finish()
    assert sum(event["Task Type"] == "ShuffleMapTask" for event in spark.events("TaskEnd")) > 2
    expected = b"".join((mrhost.folder / "in" / name).read_bytes() for name in "ab")
    assert_same({"stdout": printed.read_bytes()}, {"stdout": expected})


@pytest.mark.long
def test_37_000_tasks_are_planned_in_a_few_calls_to_the_jvm(mrhost, spark):
    hosts = [[f"node-{(n + replica) % 100}" for replica in range(3)] for n in range(37_000)]
    tasks = [[f"é{n:01000}", its_hosts] for n, its_hosts in enumerate(hosts)]
    script = Path(__file__).with_name("plan_tasks.py")
    driver = ROOT / "host/crates/engine/src/runner/spark/driver.py"
    command = [mrhost.folder / "spark/bin/spark-submit", "--master", THREADS]
    command += ["--conf", "spark.ui.enabled=false", script, driver]
    command.append(mrhost.write("tasks.json", json.dumps(tasks, ensure_ascii=False)))
    env = {**os.environ, **spark.variables}
    printed = subprocess.check_output(command, env=env, text=True, timeout=PATIENCE)
    result = json.loads(printed.splitlines()[-1])
    print(f"{result['calls']} calls in {result['seconds']:.1f} s")
    assert result["tasks"] == 37_000 and result["calls"] < 200
    assert [result["spec"], result["hosts"].split(",")] == tasks[-1]


@pytest.mark.long
@pytest.mark.parametrize("make", [word_count, sort])
def test_the_oldest_spark_and_python(mrhost, files, make):
    subprocess.run([ROOT / "tests/setup/spark", "--oldest"], check=True)
    spark = Spark(mrhost, OLDEST_RELEASE)
    spark.variables["PYSPARK_PYTHON"] = python = str(OLDEST_RELEASE / "python3.8/bin/python")
    spark.variables["SPARK_SCALA_VERSION"] = "2.12"
    job = make(mrhost, files)
    expected, local = run_locally(mrhost, *job)
    report, _ = spark.run(TWO_EXECUTORS, *job)

    parts = b"".join(expected[name] for name in sorted(expected))
    assert_same({"stdout": (mrhost.folder / "stdout").read_bytes()}, {"stdout": parts})
    assert counters(report) == counters(local)
    assert spark.events("LogStart")[0]["Spark Version"] == "3.5.0"
    assert subprocess.check_output([python, "--version"]).startswith(b"Python 3.8.")
    settings = spark.settings()
    assert (settings["spark.app.name"], settings["spark.driver.maxResultSize"]) == ("mrhost", "0")
