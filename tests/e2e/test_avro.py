"""Avro in and out, with fastavro as the judge."""

import datetime as dt
import io
import uuid
import zipfile
from decimal import Decimal

import fastavro
import pyarrow.parquet as pq
import pytest
from e2e.checks import MAP_ONLY, error, printed, source
from e2e.rows import as_columns, as_text, converted, reading


def record(name="Row", /, **fields):
    fields = [{"name": name, "type": kind} for name, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def logical(of, name, /, **more):
    return {"type": of, "logicalType": name, **more}


def save(mrhost, name, schema, rows, **options):
    content = io.BytesIO()
    fastavro.writer(content, schema, rows, **options)
    return mrhost.write(name, content.getvalue())


def load(paths):
    return [row for path in paths for row in fastavro.reader(io.BytesIO(path.read_bytes()))]


WORDS = record(n="long", word="string")
ROWS = [{"n": n * n - 500, "word": f"wörd {n}"} for n in range(1000)]
SCHEMA = record(
    ok="boolean",
    small="int",
    single="float",
    x=["null", "double"],
    raw="bytes",
    suit={"type": "enum", "name": "Suit", "namespace": "cards", "symbols": ["RED", "BLACK"]},
    other=["cards.Suit", "null"],
    day=logical("int", "date"),
    utc=logical("long", "timestamp-millis"),
    at=logical("long", "local-timestamp-micros"),
    paid=logical("bytes", "decimal", precision=12, scale=2),
    big=logical("fixed", "decimal", name="Big", size=16, precision=38),
    tags={"type": "array", "items": ["null", "string"]},
    counts={"type": "map", "values": "long"},
    geo=["null", record("Geo", city="string")],
)
ROW = {
    "ok": True,
    "small": -(2**31),
    "single": 0.5,
    "x": None,
    "raw": b"\xff\x00",
    "suit": "BLACK",
    "other": "RED",
    "day": dt.date(1969, 12, 31),
    "utc": dt.datetime(2024, 3, 1, 12, 0, 0, 5000, dt.UTC),
    "at": dt.datetime(2024, 3, 1, 0, 0, 0, 1),
    "paid": Decimal("-1.28"),
    "big": Decimal(10**38 - 1),
    "tags": ["a", None],
    "counts": {"k": -(2**63)},
    "geo": {"city": "Köln"},
}
OTHER = ROW | {
    "x": 1e300,
    "other": None,
    "paid": Decimal("1.28"),
    "tags": [],
    "counts": {},
    "geo": None,
}


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz", "lz4"])
def test_every_codec_is_read_and_split_at_sync_marks(mrhost, codec):
    save(mrhost, "in.avro", WORDS, ROWS, codec=codec, sync_interval=900)
    splits = ["--max-split-size", 700]
    assert as_text(mrhost, "in.avro", "avro", *splits) == ROWS
    assert len(converted(mrhost, "in.avro", "avro", "auto", "avro", *splits)) > 4
    assert load(sorted(mrhost.folder.glob("out/part-*"))) == ROWS


def test_every_type_is_read_as_json_text(mrhost):
    save(mrhost, "in.avro", SCHEMA, [ROW])
    spelled = {
        "raw": "/wA=",
        "day": "1969-12-31",
        "utc": "2024-03-01T12:00:00.005Z",
        "at": "2024-03-01T00:00:00.000001",
        "paid": -1.28,
    }
    assert as_text(mrhost, "in.avro", "avro") == [ROW | spelled]


def test_every_type_is_read_into_columns_and_written_again(mrhost):
    save(mrhost, "in.avro", SCHEMA, [ROW, OTHER])
    (part,) = converted(mrhost, "in.avro", "avro", "auto", "parquet")
    assert pq.read_table(part).to_pylist(maps_as_pydicts="strict") == [ROW, OTHER]
    assert load(converted(mrhost, "in.avro", "avro", "auto", "avro")) == [ROW, OTHER]
    rows = as_columns(mrhost, "in.avro", "avro", "geo:struct<zip:int?>?,small:float,new:text?")
    assert rows[0] == {"geo": {"zip": None}, "small": -(2.0**31), "new": None}


def test_times_and_uuids_are_text(mrhost):
    schema = record(clock=logical("int", "time-millis"), id=logical("string", "uuid"))
    save(mrhost, "in.avro", schema, [{"clock": dt.time(9, 30), "id": uuid.UUID(int=1)}])
    expected = [{"clock": "09:30:00", "id": str(uuid.UUID(int=1))}]
    assert as_text(mrhost, "in.avro", "avro") == expected
    assert as_columns(mrhost, "in.avro", "avro", "auto") == expected


def test_a_union_gives_its_branch_and_a_bad_one_can_be_skipped(mrhost):
    rows = [{"v": 1}, {"v": "two"}, {"v": 3}]
    save(mrhost, "in.avro", record(v=["long", "string"]), rows)
    assert as_text(mrhost, "in.avro", "avro") == rows
    assert "column v is both integer and text" in error(mrhost, *reading("in.avro", "avro", "auto"))
    message = error(mrhost, *reading("in.avro", "avro", "v:int"))
    assert "in.avro, byte " in message and 'column v is "two"' in message
    assert as_columns(mrhost, "in.avro", "avro", "v:int", "--skip-bad-records", 1) == rows[::2]


def test_a_type_may_contain_itself(mrhost):
    rows = [{"n": 1, "next": {"n": 2, "next": None}}]
    save(mrhost, "in.avro", record(n="int", next=["null", "Row"]), rows)
    assert as_text(mrhost, "in.avro", "avro") == rows
    assert as_columns(mrhost, "in.avro", "avro", "next:struct<n:int>") == [{"next": {"n": 2}}]
    assert "contains itself" in error(mrhost, *reading("in.avro", "avro", "auto"))


def test_values_that_are_not_records(mrhost):
    save(mrhost, "in.avro", "string", ["a"])
    assert as_text(mrhost, "in.avro", "avro") == ["a"]
    assert as_columns(mrhost, "in.avro", "avro", "auto") == [{"value": "a"}]


def test_folders_archives_and_files_that_differ(mrhost):
    first = save(mrhost, "t/land=de/1.avro", WORDS, ROWS[:1], codec="deflate")
    save(mrhost, "t/land=fr/2.avro", record(n="int"), [{"n": 2}])
    mrhost.write("t/land=fr/empty.avro", "")
    expected = [ROWS[0] | {"land": "de"}, {"n": 2, "land": "fr"}]
    assert as_text(mrhost, "t", "avro") == expected
    assert as_columns(mrhost, "t", "avro", "auto") == [{"word": None} | row for row in expected]
    with zipfile.ZipFile(mrhost.folder / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(first, "land=de/1.avro")
    assert as_columns(mrhost, "t.zip", "avro", "auto") == expected[:1]


def test_a_wrong_format_or_a_damaged_file_is_named(mrhost):
    path = save(mrhost, "in.avro", WORDS, ROWS, codec="snappy")
    assert "--input-format avro" in error(mrhost, "--input", "in.avro")
    assert "it looks like text" in error(mrhost, *source(mrhost), "--input-format", "avro")
    content = path.read_bytes()
    for damaged in [content[:-1], content[:-17] + bytes([content[-17] ^ 1]) + content[-16:]]:
        path.write_bytes(damaged)
        message = error(mrhost, *reading("in.avro", "avro"), "--skip-bad-records", 5)
        assert "cannot read in.avro as Avro, at byte " in message


def test_a_block_may_not_expand_past_the_limit(mrhost):
    save(mrhost, "in.avro", record(raw="bytes"), [{"raw": bytes(3 << 20)}], codec="deflate")
    flags = [*reading("in.avro", "avro", "auto"), "--max-expansion", 2]
    assert "raise --max-expansion" in error(mrhost, *flags)


@pytest.mark.parametrize(
    ("flag", "codec"),
    [
        ("gzip", "deflate"),
        ("snappy", "snappy"),
        ("zstd", "zstandard"),
        ("bzip2", "bzip2"),
        ("xz", "xz"),
    ],
)
def test_output_is_compressed_inside_and_always_the_same(mrhost, flag, codec):
    rows = [row | {"word": row["word"] * 50} for row in ROWS]
    save(mrhost, "in.avro", WORDS, rows)
    contents = set()
    for threads in [1, 2]:
        flags = ["--compress", flag, "--threads", threads]
        (part,) = converted(mrhost, "in.avro", "avro", "auto", "avro", *flags)
        contents.add(part.read_bytes())
    (content,) = contents
    assert part.name == "part-m-00000.avro" and load([part]) == rows
    blocks = list(fastavro.block_reader(io.BytesIO(content)))
    assert len(blocks) > 1 and blocks[0].codec == codec


def test_output_of_keys_and_values_and_of_nothing(mrhost):
    output = ["--output-format", "avro", "--output", "out", "--reducers", 3]
    mrhost.run(*source(mrhost, ["a"]), *output)
    parts = sorted(mrhost.folder.glob("out/part-*"))
    assert len(parts) == 3 and load(parts) == [{"key": 0, "value": "a"}]
    assert len(printed(mrhost, *reading("out", "avro", "auto"), *MAP_ONLY)) == 1


def test_output_refuses_what_avro_cannot_hold(mrhost):
    flags = [*source(mrhost), "--output-format", "avro"]
    message = error(mrhost, *flags, "--output-schema", "n:int,unit price:text", code=None)
    assert 'Avro cannot hold a field named "unit price"' in message
    assert "--compress takes" in error(mrhost, *flags, "--compress", "lz4", code=2)
    mrhost.write("in.txt", b"caf\xe9\n")
    assert "is not UTF-8" in error(mrhost, *flags)
