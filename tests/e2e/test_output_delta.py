"""--output-format delta, with deltalake as the judge."""

import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from e2e.checks import MAP_ONLY, source
from e2e.daily import (
    BY_DAY,
    DELTA,
    PARQUET,
    REPLACE,
    days,
    held_job,
    job,
    pairs,
    read,
    refusal,
    tree,
)
from guests.probes import probe

NOON = datetime(2024, 3, 1, 12, 0, 0, 1500)
SCALARS = {
    "text": ["a/b c%20=é", "z", None],
    "int": [-(2**63), 2**63 - 1, None],
    "float": [-0.5, 1e30, None],
    "bool": [False, True, None],
    "date": [date(1, 1, 1), date(9999, 12, 31), None],
    "ntz": [datetime(1969, 12, 31, 23, 59, 59, 999_999), NOON, None],
    "tz": [datetime(2000, 1, 1, tzinfo=UTC), NOON.replace(tzinfo=UTC), None],
    "decimal": pa.array([Decimal("0.50"), Decimal("12.25"), None], pa.decimal128(30, 2)),
}


@pytest.fixture
def t(mrhost):
    return mrhost.folder / "t"


def actions(t, version, name):
    lines = (t / f"_delta_log/{version:020}.json").read_text().splitlines()
    return [action[name] for action in map(json.loads, lines) if name in action]


def query(t, sql):
    """Asks deltalake's own engine, which passes over files by their statistics."""
    return pa.table(QueryBuilder().register("t", DeltaTable(t)).execute(sql).read_all()).to_pylist()


def test_every_type_and_its_statistics(mrhost, t):
    nested = {
        "bytes": [b"\xff", b"", None],
        "list": [[1, None], [], None],
        "map": pa.array([[("a", 1)], [], None], pa.map_(pa.string(), pa.int64())),
        "struct": [{"a": 1, "b": "x"}, {"a": 2, "b": None}, None],
        "nan": [1.0, float("nan"), None],
    }
    rows = pa.table({**SCALARS, **nested})
    mrhost.run(*job(mrhost, rows), *DELTA)
    assert repr(read(t).drop(["tz"]).to_pylist()) == repr(rows.drop(["tz"]).to_pylist())
    assert read(t)["tz"].to_pylist() == SCALARS["tz"]
    assert DeltaTable(t).protocol().reader_features == ["timestampNtz"]
    (add,) = actions(t, 0, "add")
    stats = json.loads(add["stats"])
    assert stats["numRecords"] == 3 and add["size"] == (t / add["path"]).stat().st_size
    assert stats["nullCount"]["struct"] == {"a": 1, "b": 2} and stats["nullCount"]["bool"] == 1
    assert stats["maxValues"] == {
        "text": "z",
        "int": 2**63 - 1,
        "float": 1e30,
        "date": "9999-12-31",
        "ntz": "2024-03-01T12:00:00.002",
        "tz": "2024-03-01T12:00:00.002Z",
        "decimal": 12.25,
        "struct": {"a": 2, "b": "x"},
    }
    assert stats["minValues"]["ntz"] == "1969-12-31T23:59:59.999"


def test_no_statistic_hides_a_row(mrhost, t):
    rng = random.Random(1)

    def rows():
        text = "".join(rng.choices("az\U0010ffffé", k=rng.choice([1, 70])))
        when = NOON.replace(microsecond=rng.randrange(3000), tzinfo=UTC)
        units = Decimal(rng.randrange(-(10 ** rng.choice([3, 20])), 1000)) / 100
        return {"text": [text], "at": [when], "n": pa.array([units], pa.decimal128(30, 2))}

    tables = [rows() for _ in range(12)]
    mrhost.run(*job(mrhost, *tables), *DELTA)
    for table in map(pa.table, tables):
        ((text, at, n),) = (row.values() for row in table.to_pylist())
        where = f"text = '{text}' and at = '{at}' and n = cast('{n}' as decimal(30, 2))"
        assert query(t, f"select count(*) as n from t where {where}") == [{"n": 1}], where


@pytest.mark.parametrize("name", SCALARS)
def test_a_partition_of_each_type_is_shared_with_deltalake(mrhost, t, name):
    def rows(*ids):
        return pa.table({"day": pa.array(SCALARS[name])[: len(ids)], "id": ids})

    mrhost.run(*job(mrhost, rows(1, 2, 3)), *DELTA, *BY_DAY)
    assert read(t).sort_by("id").to_pylist() == rows(1, 2, 3).to_pylist()
    write_deltalake(t, rows(4, 5, 6), mode="append")
    mrhost.run(*job(mrhost, rows(7, 8)), REPLACE)
    assert sorted(read(t)["id"].to_pylist()) == [3, 6, 7, 8]


def test_each_job_is_one_version_and_the_history_stays(mrhost, t):
    mrhost.run(*days(mrhost, (1, 1), (2, 2)), *DELTA, *BY_DAY)
    for mode, row in [("--append", (1, 3)), (REPLACE, (1, 4)), ("--overwrite", (3, 5))]:
        mrhost.run(*days(mrhost, row), mode)
    ids = [read(t, version)["id"].to_pylist() for version in range(4)]
    assert list(map(sorted, ids)) == [[1, 2], [1, 2, 3], [2, 4], [5]]
    table = DeltaTable(t)
    assert (table.version(), table.metadata().partition_columns) == (3, ["day"])
    assert table.protocol().min_reader_version == 1
    table.create_checkpoint()
    table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    for old in range(3):
        (t / f"_delta_log/{old:020}.json").unlink()
    mrhost.run(*days(mrhost, (3, 6)), REPLACE)
    assert pairs(t) == [(3, 6)]


def test_a_table_of_deltalake_keeps_its_types(mrhost, t):
    types = {"day": pa.int16(), "id": pa.int32(), "rates": pa.list_(pa.float32())}
    schema = pa.schema(pa.field(name, kind, name != "id") for name, kind in types.items())
    row = {"day": [1], "id": [1], "rates": [[0.5]]}
    write_deltalake(t, pa.table(row, schema), partition_by="day")
    mrhost.run(*job(mrhost, row), "--append")
    (added,) = t.rglob("part-m-*")
    assert pq.read_schema(added).types == [pa.int32(), pa.list_(pa.field("element", pa.float32()))]
    assert read(t).num_rows == 2
    for change in [{"day": [2**15]}, {"id": [2**31]}, {"id": pa.array([None], pa.int64())}]:
        message = refusal(mrhost, *job(mrhost, {**row, **change}), "--append")
        assert f"column {next(iter(change))}" in message


def test_overwrite_takes_other_columns_only_if_they_are_declared(mrhost, t):
    write_deltalake(
        t, pa.table({"id": [1]}), name="mine", configuration={"delta.appendOnly": "false"}
    )
    before = DeltaTable(t).metadata()
    flags = [*job(mrhost, {"word": ["a"]}), "--overwrite"]
    assert "no column word" in refusal(mrhost, *flags)
    mrhost.run(*flags, "--output-schema", "word:text")
    now = DeltaTable(t).metadata()
    assert (now.id, now.name, now.configuration) == (before.id, "mine", before.configuration)
    assert read(t).to_pylist() == [{"word": "a"}]
    assert read(t, 0).to_pylist() == [{"id": 1}]


def test_a_delta_table_never_gets_plain_files(mrhost):
    mrhost.run(*days(mrhost, (1, 1)), *DELTA, *BY_DAY)
    for mode in [[], ["--append"], [REPLACE], ["--overwrite"]]:
        refusal(mrhost, *days(mrhost, (2, 2)), *PARQUET, *mode, code=2)
    inside = [*job(mrhost, {"id": [2]}, output="t/day=2"), *PARQUET]
    assert "--append" in refusal(mrhost, *inside, code=2)


def test_a_folder_of_other_files_does_not_become_a_delta_table(mrhost):
    flags = days(mrhost, (1, 1))
    mrhost.run(*flags, *PARQUET, "--append")
    for mode in [[], ["--append"], ["--overwrite"]]:
        assert "not a Delta table" in refusal(mrhost, *flags, *DELTA, *mode, code=2)


def test_a_new_table_needs_the_type_of_each_column(mrhost, t):
    flags = [*source(mrhost, []), "--output", "t", *DELTA]
    assert "--output-schema" in refusal(mrhost, *flags)
    assert not t.exists()
    mrhost.run(*flags, "--output-schema", "offset:int,line:text")
    assert (read(t).column_names, read(t).num_rows) == (["offset", "line"], 0)


def amend(t, protocol=None, configuration=None, column=None):
    """Commits a change to the protocol or the metadata of a new table."""
    (metadata,) = actions(t, 0, "metaData")
    schema = json.loads(metadata["schemaString"])
    schema["fields"][1]["metadata"] = column or {}
    metadata.update(schemaString=json.dumps(schema), configuration=configuration or {})
    lines = [{"metaData": metadata}, {"protocol": {"minReaderVersion": 1, **(protocol or {})}}]
    text = "".join(json.dumps(line) + "\n" for line in lines[: 1 + bool(protocol)])
    (t / f"_delta_log/{1:020}.json").write_text(text)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"configuration": {"delta.constraints.sane": "id > 0"}}, "checkConstraints"),
        ({"configuration": {"delta.columnMapping.mode": "name"}}, "columnMapping"),
        ({"configuration": {"delta.enableInCommitTimestamps": "true"}}, "inCommitTimestamp"),
        ({"column": {"delta.generationExpression": "day + 1"}}, "generatedColumns"),
        ({"column": {"delta.identity.start": 1}}, "identityColumns"),
        ({"column": {"delta.invariants": "{}"}}, "invariants"),
        ({"protocol": {"minWriterVersion": 7, "writerFeatures": ["rowTracking"]}}, "rowTracking"),
        ({"protocol": {"minWriterVersion": 8}}, "version 8"),
    ],
)
def test_what_the_protocol_demands_is_refused_by_name(mrhost, t, change, named):
    mrhost.run(*days(mrhost, (1, 1)), *DELTA)
    amend(t, **change)
    assert named in refusal(mrhost, *days(mrhost, (2, 2)), "--append")


def test_an_append_only_table_is_only_added_to(mrhost, t):
    settings = {"partition_by": "day", "configuration": {"delta.appendOnly": "true"}}
    write_deltalake(t, pa.table({"day": [1], "id": [1]}), **settings)
    for mode in [REPLACE, "--overwrite"]:
        assert "appendOnly" in refusal(mrhost, *days(mrhost, (1, 2)), mode)
    mrhost.run(*days(mrhost, (1, 2)), "--append")
    assert pairs(t) == [(1, 1), (1, 2)]


def test_a_change_feed_shows_what_a_job_did(mrhost, t):
    settings = {"partition_by": "day", "configuration": {"delta.enableChangeDataFeed": "true"}}
    write_deltalake(t, pa.table({"day": [1, 2], "id": [1, 2]}), **settings)
    mrhost.run(*days(mrhost, (1, 3)), REPLACE)
    feed = pa.table(DeltaTable(t).load_cdf(starting_version=1).read_all()).to_pylist()
    assert sorted((row["id"], row["_change_type"]) for row in feed) == [
        (1, "delete"),
        (3, "insert"),
    ]


def test_a_file_is_removed_with_its_deletion_vector(mrhost, t):
    mrhost.run(*days(mrhost, (1, 1)), *DELTA, *BY_DAY)
    (add,) = actions(t, 0, "add")
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1}
    vector.update(sizeInBytes=34, cardinality=1)
    lines = [{"remove": {"path": add["path"], "dataChange": True}}]
    lines.append({"add": {**add, "deletionVector": vector}})
    mrhost.write(f"t/_delta_log/{1:020}.json", "\n".join(map(json.dumps, lines)))
    mrhost.run(*days(mrhost, (1, 2)), REPLACE)
    assert [action["deletionVector"] for action in actions(t, 2, "remove")] == [vector]


def test_writers_at_one_time_all_land(mrhost, t):
    same = [*days(mrhost, (0, 0)), *DELTA, *BY_DAY, "--append"]
    others = [[*days(mrhost, (n, n)), *DELTA, *BY_DAY, REPLACE] for n in range(1, 5)]
    for process in [mrhost.start("run", *flags) for flags in [same, same, *others]]:
        with process:
            assert process.wait() == 0, process.stderr.read()
    assert pairs(t) == [(0, 0), *((n, n) for n in range(5))] and DeltaTable(t).version() == 5


def test_a_change_of_the_columns_meanwhile_fails_the_job(mrhost, t):
    mrhost.run(*days(mrhost, (1, 1)), *DELTA)
    with held_job(mrhost, "--append") as finish:
        write_deltalake(t, pa.table({"word": ["a"]}), mode="overwrite", schema_mode="overwrite")
        before = {name for name in tree(t) if not name.startswith(".")}
        message, code = finish()
    assert code == 1 and "changed the columns" in message and set(tree(t)) == before


def test_a_job_may_rewrite_the_table_that_it_reads(mrhost, t):
    for row in [(1, 1), (1, 2)]:
        mrhost.run(*days(mrhost, row), *DELTA, *BY_DAY, "--append")
    mrhost.run("--input", "t", "--output-rows", "--output", "t", "--overwrite")
    assert pairs(t) == [(1, 1), (1, 2)] and len(DeltaTable(t).file_uris()) == 1


def test_named_outputs_and_skipped_records_lie_beside_the_table(mrhost, t):
    guest = [*probe(act="write-named", arg="aside"), "--skip-bad-records", 1, *MAP_ONLY]
    mrhost.run(*guest, *source(mrhost, ["a", "!fail"]), "--output", "t", *DELTA)
    assert read(t).num_rows == 1 and len(list(t.glob("_skipped-*"))) == 1
    assert pq.read_table(next(t.glob("_aside/*.parquet"))).num_rows == 1
