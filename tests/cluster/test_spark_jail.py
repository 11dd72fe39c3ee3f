"""--jail on Spark. `scripts/test --long` also runs test_spark.py with the flag."""

import pytest
from cluster.jobs import THREE_PARTS, assert_same, run_locally, scatter
from cluster.spark import LOCALITY, THREADS, counters, note_jailed_readers
from e2e.lakes import files_of, write_both

STEPS = """\
[[step]]
reducers = 2

[[step]]
reducers = 3
total-order = true
"""


def test_the_input_is_read_only_for_jailed_workers(mrhost, spark, s3, proxy):
    rows = "".join(f"{n * 7919 % 5000},word{n}\n" for n in range(5000))
    s3.write({"in/rows.csv": f"n,word\n{rows}".encode()})
    job = ["--job", mrhost.write("job.toml", STEPS), "--input", s3.path("in"), "--no-split"]
    job += ["--input-format", "csv", "--input-schema", "auto"]
    expected, local = run_locally(mrhost, *job)
    readers = note_jailed_readers(proxy, "rows.csv")
    report, _ = spark.run(THREADS, *job, "--jail", "--output", s3.path("out"))

    assert_same(s3.read("out"), expected)
    assert counters(report) == counters(local) and s3.leftovers() == []
    # The header is read for the plan, and then the rows for a task.
    assert all(readers) and (readers[0], readers[-1]) == (["run"], ["--spark-task"])


@pytest.mark.long
def test_tables_with_deleted_rows(mrhost, spark, s3):
    inputs = []
    for name in write_both(mrhost.folder):
        s3.write(files_of(mrhost.folder / name, name))
        inputs += ["--input", s3.path(name)]
    job = [*inputs, "--columns", "id,paid", "--reducers", 0, "--output-rows"]
    expected, _ = run_locally(mrhost, *job)
    spark.run(THREADS, *job, "--jail", "--output", s3.path("out"))
    assert_same(s3.read("out"), expected)


@pytest.mark.long
def test_a_copy_without_rows_keeps_its_columns(mrhost, spark):
    mrhost.write("in.csv", "a,b\n1,x\n")
    spark.run(THREADS, "identity", "in.csv", "--where", "a = 2", "-o", "out.csv", "--jail")
    assert (mrhost.folder / "out.csv").read_text().splitlines() == ["a,b"]


@pytest.mark.long
def test_the_plan_knows_where_blocks_are(mrhost, spark, hdfs):
    job = ["--input", scatter(hdfs, "in", [b"a\n", b"b\n"]), *THREE_PARTS]
    report, _ = spark.run(THREADS, *job, "--jail", "--output", hdfs.path("out"))
    assert sum(report["counters"]["mrhost"][name] for name in LOCALITY) == 2
