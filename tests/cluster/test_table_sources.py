"""Delta and Iceberg tables, with deleted rows, in every store and on Spark."""

import pytest
from cluster.jobs import assert_same, long, run_locally
from cluster.spark import THREADS
from e2e.lakes import AS_ROWS, files_of, ids, write_both


@pytest.mark.parametrize("remote", ["s3", *long([("hdfs",), ("azure",), ("google",)])])
def test_a_table_that_was_copied_to_a_store(mrhost, request, remote):
    store = request.getfixturevalue(remote)
    for name, left in write_both(mrhost.folder).items():
        store.write(files_of(mrhost.folder / name, name))
        assert ids(mrhost, store.path(name)) == ids(mrhost, store.path(name), "--jail") == left
        assert ids(mrhost, store.path(name), "--where", "id < 9") == [n for n in left if n < 9]


def test_tables_on_spark(mrhost, spark, files):
    inputs = [f"--input={name}" for name in write_both(mrhost.folder)]
    job = [*inputs, "--columns", "id,paid", *AS_ROWS]
    expected, _ = run_locally(mrhost, *job)
    spark.run(THREADS, *job, "--output", files.path("out"))
    assert_same(files.read("out"), expected)
