"""--spread cuts any input into many map tasks, and changes no record."""

import bz2
import csv
import gzip
import io
import json
import os
import random
import re
import select
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from e2e.checks import MAP_ONLY, error, peak_mebibytes
from guests.probes import command, probe
from support import example, parts

RNG = random.Random(1)
LINES = [f"k{RNG.randrange(50)}|{n} {RNG.randbytes(12).hex()}" for n in range(120_000)]
TEXT = "".join(f"{line}\n" for line in LINES).encode()


def archive(mrhost, name):
    members = {"a": TEXT[: TEXT.index(b"\n", 1000) + 1], "empty": b"", "z": TEXT}
    if name.endswith("zip"):
        with zipfile.ZipFile(mrhost.folder / name, "w", zipfile.ZIP_DEFLATED) as out:
            for member, content in members.items():
                out.writestr(member, content)
        return
    with tarfile.open(mrhost.folder / name, "w:gz", compresslevel=1) as out:
        for member, content in members.items():
            info = tarfile.TarInfo(member)
            info.size = len(content)
            out.addfile(info, io.BytesIO(content))


def make(mrhost, name):
    """Writes an input of the kind that `name` says, and gives the flags that read it."""
    flags = ["--input", name]
    if name in ("in.tar.gz", "in.zip"):
        archive(mrhost, name)
    elif name == "in.csv":
        rows = io.StringIO()
        csv.writer(rows).writerows(
            [["a", "b"], *([f"{it}\n1,2\n", n] for n, it in enumerate(LINES))]
        )
        mrhost.write(name, rows.getvalue())
        flags += ["--input-format", "csv", "--input-schema", "a:text,b:int"]
    elif name == "in.parquet":
        pq.write_table(pa.table({"a": LINES}), mrhost.folder / name, compression="zstd")
        flags += ["--input-format", "parquet"]
    else:
        content = {
            "in.txt": lambda: TEXT,
            "in.gz": lambda: gzip.compress(TEXT, 1),
            "in.bz2": lambda: bz2.compress(TEXT, 1),
            "repeats.gz": lambda: gzip.compress(b"the same line again\n" * 400_000),
            "utf16.txt": lambda: TEXT.decode().encode("utf-16"),
        }
        mrhost.write(name, content[name]())
    return flags


def run(mrhost, *args, **options):
    """The part files and the report."""
    report = mrhost.report(*args, "--output", "out", "--overwrite", **options)
    return list(parts(mrhost.folder / "out").values()), report


def map_tasks(report):
    return [task for task in report["tasks"] if task["phase"] == "map"]


KINDS = ["in.txt", "in.gz", "in.bz2", "repeats.gz", "utf16.txt", "in.csv", "in.parquet"]


@pytest.mark.parametrize("name", [*KINDS, "in.tar.gz", "in.zip"])
def test_the_cuts_depend_only_on_the_file(mrhost, name):
    job = [*make(mrhost, name), *MAP_ONLY]
    whole, plain = run(mrhost, *job)
    pieces, spread = run(mrhost, *job, "--spread", "--threads", 1)
    assert sum(map(bool, pieces)) >= 4 > len(whole)
    assert b"".join(pieces) == b"".join(whole)
    assert spread["counters"] == plain["counters"]
    assert [task["index"] for task in map_tasks(spread)] == list(range(len(pieces)))
    assert run(mrhost, *job, "--spread", "--threads", 5)[0] == pieces
    assert run(mrhost, *job, "--input", name, "--spread", "--threads", 3)[0] == pieces * 2


@pytest.mark.parametrize("name", ["in.txt", "in.gz"])
@pytest.mark.parametrize("reducer", ["identity", "first"])
def test_a_keys_values_stay_in_input_order(mrhost, name, reducer):
    job = [*make(mrhost, name), "--input-format", "key-value", "--key-separator", "|"]
    job += ["--reducer", reducer, "--reducers", 2]
    assert run(mrhost, *job, "--spread", "--threads", 4)[0] == run(mrhost, *job)[0]


@pytest.mark.parametrize("kind", ["int", "float"])
def test_sums_are_those_of_one_task(mrhost, kind):
    rng = random.Random(2)
    number = (lambda: rng.randrange(1 << 40)) if kind == "int" else lambda: 10 ** rng.uniform(0, 9)
    lines = "".join(f"k{n % 7}|{number()}\n" for n in range(300_000))
    mrhost.write("in/a.gz", gzip.compress(lines.encode(), 1))
    mrhost.write("in/b.txt", lines)
    job = [*probe(value=kind), "--input", "in", "--reducer", "sum"]
    assert run(mrhost, *job, "--spread", "--threads", 4)[0] == run(mrhost, *job)[0]


@pytest.mark.parametrize("name", ["in.gz", "in.tar.gz"])
def test_each_piece_is_a_task_of_its_own(mrhost, name):
    job = [*make(mrhost, name), *MAP_ONLY, "--spread"]
    pieces, _ = run(mrhost, *job, *probe(act="say", arg="the end", at="mapper.cleanup"))
    assert len(pieces) >= 4 and all(piece.count(b"the end") == 1 for piece in pieces)
    streamed, _ = run(mrhost, *job, *command(map="cat"))
    assert b"".join(streamed).replace(b"\t", b"").endswith(TEXT)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("input", ["in.gz", "-"])
def test_errors_name_the_true_record_and_skipping_works(mrhost, input, threads):
    lines = LINES.copy()
    for index, bad in [(119_000, "!trap"), (70_000, "x" * 500), (50_000, "!fail")]:
        lines.insert(index, bad)
    content = "".join(f"{line}\n" for line in lines).encode()
    mrhost.write("in.gz", gzip.compress(content, 1))
    job = [*probe(), "--input", input, *MAP_ONLY, "--threads", threads, "--spread"]
    only_one = content.replace(b"!fail", b"fine!")
    mrhost.write("in.gz", gzip.compress(only_one, 1))
    assert f"byte {content.index(b'!trap')}" in error(mrhost, *job, stdin=only_one)
    mrhost.write("in.gz", gzip.compress(content, 1))
    job += ["--max-record-size", 400, "--skip-bad-records", 3]
    pieces, _ = run(mrhost, *job, stdin=content)
    skipped = (mrhost.folder / "out/_skipped").read_text()
    assert b"".join(pieces).decode().split() == [line.split("|")[0] for line in LINES]
    assert all(f"{content.index(bad)}" in skipped for bad in [b"!fail", b"xxxx", b"!trap"])


def test_a_damaged_file_fails_the_job(mrhost):
    mrhost.write("in.gz", gzip.compress(TEXT, 1)[:-500_000])
    assert "cannot decompress in.gz" in error(mrhost, "--input", "in.gz", "--spread")


def test_limit_sample_and_warnings_are_as_without_it(mrhost):
    job = [*make(mrhost, "in.gz"), *MAP_ONLY]
    for flags in [("--limit", 70_000), ("--sample", 0.1)]:
        assert mrhost.run(*job, *flags, "--spread").stdout == mrhost.run(*job, *flags).stdout
    mrhost.write("in.csv", "a,b\n" + "1,some words to fill the row\n,\n" * 100_000)
    job = ["--input", "in.csv", "--input-format", "csv", "--quiet", *MAP_ONLY]
    assert mrhost.run(*job, "--spread").stderr == mrhost.run(*job).stderr != ""


def test_a_jobs_own_reader_is_shared(mrhost):
    sequences = "".join(f">s{n}\n{'ACGT' * (n % 40)}\nGG\n" for n in range(40_000))
    mrhost.write("in.fa.gz", gzip.compress(sequences.encode(), 1))
    job = ["--mapper", example("fasta"), "--input", "in.fa.gz"]
    pieces, report = run(mrhost, *job, "--spread")
    assert len(map_tasks(report)) > 1
    assert b"".join(pieces) == b"".join(run(mrhost, *job)[0])


def test_standard_input_is_mapped_as_it_arrives(mrhost):
    with mrhost.start("run", "--input", "-", *MAP_ONLY, "--spread", "--threads", 2) as process:
        process.stdin.write(TEXT[:1_500_000])
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 60)[0]
        early = os.read(process.stdout.fileno(), 1000)
        rest, _ = process.communicate(TEXT[1_500_000:], 60)
    assert process.returncode == 0
    assert early + rest == mrhost.run("--input", "-", *MAP_ONLY, stdin=TEXT).stdout


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2", b"a,b\n" + b"1,2\n" * (1 << 19)], ids=len)
def test_a_stream_of_any_length_has_all_its_rows(mrhost, content):
    job = ["--input", "-", "--input-format", "csv", "--input-schema", "auto"]
    (whole, plain), (spread, report) = (
        run(mrhost, *job, *flags, stdin=content) for flags in [[], ["--spread"]]
    )
    assert spread == whole
    assert report["counters"]["mrhost"]["BYTES_READ"] == plain["counters"]["mrhost"]["BYTES_READ"]


def test_memory_is_bounded_when_the_reader_is_faster(mrhost):
    mrhost.write("in.gz", gzip.compress(TEXT, 1) * 40)
    job = [*probe(), "--input", "in.gz", "--spread", "--threads", 2, *MAP_ONLY]
    assert peak_mebibytes(mrhost, *job, "--output-format", "null", code=0) < 120


def test_a_piece_too_large_for_memory_is_mapped_as_it_is_read(mrhost):
    content = b"a\n" * 400_000 + b"!fail\n" + b"b\n" * 1_000_000
    mrhost.write("in.gz", gzip.compress(content, 1))
    job = [*probe(), "--input", "in.gz", "--spread", "--memory", "1M", *MAP_ONLY]
    pieces, _ = run(mrhost, *job, "--skip-bad-records", 1)
    assert len(pieces) > 1 and b"".join(pieces) == content.replace(b"!fail\n", b"")


def test_a_driver_may_ask_for_it_and_a_flag_wins(mrhost):
    job = [*make(mrhost, "in.txt"), *probe(**{"driver.spread": "true"}), *MAP_ONLY]
    assert len(run(mrhost, *job)[0]) > 1
    assert len(run(mrhost, *job, "--spread=false")[0]) == 1
    assert len(run(mrhost, *job, "--no-split")[0]) == 1
    # Several parts of CSV could not be printed.
    assert mrhost.run(*job, "--output-format", "csv").stdout.count(b"\n") == len(LINES) + 1
    mrhost.write("job.toml", f"[[step]]\nmapper = '{example('probe')}'\n[[step]]\n")
    job = ["--job", "job.toml", "--input", "in.txt", "-D", "driver.spread=true", *MAP_ONLY]
    assert mrhost.run(*job, "--output-format", "csv").stdout.count(b"\n") == len(LINES) + 1
    job = ["--input", "-", "--spread", *MAP_ONLY, "--output-format", "csv"]
    assert mrhost.run(*job, stdin=b"a\n").stdout.count(b"\n") == 2


def test_splits_shows_the_finer_ranges(mrhost):
    splits = json.loads(mrhost("splits", *make(mrhost, "in.txt"), "--spread", "--json").stdout)
    assert [split["files"][0]["start"] for split in splits] == [0, 1 << 20, 2 << 20, 3 << 20]


def test_idle_cores_get_a_hint(mrhost):
    mrhost.write("in.txt", TEXT * 3)
    job = ["--input", "in.txt", *MAP_ONLY, "--output-format", "null", "--threads", 2]
    assert "--spread" in mrhost.run(*job).stderr.splitlines()[-1]
    for flags in [["--spread"], ["--spread=false"], ["--threads", 1], ["--limit", 9], ["--quiet"]]:
        assert "hint" not in mrhost.run(*job, *flags).stderr


def test_a_drivers_doubt_is_in_the_hint_and_is_harmless(mrhost):
    mrhost.write("in.txt", TEXT * 3)
    job = ["--input", "in.txt", *MAP_ONLY, "--output-format", "null", "--threads", 2]
    doubt = {"driver.spread-doubt": "a.py:3 counts\x1b[2J"}
    hint = mrhost.run(*job, *probe(**doubt)).stderr.splitlines()[-1]
    assert "since a.py:3 counts" in hint and "\x1b" not in hint


@pytest.mark.parametrize(
    ("language", "job"),
    [("rust", "src/lib.rs"), ("js", "job.js"), ("c", "job.c"), ("go", "job.go")],
)
def test_a_new_project_asks_for_it_and_says_what_that_promises(mrhost, language, job):
    mrhost("new", "p", "--lang", language)
    text = (mrhost.folder / "p" / job).read_text()
    assert re.search(r"It is a promise(.*\n\s*//)+.*\n(.*\n)?.*spread\W+true", text)
