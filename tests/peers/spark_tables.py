"""Runs in Spark: writes Delta and Iceberg tables, and saves the rows that Spark reads in each.

spark-submit spark_tables.py FOLDER [ICEBERG_METADATA_FILE...]
"""

import sys

from pyspark.sql import SparkSession

folder = sys.argv[1]
extensions = [
    "io.delta.sql.DeltaSparkSessionExtension",
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
]
settings = {
    "spark.sql.extensions": ",".join(extensions),
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.ice.type": "hadoop",
    "spark.sql.catalog.ice.warehouse": f"{folder}/iceberg",
    "spark.sql.warehouse.dir": f"{folder}/delta",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": 1,
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.databricks.delta.snapshotPartitions": 1,
    "spark.databricks.delta.checkpoint.partSize": 3,
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": False,
}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
spark.sql("""
    create temporary view sales as select
      int(id) id, array('de', 'a/b %20=é', null)[id % 3] land,
      timestamp'1969-12-31 22:00:00' + make_interval(0, 0, 0, 0, int(id) div 9, 0, id / 1000) at,
      decimal(id / 4) price, float(id / 10) weight, named_struct('city', 'c' || id, 'zip', id) geo,
      array(named_struct('a', id, 'b', 'x')) items, map('k', named_struct('a', id, 'b', 1)) notes
    from range(0, 40, 1, 1)
""")


def change(table, *statements):
    for statement in statements:
        spark.sql(statement.format(table))


def save(table, name):
    table.coalesce(1).write.parquet(f"{folder}/expected/{name}")


DELETES = ["delete from {} where id % 5 = 1", "update {} set price = 0 where id % 7 = 2"]
RENAMES = [
    "alter table {} rename column land to country",
    "alter table {} rename column geo.city to town",
    "alter table {} rename column items.element.a to c",
    "alter table {} rename column notes.value.b to d",
    "alter table {} drop column price",
    "alter table {} add column price string",
    "alter table {} drop column geo.zip",
    "alter table {} add column geo.zip string",
    "alter table {} alter column id type bigint",
    "alter table {} alter column weight type double",
]
VECTORS = "delta.enableDeletionVectors = true, delta.checkpointInterval = 2"
for name, properties, statements in [
    ("vectors", VECTORS, [*DELETES, "delete from {} where id = 39"]),
    (
        "names",
        f"{VECTORS}, delta.columnMapping.mode = 'name', delta.checkpointPolicy = 'v2', "
        "delta.enableTypeWidening = true, delta.checkpoint.writeStatsAsJson = false",
        [*DELETES, *RENAMES],
    ),
    ("ids", "delta.columnMapping.mode = 'id'", RENAMES[:4]),
]:
    create = f"create table {{}} using delta partitioned by (land) tblproperties ({properties})"
    change(name, f"{create} as select * from sales", *statements)
    save(spark.table(name), f"delta/{name}")

MERGING = "write.delete.mode = 'merge-on-read', write.update.mode = 'merge-on-read'"
for name, version, more, statements in [
    ("first", 1, "'write.metadata.compression-codec' = 'gzip'", [*DELETES, *RENAMES]),
    ("positions", 2, f"{MERGING}, write.delete.granularity = 'partition'", [*DELETES, *RENAMES]),
    ("vectors", 3, MERGING, [*DELETES, *RENAMES]),
]:
    change(
        f"ice.db.{name}",
        "create table {} using iceberg partitioned by (hours(at), truncate(1, land)) "
        f"tblproperties ('format-version' = {version}, {more}) as select * from sales",
        "alter table {} drop partition field hours(at)",
        "alter table {} add partition field bucket(2, id)",
        "insert into {} select id + 100, * except (id) from sales",
        *statements,
    )
    save(spark.table(f"ice.db.{name}"), f"iceberg/db/{name}")

for number, metadata in enumerate(sys.argv[2:]):
    save(spark.read.format("iceberg").load(metadata), f"given-{number}")
