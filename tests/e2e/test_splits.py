"""Which files a job reads, and how they are cut into splits."""

import gzip
import json
import os
import shutil

import pytest
from e2e.checks import MAP_ONLY, error, printed


def plan(mrhost, *args):
    return json.loads(mrhost("splits", *args, "--json").stdout)


def ranges(mrhost, *args):
    files = [file for split in plan(mrhost, *args) for file in split["files"]]
    return [(file["start"], file["length"]) for file in files]


def paths(mrhost, *args):
    return [file["path"] for split in plan(mrhost, *args) for file in split["files"]]


@pytest.fixture
def tree(mrhost):
    for name in [
        "d/b.txt",
        "d/a.log",
        "d/a/z.txt",
        "d/a/deep/y.log",
        "d/B.txt",
        "d/_SUCCESS",
        "d/.a.log.crc",
        "d/_temporary/part.txt",
        "d/.git/config.txt",
    ]:
        mrhost.write(name, name)
    return mrhost.folder / "d"


VISIBLE = ["d/B.txt", "d/a.log", "d/a/deep/y.log", "d/a/z.txt", "d/b.txt"]


@pytest.mark.parametrize(
    ("size", "flags", "expected"),
    [
        (0, ["--block-size", 100], [(0, 0)]),
        (110, ["--block-size", 100], [(0, 110)]),
        (111, ["--block-size", 100], [(0, 100), (100, 11)]),
        (210, ["--block-size", 100], [(0, 100), (100, 110)]),
        (100, ["--max-split-size", 40], [(0, 40), (40, 40), (80, 20)]),
        (100, ["--block-size", 10, "--min-split-size", 60], [(0, 60), (60, 40)]),
        (100, ["--max-split-size", 10, "--min-split-size", 60], [(0, 60), (60, 40)]),
        (100, ["--block-size", 10, "--no-split"], [(0, 100)]),
        (100, ["--block-size", 10, "--input-format", "csv"], [(0, 100)]),
        (100, ["--block-size", 10, "--input-format", "whole-file"], [(0, 100)]),
        (100, ["--block-size", 10, "--encoding", "latin1"], [(0, 100)]),
        (150 << 20, [], [(0, 64 << 20), (64 << 20, 64 << 20), (128 << 20, 22 << 20)]),
    ],
)
def test_the_split_size_and_its_slop(mrhost, size, flags, expected):
    os.truncate(mrhost.write("in", ""), size)
    assert ranges(mrhost, "--input", "in", *flags) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [("in.gz", gzip.compress(b"line\n" * 99, mtime=0)), ("in", ("line\n" * 99).encode("utf-16"))],
    ids=["gzip", "utf-16"],
)
def test_a_file_that_must_be_read_from_its_start_is_one_split(mrhost, name, content):
    mrhost.write(name, content)
    assert ranges(mrhost, "--input", name, "--block-size", 5) == [(0, len(content))]


def test_n_line_splits_begin_a_byte_early_as_hadoops_do(mrhost):
    mrhost.write("in", "aa\nbb\ncc\ndd\nee\n")
    flags = ["--input", "in", "--input-format", "n-line", "--lines-per-split", 2]
    assert ranges(mrhost, *flags) == [(0, 5), (5, 6), (11, 3)]
    tasks = mrhost.report(*flags, *MAP_ONLY)["tasks"]
    assert [task["input_records"] for task in sorted(tasks, key=lambda t: t["index"])] == [2, 2, 1]


@pytest.mark.parametrize("flag", ["--block-size", "--max-split-size"])
def test_an_absurd_number_of_splits_is_refused(mrhost, flag):
    os.truncate(mrhost.write("in", ""), 1 << 30)
    assert flag in error(mrhost, "--input", "in", flag, 64, code=2)


def test_combined_splits_pack_neighbours_and_read_the_same_records(mrhost):
    for index, size in enumerate([40, 40, 0, 40, 250, 10]):
        mrhost.write(f"d/{index}", f"{index}...\n" * (size // 5))
    flags = ["--input", "d", "--block-size", 100]
    splits = plan(mrhost, *flags, "--combine-splits")
    lengths = [[file["length"] for file in split["files"]] for split in splits]
    assert lengths == [[40, 40, 0, 40], [100], [100], [50, 10]]
    assert [split["length"] for split in splits] == [120, 100, 100, 60]
    assert all(split["hosts"] == ["localhost"] for split in splits)
    combined = printed(mrhost, *flags, *MAP_ONLY, "--combine-splits")
    assert len(combined) == 76
    assert combined == printed(mrhost, *flags, *MAP_ONLY)


def test_a_folder_is_read_in_byte_order_without_hidden_names(mrhost, tree):
    assert paths(mrhost, "--input", "d") == VISIBLE


def test_inputs_keep_their_order_and_may_repeat(mrhost, tree):
    names = ["d/b.txt", "d/a.log", "d/b.txt", "d/_SUCCESS"]
    assert paths(mrhost, *[word for name in names for word in ("--input", name)]) == names


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("d/*", VISIBLE),
        ("**", VISIBLE),
        ("d/**", VISIBLE),
        ("d/*.txt", ["d/B.txt", "d/b.txt"]),
        ("d/*/*.txt", ["d/a/z.txt"]),
        ("d/*/", ["d/a/deep/y.log", "d/a/z.txt"]),
        ("d/**/*.log", ["d/a.log", "d/a/deep/y.log"]),
        ("?/[a-b].*", ["d/a.log", "d/b.txt"]),
        ("d/[^a].*", ["d/B.txt", "d/b.txt"]),
        ("d/{b.txt,a/{deep,none},missing}", ["d/a/deep/y.log", "d/b.txt"]),
        ("d/_temporary/*", ["d/_temporary/part.txt"]),
    ],
)
def test_globs(mrhost, tree, glob, expected):
    assert paths(mrhost, "--input", glob) == expected
    if glob.startswith("d/"):
        absolute = [f"{mrhost.folder}/{path}" for path in expected]
        assert paths(mrhost, "--input", f"{mrhost.folder}/{glob}") == absolute


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--include", "*.log"], ["d/a.log", "d/a/deep/y.log"]),
        (["--include", "a/*", "--include", "b.*"], ["d/a/z.txt", "d/b.txt"]),
        (["--include", "*"], VISIBLE),
        (["--exclude", "a"], ["d/B.txt", "d/a.log", "d/b.txt"]),
        (["--include", "*.log", "--exclude", "deep/"], ["d/a.log"]),
    ],
)
@pytest.mark.parametrize("source", ["d", "d/*"])
def test_filters(mrhost, tree, source, flags, expected):
    assert paths(mrhost, "--input", source, *flags) == expected


@pytest.mark.parametrize("name", ["a,b", "c:d", "logs[1]", "{x,y}", "a b*", "-dash", "é\\"])
def test_a_name_that_exists_is_only_a_name(mrhost, name):
    for other in ["a", "b", "logs1", "x", "a bc"]:
        mrhost.write(other, "wrong")
    mrhost.write(name, "right")
    assert printed(mrhost, f"--input={name}") == ["0\tright"]


def test_a_name_in_a_folder_need_not_be_utf8(mrhost):
    mrhost.write(os.fsdecode(b"d/caf\xe9"), "read")
    assert printed(mrhost, "--input", "d") == printed(mrhost, "--input", "d/*") == ["0\tread"]


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        ("none", 1, "none does not exist"),
        ("d/a.log,d/b.txt", 1, "once for each"),
        ("d/*.csv", 1, "d/*.csv matches no files"),
        ("d/_*", 1, "start with _"),
        ("d/[a", 2, "d/[a"),
        ("{a,b}" * 40, 2, "choices"),
        ("ftp://name/path", 2, "ftp:// are not supported"),
    ],
)
def test_an_input_that_names_nothing_is_an_error(mrhost, tree, source, code, words):
    assert words in error(mrhost, "--input", "d", "--input", source, code=code)


def test_an_empty_folder_is_an_empty_input(mrhost):
    (mrhost.folder / "d").mkdir()
    assert plan(mrhost, "--input", "d") == []
    assert printed(mrhost, "--input", "d") == []


def test_links_are_followed(mrhost, tree):
    mrhost.write("e/plain", "")
    (mrhost.folder / "e/file").symlink_to("../d/b.txt")
    (mrhost.folder / "e/folder").symlink_to("../d/a/deep")
    (mrhost.folder / "e/.#lock").symlink_to("nowhere")
    assert paths(mrhost, "--input", "e") == ["e/file", "e/folder/y.log", "e/plain"]


@pytest.mark.parametrize("target", [None, "..", ".", "odd", "nowhere"])
def test_a_pipe_loop_or_broken_link_in_a_folder_is_named(mrhost, tree, target):
    if target:
        (tree / "a/odd").symlink_to(target)
    else:
        os.mkfifo(tree / "a/odd")
    for source in ["d", "d/**"]:
        assert "d/a/odd" in error(mrhost, "--input", source)
        assert paths(mrhost, "--input", source, "--exclude", "odd") == VISIBLE


@pytest.mark.parametrize("name", ["d/b.txt", "d/a/deep"])
def test_an_unreadable_input_fails_the_job(mrhost, tree, name):
    # Root reads anything unless it gives up that right.
    dropped = "-dac_override,-dac_read_search"
    as_owner = [shutil.which("setpriv"), f"--bounding-set={dropped}", f"--inh-caps={dropped}"]
    (mrhost.folder / name).chmod(0)
    try:
        message = error(mrhost, "--input", "d", wrapper=as_owner if os.geteuid() == 0 else [])
    finally:
        (mrhost.folder / name).chmod(0o700)
    assert f"{name}: Permission denied" in message
