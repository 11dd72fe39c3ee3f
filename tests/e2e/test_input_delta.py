"""Delta tables, which deltalake writes and judges."""

import json
import random
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from e2e.checks import assert_harmless, error
from e2e.lakes import (
    AS_ROWS,
    actions,
    by_id,
    commit,
    delete_by_vector,
    ids,
    log_file,
    protocol,
    read,
    sales,
)


@pytest.fixture
def table(mrhost):
    return mrhost.folder / "t"


def judged(table, version=None):
    query = QueryBuilder().register("t", DeltaTable(table, version=version))
    return by_id(pa.table(query.execute("select * from t").read_all()))


def history(table):
    """Writes the versions 0 to 4."""
    write_deltalake(table, sales(range(20)), partition_by=["land", "day"])
    write_deltalake(table, sales(range(20, 30)), mode="append")
    DeltaTable(table).delete("id % 4 = 1")
    wider = sales(range(30, 33)).append_column("note", pa.array(["a", None, "c"]))
    write_deltalake(table, wider, mode="append", schema_mode="merge")
    DeltaTable(table).update(new_values={"weight": -1.0}, predicate="id < 5")


@pytest.mark.parametrize("flags", [[], ["--jail"]])
def test_every_version_has_its_rows(mrhost, table, flags):
    history(table)
    assert read(mrhost, "t", *flags) == judged(table)
    for version in range(4):
        assert read(mrhost, "t", "--table-version", version, *flags) == judged(table, version)


def test_a_table_needs_no_flag_and_takes_those_of_rows(mrhost, table):
    write_deltalake(table, sales([3]).select(["id", "land", "day"]), partition_by=["day"])
    assert mrhost.run("--input", "t").stdout == b"0\t3\tde\t2026-01-01\n"
    schema = ["--input-schema", "DAY:text,id:float,more:int?"]
    assert mrhost.run("--input", "t/", *schema).stdout == b"0\t2026-01-01\t3.0\t\\N\n"
    assert ids(mrhost, "t", "--input", "t", "--input-format", "parquet") == [3, 3]
    assert "leave --input-format out" in error(
        mrhost, "--input", "t", "--input-format", "csv", code=2
    )
    assert "--where" in error(mrhost, "--input", "t", "--exclude", "day=*", code=2)
    assert "from 0 to 0" in error(mrhost, "--input", "t", "--table-version", 1)
    plain = mrhost.write("plain.txt", "a")
    assert "different kinds" in error(mrhost, "--input", "t", "--input", plain, code=2)
    assert "Delta or Iceberg" in error(mrhost, "--input", plain, "--table-version", 0, code=2)


def test_partition_values_have_their_columns_types(mrhost, table):
    values = {
        "text": "007",
        "small": pa.scalar(-3, pa.int8()),
        "float": 0.1,
        "truth": False,
        "price": Decimal("12.50"),
        "day": date(1969, 12, 31),
        "local": datetime(2026, 3, 1, 1, 2, 3, 456789),
        "moment": datetime(2026, 3, 1, 23, tzinfo=UTC),
    }
    rows = pa.table({"id": [0, 1], **{name: [value, None] for name, value in values.items()}})
    write_deltalake(table, rows, partition_by=list(values))
    assert read(mrhost, "t") == rows.to_pylist()


@pytest.mark.parametrize("kind", ["single", "parts", "sidecars", "json"])
def test_a_checkpoint_stands_for_the_commits_before_it(mrhost, table, kind):
    history(table)
    expected = judged(table)
    DeltaTable(table, version=3).create_checkpoint()
    single = log_file(table, 3, "checkpoint.parquet")
    rows = pq.read_table(single)
    is_add = rows["add"].is_valid()
    adds, others = rows.filter(is_add), rows.filter(pa.compute.invert(is_add))
    unique = "checkpoint.3a0d65cd-4056-49b8-937b-95f9e3ee90e5"
    if kind == "parts":
        for number, part in enumerate([adds[:2], others, adds[2:]], 1):
            pq.write_table(part, log_file(table, 3, f"checkpoint.{number:010}.{3:010}.parquet"))
    elif kind != "single":
        (table / "_delta_log/_sidecars").mkdir()
        pq.write_table(adds.select(["add"]), table / "_delta_log/_sidecars/a b.parquet")
        lines = [{"sidecar": {"path": "a%20b.parquet"}}, protocol("v2Checkpoint")]
        lines.append({"metaData": actions(table, 3, "metaData")[0]})
        commit(table, 3, *lines, ending=f"{unique}.json")
        if kind == "sidecars":
            as_json = log_file(table, 3, f"{unique}.json")
            target = log_file(table, 3, f"{unique}.parquet")
            duckdb.sql(f"copy (from read_json('{as_json}')) to '{target}'")
            as_json.unlink()
    if kind != "single":
        single.unlink()
    # A checkpoint that lacks a part does not count.
    pq.write_table(others, log_file(table, 4, f"checkpoint.{1:010}.{2:010}.parquet"))
    for version in range(4):
        log_file(table, version).unlink()
    assert read(mrhost, "t") == expected
    assert "from 3 to 4" in error(mrhost, "--input", "t", "--table-version", 2)


@pytest.mark.parametrize("storage", ["u", "p", "i"])
def test_a_deletion_vector_hides_its_rows(mrhost, table, storage):
    write_deltalake(table, pa.table({"id": range(9000)}))
    (add,) = actions(table, 0, "add")
    pq.write_table(pa.table({"id": range(9000)}), table / add["path"], row_group_size=2500)
    add["size"] = (table / add["path"]).stat().st_size
    gone = {*random.Random(1).sample(range(9000), 300), *range(2000, 7600)}
    add = delete_by_vector(table, 1, add, storage, [0, 8999])
    delete_by_vector(table, 2, add, storage, gone)
    left = sorted({*range(9000)} - gone)
    assert [row["id"] for row in judged(table)] == left
    assert ids(mrhost, "t") == ids(mrhost, "t", "--jail", "--spread") == left
    assert ids(mrhost, "t", "--table-version", 1, "--limit", 2) == [1, 2]
    assert ids(mrhost, "t", "--where", "id > 7000") == [n for n in left if n > 7000]


def test_a_damaged_deletion_vector_fails_the_job(mrhost, table):
    write_deltalake(table, sales(range(5)))
    delete_by_vector(table, 1, actions(table, 0, "add")[0], "u", [1])
    (stored,) = table.glob("ab/*")
    sound = stored.read_bytes()
    for damaged, cause in [(sound[:-5] + b"\7" + sound[-4:], "checksum"), (sound[:-9], "the end")]:
        stored.write_bytes(damaged)
        assert cause in error(mrhost, "--input", "t", "--skip-bad-records", 9)


def field(name, number, kind):
    mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"c{number}"}
    return {"name": name, "type": kind, "nullable": True, "metadata": mapping}


def struct(*fields):
    return {"type": "struct", "fields": fields}


def create(table, schema, rows, features, partition=None, **configuration):
    table.mkdir()
    pq.write_table(rows, table / "a.parquet")
    metadata = {
        "id": "1",
        "format": {"provider": "parquet"},
        "schemaString": json.dumps(schema),
        "partitionColumns": list(partition or ()),
        "configuration": configuration,
    }
    add = {"path": "a.parquet", "partitionValues": dict((partition or {}).values())}
    commit(table, 0, protocol(*features), {"metaData": metadata}, {"add": add})


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_are_found_at_any_depth(mrhost, table, mode):
    def stored(number, kind):
        name = f"c{number}" if mode == "name" else f"other{number}"
        return pa.field(name, kind, metadata={"PARQUET:field_id": str(number)})

    inner = pa.struct([stored(5, pa.int32()), stored(6, pa.string())])
    columns = [stored(1, pa.int32()), stored(2, pa.string()), stored(3, pa.list_(inner))]
    columns += [stored(4, pa.map_(pa.string(), inner)), stored(9, pa.float32())]
    values = [[1], ["dropped"], [[(5, "old"), None]], [[("k", (6, "old"))]], [0.1]]
    # The fields 2 and 6 were dropped, and new ones have the names that those are stored by.
    item = struct(field("n", 5, "long"), field("c6", 7, "string"))
    schema = struct(
        field("id", 1, "long"),
        field("c2", 8, "string"),
        field("list", 3, {"type": "array", "elementType": item, "containsNull": True}),
        field("map", 4, {"type": "map", "keyType": "string", "valueType": item}),
        field("widened", 9, "double"),
        field("part", 10, "integer"),
    )
    rows = pa.table(values, pa.schema(columns))
    settings = {"delta.columnMapping.mode": mode}
    create(
        table, schema, rows, ["columnMapping", "typeWidening"], {"part": ("c10", "7")}, **settings
    )
    assert read(mrhost, "t", "--where", "id = 1 and c2 is null and part = 7") == [
        {
            "id": 1,
            "c2": None,
            "list": [{"n": 5, "c6": None}, None],
            "map": [("k", {"n": 6, "c6": None})],
            "widened": 0.10000000149011612,
            "part": 7,
        }
    ]


def test_what_is_not_handled_is_refused_by_name(mrhost, table):
    schema = struct(field("id", 1, "long"), field("v", 2, "variant"))
    create(table, schema, pa.table({"id": [1]}), ["variantType"])
    assert "column v has the type variant" in error(mrhost, "--input", "t")
    assert ids(mrhost, "t") == [1]
    commit(table, 1, protocol("catalogManaged"))
    assert "the feature catalogManaged" in error(mrhost, "--input", "t")
    commit(table, 1, {"protocol": {"minReaderVersion": 4, "minWriterVersion": 7}})
    assert "reader version 4" in error(mrhost, "--input", "t")


def test_a_damaged_log_is_named(mrhost, table):
    write_deltalake(table, sales([1]), partition_by=["day"])
    (add,) = actions(table, 0, "add")
    for text, cause in [
        ('{"add": {"path": "a', "00000000000000000001.json"),
        ('{"add": {"path": 1}}', "malformed"),
        (json.dumps({"add": {**add, "partitionValues": {"day": "\x1b[2J"}}}), "the column day"),
        (json.dumps({"add": {**add, "path": "gone.parquet"}}), "VACUUM"),
    ]:
        log_file(table, 1).write_text(text)
        message = error(mrhost, "--input", "t", "--skip-bad-records", 9)
        assert cause in message
        assert_harmless(message)
    log_file(table, 1).rename(log_file(table, 2))
    assert "version 1 is missing" in error(mrhost, "--input", "t")


def test_a_log_names_no_file_outside_the_table_unless_allowed(mrhost, table):
    write_deltalake(table, sales([1]))
    outside = mrhost.folder / "t2/b.parquet"
    outside.parent.mkdir()
    pq.write_table(sales([2]), outside)
    for path in ["../t2/b.parquet", "%2E%2E/t2/b.parquet", str(outside), outside.as_uri()]:
        commit(table, 1, {"add": {"path": path}})
        message = error(mrhost, "--input", "t")
        assert "outside its folder" in message
    assert f"--allow-table-path {outside.parent}" in message
    assert ids(mrhost, "t", "--allow-table-path", "t2", "--jail") == [1, 2]


@pytest.mark.parametrize(
    "condition",
    [
        "day = '2026-01-02'",
        "id between 10 and 19",
        "geo.zip between 10 and 19",
        "at >= '2026-01-20 00:00:00.000019' and at < '2026-01-21'",
        "price between 2.5 and 4.75",
        "weight < 2.4 and day > '2026-01-01'",
    ],
)
def test_a_filter_passes_over_files_without_opening_them(mrhost, table, condition):
    rows = sales(range(30))
    write_deltalake(table, rows, partition_by=["day"])
    for day in "01", "03":
        shutil.rmtree(table / f"day=2026-01-{day}")
    judge = duckdb.connect()
    judge.sql("set timezone = 'UTC'")
    condition = condition.replace("at ", '"at" ')
    expected = judge.sql(f"select id from rows where {condition} order by id").fetchall()
    assert ids(mrhost, "t", "--where", condition) == [n for (n,) in expected] != []


@pytest.mark.parametrize("flags", [[], ["--jail"]])
@pytest.mark.parametrize("condition", ["day = '2027-01-01'", "geo.zip > 99"])
def test_a_filter_that_passes_over_every_file_leaves_the_columns(mrhost, table, condition, flags):
    rows = sales(range(5))
    write_deltalake(table, rows, partition_by=["day"])
    mrhost.run("--input", "t", "--where", condition, "--output", "none.parquet", *flags)
    found = pq.read_table(mrhost.folder / "none.parquet")
    assert (found.num_rows, found.column_names) == (0, rows.column_names)
    assert ids(mrhost, "t", "--where", condition, *flags) == []


def test_incremental_maps_only_what_the_table_has_gained_or_changed(mrhost, table):
    def run():
        job = ["--input", "t", "--columns", "id", *AS_ROWS, "--incremental", "kept"]
        report = mrhost.report(*job, "--output", "out", "--overwrite")
        found = b"".join(path.read_bytes() for path in (mrhost.folder / "out").glob("part-*"))
        return report["incremental"]["reused_tasks"], sorted(map(int, found.split()))

    write_deltalake(table, sales(range(20)), partition_by=["day"])
    assert run() == (0, [*range(20)])
    write_deltalake(table, sales([20, 21]), mode="append")
    assert run() == (2, [*range(22)])
    delete_by_vector(table, 2, actions(table, 1, "add")[0], "i", [1])
    assert run() == (2, [*range(21)])


def test_resume_sees_a_version_that_changes_no_file(mrhost, table):
    def run():
        report = mrhost.report("--job", "job.toml", "--resume", "--output", "out", "--overwrite")
        return report["steps"][0]["reused"], report["counters"]["mrhost"]["REDUCE_OUTPUT_RECORDS"]

    mrhost.write("job.toml", 'input = "t"\n[[step]]\nreducers = 0\n[[step]]\n')
    write_deltalake(table, sales(range(3)))
    assert [run(), run()] == [(False, 3), (True, 3)]
    delete_by_vector(table, 1, actions(table, 0, "add")[0], "i", [1])
    assert run() == (False, 2)
