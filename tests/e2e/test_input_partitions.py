"""Folders such as land=de give a column, as pyarrow and DuckDB write them."""

import datetime as dt

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from e2e.checks import error
from e2e.rows import as_columns, as_text, reading

LANDS = ["de", "../a=b/c d", "50%", "é+", None, "007"]


def by_n(rows):
    return sorted(rows, key=lambda row: int(row["n"]))


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_pyarrows_partitions_come_back(mrhost, format):
    days = [dt.date(2024, 3, 1 + n % 2) for n in range(6)]
    table = pa.table({"n": range(6), "land": LANDS, "year": [2024] * 6, "day": days})
    options = dict(format=format, partitioning=["land", "year", "day"], partitioning_flavor="hive")
    ds.write_dataset(table, mrhost.folder / "t", **options)
    expected = [row | {"day": str(row["day"])} for row in table.to_pylist()]
    assert by_n(as_columns(mrhost, "t", format, "day:date,n:int,land:text?,year:int")) == expected
    if format == "parquet":
        assert by_n(as_columns(mrhost, "t", format, "auto")) == expected
    else:
        expected = [row | {"n": str(row["n"]), "year": "2024"} for row in expected]
    assert by_n(as_text(mrhost, "t", format)) == expected
    message = error(mrhost, *reading("t", format, "land:text"))
    assert "__HIVE_DEFAULT_PARTITION__" in message and "column land is null" in message


@pytest.mark.parametrize("input", ["t", "t/*/*.parquet", "t/_day=*"])
def test_a_partition_that_starts_with_an_underscore_is_not_hidden(mrhost, input):
    rows = "select * from (values (1, 1), (2, 2), (3, null)) t(n, _day)"
    duckdb.sql(f"copy ({rows}) to '{mrhost.folder / 't'}' (format parquet, partition_by _day)")
    mrhost.write("t/_day=1/_SUCCESS", "")
    mrhost.write("t/_day=1/_started_id=7", "a writer's note")
    expected = [{"n": 1, "_day": 1}, {"n": 2, "_day": 2}, {"n": 3, "_day": None}]
    assert as_text(mrhost, input, "parquet") == expected
    only_days = as_text(mrhost, input, "parquet", "--columns", "_day")
    assert only_days == as_columns(mrhost, input, "parquet", "_day:int?")
    assert only_days == [{"_day": row["_day"]} for row in expected]


def test_a_rows_own_column_goes_before_its_folders(mrhost):
    mrhost.write(
        "t/land=de/a.jsonl", '{"n":1}\n{ }\n{"land":"at","s":{"land":0}}\n{"s":{"land":0}}\n'
    )
    lands = ["de", "de", "at", "de"]
    assert [row["land"] for row in as_text(mrhost, "t", "jsonl")] == lands
    assert [row["land"] for row in as_columns(mrhost, "t", "jsonl", "land:text")] == lands
    mrhost.write("c/land=de/a.csv", "land,n\nat,1\n")
    assert as_text(mrhost, "c", "csv") == [{"land": "at", "n": "1"}]


def test_folders_above_the_table_give_no_column(mrhost):
    path = mrhost.write("run=7/t/land=de/a.jsonl", '{"n":1}\n')
    for input in [path.parent.parent, path.parent, path, "run=7/t/*"]:
        assert as_text(mrhost, input, "jsonl") == [{"n": 1, "land": "de"}]


def test_a_file_outside_the_partitions_has_null(mrhost):
    mrhost.write("t/a.csv", "n\n1\n")
    mrhost.write("t/year=2024/a.csv", "n\n2\n")
    assert as_columns(mrhost, "t", "csv", "auto") == [
        {"n": "1", "year": None},
        {"n": "2", "year": 2024},
    ]
    assert 'column year is "2024", not date' in error(mrhost, *reading("t", "csv", "year:date?"))
