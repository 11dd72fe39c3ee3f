"""Lost executors and duplicate attempts change nothing, and an early end leaves no output."""

import os
import signal

import pytest
from cluster.jobs import (
    assert_no_credentials,
    assert_same,
    error_of,
    join,
    long,
    run_locally,
    sort,
    tf_idf,
    wait_until,
    word_count,
)
from cluster.proxy import Fault
from cluster.seaweed import Prefix, variables
from cluster.spark import THREADS, TWO_EXECUTORS, counters, is_alive, standalone
from e2e.checks import MAP_ONLY
from guests.probes import probe

SPECULATION = {
    "spark.speculation": "true",
    "spark.speculation.quantile": 0.5,
    "spark.speculation.multiplier": 1.5,
    "spark.speculation.efficiency.enabled": "false",
}


@pytest.fixture(scope="module")
def two_hosts(tmp_path_factory, server):
    """A standalone cluster. Its own keys are wrong, so the submitter's must reach the tasks."""
    wrong = variables(server.port, key="WORKER", secret="WORKER")
    with standalone(tmp_path_factory.mktemp("standalone"), wrong) as cluster:
        yield cluster


@pytest.mark.parametrize(
    ("make", "store"),
    [(sort, "s3"), *long([(word_count, "files"), (join, "files"), (tf_idf, "s3")])],
    indirect=["store"],
)
def test_an_executor_is_killed_in_each_phase(mrhost, spark, make, store):
    job = make(mrhost, store)
    expected, local = run_locally(mrhost, *job)
    killed = set()
    with spark.running(TWO_EXECUTORS, *job, "--output", store.path("out")) as (run, family):
        for phase in ["map", "reduce"]:
            task = run.wait_for(lambda phase=phase: family.freeze_a_task(phase))
            killed.add(task.kill_executor())
            # The orphan may go on writing, beside the attempt that replaces it.
            task.thaw()
        report = run.finish()

    lost = {
        event["Task Info"]["Executor ID"]
        for event in spark.events("TaskEnd")
        if event["Task End Reason"]["Reason"] == "ExecutorLostFailure"
    }
    assert len(killed) == 2 and lost == killed
    assert_same(store.read("out"), expected)
    assert counters(report) == counters(local)


@pytest.mark.parametrize(
    ("make", "store"),
    [(sort, "files"), *long([(word_count, "s3"), (join, "s3"), (tf_idf, "files")])],
    indirect=["store"],
)
def test_a_straggler_is_duplicated_in_each_phase(mrhost, spark, two_hosts, make, store):
    url, family = two_hosts
    job = make(mrhost, store)
    expected, local = run_locally(mrhost, *job)

    def wait_for_a_duplicate(straggler):
        earlier = family.tasks()

        def has_come():
            later = [task for task in family.tasks() if task not in earlier]
            # A quick one shows only in that the job has gone on without the straggler.
            gone_on = run.process.poll() is not None or not is_alive(straggler.process)
            return gone_on or any(
                task.index == straggler.index or task.phase != straggler.phase for task in later
            )

        wait_until(has_come)

    with spark.running(url, *job, "--output", store.path("out"), settings=SPECULATION) as (run, _):
        for phase in ["map", "reduce"]:
            task = run.wait_for(lambda phase=phase: family.freeze_a_task(phase))
            wait_for_a_duplicate(task)
            # Both attempts now race to finish.
            task.thaw()
        report = run.finish()

    starts = spark.events("TaskStart")
    assert len({event["Stage ID"] for event in starts if event["Task Info"]["Speculative"]}) >= 2
    assert_same(store.read("out"), expected)
    assert counters(report) == counters(local)


# A terminal signals the whole process group, and `kill` only mrhost.
@pytest.mark.parametrize(
    ("master", "store", "send"),
    [(TWO_EXECUTORS, "files", os.kill), (THREADS, "s3", os.killpg)],
    indirect=["store"],
)
def test_ctrl_c_leaves_no_output_and_no_process(spark, master, store, send):
    store.write({"in/1": b"quick\n", "in/2": b"!spin\n"})
    job = [*probe(), "--input", store.path("in"), *MAP_ONLY, "--output", store.path("out")]
    with spark.running(master, *job, start_new_session=True) as (run, family):
        run.wait_for(lambda: any(task.index == "1" for task in family.tasks("map")))
        send(run.process.pid, signal.SIGINT)
        assert run.finish(130)["status"] == "interrupted"
        wait_until(lambda: not family.survivors())
        assert "Traceback" not in run.stderr
    assert store.read("out") == {}
    # A task that is killed cannot abort its uploads.
    assert isinstance(store, Prefix) or store.leftovers() == []


def test_a_server_that_stops_leaves_no_success(mrhost, spark, s3, proxy):
    proxy.fail(Fault.STOP, "upload", "part-r-00001")
    job = [*word_count(mrhost, s3), "--output", s3.path("out")]
    report, stderr = spark.run(THREADS, *job, code=1)
    assert proxy.stopped and "_SUCCESS" not in s3.read("out")
    assert report["failure"]["kind"] == "io"
    assert s3.path("out") in error_of(stderr) and "Traceback" not in stderr
    assert max(event["Task Info"]["Attempt"] for event in spark.events("TaskStart")) > 0
    assert_no_credentials(mrhost, stderr)
