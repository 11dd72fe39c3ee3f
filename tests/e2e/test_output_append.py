"""--append and --overwrite-partitions on folders of files."""

import gzip
import json
import os
import shutil
from datetime import datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from e2e.checks import MAP_ONLY, as_ordinary_user, source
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
from server import wait_until
from support import example


@pytest.fixture
def t(mrhost):
    return mrhost.folder / "t"


@pytest.fixture(params=[PARQUET, DELTA], ids=["parquet", "delta"])
def kind(request):
    return request.param


@pytest.mark.parametrize("runner", [[], ["--jail"]])
def test_days_are_added_and_replaced(mrhost, t, kind, runner):
    mrhost.run(*days(mrhost, (1, 1), (1, 2)), *kind, *BY_DAY, "--append", *runner)
    # The table has said its format and its partitions.
    again = [*days(mrhost, (1, 3), (2, 4), (3, 5)), "--append", *runner]
    mrhost.run(*again)
    assert pairs(t) == [(1, 1), (1, 2), (1, 3), (2, 4), (3, 5)]
    report = mrhost.report(*days(mrhost, (1, 6), (3, 7), (4, 8)), REPLACE, *runner)
    assert pairs(t) == [(1, 6), (2, 4), (3, 7), (4, 8)]
    assert report["counters"]["mrhost"]["PARTITIONS_REMOVED"] == 2
    # A job that has succeeded adds its rows each time.
    mrhost.run(*again)
    mrhost.run(*again)
    assert pairs(t).count((1, 3)) == 2
    assert not [name for name in os.listdir(t) if name.startswith((".", "_mrhost"))]


def test_a_job_without_rows_changes_none(mrhost, t, kind):
    mrhost.run(*days(mrhost, (1, 1)), *kind, *BY_DAY)
    before, none = tree(t), pa.array([], pa.int64())
    for mode in ["--append", REPLACE]:
        mrhost.run(*job(mrhost, {"day": none, "id": none}), mode)
        assert tree(t) == before


def test_the_error_for_a_partitioned_output_names_the_safe_flags_first(mrhost, kind):
    flags = [*days(mrhost, (1, 1)), *BY_DAY]
    mrhost.run(*flags, *kind)
    for given in [kind, []]:
        message = refusal(mrhost, *flags, *given, code=2)
        assert message.index("--append") < message.index(REPLACE) < message.index("--overwrite ")


def test_overwrite_says_how_many_partitions_it_removed(mrhost, t, kind):
    mrhost.run(*days(mrhost, (1, 1), (2, 2), (3, 3)), *kind, *BY_DAY, "--append")
    flags = [*days(mrhost, (3, 4)), *kind, *BY_DAY, "--overwrite"]
    message = mrhost.run(*flags, "--quiet").stderr
    assert "removed 3 partitions" in message and "not written 2 of them" in message
    message = mrhost.run(*flags).stderr
    assert "warning" not in message and "partitions removed 1" in " ".join(message.split())
    assert pairs(t) == [(3, 4)]


@pytest.mark.parametrize("partitions", [[], BY_DAY])
def test_rows_get_the_types_and_the_order_of_the_table(mrhost, t, kind, partitions):
    first = {"day": [1], "paid": [Decimal("12.50")], "rate": [0.5], "note": ["x"]}
    mrhost.run(*job(mrhost, first), *kind, *partitions)
    mrhost.run(*job(mrhost, {"rate": [2], "paid": [Decimal("3.5")], "day": [2]}), "--append")
    declared = ["--output-schema", "paid:decimal(20,4),day:int"]
    mrhost.run(*job(mrhost, {"paid": [7], "day": [3]}), "--append", *declared)
    schemas = [pq.read_schema(file) for file in t.rglob("*.parquet")]
    assert len(schemas) == 3 and all(schema == schemas[0] for schema in schemas)
    rows = read(t).sort_by("day").to_pydict()
    assert list(map(str, rows["paid"])) == ["12.50", "3.50", "7.00"]
    assert (rows["rate"], rows["note"]) == ([0.5, 2.0, None], ["x", None, None])


@pytest.mark.parametrize(
    ("rows", "flags", "said"),
    [
        ({"day": [2], "paid": [Decimal("1.255")]}, [], "1.255"),
        ({"day": [2], "paid": ["free"]}, [], "column paid is decimal"),
        ({"day": [2], "paid": ["007"]}, [], "zeros"),
        ({"day": [2], "paid": [1], "tip": [1]}, [], "no column tip"),
        ({"paid": [1]}, [], "needs the column day"),
        ({"day": ["x"], "paid": [1]}, ["--output-schema", "day:text,paid:text"], "declares text"),
        ({"day": [2], "tip": [1]}, ["--output-schema", "day:int,tip:int"], "no column tip"),
        ({"day": [2], "paid": [1]}, ["--partition-output-by", "paid"], "partitioned by day"),
        ({"day": [2], "paid": [1]}, ["--output-format", "csv"], "not csv"),
        ({"day": [2], "paid": [1]}, ["--overwrite"], "cannot be used together"),
    ],
)
def test_rows_that_do_not_suit_the_table_change_nothing(mrhost, kind, rows, flags, said):
    mrhost.run(*job(mrhost, {"day": [1], "paid": [Decimal("12.50")]}), *kind, *BY_DAY)
    for mode in ["--append", REPLACE]:
        assert said in refusal(mrhost, *job(mrhost, rows), *flags, mode)


def test_fields_without_names_go_by_position(mrhost, t, kind):
    count = ["--mapper", example("wc"), *source(mrhost, ["a a"]), "--output", "t"]
    mrhost.run(*count, *kind, "--output-schema", "word:text,count:int")
    mrhost.run(*count, "--append", "--reducers", 3)
    assert read(t).to_pylist() == [{"word": "a", "count": 2}] * 2
    assert len(list(t.glob("*.parquet"))) == 2
    message = refusal(mrhost, *source(mrhost), "--output", "t", "--append")
    assert "the table says that word is text" in message


def test_a_column_of_only_nulls_takes_the_type_of_a_later_day(mrhost, t):
    pq.write_table(pa.table({"id": [1], "note": [None]}), mrhost.write("t/a.parquet", ""))
    mrhost.run(*job(mrhost, {"id": [2.0], "note": [5]}), "--append")
    (added,) = t.glob("part-*")
    assert pq.read_schema(added).types == [pa.int64(), pa.int64()]
    assert "note is integer" in refusal(
        mrhost, *job(mrhost, {"id": [3], "note": ["x"]}), "--append"
    )


def test_a_table_of_pyarrow_keeps_its_narrow_types(mrhost, t):
    noon = datetime(2024, 3, 1, 12)
    row = {"n": [1], "f": [19.99], "ms": [noon], "ns": [noon], "deep": [[{"a": 1, "b": "x"}]]}
    deep = pa.list_(pa.struct([("a", pa.uint8()), ("b", pa.string())]))
    types = [pa.int32(), pa.float32(), pa.timestamp("ms"), pa.timestamp("ns"), deep]
    old = pa.table(row, pa.schema(zip(row, types, strict=True)))
    ds.write_dataset(old, t, format="parquet")
    mrhost.run(*job(mrhost, row), "--append")
    assert [pq.read_table(file).equals(old) for file in t.glob("*.parquet")] == [True, True]
    late = noon.replace(microsecond=1)
    for name, value in [("n", 2**31), ("f", 0.123456789), ("ms", late), ("deep", [{"a": -1}])]:
        message = refusal(mrhost, *job(mrhost, {**row, name: [value]}), "--append")
        assert f"column {name} has" in message


@pytest.mark.parametrize(
    ("folder", "value", "other"),
    [
        ("a b", "a b", "a"),
        ("03", 3, 30),
        ("1.50", Decimal("1.5"), Decimal("15")),
        ("1.10", "1.10", "1.1"),
        ("2024-03-01 12%3A00%3A00.000000", datetime(2024, 3, 1, 12), datetime(2024, 3, 1)),
    ],
)
def test_a_partition_is_known_by_its_value_however_it_is_spelt(mrhost, t, folder, value, other):
    pq.write_table(pa.table({"id": [1]}), mrhost.write(f"t/day={folder}/data_0.parquet", ""))
    for day, id_, expected in [(other, 2, [1, 2]), (value, 3, [2, 3])]:
        mrhost.run(*job(mrhost, {"day": [day], "id": [id_]}), REPLACE)
        assert sorted(ds.dataset(t).to_table()["id"].to_pylist()) == expected


def test_a_number_does_not_replace_text_that_starts_with_a_zero(mrhost, t):
    mrhost.run(*days(mrhost, ("007", 1), ("7", 2)), *PARQUET, *BY_DAY)
    assert "starts with a zero" in refusal(mrhost, *days(mrhost, (7, 3)), REPLACE)
    mrhost.run(*days(mrhost, ("7", 3)), REPLACE)
    assert sorted(ds.dataset(t).to_table()["id"].to_pylist()) == [1, 3]


def test_a_partition_of_another_type_is_refused(mrhost):
    mrhost.run(*days(mrhost, ("2024-03-01", 1)), *PARQUET, *BY_DAY)
    assert "day is integer" in refusal(mrhost, *days(mrhost, (20240302, 2)), "--append")


def test_csv_keeps_its_header_and_its_codec(mrhost, t):
    mrhost.run(*job(mrhost, {"a": [1], "b": ["x"]}), "--output-format", "csv", "--compress", "gzip")
    mrhost.run(*job(mrhost, {"b": ["y"], "a": [2]}, {"b": ["z"]}), "--append")
    texts = sorted(gzip.decompress(file.read_bytes()) for file in t.glob("*.csv.gz"))
    assert texts == [b"a,b\r\n,z\r\n", b"a,b\r\n1,x\r\n", b"a,b\r\n2,y\r\n"]
    assert "no column c" in refusal(mrhost, *job(mrhost, {"c": [1]}), "--append")


def test_avro_keeps_its_schema(mrhost, t):
    mrhost.run(*job(mrhost, {"paid": [Decimal("1.50")]}), "--output-format", "avro")
    mrhost.run(*job(mrhost, {"paid": [2]}), "--append")
    found = []
    for path in t.glob("*.avro"):
        with path.open("rb") as file:
            found += [str(row["paid"]) for row in fastavro.reader(file)]
    assert sorted(found) == ["1.50", "2.00"]


@pytest.mark.parametrize("name", ["text", "sequence", "jsonl", "arrow"])
def test_the_other_formats(mrhost, t, name):
    flags = [*source(mrhost, "ab"), "--output", "t", "--append"]
    mrhost.run(*flags, "--output-format", name)
    mrhost.run(*flags)
    first, second = (file.read_bytes() for file in t.glob("part-*"))
    assert first == second != b""


def test_named_outputs_and_skipped_records_are_added_too(mrhost, t):
    guest = [*probe(act="write-named", arg="aside"), "--skip-bad-records", 1]
    flags = [*guest, *source(mrhost, ["a", "!fail"]), "--output", "t"]
    mrhost.run(*flags)
    mrhost.run(*flags, "--append")
    assert [len(list(t.glob(f"{start}*"))) for start in ["part", "aside", "_skipped"]] == [2, 2, 2]
    mrhost.run(*flags, "--overwrite")
    assert len(os.listdir(t)) == 4


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["thesis.txt"], "holds thesis.txt"),
        (["old/part-0"], "holds old/part-0"),
        (["part-0.csv", "part-1.jsonl"], "not of one table"),
        (["part-0", "day=1/part-0"], "not of one table"),
        (["part-0", "_spark_metadata/0"], "_spark_metadata"),
        (["part-0", ".hoodie/x"], ".hoodie"),
        (["data/a.parquet", "metadata/v1.metadata.json"], "not a table"),
    ],
)
def test_only_a_table_is_added_to(mrhost, names, said):
    for name in names:
        mrhost.write(f"t/{name}", "x\n")
    assert said in refusal(mrhost, *source(mrhost), "--output", "t", "--append", code=2)


def test_flags_that_cannot_work_are_refused(mrhost, kind):
    assert "needs --output" in refusal(mrhost, *source(mrhost), "--append", code=2)
    assert "one file" in refusal(mrhost, *days(mrhost, (1, 1), output="t.csv"), "--append", code=2)
    flags = [*days(mrhost, (1, 1)), *kind]
    assert "--partition-output-by" in refusal(mrhost, *flags, REPLACE, code=2)
    mrhost.run(*flags)
    assert "has none" in refusal(mrhost, *flags, REPLACE, code=2)
    assert "no partitions" in refusal(mrhost, *flags, *BY_DAY, "--append", code=2)


def test_a_partition_that_the_job_reads_is_not_replaced(mrhost, t):
    mrhost.run(*days(mrhost, (1, 1)), *PARQUET, *BY_DAY)
    own = ["--input", "./t", "--input-format", "parquet", *MAP_ONLY, "--output-rows"]
    assert "the input" in refusal(mrhost, *own, "--output", "t", REPLACE, code=2)
    mrhost.run(*own, "--output", "t", "--append")
    assert pairs(t) == [(1, 1), (1, 1)]


def test_incremental_is_refused_since_it_would_append_old_rows(mrhost, t, kind):
    flags = [*days(mrhost, (1, 1)), *kind, "--incremental", "kept"]
    assert "earlier runs again" in mrhost.run(*flags, "--append", code=2).stderr
    for _ in range(2):
        mrhost.run(*flags, "--overwrite")
    assert pairs(t) == [(1, 1)]


def test_the_files_that_stay_are_the_same_files(mrhost, t):
    mrhost.run(*days(mrhost, (1, 1), (2, 2)), *PARQUET, *BY_DAY)
    (t / "day=1").chmod(0o710)
    mrhost.write("t/_notes/read-me", "mine")
    (kept,) = (t / "day=1").iterdir()
    inode = kept.stat().st_ino
    mrhost.run(*days(mrhost, (2, 3), (3, 4)), REPLACE)
    assert (kept.stat().st_ino, kept.stat().st_nlink) == (inode, 1)
    assert (t / "day=1").stat().st_mode & 0o777 == 0o710
    assert (t / "_notes/read-me").read_text() == "mine" and (t / "_SUCCESS").exists()


def test_a_table_with_a_read_only_partition_is_changed_file_by_file(mrhost, t):
    mrhost.run(*days(mrhost, (1, 1), (2, 2)), *PARQUET, *BY_DAY)
    (t / "day=1").chmod(0o555)
    mrhost.run(*days(mrhost, (2, 3), (3, 4)), REPLACE, wrapper=as_ordinary_user())
    assert pairs(t) == [(1, 1), (2, 3), (3, 4)]
    assert sorted(os.listdir(t)) == ["_SUCCESS", "day=1", "day=2", "day=3"]


@pytest.mark.parametrize(("missing", "expected"), [([], 9), (["day=1/never.parquet"], 1)])
def test_a_killed_jobs_journal_is_finished_or_undone(mrhost, t, missing, expected):
    mrhost.run(*days(mrhost, (1, 1)), *PARQUET, *BY_DAY)
    pq.write_table(pa.table({"id": [9]}), t / "day=1/new.parquet")
    change = {"added": ["day=1/new.parquet", *missing], "removed": ["day=1/part-m-00000.parquet"]}
    journal = {"version": 1, "had_success": True, **change}
    flags = [*days(mrhost, (2, 2)), "--append"]
    for bad in [{"version": 2}, {"removed": ["../inputs"]}]:
        mrhost.write("t/_mrhost-journal-1", json.dumps({**journal, **bad}))
        assert "_mrhost-journal-1" in refusal(mrhost, *flags)
    mrhost.write("t/_mrhost-journal-1", json.dumps(journal))
    assert "was killed" in refusal(mrhost, "--input", "t", "--input-format", "parquet")
    mrhost.run(*flags)
    assert pairs(t) == [(1, expected), (2, 2)] and not (t / "_mrhost-journal-1").exists()


@pytest.mark.parametrize(
    ("mode", "other", "expected"),
    [
        ("--append", (1, 2), [(1, 1), (1, 2), (1, 9)]),
        (REPLACE, (2, 2), [(1, 9), (2, 2)]),
        (REPLACE, (1, 2), None),
    ],
)
def test_what_another_writer_adds_meanwhile_is_not_lost(mrhost, t, kind, mode, other, expected):
    mrhost.run(*days(mrhost, (1, 1)), *kind, *BY_DAY)
    shutil.copytree(t, mrhost.folder / "copy")
    mrhost.run(*days(mrhost, other, output="copy"), "--append")
    with held_job(mrhost, mode) as finish:
        # The files are copied in, since the held job may have the lock.
        for name, content in tree(mrhost.folder / "copy").items():
            if not (t / name).exists():
                mrhost.write(f"t/{name}", content)
        message, code = finish()
    assert pairs(t) == (expected or [(1, 1), (1, 2)])
    assert code == 0 if expected else "another job has" in message


def test_a_second_job_is_refused_while_the_first_writes(mrhost, t):
    mrhost.run(*source(mrhost), "--output", "t")
    mrhost.write("slow", "!spin\n")
    with mrhost.start("run", *probe(), "--input", "slow", "--output", "t", "--append") as first:
        try:
            wait_until(lambda: (mrhost.folder / ".t.mrhost-tmp/new").exists())
            second = mrhost.run(*source(mrhost), "--output", "t", "--append", code=2)
        finally:
            first.kill()
    assert "another job is writing" in second.stderr and len(os.listdir(t)) == 2


def test_a_job_that_reads_the_table_goes_on_while_another_appends(mrhost, t):
    mrhost.run(*source(mrhost, ["old"]), "--output", "t")
    append = [*days(mrhost, (1, 1), (1, 2)), "--append"]
    os.mkfifo(pipe := mrhost.folder / "pipe")
    with mrhost.start("run", "--input", "t", "--input", pipe, *MAP_ONLY) as reader:
        with pipe.open("w"):
            mrhost.run(*append)
        assert reader.communicate()[0] == b"0\t0\told\n" and reader.returncode == 0
