"""Each engine calls the function as its own kind of UDF, and sums by key itself."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import functions
from functions import Pair

engine, work, path = sys.argv[1:]
FUNCTIONS: dict[str, Callable[..., Pair | None]] = {
    "Events": functions.event,
    "Requests": functions.request,
    "Visits": functions.visit,
}
function, has_rows = FUNCTIONS[work], work == "Visits"
columns = ["country", "path", "agent", "size"] if has_rows else ["line"]
# No line has this character, so each is one field.
SEPARATOR = "\x1f"


def as_struct(*fields: Any) -> dict[str, Any] | None:
    pair = function(*fields)
    return {"key": pair[0], "value": pair[1]} if pair else None


def in_polars() -> Any:
    import polars as pl

    pair = pl.Struct({"key": pl.String, "value": pl.Int64})
    if has_rows:
        table = pl.scan_parquet(path)
        pairs = pl.struct(columns).map_elements(lambda row: as_struct(*row.values()), pair)
    else:
        table = pl.scan_csv(
            path, has_header=False, separator=SEPARATOR, quote_char=None, new_columns=columns
        )
        pairs = pl.col("line").map_elements(as_struct, pair)
    totals = table.select(pairs.alias("pair")).unnest("pair").group_by("key").sum()
    return totals.collect().rows()


def in_duckdb() -> Any:
    import duckdb

    types: Any = ["VARCHAR", "VARCHAR", "VARCHAR", "BIGINT"][: len(columns)]
    options: Any = {"return_type": "STRUCT(key VARCHAR, value BIGINT)", "null_handling": "special"}
    # DuckDB counts the function's parameters.
    logic: Any = (lambda a, b, c, d: as_struct(a, b, c, d)) if has_rows else as_struct
    duckdb.create_function("logic", logic, types, **options)
    plain = f"delim = '{SEPARATOR}', header = false, quote = '', escape = '', auto_detect = false"
    text = f"read_csv($1, columns = {{line: 'VARCHAR'}}, {plain})"
    table = "read_parquet($1)" if has_rows else text
    pairs = f"SELECT logic({', '.join(columns)}) AS pair FROM {table}"
    query = f"WITH pairs AS MATERIALIZED ({pairs}) SELECT pair.key, sum(pair.value) FROM pairs"
    return duckdb.execute(f"{query} GROUP BY 1", [path]).fetchall()


def in_daft() -> Any:
    import daft

    pair = daft.DataType.struct({"key": daft.DataType.string(), "value": daft.DataType.int64()})
    table = daft.read_parquet(path) if has_rows else daft.read_text(path)
    fields = map(daft.col, columns if has_rows else table.column_names)
    pairs = table.select(daft.func(as_struct, return_dtype=pair, unnest=True)(*fields))
    return zip(*pairs.groupby("key").sum("value").to_pydict().values(), strict=True)


def in_pyspark() -> Any:
    from pyspark.sql import SparkSession
    from pyspark.sql.functions import udf

    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    spark = builder.config("spark.sql.shuffle.partitions", 2).getOrCreate()
    spark.sparkContext.addPyFile(functions.__file__)
    table = spark.read.parquet(path) if has_rows else spark.read.text(path).toDF("line")
    pairs = table.select(udf(function, "key string, value long")(*columns).alias("pair"))
    return pairs.select("pair.*").groupBy("key").sum("value").collect()


ENGINES = {"Polars": in_polars, "DuckDB": in_duckdb, "Daft": in_daft, "PySpark": in_pyspark}
totals: Iterable[Pair] = sorted(tuple(row) for row in ENGINES[engine]() if row[0] is not None)
sys.stdout.writelines(f"{key}\t{total}\n" for key, total in totals)
