"""An output that is one file has the same bytes on every store and runner."""

import pytest
from cluster.spark import THREADS

SKIPPED = "_n.parquet.skipped"


def job(store, lines=b"n\n1\nx\n"):
    store.write({"in/a.csv": lines, "in/b.csv": b"n\n2\n"})
    flags = ["--input-schema", "n:int", "--output-rows", "--skip-bad-records", 1]
    return ["identity", store.path("in"), "--reducers", 0, *flags]


def expected(mrhost, files):
    mrhost.run(*job(files), "-o", "n.parquet")
    return (mrhost.folder / "n.parquet").read_bytes()


@pytest.mark.parametrize("store", ["s3", "hdfs"], indirect=True)
def test_a_store_gets_the_file_whole_or_not_at_all(mrhost, files, store):
    output = ["-o", store.path("out/n.parquet")]
    mrhost.run(*job(store), *output)
    written = store.read("out")
    assert written == {"n.parquet": expected(mrhost, files), SKIPPED: written[SKIPPED]}
    assert "already exists" in mrhost.run(*job(store), *output, code=2).stderr
    mrhost.run(*job(store, b"n\nx\nx\n"), *output, "--overwrite", code=1)
    assert store.read("out") == written
    mrhost.run(*job(store, b"n\n3\n"), *output, "--overwrite")
    assert list(store.read("out")) == ["n.parquet"]
    assert mrhost.run("identity", output[1], "--output-rows").stdout == b"3\n2\n"
    assert store.leftovers() == []


@pytest.mark.long
def test_spark_writes_the_local_runners_file(mrhost, spark, files, s3):
    spark.run(THREADS, *job(s3), "-o", s3.path("out/n.parquet"))
    assert s3.read("out")["n.parquet"] == expected(mrhost, files)
