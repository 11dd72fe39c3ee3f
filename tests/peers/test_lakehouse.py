"""Tables that Spark has written with Delta Lake and Iceberg give the rows that Spark reads."""

import os
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from e2e.lakes import by_id, read, with_equality_deletes
from support import ROOT, TOOLS

pytestmark = pytest.mark.long

DELTA = ["delta/vectors", "delta/names", "delta/ids"]
ICEBERG = ["iceberg/db/first", "iceberg/db/positions", "iceberg/db/vectors"]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    subprocess.run([ROOT / "tests/setup/spark", "--lakehouse"], check=True)
    table, _ = with_equality_deletes(folder)
    submit, home = TOOLS / "spark-lakehouse/bin/spark-submit", str(TOOLS / "spark-lakehouse")
    subprocess.run(
        [submit, ROOT / "tests/peers/spark_tables.py", folder, table.metadata_location],
        cwd=folder,
        env={
            **os.environ,
            "SPARK_HOME": home,
            "SPARK_LOCAL_IP": "127.0.0.1",
            "PYSPARK_PYTHON": sys.executable,
        },
        check=True,
    )
    (folder / "expected/lake/db").mkdir(parents=True)
    (folder / "expected/given-0").rename(folder / "expected/lake/db/t")
    return folder


@pytest.mark.parametrize("table", [*DELTA, *ICEBERG, "lake/db/t"])
def test_a_table_has_the_rows_that_spark_reads(mrhost, lake, table):
    rows = by_id(pq.read_table(lake / "expected" / table))
    if pq.read_table(lake / "expected" / table).schema.field("weight").type == "float":
        rows = [{**row, "weight": round(row["weight"], 4)} for row in rows]
    assert read(mrhost, lake / table) == rows
    late = [row for row in rows if row["at"].hour == 0 and row["id"] > 20]
    condition = "\"at\" >= '1970-01-01' and \"at\" < '1970-01-01 01:00' and id > 20"
    assert read(mrhost, lake / table, "--where", condition) == late
