"""An output on HDFS appears whole or not at all, and belongs to one job."""

import json
import signal
import time

import pytest
from cluster.hdfs import failure, feed, waiting_job
from cluster.jobs import error_of, wait_until
from cluster.spark import THREADS
from guests.probes import probe

OLD = {"_SUCCESS": b"", "part-r-00007": b"old\n"}
NEW = {"_SUCCESS": b"", "part-r-00000": b"0\tnew\n"}


def inside(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


@pytest.fixture
def job(mrhost, hdfs):
    return ["--input", mrhost.write("in", "new\n"), "--output", hdfs.path("out")]


def test_an_earlier_output_stays_until_a_job_with_overwrite_has_succeeded(mrhost, hdfs, job):
    hdfs.write(inside("out", OLD))
    assert "already exists" in failure(mrhost, *job, code=2)
    with waiting_job(mrhost, hdfs, "--overwrite") as run:
        assert hdfs.read("out") == OLD
        feed(run, b"new\n")
        run.finish()
    assert hdfs.read("out") == NEW and hdfs.leftovers() == []


def test_a_failed_job_changes_nothing(mrhost, hdfs, job):
    hdfs.write(inside("out", OLD))
    failing = [*probe(act="panic", on="bad"), "--reducers", 0, "--threads", 1, "--overwrite"]
    assert "the mapper" in failure(mrhost, *job, "--input", mrhost.write("bad", "bad\n"), *failing)
    assert hdfs.read("out") == OLD and hdfs.leftovers() == []


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"out": b"a\n"}, "it is not a folder"),
        (inside("out", {**OLD, "day=1/notes.txt": b""}), "it holds day=1/notes.txt"),
        ({"out/part-r-00000": b""}, "it has no _SUCCESS"),
    ],
)
def test_overwrite_replaces_only_a_jobs_output(mrhost, hdfs, job, files, reason):
    hdfs.write(files)
    assert reason in failure(mrhost, *job, "--overwrite", code=2)
    assert len(hdfs.hadoop.read(hdfs.root)) == len(files)


def test_overwrite_spares_an_input_under_another_name(mrhost, hdfs, job):
    hdfs.write(inside("out", OLD))
    other = f"hdfs://{hdfs.root}/x/../out/part-*"
    assert "it holds the input" in failure(mrhost, *job, "--input", other, "--overwrite", code=2)
    assert hdfs.read("out") == OLD


def test_a_second_job_is_refused_and_does_not_disturb_the_first(mrhost, hdfs, job):
    with waiting_job(mrhost, hdfs) as run:
        assert "another job is writing" in failure(mrhost, *job, "--overwrite", code=2)
        assert "out" not in hdfs.hadoop.names(hdfs.root)
        feed(run, b"new\n")
        run.finish()
    assert hdfs.read("out") == NEW and hdfs.leftovers() == []


def test_of_many_jobs_aimed_at_one_output_exactly_one_succeeds(mrhost, hdfs):
    inputs = [mrhost.write(f"{n}.txt", f"{n}\n") for n in range(6)]
    jobs = [mrhost.start("run", "--input", it, "--output", hdfs.path("out")) for it in inputs]
    errors = [job.communicate(timeout=240)[1] for job in jobs]
    codes = [job.returncode for job in jobs]
    assert sorted(codes) == [0] + [2] * 5, errors
    assert hdfs.read("out") == {"_SUCCESS": b"", "part-r-00000": b"0\t%d\n" % codes.index(0)}
    assert hdfs.leftovers() == []


def test_a_signal_leaves_nothing(mrhost, hdfs):
    with waiting_job(mrhost, hdfs) as run:
        run.process.send_signal(signal.SIGTERM)
        run.process.wait(240)
    assert "interrupted" in error_of(run.stderr)
    assert hdfs.hadoop.names(hdfs.root) == []


def test_an_output_that_a_killed_job_had_moved_aside_comes_back(mrhost, hdfs, job):
    killed = {"lock": b"", **inside("job-1/old", OLD), **inside("job-1/new", NEW)}
    hdfs.write(inside(".out.mrhost-tmp", killed))
    assert "already exists" in failure(mrhost, *job, code=2)
    assert hdfs.read("out") == OLD and hdfs.leftovers() == []


@pytest.mark.long
def test_a_pipeline_on_spark_leaves_only_its_output_in_a_dataset(mrhost, spark, default_hdfs):
    default_hdfs.write({"in": b"new\n"})
    # As a job server starts a job.
    mounts = [{"name": "dataset://d", "root": f"hdfs://{default_hdfs.root}"}]
    spark.variables["MRHOST_MOUNTS"] = json.dumps(mounts)
    steps = mrhost.write("job.toml", '[[step]]\nmapper = "identity"\n' * 2)
    spark.run(THREADS, "--job", steps, "--input", "dataset://d/in", "--output", "dataset://d/out")
    assert default_hdfs.read("out") == NEW
    assert default_hdfs.hadoop.names(default_hdfs.root) == ["in", "out"]


@pytest.mark.long
def test_a_silent_job_loses_its_lock_and_then_commits_nothing(mrhost, hdfs, job):
    with waiting_job(mrhost, hdfs, "--overwrite") as run:
        run.process.send_signal(signal.SIGSTOP)
        assert "another job is writing" in failure(mrhost, *job, code=2)
        wait_until(lambda: time.sleep(2) or mrhost.run(*job, code=None).code == 0)
        run.process.send_signal(signal.SIGCONT)
        feed(run, b"late\n")
        run.finish(code=1)
    assert hdfs.read("out") == NEW and hdfs.leftovers() == []


@pytest.mark.long
def test_a_live_job_keeps_its_lock_past_the_leases_minute(mrhost, hdfs, job):
    with waiting_job(mrhost, hdfs) as run:
        time.sleep(70)
        assert "another job is writing" in failure(mrhost, *job, code=2)
        feed(run, b"new\n")
        run.finish()
    assert hdfs.read("out") == NEW
