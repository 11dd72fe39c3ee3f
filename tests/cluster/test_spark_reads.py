"""Spark itself reads the tables that mrhost writes."""

import json
import os
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cluster.jobs import PATIENCE
from cluster.spark import THREADS
from e2e.rows import converted
from e2e.test_arrow import OWN_TYPES

SCRIPT = """
import json, pyspark.sql
spark = pyspark.sql.SparkSession.builder.getOrCreate()
print(json.dumps(sorted(spark.read.parquet("out").select("n", "land").collect())))
"""
BOTH_FILES = """
import json, pyspark.sql
spark = pyspark.sql.SparkSession.builder.getOrCreate()
tables = [spark.read.parquet(path) for path in ["in.parquet", "out"]]
print(json.dumps([[table.schema.json(), *table.toJSON().collect()] for table in tables]))
"""


def printed_by(mrhost, spark, script):
    command = [mrhost.folder / "spark/bin/spark-submit", "--master", THREADS]
    command += ["--conf", "spark.ui.enabled=false", mrhost.write("read.py", script)]
    env = {**os.environ, **spark.variables}
    printed = subprocess.check_output(command, env=env, cwd=mrhost.folder, timeout=PATIENCE)
    return json.loads(printed.splitlines()[-1])


@pytest.mark.long
def test_a_partition_of_empty_text(mrhost, spark):
    mrhost.write("in.csv", 'n,land\n1,de\n2,""\n')
    job = ["--input", "in.csv", "--input-format", "csv", "--input-schema", "n:int,land:text"]
    job += ["--reducers", 0, "--output-rows", "--output-format", "parquet"]
    mrhost.run(*job, "--partition-output-by", "land", "--output", "out")
    assert printed_by(mrhost, spark, SCRIPT) == [[1, "de"], [2, None]]


@pytest.mark.long
def test_every_type_reads_as_from_pyarrows_file(mrhost, spark):
    digits = {f"d{n}": pa.array([-9, None, 9], pa.decimal128(n, 0)) for n in [1, 9, 18, 19, 38]}
    pq.write_table(pa.table(OWN_TYPES | digits), mrhost.folder / "in.parquet")
    converted(mrhost, "in.parquet", "parquet", "auto", "parquet")
    theirs, ours = printed_by(mrhost, spark, BOTH_FILES)
    assert ours == theirs and len(ours) == 4
