"""On YARN, map tasks run beside their blocks, and the counters say what Spark's event log says."""

from collections import Counter

import pytest
from cluster.jobs import THREE_PARTS, assert_same, run_locally, scatter, texts
from cluster.spark import LOCALITY, counters
from support import example

pytestmark = pytest.mark.usefixtures("hadoop_alone")

LEVELS = ["NODE_LOCAL", "RACK_LOCAL", "ANY"]
# On a loaded machine, one executor may be far ahead of another.
PATIENT = {"spark.locality.wait": "120s"}


def word_count(hdfs, files):
    """Each file is just large enough to be worth a task of its own."""
    text = b"".join(texts().values())
    contents = (text[start * 1000 :][: 1 << 20] for start in range(files))
    return ["--mapper", example("wc"), "--input", scatter(hdfs, "text", contents), *THREE_PARTS]


def compare_with_a_local_run(spark, yarn, hdfs, job, settings):
    """Gives the counters of locality, and the map tasks of the event log."""
    expected, local = run_locally(spark.mrhost, *job)
    output = ["--output", hdfs.path("out")]
    with spark.running_on_yarn(yarn, *job, *output, settings=settings) as (run, _):
        report = run.finish()
    assert_same(hdfs.read("out"), expected)
    assert counters(report) == counters(local) and hdfs.leftovers() == []
    assert not set(LOCALITY) & set(local["counters"]["mrhost"])
    return [report["counters"]["mrhost"][name] for name in LOCALITY], spark.tasks_of("map")


def levels(tasks):
    counts = Counter(task["Locality"] for task in tasks)
    return [counts[level] for level in LEVELS]


def test_word_count_runs_beside_its_blocks(spark, yarn, hdfs):
    counted, tasks = compare_with_a_local_run(spark, yarn, hdfs, word_count(hdfs, 12), PATIENT)
    assert len(tasks) == 12 and levels(tasks)[0] >= 0.9 * len(tasks)
    assert counted == levels(tasks)


@pytest.mark.long
def test_a_lone_executor_reads_from_its_rack_and_from_the_other(spark, yarn, hdfs):
    settings = {"spark.executor.instances": 1, "spark.locality.wait": 0}
    counted, tasks = compare_with_a_local_run(spark, yarn, hdfs, word_count(hdfs, 6), settings)
    (rack,) = {yarn.racks[task["Host"]] for task in tasks}
    in_rack = 2 * list(yarn.racks.values()).count(rack)
    assert counted == [2, in_rack - 2, 6 - in_rack]


@pytest.mark.long
def test_packs_run_on_their_nodes_and_keep_values_in_input_order(spark, yarn, hdfs):
    contents = (b"".join(b"%03d\t%02d\n" % (key, n) for key in range(1000)) for n in range(12))
    job = ["--input", scatter(hdfs, "records", contents), "--input-format", "key-value"]
    job += ["--combine-splits", "--max-split-size", 4 * 7000, *THREE_PARTS]
    counted, tasks = compare_with_a_local_run(spark, yarn, hdfs, job, PATIENT)
    assert (counted, levels(tasks)) == ([12, 0, 0], [3, 0, 0])
    lines = b"".join(hdfs.read("out").values()).splitlines()
    first_key = [line for line in lines if line.startswith(b"000")]
    assert first_key == [b"000\t%02d" % n for n in range(12)]
