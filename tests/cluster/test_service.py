"""A job server whose datasets are in an object store or on HDFS, or whose jobs go to Spark."""

import json
import os
import re
import signal

import pytest
from cluster.jobs import assert_same, long, run_locally, texts
from cluster.seaweed import BUCKET, KEY, SECRET
from cluster.spark import QUICK_START, SETTINGS, THREADS, note_jailed_readers
from guests.probes import probe
from server import Server, wait_until
from service.site import children
from support import example

COUNT = ("--mapper", example("wc"), "--reducers", 2)
DATASETS = """\
[datasets]
text = "{text}"
reports = {{ path = "{reports}", writable = true }}
[tenants.ana]
datasets = ["text", "reports"]
"""
SPARK_SECRET = "hunter2-of-spark"


def local_count(mrhost, files, store):
    """Fills the store, and gives the files that counting its words must give."""
    small = {name: text[:50_000] for name, text in texts().items()}
    files.write(small)
    store.write({**small, "text-private/a": b"classified\n", "reports/kept": b""})
    return run_locally(mrhost, *COUNT, "--input", files.path("text"))[0]


def datasets(store):
    return DATASETS.format(text=store.path("text"), reports=store.path("reports"))


def assert_hidden(server, *words):
    """No job's events or report has any of them."""
    for job in server.get("/v1/jobs")["items"]:
        for rest in ["events", "report", "report?format=html"]:
            text = server.request("GET", f"/v1/jobs/{job['id']}/{rest}").body.decode()
            assert [it for it in [*words, str(server.folder)] if it in text] == [], text


@pytest.mark.parametrize(
    "store", ["s3", *long([("azure",), ("google",), ("hdfs",)])], indirect=True
)
def test_a_remote_dataset_is_read_written_and_never_left(mrhost, files, store):
    expected = local_count(mrhost, files, store)
    with Server(mrhost, datasets(store)) as server:
        job = ["submit", *COUNT, "--input", "dataset://text/*.txt"]
        server.cli(*job, "--output", "dataset://reports/out")
        assert_same(store.read("reports/out"), expected)
        refused = server.cli(*job, "--output", "dataset://reports/out", code=None)
        assert refused.code and "dataset://reports/out" in refused.stderr
        listed = server.get("/v1/datasets/text/files")["items"]
        assert listed == [{"name": f"{it}.txt", "bytes": 50_000} for it in range(6)]
        # The neighbour's name starts as the dataset's does.
        assert b"classified" not in server.cli("submit", "--input", "dataset://text").stdout
        for way in ["..", "%2e%2e", "%252e%252e", "{..,x}", "\\.\\.", "absent"]:
            for flag in ["--input", "--file"]:
                path = f"dataset://text/{way}/text-private/a"
                outcome = server.cli(*job, flag, path, code=None)
                assert outcome.code and outcome.stdout == b""
        root = store.path("").rstrip("/")
        assert_hidden(server, KEY, SECRET, root.rpartition("/")[2], f"//{BUCKET}", "127.0.0.")


@pytest.mark.parametrize(
    "store", ["s3", *long([("azure",), ("google",), ("hdfs",)])], indirect=True
)
def test_a_job_that_was_killed_frees_its_own_lock(mrhost, store):
    store.write({"text/a": b"a\n", "reports/kept": b""})
    with Server(mrhost, f"cores = 2\n{datasets(store)}max-running = 2") as server:
        spin = [*probe(act="spin", log="calls"), "--input", "dataset://text", "--detach"]
        job = server.cli("submit", *spin, "--output", "dataset://reports/out").stdout.decode()[:-1]

        def has_mapped(times):
            assert server.get(f"/v1/jobs/{job}")["failure"] is None
            return server.cli("jobs", "logs", job).stdout.count(b"<map a>") == times

        wait_until(lambda: has_mapped(1))
        refused = server.cli("submit", *spin[:-1], "--output", "dataset://reports/out", code=2)
        assert "another job is writing" in refused.stderr
        (process,) = children(server.process.pid)
        os.kill(process, signal.SIGKILL)
        wait_until(lambda: has_mapped(2), 240)
        server.cli("jobs", "cancel", job)
        assert server.wait(job)["attempts"] == 2
    assert store.read("reports") == {"kept": b""}


def test_a_tenants_jobs_go_to_spark_and_are_jailed(mrhost, files, s3, proxy, spark):
    expected = local_count(mrhost, files, s3)
    settings = {
        **SETTINGS,
        "spark.driver.extraJavaOptions": QUICK_START,
        "spark.eventLog.dir": spark.event_folder,
        "spark.some.password": SPARK_SECRET,
    }
    args = [word for name, it in settings.items() for word in ("--conf", f"{name}={it}")]
    config = datasets(s3) + f"runner = {{ master = '{THREADS}', args = {json.dumps(args)} }}\n"
    config += f"[tenants.bo]\nrunner = {{ master = 'none', args = ['--{SPARK_SECRET}'] }}\n"
    readers = note_jailed_readers(proxy, "0.txt")
    with Server(mrhost, config, env=spark.variables) as server:
        server.cli("submit", *COUNT, "--input", "dataset://text", "--output", "out")
        assert_same(
            {it.name: it.read_bytes() for it in (mrhost.folder / "out").iterdir()}, expected
        )
        assert spark.settings()["spark.master"] == THREADS and spark.events("TaskEnd")
        assert all(readers) and "--spark-task" in readers[-1]

        mrhost.write("in.txt", "a\n")
        job = [*probe(act="fail"), "--input", "in.txt", "--output", "dataset://reports/out"]
        stderr = server.cli("submit", *job, code=1).stderr
        assert "refused on purpose" in stderr and re.search(r"\sin\.txt", stderr)
        assert_hidden(server, KEY, SECRET, SPARK_SECRET, s3.prefix, spark.variables["SPARK_HOME"])

        stderr = server.cli("submit", "--input", "in.txt", who="bo", code=1).stderr
        assert "spark-submit" in stderr and SPARK_SECRET not in stderr
    assert "spark-submit" in server.log.read_text()
