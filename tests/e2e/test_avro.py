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
    branches = [(1, None), (None, "two"), (3, None)]
    expected = [{"v": {"long": number, "string": word}} for number, word in branches]
    assert as_columns(mrhost, "in.avro", "avro", "auto") == expected
    assert as_columns(mrhost, "in.avro", "avro", "v:text") == [{"v": str(it["v"])} for it in rows]
    message = error(mrhost, *reading("in.avro", "avro", "v:int"))
    assert "in.avro, byte " in message and 'column v is "two"' in message
    assert as_columns(mrhost, "in.avro", "avro", "v:int", "--skip-bad-records", 1) == rows[::2]


def test_a_union_of_records_keeps_its_branch(mrhost):
    opened, closed = record("bank.Opened", acct="long"), record("bank.Closed", acct="long")
    events = [("bank.Opened", {"acct": 5}), ("bank.Closed", {"acct": 6}), ("Ping", {}), None]
    schema = record(what=["null", opened, closed, record("Ping")])
    save(mrhost, "in.avro", schema, [{"what": event} for event in events])

    def read(schema):
        return [row["what"] for row in as_columns(mrhost, "in.avro", "avro", schema)]

    named = [{"Opened": {"acct": 5}}, {"Closed": {"acct": 6}}, {"Ping": {}}]
    assert as_text(mrhost, "in.avro", "avro") == [{"what": it} for it in [*named, None]]
    nulls = dict.fromkeys(["Opened", "Closed", "Ping"])
    assert read("auto") == [nulls | named[0], nulls | named[1], nulls | {"Ping": True}, None]
    only_closed = [{"Closed": None}, named[1], {"Closed": None}, None]
    assert read("what:struct<Closed:struct<acct:int>?>?") == only_closed
    assert read("what:struct<acct:int?>?") == [{"acct": 5}, {"acct": 6}, {"acct": None}, None]


@pytest.mark.parametrize("is_optional", [False, True])
def test_a_record_that_has_become_a_branch_is_read_as_that(mrhost, is_optional):
    def events(of):
        return record(all={"type": "array", "items": of})

    opened, closed = record("Opened", acct="long"), record("Closed", acct="long")
    old = events(["null", opened] if is_optional else opened)
    save(mrhost, "t/1.avro", old, [{"all": [{"acct": 1}]}])
    save(mrhost, "t/2.avro", events([opened, closed]), [{"all": [("Closed", {"acct": 2})]}])
    assert as_columns(mrhost, "t", "avro", "auto") == [
        {"all": [{"Opened": {"acct": 1}, "Closed": None}]},
        {"all": [{"Opened": None, "Closed": {"acct": 2}}]},
    ]


def test_branches_of_one_short_name_are_numbered(mrhost):
    schema = record(v=["null", record("v1.Event", n="int"), record("v2.Event", n="int")])
    save(mrhost, "in.avro", schema, [{"v": ("v2.Event", {"n": 1})}])
    rows = as_columns(mrhost, "in.avro", "avro", "auto")
    assert rows == [{"v": {"member0": None, "member1": {"n": 1}}}]


def evolved(schema, name, /, **attributes):
    """`schema` with these attributes on its field `name`."""
    fields = [it | attributes if it["name"] == name else it for it in schema["fields"]]
    return schema | {"fields": fields}


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_defaults_and_aliases_resolve_as_with_the_newer_schema(mrhost, names):
    def items(of):
        return {"type": "array", "items": ["null", of]}

    old = record(n="long", parts=items(record("Part", size="int")))
    part = evolved(record("Part", length="long", unit="string"), "length", aliases=["size"])
    added = {
        "cur": ("string", "EUR"),
        "rate": (["double", "null"], 1.5),
        "note": (["null", "string"], None),
        "suit": ({"type": "enum", "name": "Suit", "symbols": ["RED", "BLACK"]}, "BLACK"),
        "tags": ({"type": "map", "values": {"type": "array", "items": "int"}}, {"a": [1, -70]}),
        "geo": (record("Geo", ok="boolean"), {"ok": True}),
    }
    new = record(count="long", parts=items(evolved(part, "unit", default="cm")))
    new = evolved(new, "count", aliases=["n"])
    new["fields"] += [{"name": k, "type": of, "default": it} for k, (of, it) in added.items()]
    first = save(mrhost, f"t/{names[0]}.avro", old, [{"n": 1, "parts": [{"size": 2}, None]}])
    save(mrhost, f"t/{names[1]}.avro", new, [{"count": 2, "parts": [], "cur": "USD"}])

    def read(schema):
        rows = as_columns(mrhost, "t", "avro", schema)
        return rows if names == "ab" else rows[::-1]

    (expected,) = fastavro.reader(io.BytesIO(first.read_bytes()), new)
    assert expected["cur"] == "EUR" and expected["parts"][0] == {"length": 2, "unit": "cm"}
    assert read("auto") == [expected, expected | {"count": 2, "parts": [], "cur": "USD"}]
    assert read("count:int,cur:text") == [{"count": 1, "cur": "EUR"}, {"count": 2, "cur": "USD"}]
    assert read("n:int") == [{"n": 1}, {"n": 2}]


def test_a_field_may_be_renamed_twice(mrhost):
    for file, name, aliases in [(3, "a", []), (2, "b", ["a"]), (1, "c", ["b"])]:
        schema = evolved(record(**{name: "int"}), name, aliases=aliases, default=0)
        save(mrhost, f"t/{file}.avro", schema, [{name: file}])
    assert as_columns(mrhost, "t", "avro", "auto") == [{"c": 1}, {"c": 2}, {"c": 3}]


def test_a_default_keeps_its_logical_type_and_yields_to_a_folder(mrhost):
    new = record(day=logical("int", "date"), raw="bytes", land="string")
    for name, default in [("day", 1), ("raw", "\xff"), ("land", "none")]:
        new = evolved(new, name, default=default)
    save(mrhost, "t/land=de/old.avro", record(n="int"), [{"n": 1}])
    save(mrhost, "t/new.avro", new, [])
    expected = {"n": 1, "day": "1970-01-02", "raw": "/w==", "land": "de"}
    assert as_columns(mrhost, "t", "avro", "auto") == [expected]


@pytest.mark.parametrize(
    ("marks", "day"),
    [({"version": "2.4.8"}, 1), ({"version": "3.5.1", "legacyDateTime": ""}, 1), ({}, 6)],
)
def test_sparks_legacy_calendar(mrhost, marks, day):
    metadata = {f"org.apache.spark.{key}": it for key, it in (marks | {"timeZone": "UTC"}).items()}
    schema = record(day=["null", logical("int", "date")], at=logical("long", "timestamp-micros"))
    rows = [{"day": dt.date(1000, 1, 6), "at": dt.datetime(1000, 1, 6, tzinfo=dt.UTC)}]
    save(mrhost, "in.avro", schema, rows, metadata=metadata)
    expected = [{"day": f"1000-01-0{day}", "at": f"1000-01-0{day}T00:00:00Z"}]
    assert as_text(mrhost, "in.avro", "avro") == expected
    assert as_columns(mrhost, "in.avro", "avro", "auto") == expected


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
    assert "--input-format avro" in error(mrhost, *reading("in.avro", "text"))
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
