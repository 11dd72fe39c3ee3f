"""The local runner gives the same bytes in object stores and on HDFS as on files."""

import gzip
import random
from functools import partial

import pytest
from cluster.jobs import (
    assert_same,
    error_of,
    join,
    long,
    partitioned_rows,
    reading,
    run_locally,
    same_output,
    sort,
    tf_idf,
    word_count,
)
from e2e.archives import pack
from e2e.checks import MAP_ONLY, printed, source
from guests.probes import probe
from support import example


@pytest.fixture(params=["s3", "hdfs", *long([("azure",), ("google",), ("default_hdfs",)])])
def remote(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def compare(mrhost, files, remote):
    return partial(same_output, mrhost, files, remote)


@pytest.mark.parametrize(("job", "reducers"), [(word_count, 3), (sort, 3), (join, 3), (tf_idf, 1)])
def test_a_job_gives_the_bytes_of_local_files(mrhost, compare, job, reducers):
    output = compare(lambda store: job(mrhost, store))
    assert len(output) == reducers + 1


def test_the_counters_are_those_of_local_files(mrhost, files, remote):
    _, expected = run_locally(mrhost, *word_count(mrhost, files), "--threads", 1)
    report = mrhost.report(
        *word_count(mrhost, remote), "--threads", 1, "--output", remote.path("out/")
    )
    assert report["counters"] == expected["counters"]
    assert {module["path"] for module in report["modules"]} == {remote.path("wc.wasm")}


def test_a_side_file(compare):
    def job(store):
        store.write({"tables/rates.csv": b"EUR,1.1"})
        guest = probe(act="read-file", arg="rates.csv", at="mapper.setup")
        side = ["--file", store.path("tables/rates.csv")]
        return [*guest, *side, *reading(store, {"in": b"a\n"})]

    assert compare(job)["part-r-00000"] == b"a\nallowed: EUR,1.1\n"


def test_a_modules_hash_is_checked(mrhost, remote):
    outcome = mrhost.run(*word_count(mrhost, remote), "--mapper-sha256", "0" * 64, code=None)
    assert outcome.code in (1, 2) and outcome.stdout == b""
    assert "0" * 64 in error_of(outcome.stderr)


@pytest.mark.parametrize(
    ("kind", "codec"),
    [("parquet", "zstd"), ("sequence", "snappy"), ("text", "gzip"), ("text", "zstd")],
)
def test_a_format_is_written_and_read_back(mrhost, files, remote, compare, kind, codec):
    written = ["--output-format", kind, "--compress", codec]
    compare(lambda store: [*word_count(mrhost, store), *written])
    read = ["--input-format", kind, "--max-split-size", "20K", *MAP_ONLY]
    expected = mrhost.run("--input", "expected", *read).stdout
    assert expected.count(b"\n") > 10_000
    assert_same({"": mrhost.run("--input", remote.path("out"), *read).stdout}, {"": expected})


@pytest.mark.parametrize("size", [1, 7, 64])
def test_every_line_is_read_once_at_any_split_size(compare, size):
    inputs = {
        "in/endings": b"\xef\xbb\xbfone\r\ntwo\rthree\n\n" + b"long" * 20 + b"\nunended",
        "in/empty": b"",
        "in/packed.gz": gzip.compress(b"first\n", mtime=0) + gzip.compress(b"second\n", mtime=0),
    }
    output = compare(lambda store: [*reading(store, inputs), "--max-split-size", size])
    assert output["part-r-00000"].count(b"\n") == 8


@pytest.mark.parametrize("kind", ["text", "parquet"])
def test_empty_parts_are_written(compare, kind):
    flags = ["--reducers", 5, "--output-format", kind]
    assert len(compare(lambda store: [*reading(store, {"in": b"a\n"}), *flags])) == 6


def test_named_outputs_and_skipped_records(compare):
    inputs = {"in/1": b"a\n!fail\nb\n", "in/2": b"!panic\nc\n"}
    guest = [*probe(act="write-named", arg="aside"), "--skip-bad-records", 2]
    output = compare(lambda store: [*guest, *reading(store, inputs)])
    assert output["aside-m-00000"] == b"aside\n" * 2
    assert output["_skipped"].count(b"\n") == 2


NAMES = [
    "in/a.log",
    "in/a.txt",
    "in/a-b/c.log",
    "in/a/b.log",
    "in/a/deep/c.txt",
    "in/_SUCCESS",
    "in/.hidden",
    "in/_temporary/d.log",
    "in/with space+plus.log",
    "in/100%25 #1.txt",
    "in/żółć/日本語.log",
    "in/[x].txt",
    "in-other/e.log",
    "input",
]
CHOICES = [
    ("in", []),
    ("in/", []),
    ("in/a", []),
    ("in/a.log", []),
    ("in/_SUCCESS", []),
    ("in/_temporary", []),
    ("in/with space+plus.log", []),
    ("in/100%25 #1.txt", []),
    ("in/żółć", []),
    ("in/[x].txt", []),
    ("in*", []),
    ("in/*", []),
    ("in/a.log*", []),
    ("in/*.log", []),
    ("in/*/?.log", []),
    ("in/**/*.txt", []),
    ("in/{a/deep,a-b}", []),
    ("in/[^a]*", []),
    ("in", ["--include", "*.log"]),
    ("in", ["--exclude", "a", "--exclude", "*.txt"]),
    ("in/*", ["--include", "a/*.log"]),
]


def test_the_same_files_are_chosen_in_the_same_order(mrhost, files, remote):
    def listed(store, path, flags):
        job = ["--input", store.path(path), *flags, "--input-format", "whole-file", *MAP_ONLY]
        return [line.removeprefix(store.path("")) for line in printed(mrhost, *job)]

    for store in (files, remote):
        store.write({name: name.encode() for name in NAMES})
    for choice in CHOICES:
        expected = listed(files, *choice)
        assert expected and listed(remote, *choice) == expected, choice


def test_an_output_may_have_any_characters(mrhost, remote):
    mrhost.run(*reading(remote, {"in": b"a\n"}), "--output", remote.path("żółć 100%25+#"))
    assert remote.read("żółć 100%25+#") == {"_SUCCESS": b"", "part-r-00000": b"0\ta\n"}


@pytest.mark.parametrize(
    ("flag", "name"),
    [
        ("--input", "absent"),
        ("--input", "absent/"),
        ("--input", "in/fi"),
        ("--input", "in/*.gz"),
        ("--mapper", "absent.wasm"),
        ("--file", "absent.csv"),
    ],
)
def test_what_is_missing_is_named(mrhost, files, remote, flag, name):
    def run(store, code):
        job = [*reading(store, {"in/file": b"a\n"}), flag, store.path(name)]
        mapper = [] if flag == "--mapper" else ["--mapper", example("wc")]
        return mrhost.run(*job, *mapper, "--output", store.path("out"), code=code)

    code = run(files, None).code
    assert code != 0
    assert remote.path(name).rstrip("/") in error_of(run(remote, code).stderr)
    assert remote.read("out") == {}


@pytest.mark.parametrize("schema", [[], ["--input-schema", "auto"]])
def test_partition_folders_give_columns(compare, schema):
    def make(store):
        return [*partitioned_rows(store), *schema, "--output-format", "jsonl"]

    rows = b"".join(compare(make).values())
    assert b"de/at" in rows and b"_day" in rows


def test_archives(compare):
    members = {f"d/{n}.txt": b"member %d\n" % n * 9000 * n for n in range(5)}

    def make(store):
        store.write({f"in/a.{kind}": pack(kind, members) for kind in ("tar", "tar.gz", "zip")})
        return [
            "--input",
            store.path("in"),
            "--exclude",
            "d/2.txt",
            "--block-size",
            "100K",
            *MAP_ONLY,
        ]

    assert sum(part.count(b"member") for part in compare(make).values()) == 3 * 9000 * (1 + 3 + 4)


@pytest.mark.parametrize(
    ("log", "named"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/x", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_is_refused(mrhost, remote, log, named):
    remote.write({f"lake/t/{log}": b"{}", "lake/t/data/day=1/a": b"row\n"})
    for path in ("lake", "lake/t/data/day=1", "lake/*/data/*/a"):
        assert named in mrhost.run("--input", remote.path(path), code=1).stderr
        assert printed(mrhost, "--input", remote.path(path), "--raw-table-files") == ["0\trow"]


def test_partitions_are_folders(compare):
    rows = b'{"k":"../a=b/c d","n":1}\n{"k":null,"n":2}\n{"k":"\xc3\xa9","n":3}\n'
    flags = ["--input-format", "jsonl", "--input-schema", "k:text?,n:int", "--output-rows"]
    flags += [*MAP_ONLY, "--partition-output-by", "k"]
    assert compare(lambda store: [*reading(store, {"in": rows}), *flags]) == {
        "_SUCCESS": b"",
        "k=..%2Fa%3Db%2Fc%20d/part-m-00000": b"1\n",
        "k=__HIVE_DEFAULT_PARTITION__/part-m-00000": b"2\n",
        "k=é/part-m-00000": b"3\n",
    }


@pytest.mark.parametrize("make", [word_count, join, tf_idf])
def test_a_jailed_job_reads_and_writes_through_its_parent(mrhost, compare, make):
    compare(lambda store: [*make(mrhost, store), "--jail"])


def test_spread_cuts_a_compressed_file_as_it_cuts_a_local_one(compare):
    rng = random.Random(1)
    lines = b"".join(b"%d\n" % rng.randrange(10**12) for _ in range(300_000))
    inputs = {"in/a.gz": gzip.compress(lines, 1)}
    assert len(compare(lambda store: [*reading(store, inputs), *MAP_ONLY, "--spread"])) > 3


@pytest.mark.parametrize("flag", ["--report", "--temp-dir", "--steps-dir"])
def test_what_must_be_local_is_refused_before_the_job(mrhost, remote, flag):
    job = [*source(mrhost), "--output", remote.path("out"), flag, remote.path("out/_own")]
    assert f"{flag} needs a local path" in mrhost.run(*job, code=2).stderr
    assert remote.read("out") == {}
