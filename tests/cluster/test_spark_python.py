"""Python on Spark: compiled, and with batches and groups as frames."""

import pytest
from cluster.spark import THREADS
from languages.features import rows_in, write_job
from support import ROOT, parts


@pytest.mark.parametrize("jail", [[], pytest.param(["--jail"], marks=pytest.mark.long)])
def test_python_runs_compiled_on_the_executors(mrhost, spark, jail):
    text = mrhost.write("in.txt", "a b a\n" * 500)
    job = "--mapper", ROOT / "examples/wc-python/job.py", "--input", text
    report, _ = spark.run(THREADS, *job, "--output", mrhost.folder / "out", *jail)
    assert [*parts(mrhost.folder / "out").values()] == [b"a\t1000\nb\t500\n"]
    assert report["python"]["compiled"] == 500


@pytest.mark.long
def test_the_features_example_equals_a_native_script(mrhost, spark):
    expected = write_job(mrhost.folder)
    places = "--input", mrhost.folder / "orders.parquet", "--output", mrhost.folder / "out"
    spark.run(THREADS, "--mapper", "job.py", *places, "--output-format", "parquet")
    assert rows_in(mrhost.folder / "out") == expected
