"""Jobs on YARN, with HDFS. test_locality.py has word count."""

import os
import re
import signal

import pytest
from cluster.jobs import (
    assert_same,
    error_of,
    python_pipeline,
    run_locally,
    sort,
    wait_until,
    word_count,
)
from cluster.spark import counters
from e2e.checks import source

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("hadoop_alone")]


def application(yarn, name):
    (found,) = (each for each in yarn.applications() if each["id"] == name)
    return found


def shown(run, state):
    """The id of the application, if the job has said that it is in this state."""
    found = re.search(rf"yarn: (application_\w+) is {state} in the queue ", run.stderr)
    return found and found[1]


@pytest.mark.parametrize("make", [sort, python_pipeline])
def test_yarn_gives_the_local_runners_bytes(mrhost, spark, yarn, hdfs, make):
    job = make(mrhost, hdfs)
    expected, local = run_locally(mrhost, *job)
    settings = {"spark.yarn.tags": "nightly"}
    job += ["--output", hdfs.path("out")]
    with spark.running_on_yarn(yarn, *job, settings=settings) as (run, _):
        report = run.finish()
    assert_same(hdfs.read("out"), expected)
    assert counters(report) == counters(local) and hdfs.leftovers() == []
    assert application(yarn, shown(run, "RUNNING"))["name"] == "mrhost"
    assert spark.settings()["spark.yarn.tags"].startswith("nightly,")
    assert "warning" not in run.stderr


@pytest.mark.parametrize("hadoop", ["kerberos"], indirect=True)
def test_executors_have_the_jobs_tokens_and_no_ticket(mrhost, spark, yarn, hdfs):
    job = word_count(mrhost, hdfs)
    expected, _ = run_locally(mrhost, *job)
    settings = {"spark.executorEnv.KRB5CCNAME": f"FILE:{mrhost.folder}/no-ticket"}
    job += ["--output", hdfs.path("out")]
    with spark.running_on_yarn(yarn, *job, settings=settings) as (run, _):
        run.finish()
    assert_same(hdfs.read("out"), expected)
    assert hdfs.leftovers() == []
    assert spark.settings()["spark.kerberos.access.hadoopFileSystems"] == yarn.url


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_queued_application_is_shown_and_ends_with_mrhost(mrhost, spark, yarn, hdfs, number):
    job = [*source(mrhost), "--output", hdfs.path("out")]
    options = dict(settings={"spark.yarn.queue": "full"}, start_new_session=True)
    with spark.running_on_yarn(yarn, *job, **options) as (run, family):
        name = run.wait_for(lambda: shown(run, "ACCEPTED"))
        assert application(yarn, name)["state"] == "ACCEPTED"
        assert family.members()
        os.killpg(run.process.pid, number)
        if number == signal.SIGINT:
            assert run.finish(130)["status"] == "interrupted"
            assert "warning" not in run.stderr and yarn.names(hdfs.root) == []
        wait_until(lambda: not family.survivors())
    assert application(yarn, name)["state"] == "KILLED"
    assert name not in yarn.names(f"/user/{yarn.user}/.sparkStaging")


def test_an_unknown_queue_is_named(mrhost, spark, yarn):
    settings = {"spark.yarn.queue": "no-such-queue"}
    with spark.running_on_yarn(yarn, *source(mrhost), settings=settings) as (run, _):
        run.finish(1)
    assert "unknown queue: no-such-queue" in error_of(run.stderr)
    assert "may be left" not in run.stderr
