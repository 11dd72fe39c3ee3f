"""Word count with Spark's DataFrames, in which no record passes through Python."""

import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as sql


def count_words(source: Path, output: Path) -> None:
    # One task for each core, before and after the shuffle, makes the least to move.
    spark = SparkSession.builder.config("spark.sql.files.maxPartitionBytes", "2g").getOrCreate()
    spark.conf.set("spark.sql.shuffle.partitions", spark.sparkContext.defaultParallelism)
    (
        spark.read.text(f"file://{source}")
        # The corpus has no space but blanks and line ends, and Java splits at one character
        # without a regular expression.
        .select(sql.explode(sql.split("value", " ")).alias("word"))
        .where("word <> ''")
        .groupBy("word")
        .count()
        .select(sql.concat_ws("\t", "word", "count"))
        .write.text(f"file://{output}")
    )
    spark.stop()


if __name__ == "__main__":
    # Executors have working folders of their own.
    count_words(*(Path(argument).resolve() for argument in sys.argv[1:]))
