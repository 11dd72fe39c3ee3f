"""Appends and replacements on S3, on HDFS and on Spark, also when a job is killed or refused."""

import itertools
import json
import random
import shutil
import signal

import pytest
from cluster.jobs import Folder, long
from cluster.proxy import Fault
from cluster.seaweed import BUCKET
from cluster.spark import THREADS
from e2e.daily import BY_DAY, DELTA, PARQUET, REPLACE, after, days, pairs

FORMATS = pytest.mark.parametrize("kind", [PARQUET, DELTA], ids=["parquet", "delta"])
STORES = pytest.mark.parametrize(
    "store", ["s3", "hdfs", *long([("azure",), ("google",)])], indirect=True
)
FIRST_COMMIT, SECOND_COMMIT = (f"{version:020}.json" for version in range(2))


def found(mrhost, store, is_delta=False):
    """The pairs that a copy of the table has."""
    shutil.rmtree(mrhost.folder / "copy", ignore_errors=True)
    Folder(mrhost.folder / "copy").write(store.read("t"))
    return pairs(mrhost.folder / "copy", is_delta)


def marks(store):
    return sorted(name for name in store.read("t") if "/" not in name)


@STORES
@FORMATS
def test_days_are_added_and_replaced(mrhost, store, kind):
    rows, table = [], store.path("t")
    steps = [("--append", [(1, 1), (2, 2)]), ("--append", [(1, 3)]), (REPLACE, [(1, 4), (3, 5)])]
    for mode, new in steps + [("--overwrite", [(4, 6)])] * (kind == DELTA):
        mrhost.run(*days(mrhost, *new, output=table), mode, *([] if rows else kind + BY_DAY))
        rows = after(rows, mode, new)
        assert found(mrhost, store) == rows
    assert marks(store) == ["_SUCCESS"] * (kind == PARQUET) and store.leftovers() == []
    message = mrhost.run(*days(mrhost, (1, 1), output=table), code=2).stderr
    assert "--append adds to it, and --overwrite-partitions" in message


@STORES
def test_writers_of_a_delta_table_all_land(mrhost, store):
    jobs = [days(mrhost, (1, n), output=store.path("t")) for n in range(4)]
    for process in [mrhost.start("run", *job, *DELTA, "--append") for job in jobs]:
        with process:
            assert process.wait() == 0, process.stderr.read()
    assert found(mrhost, store) == [(1, n) for n in range(4)]


@STORES
def test_the_next_job_undoes_half_a_change(mrhost, store):
    mrhost.run(*days(mrhost, (1, 1), output=store.path("t")), *PARQUET, *BY_DAY)
    old = "day=1/part-m-00000.parquet"
    change = {"added": ["day=1/a.parquet", "day=1/b.parquet"], "removed": [old]}
    journal = json.dumps({"version": 1, "had_success": True, **change}).encode()
    store.write({"t/day=1/a.parquet": store.read("t")[old], "t/_mrhost-journal-1": journal})
    mrhost.run(*days(mrhost, (2, 2), output=store.path("t")), "--append")
    assert (found(mrhost, store), marks(store)) == ([(1, 1), (2, 2)], ["_SUCCESS"])


def test_a_commit_whose_answer_is_lost_counts_once(mrhost, s3, proxy):
    proxy.fail(Fault.LOSE_REPLY, "put", FIRST_COMMIT, times=1)
    mrhost.run(*days(mrhost, (1, 1), output=s3.path("t")), *DELTA, "--append")
    assert proxy.failed and found(mrhost, s3) == [(1, 1)]
    assert f"_delta_log/{SECOND_COMMIT}" not in s3.read("t")


@FORMATS
def test_a_file_that_cannot_be_added_leaves_the_table_as_it_was(mrhost, s3, proxy, kind):
    mrhost.run(*days(mrhost, (1, 1), output=s3.path("t")), *kind, *BY_DAY)
    before = s3.read("t")
    proxy.fail(Fault.BUSY, "complete", "part-m-00001")
    mrhost.run(*days(mrhost, (1, 2), (2, 3), output=s3.path("t")), REPLACE, code=1)
    assert s3.read("t") == before and s3.leftovers() == []


def run_until(mrhost, proxy, flags, number):
    """Kills the job as it sends its change of this number, unless it makes fewer."""
    count = itertools.count(1)
    with mrhost.start("run", *flags) as process:

        def rule(request):
            if process.returncode is not None:
                return Fault.HANG_UP
            if request.action in ("put", "complete", "delete") and next(count) == number:
                process.kill()
                process.wait()
                return Fault.HANG_UP
            return None

        proxy.rule = rule
        assert process.wait() in (0, -signal.SIGKILL), process.stderr.read()
    proxy.rule = lambda request: None
    return process.returncode != 0


@FORMATS
@pytest.mark.parametrize("steps", [6, pytest.param(60, marks=pytest.mark.long)])
def test_a_soak_on_s3(mrhost, s3, proxy, kind, steps):
    rng, ids, rows, kills = random.Random(steps), itertools.count(), [], 0
    for _ in range(steps):
        mode = rng.choice(["--append", REPLACE])
        new = [(rng.randrange(4), next(ids)) for _ in range(rng.randint(1, 3))]
        flags = [*days(mrhost, *new, output=s3.path("t")), *kind, *BY_DAY, mode]
        expected = after(rows, mode, new)
        if run_until(mrhost, proxy, flags, rng.randint(1, 5 if kind == DELTA else 11)):
            kills, seen = kills + 1, found(mrhost, s3, kind == DELTA)
            if kind == DELTA or "_SUCCESS" in marks(s3):
                assert seen in (rows, expected)
            assert set(rows) <= set(seen) or set(expected) <= set(seen)
            s3.client.delete_object(Bucket=BUCKET, Key=f"{s3.prefix}/t/_LOCK")
            mrhost.run(*flags)
        assert found(mrhost, s3) == expected
        rows = expected
    assert kills > steps / 4


@FORMATS
@pytest.mark.parametrize("store", ["s3", "files"], indirect=True)
@pytest.mark.long
def test_on_spark(mrhost, spark, store, kind):
    mrhost.run(*days(mrhost, (1, 1), (2, 2), output=store.path("t")), *kind, *BY_DAY)
    # The executors must learn from the plan that the table's ids are integers.
    spark.run(THREADS, *days(mrhost, (2, 3.0), (3, 4.0), output=store.path("t")), REPLACE)
    assert repr(found(mrhost, store)) == "[(1, 1), (2, 3), (3, 4)]"
