"""Folders that are more than their files: Delta, Iceberg and Hudi tables, and MapFiles."""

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
    assert "lake/t is a" in message and kind in message and "--raw-table-files" in message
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
