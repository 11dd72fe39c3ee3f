"""Iceberg tables, which pyiceberg writes and judges."""

import gzip
import json
import shutil
import uuid
from datetime import date, time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from e2e.checks import error
from e2e.lakes import (
    add_deletes,
    by_id,
    iceberg,
    ids,
    local,
    positions,
    read,
    sales,
    with_equality_deletes,
    with_ids,
)
from pyiceberg.types import DoubleType, LongType, StringType

TABLE = "lake/db/t"


def edit(table, change):
    path = local(table.metadata_location)
    metadata = json.loads(path.read_text())
    change(metadata)
    path.write_text(json.dumps(metadata))


def data_files(table):
    return sorted(task.file.file_path for task in table.scan().plan_files())


@pytest.mark.parametrize("version", ["1", "2"])
def test_every_snapshot_has_its_rows_and_columns(mrhost, version):
    table = iceberg(mrhost.folder, **{"format-version": version})
    assert ids(mrhost, TABLE) == []
    table.append(sales(range(10)))
    first, first_file = table.current_snapshot().snapshot_id, table.metadata_location
    table.manage_snapshots().create_tag(first, "start").commit()
    with table.update_spec() as spec:
        spec.add_identity("land").add_field("at", "month").add_field("id", "bucket[2]")
    table.append(sales(range(10, 40)))
    table.delete("id in (3, 12, 13)")
    with table.update_schema() as schema:
        schema.rename_column("land", "country").rename_column("geo.city", "town")
        schema.delete_column("price").update_column("geo.zip", LongType())
    with table.update_schema() as schema:
        schema.add_column("price", StringType()).add_column(("geo", "city"), StringType())
    assert read(mrhost, TABLE) == read(mrhost, TABLE, "--jail") == by_id(table.scan().to_arrow())
    for earlier in [
        [TABLE, "--table-version", first],
        [TABLE, "--table-version", "start"],
        [local(first_file)],
    ]:
        assert read(mrhost, *earlier) == by_id(sales(range(10)))
    assert str(first) in error(mrhost, "--input", TABLE, "--table-version", "other")


def test_the_other_types_and_a_table_that_was_moved(mrhost):
    name = uuid.UUID(int=7)
    columns = {"id": [1], "time": [time(1, 2, 3)], "fixed": pa.array([b"ab"], pa.binary(2))}
    columns |= {"uuid": pa.array([name.bytes], pa.uuid()), "narrow": pa.array([0.1], pa.float32())}
    table = iceberg(mrhost.folder, pa.table(columns).schema)
    table.append(pa.table(columns))
    row = {"id": 1, "time": "01:02:03", "fixed": b"ab", "uuid": str(name), "narrow": 0.1}
    assert read(mrhost, TABLE) == [row]
    with table.update_schema() as schema:
        schema.update_column("narrow", DoubleType())
    (widened,) = table.scan().to_arrow()["narrow"].to_pylist()
    current = local(table.metadata_location)
    packed = current.with_name(current.name.replace(".metadata", ".gz.metadata"))
    packed.write_bytes(gzip.compress(current.read_bytes()))
    current.unlink()
    shutil.move(mrhost.folder / TABLE, mrhost.folder / "moved")
    assert read(mrhost, "moved") == [{**row, "narrow": widened}] != [row]


def test_added_files_are_read_by_the_name_mapping(mrhost):
    table = iceberg(mrhost.folder)
    outside = mrhost.write("old/a.parquet", "")
    pq.write_table(sales(range(4)), outside)
    table.add_files([outside.as_uri()])
    with table.update_schema() as schema:
        schema.rename_column("land", "country").rename_column("geo.zip", "code")
    assert f"--allow-table-path {outside.parent}" in error(mrhost, "--input", TABLE)
    allowed = ["--allow-table-path", "old"]
    assert read(mrhost, TABLE, *allowed) == by_id(table.scan().to_arrow())
    edit(table, lambda metadata: metadata["properties"].clear())
    assert "no name mapping" in error(mrhost, "--input", TABLE, *allowed)


def test_a_column_that_a_file_lacks_comes_from_its_partition_or_its_default(mrhost):
    table = iceberg(mrhost.folder, sales([]).select(["id", "day"]).schema)
    with table.update_spec() as spec:
        spec.add_identity("day")
    table.append(sales([1]).select(["id", "day"]))
    pq.write_table(with_ids(pa.table({"id": [1]}), [1]), local(data_files(table)[0]))
    # This column differs from a stored one only in case.
    added = {"id": 9, "name": "ID", "required": True, "type": "int", "initial-default": 7}
    edit(table, lambda metadata: metadata["schemas"][-1]["fields"].append(added))
    assert read(mrhost, TABLE) == [{"id": 1, "day": date(2026, 1, 1), "ID": 7}]
    assert mrhost.run("--input", TABLE, "--input-schema", "ID:int").stdout == b"0\t7\n"


def test_position_deletes(mrhost):
    table = iceberg(mrhost.folder, **{"write.parquet.row-group-limit": "4"})
    table.append(sales(range(10)))
    table.append(sales(range(10, 20)))
    one, other = data_files(table)
    add_deletes(table, positions((one, 0), (one, 9), (other, 5)))
    add_deletes(table, positions(*((other, n) for n in range(4))))
    expected = by_id(table.scan().to_arrow())
    assert len(expected) == 13
    assert read(mrhost, TABLE) == read(mrhost, TABLE, "--jail") == expected
    assert len(ids(mrhost, TABLE, "--table-version", 3)) == 17


def test_equality_deletes(mrhost):
    _, left = with_equality_deletes(mrhost.folder)
    assert ids(mrhost, TABLE) == ids(mrhost, TABLE, "--jail") == left
    assert mrhost.run("--input", TABLE, "--columns", "paid").stdout.count(b"\n") == len(left)


def test_an_unpartitioned_equality_delete_applies_to_every_partition(mrhost):
    table = iceberg(mrhost.folder)
    with table.update_spec() as spec:
        spec.add_identity("paid")
    table.append(sales(range(6)))
    with table.update_spec() as spec:
        spec.remove_field("paid")
    table.append(sales([6, 7]))
    geo, zip_code = (table.schema().find_field(name).field_id for name in ("geo", "geo.zip"))
    inner = pa.field("zip", pa.int32(), metadata={"PARQUET:field_id": str(zip_code)})
    keys = pa.table({"geo": pa.array([{"zip": 1}, {"zip": 7}, {"zip": None}], pa.struct([inner]))})
    add_deletes(table, with_ids(keys, [geo]), equality_ids=[zip_code])
    assert ids(mrhost, TABLE) == [2, 3, 5, 6]


@pytest.mark.parametrize("transform", ["year", "month", "day", "hour", None])
def test_a_filter_passes_over_files_without_opening_them(mrhost, transform):
    statistics = {"write.metadata.metrics.default": "none" if transform else "full"}
    table = iceberg(mrhost.folder, **statistics)
    if transform:
        with table.update_spec() as spec:
            spec.add_field("at", transform)
    table.append(sales([0, 364]))
    table.append(sales([800]))
    for path in data_files(table):
        local(path).unlink()
    table.append(sales([365, 729]))
    year = "\"at\" >= '2027-01-01' and \"at\" < '2028-01-01'"
    others = ["id between 365 and 729", "price between 91.25 and 190", "geo.zip in (365, 729)"]
    for condition in [year] if transform else [year, *others]:
        assert ids(mrhost, TABLE, "--where", condition) == [365, 729]


def test_doubt_and_what_is_not_handled_are_refused(mrhost):
    table = iceberg(mrhost.folder)
    table.append(sales([1]))
    current = local(table.metadata_location)
    rival = shutil.copy(current, current.with_name("00001-rival.metadata.json"))
    assert "the metadata file that the catalog names" in error(mrhost, "--input", TABLE)
    assert ids(mrhost, rival) == [1]
    mrhost.write(f"{TABLE}/metadata/version-hint.text", current.name.split(".")[0])
    assert ids(mrhost, TABLE) == [1]
    add_deletes(table, positions(("a", 0)), file_format="ORC")
    assert "uses files of ORC" in error(mrhost, "--input", TABLE)
    edit(table, lambda metadata: metadata.update({"format-version": 4}))
    assert "uses format version 4" in error(mrhost, "--input", TABLE)
    current.write_text('{"format-version": 2, "loc')
    assert f"{current.name} is malformed" in error(mrhost, "--input", TABLE)
