"""Batches and groups as frames, on Spark."""

import pytest
from cluster.spark import THREADS
from languages.features import rows_in, write_job


@pytest.mark.long
def test_the_features_example_equals_a_native_script(mrhost, spark):
    expected = write_job(mrhost.folder)
    places = "--input", mrhost.folder / "orders.parquet", "--output", mrhost.folder / "out"
    spark.run(THREADS, "--mapper", "job.py", *places, "--output-format", "parquet")
    assert rows_in(mrhost.folder / "out") == expected
