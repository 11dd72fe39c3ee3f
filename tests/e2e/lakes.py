"""Makes Delta and Iceberg tables, and adds by their specifications what the libraries cannot."""

import io
import json
import re
import string
import struct
import uuid
import zlib
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyroaring import BitMap64

AS_ROWS = ["--reducers", 0, "--output-rows"]
SALES = pa.schema(
    [
        ("id", pa.int64()),
        ("land", pa.string()),
        ("day", pa.date32()),
        ("at", pa.timestamp("us", "UTC")),
        ("price", pa.decimal128(9, 2)),
        ("weight", pa.float64()),
        ("paid", pa.bool_()),
        ("tags", pa.list_(pa.string())),
        ("geo", pa.struct([("city", pa.string()), ("zip", pa.int32())])),
    ]
)


def sales(ids):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    rows = [
        {
            "id": n,
            "land": ["de", "a/b %20=é", None][n % 3],
            "day": date(2026, 1, 1) + timedelta(n // 10),
            "at": start + timedelta(days=n, microseconds=n),
            "price": Decimal(n) / 4,
            "weight": n / 8,
            "paid": n % 2 == 0,
            "tags": ["x"] * (n % 3),
            "geo": {"city": f"c{n}", "zip": n} if n % 4 else None,
        }
        for n in ids
    ]
    return pa.Table.from_pylist(rows, SALES)


def by_id(table):
    return sorted(table.to_pylist(), key=lambda row: row["id"])


def read(mrhost, table, *flags):
    """The rows that a job gets, sorted by their ids."""
    output = ["--output-format", "parquet", "--output", "read", "--overwrite"]
    mrhost.run("--input", table, *AS_ROWS, *output, *flags)
    parts = sorted((mrhost.folder / "read").glob("part-*"))
    return sorted(
        (row for part in parts for row in pq.read_table(part).to_pylist()),
        key=lambda row: row["id"],
    )


def ids(mrhost, table, *flags, **options):
    job = mrhost.run("--input", table, "--columns", "id", *AS_ROWS, *flags, **options)
    return sorted(map(int, job.stdout.split()))


def files_of(folder, name):
    """The table's files, for a store's `write`."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return {f"{name}/{path.relative_to(folder)}": path.read_bytes() for path in found}


def log_file(table, version, ending="json"):
    return table / "_delta_log" / f"{version:020}.{ending}"


def actions(table, version, kind):
    lines = log_file(table, version).read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def commit(table, version, *actions, ending="json"):
    path = log_file(table, version, ending)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(action) + "\n" for action in actions))


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": {**versions, "readerFeatures": features, "writerFeatures": features}}


def z85(data):
    alphabet = string.digits + string.ascii_letters + ".-:+=^!/*?&<>()[]{}@%$#"
    words = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    return "".join(
        alphabet[word // 85**place % 85] for (word,) in words for place in range(4, -1, -1)
    )


def deletion_vector(table, storage, rows):
    """Stores a deletion vector as `storage` says, and gives its descriptor."""
    vector = struct.pack("<I", 1681511377) + BitMap64(rows).serialize()
    known = {"storageType": storage, "sizeInBytes": len(vector), "cardinality": len(rows)}
    if storage == "i":
        return {**known, "pathOrInlineDv": z85(vector)}
    name = uuid.uuid4()
    path = table / f"ab/deletion_vector_{name}.bin"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"\1" + framed(vector))
    place = "ab" + z85(name.bytes) if storage == "u" else path.as_uri()
    return {**known, "pathOrInlineDv": place, "offset": 1}


def framed(vector):
    return struct.pack(">I", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))


def delete_by_vector(table, version, add, storage, rows):
    """Commits a new deletion vector for the file `add`, and gives its new action."""
    new = {**add, "deletionVector": deletion_vector(table, storage, rows)}
    remove = {key: add.get(key) for key in ("path", "deletionVector", "dataChange")}
    commit(table, version, protocol("deletionVectors"), {"add": new}, {"remove": remove})
    return new


def iceberg(folder, schema=SALES, **properties):
    """A new table, whose folder is lake/db/t."""
    catalog = SqlCatalog(
        "tests", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}/lake"
    )
    catalog.create_namespace("db")
    return catalog.create_table("db.t", schema, f"file://{folder}/lake/db/t", properties=properties)


def local(uri):
    return Path(uri.removeprefix("file://"))


def with_ids(table, field_ids):
    fields = zip(table.schema, field_ids, strict=True)
    return table.cast(
        pa.schema([field.with_metadata({"PARQUET:field_id": str(n)}) for field, n in fields])
    )


def positions(*pairs):
    paths, numbers = zip(*sorted(pairs), strict=True)
    return with_ids(pa.table({"file_path": paths, "pos": numbers}), [2147483546, 2147483545])


def read_avro(uri):
    reader = fastavro.reader(io.BytesIO(local(uri).read_bytes()))
    return reader.metadata, list(reader)


def write_avro(uri, metadata, records):
    own = {key: value for key, value in metadata.items() if not key.startswith("avro.")}
    with local(uri).open("wb") as file:
        fastavro.writer(file, json.loads(metadata["avro.schema"]), records, metadata=own)


def add_deletes(table, rows, partition=None, equality_ids=None, **more):
    """Commits a delete file to an Iceberg table, as the next snapshot."""
    metadata = json.loads(local(table.metadata_location).read_text())
    parent, name = metadata["snapshots"][-1], uuid.uuid4()
    number = metadata["last-sequence-number"] + 1
    path, manifest, listing = (
        f"{table.location()}/{file}"
        for file in (f"data/{name}.parquet", f"metadata/{name}.avro", f"metadata/snap-{name}.avro")
    )
    pq.write_table(rows, local(path))
    list_header, manifests = read_avro(parent["manifest-list"])
    header, _ = read_avro(manifests[0]["manifest_path"])
    file = {
        "content": 2 if equality_ids else 1,
        "file_path": path,
        "file_format": "PARQUET",
        "partition": partition or {},
        "record_count": len(rows),
        "file_size_in_bytes": local(path).stat().st_size,
        "equality_ids": equality_ids,
        **more,
    }
    entry = {"status": 1, "snapshot_id": number, "data_file": file}
    # The specification has int for an equality ID, where pyiceberg's schema has long.
    schema = re.sub(r'("element-id": 136, "items": )"long"', r'\1"int"', header["avro.schema"])
    write_avro(manifest, {**header, "avro.schema": schema, "content": "deletes"}, [entry])
    listed = {
        **manifests[0],
        "manifest_path": manifest,
        "manifest_length": local(manifest).stat().st_size,
        "content": 1,
        "sequence_number": number,
        "min_sequence_number": number,
        "added_snapshot_id": number,
        "partitions": None,
    }
    write_avro(listing, list_header, [*manifests, listed])
    snapshot = {
        **parent,
        "snapshot-id": number,
        "parent-snapshot-id": parent["snapshot-id"],
        "sequence-number": number,
        "manifest-list": listing,
    }
    metadata["snapshots"].append(snapshot)
    metadata["last-sequence-number"] = metadata["current-snapshot-id"] = number
    metadata["refs"]["main"]["snapshot-id"] = number
    logged = {"snapshot-id": number, "timestamp-ms": parent["timestamp-ms"]}
    metadata["snapshot-log"].append(logged)
    local(table.metadata_location).write_text(json.dumps(metadata))
    table.refresh()


def with_equality_deletes(folder):
    """An Iceberg table with deletes by value, and the ids that are left in it."""
    table = iceberg(folder)
    with table.update_spec() as spec:
        spec.add_identity("paid")
    table.append(sales(range(20)))
    # The odd id is in the other partition, so it stays.
    add_deletes(table, with_ids(pa.table({"id": [2, 3, 4]}), [1]), {"paid": True}, [1])
    pairs = pa.table({"land": [None, "de"], "day": [date(2026, 1, 1), date(2026, 1, 2)]})
    add_deletes(table, with_ids(pairs, [2, 3]), {"paid": False}, [2, 3])
    # A row that is written after a delete is not deleted by it.
    table.append(sales([4]))
    with table.update_schema() as schema:
        schema.rename_column("day", "date").delete_column("land")
    return table, [n for n in range(20) if n not in (2, 5, 15)]


def write_both(folder):
    """Writes a table of each format with deleted rows, and gives the ids that are left in each."""
    write_deltalake(folder / "delta", sales(range(5)), partition_by=["day"])
    delete_by_vector(folder / "delta", 1, actions(folder / "delta", 0, "add")[0], "u", [1, 4])
    return {"delta": [0, 2, 3], "lake/db/t": with_equality_deletes(folder)[1]}
