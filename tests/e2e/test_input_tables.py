"""Folders that are more than their files: tables with a log, Hive's, and MapFiles."""

import json

import pytest
from e2e.archives import pack
from e2e.checks import MAP_ONLY, error, printed
from support import parts

LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/00001-5d3c.metadata.json",
}
ROW = ["0\trow"]


@pytest.mark.parametrize("kind", LOGS)
@pytest.mark.parametrize(
    "path", ["lake", "lake/t", "lake/t/data/day=1", "lake/*/data/*/*.txt", "link", "lake.zip"]
)
def test_a_table_is_refused_unless_its_raw_files_are_wanted(mrhost, kind, path):
    files = {f"lake/t/{LOGS[kind]}": b"{}", "lake/t/data/day=1/a.txt": b"row"}
    for name, content in files.items():
        mrhost.write(name, content)
    mrhost.write("lake.zip", pack("zip", files))
    (mrhost.folder / "link").symlink_to("lake/t/data/day=1")
    message = error(mrhost, "--input", path)
    # The table's own folder is read by its log, which here is no sound one.
    is_followed = path == "lake/t" and kind != "Hudi"
    assert ("cannot read the" if is_followed else "lake/t is a") in message
    assert kind in message and "--raw-table-files" in message
    assert printed(mrhost, "--input", path, "--raw-table-files") == ROW


def test_what_lies_near_a_table_is_read(mrhost):
    mrhost.write(f"lake/t/{LOGS['Delta']}", "row")
    mrhost.write("lake/t/a.parquet", "row")
    mrhost.write("lake/other/a.txt", "row")
    for flags in [
        ["lake", "--exclude", "t"],
        ["lake", "--include", "*.txt"],
        ["lake/t/../other"],
        ["lake/t/_delta_log"],
        ["lake/t/a.parquet"],
    ]:
        assert printed(mrhost, "--input", *flags) == ROW


def test_not_every_metadata_folder_is_icebergs(mrhost):
    mrhost.write("d/data/a", "row")
    mrhost.write("d/metadata/notes.metadata.json", "row")
    assert printed(mrhost, "--input", "d") == ROW * 2


def spark_stream(mrhost, batches, names):
    """Each file holds its name. The log names them where they were before the table was moved."""
    for batch, committed in batches.items():
        lines = [
            json.dumps({"path": f"s3a://old/t/day=1/{name}", "isDir": False, "action": "add"})
            for name in committed
        ]
        mrhost.write(f"lake/t/_spark_metadata/{batch}", "\n".join(["v1", *lines]))
    for name in names:
        mrhost.write(f"lake/t/day=1/{name}", name)


@pytest.mark.parametrize("path", ["lake", "lake/t", "lake/t/day=1", "lake/*/*/*"])
def test_only_what_a_spark_stream_has_committed_is_read(mrhost, path):
    batches = {8: ["expired"], "9.compact": ["a", "b%20c"], 10: ["d"], 11: [], ".12.tmp": ["e"]}
    spark_stream(mrhost, batches, ["a", "b c", "d", "e", "expired", "failed"])
    assert printed(mrhost, "--input", path, *MAP_ONLY) == ["0\ta", "0\tb c", "0\td"]
    assert len(printed(mrhost, "--input", path, "--raw-table-files")) == 6


@pytest.mark.parametrize(
    ("batches", "words"),
    [({0: ["a"], 2: ["b"]}, "lacks batch 1"), ({0: ["other"]}, "such as lake/t/day=1/")],
)
def test_a_spark_log_that_does_not_fit_is_refused(mrhost, batches, words):
    spark_stream(mrhost, batches, ["a", "b"])
    message = error(mrhost, "--input", "lake/t")
    assert words in message and "_spark_metadata" in message and "--raw-table-files" in message


def test_a_spark_stream_in_an_archive_is_refused(mrhost):
    mrhost.write("t.zip", pack("zip", {"t/_spark_metadata/0": b"v1", "t/a": b"row"}))
    assert "a Spark stream wrote" in error(mrhost, "--input", "t.zip")
    assert printed(mrhost, "--input", "t.zip", "--raw-table-files") == ROW


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("delta_0000001_0000001_0000/0", "base_0000002/0"),
        ("base_0000001/0", "base_0000002_v0000009/0"),
        ("delta_0000002_0000002_0000/0", "delta_0000001_0000002/0"),
        ("delta_0000001_0000001_0000/0", "delta_0000001_0000001/0"),
        ("delta_1_1/0", "base_1/0"),
        ("000000_0", "base_0000001/0"),
    ],
)
def test_what_hive_has_replaced_is_refused_by_name(mrhost, old, new):
    files = {f"t/day=1/{old}": b"old", f"t/day=1/{new}": b"row"}
    for name, content in files.items():
        mrhost.write(name, content)
    mrhost.write("t.tar", pack("tar", files))
    old, new = old.split("/")[0], new.split("/")[0]
    for path in ["t", "t/*/*", "t.tar"]:
        assert f"{old} has been replaced by t/day=1/{new}" in error(mrhost, "--input", path)
        assert printed(mrhost, "--input", path, "--exclude", old) == ROW
        assert len(printed(mrhost, "--input", path, "--raw-table-files")) == 2


def test_hives_folders_are_read_if_none_replaces_another(mrhost):
    folders = ["base_0000002", "delta_0000003_0000003_0000", "delta_0000003_0000003_0001"]
    folders += ["day=2/delta_0000001_0000001", "own/base_2023", "own/base_2024"]
    for folder in folders:
        mrhost.write(f"t/{folder}/0", "row")
    assert printed(mrhost, "--input", "t") == ROW * len(folders)
    mrhost.write("t/delete_delta_0000004_0000004_0000/0", "row")
    assert "delete_delta_0000004_0000004_0000 deletes rows" in error(mrhost, "--input", "t")


def test_a_map_file_is_its_data(mrhost):
    mrhost.write("in.txt", "row")
    mrhost.run("--input", "in.txt", "--output-format", "sequence", "--output", "out")
    [content] = parts(mrhost.folder / "out").values()
    files = {"map/part-0/data": content, "map/part-0/index": content, "map/part-0/bloom": b"\0"}
    for name, content in files.items():
        mrhost.write(name, content)
    mrhost.write("map.tar", pack("tar", files))
    for path in ["map", "map/part-0", "map/*/*", "map/part-0/index", "map.tar"]:
        assert printed(mrhost, "--input", path, "--input-format", "sequence", *MAP_ONLY) == ROW
    mrhost.write("text/data", "row")
    mrhost.write("text/index", "row")
    assert printed(mrhost, "--input", "text") == ROW * 2
