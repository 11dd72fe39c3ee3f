"""The limits on what a whole job costs hold as the kernel sees it, with and without --jail."""

import base64
import json
import os
import random
import sys
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from e2e.checks import MAP_ONLY, both_ways, error, source
from guests.probes import probe
from support import example, parts

MIB = 1 << 20
# A small parent, since the kernel's count for a child starts from its parent's memory.
MEASURE = """
import json, resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
json.dump([used.ru_utime + used.ru_stime, used.ru_maxrss << 10], open("kernel.json", "w"))
sys.exit(code)
"""


class Measured:
    """Runs a job in the folder `work`, and keeps what the kernel saw of it."""

    def __init__(self, mrhost, *args, code):
        work = mrhost.folder / "work"
        work.mkdir(exist_ok=True)
        self.disk = self.files = 0
        done = threading.Event()
        watcher = threading.Thread(target=self.watch, args=(work, done))
        watcher.start()
        places = ["--temp-dir", work, "--output", work / "out", "--overwrite", "--report", "r.json"]
        try:
            wrapper = [sys.executable, "-S", "-c", MEASURE]
            self.stderr = mrhost.run(*args, *places, code=code, wrapper=wrapper).stderr
        finally:
            done.set()
            watcher.join()
        self.cpu, self.memory = json.loads((mrhost.folder / "kernel.json").read_text())
        self.report = json.loads((mrhost.folder / "r.json").read_text())
        self.usage = self.report["usage"]
        if self.report["failure"]:
            assert self.report["failure"]["kind"] == "limit", self.stderr
            assert list(work.iterdir()) == []

    def watch(self, work, done):
        while not done.wait(0.01):
            sizes = {}
            for folder, _, names in os.walk(work):
                for name in names:
                    try:
                        found = os.stat(f"{folder}/{name}")
                    except FileNotFoundError:
                        continue
                    sizes[found.st_ino] = found.st_blocks * 512
            self.disk, self.files = max(self.disk, sum(sizes.values())), max(self.files, len(sizes))


def warm(mrhost, *job):
    """Compiles the job's modules, which would otherwise count."""
    mrhost.run(*job, "--input", mrhost.write("empty", ""), "--output-format", "null")
    return job


def random_lines(mrhost, size):
    rng = random.Random(1)
    with (mrhost.folder / "in.txt").open("wb") as file:
        for _ in range(size // 570_000):
            file.write(base64.encodebytes(rng.randbytes(420_000)))
    return ["--input", "in.txt", "--input-format", "key-value"]


@both_ways
def test_a_long_field_name_cannot_fill_the_disk(mrhost, jail):
    driver = {"driver.output-schema": f"{'n' * 1000}:text", "driver.reducers": 0}
    job = [*probe(**driver), *source(mrhost, ["a"] * 33_000), "--output-format", "jsonl", *jail]
    job = Measured(mrhost, *job, "--max-output", "1M", code=1)
    assert "--max-output" in job.stderr and job.disk < 20 * MIB


@both_ways
@pytest.mark.parametrize("flags", [MAP_ONLY, ("--memory", "1M")], ids=["output", "spills"])
def test_disk_is_bounded(mrhost, flags, jail):
    job = [*random_lines(mrhost, 30 * MIB), *flags, *jail]
    refused = Measured(mrhost, *job, "--max-disk", "10M", code=1)
    assert "--max-disk" in refused.stderr
    assert refused.disk <= 11 * MIB and 9 * MIB < refused.usage["peak_disk_bytes"] <= 10 * MIB
    allowed = Measured(mrhost, *job, "--max-disk", "100M", code=0)
    written = sum(map(len, parts(mrhost.folder / "work/out").values()))
    least = written if flags == MAP_ONLY else 1.9 * written
    assert least <= allowed.usage["peak_disk_bytes"] < 1.2 * least


@both_ways
def test_copies_spools_and_steps_count_as_disk(mrhost, jail):
    job = random_lines(mrhost, 6 * MIB)
    text = (mrhost.folder / "in.txt").read_bytes()
    mrhost.write("job.toml", "[[step]]\nreducers = 0\n" * 3)
    limit = ["--max-disk", "4M", *jail]
    for flags in [
        ["--input", "-", "--output-format", "null"],
        ["--input", "job.toml", "--file", "in.txt"],
        job,
        [*job, "--db", "sqlite://out.db", "--table", "t", "--max-disk", "9M"],
        [*job, "--job", "job.toml", "--output", "out", "--max-disk", "15M"],
    ]:
        assert "--max-disk" in mrhost.run(*limit, *flags, stdin=text, code=1).stderr


@both_ways
def test_files_are_bounded(mrhost, jail):
    job = [*probe(act="flood-output-names", at="reducer.setup", **{"driver.reducers": 1000})]
    job += [*source(mrhost, "a"), *jail]
    assert "--max-named-outputs" in error(mrhost, *job)
    job = [*probe(act="write-named", arg="x", at="reducer.setup", **{"driver.reducers": 1000})]
    job += [*source(mrhost, "a"), *jail]
    refused = Measured(mrhost, *job, "--max-files", 100, code=1)
    assert "--max-files" in refused.stderr and refused.files <= 110
    Measured(mrhost, *job, "--reducers", 5, "--max-files", 11, code=0)
    assert len(list((mrhost.folder / "work/out").iterdir())) == 11


@both_ways
def test_cpu_is_bounded_for_a_guest_that_keeps_writing(mrhost, jail):
    for name in "ab":
        mrhost.write(f"in/{name}", "a")
    job = [*warm(mrhost, *probe(act="trickle")), "--input", "in", *MAP_ONLY, *jail]
    job = Measured(mrhost, *job, "--max-cpu", "3s", code=1)
    assert "--max-cpu" in job.stderr and 3 <= job.cpu < 3.3
    assert job.usage["cpu_seconds"] == pytest.approx(job.cpu, rel=0.1)


def test_compiling_counts_as_cpu(mrhost):
    mrhost.cache_dir = mrhost.folder / "cache"
    job = Measured(mrhost, *probe(), *source(mrhost), "--max-cpu", "50ms", code=1)
    assert "--max-cpu" in job.stderr


@both_ways
def test_a_sort_is_fitted_to_its_memory(mrhost, jail):
    job = [*random_lines(mrhost, 250 * MIB), "--threads", 16, *jail]
    job = Measured(mrhost, *job, "--max-memory", "100M", code=0)
    assert job.memory <= 100 * MIB
    assert job.report["counters"]["mrhost"]["SPILLED_RECORDS"] > 0


@pytest.mark.parametrize("mapper", [None, "wc-reduce"])
def test_long_records_succeed_or_are_refused_by_name(mrhost, mapper):
    with (mrhost.folder / "in.txt").open("wb") as file:
        file.writelines(bytes([65 + n]) * 60_000_000 + b"\n" for n in range(12))
    job = warm(mrhost, "--mapper", example(mapper)) if mapper else []
    job = [*job, "--input", "in.txt", "--reducers", 2, "--memory", "64M", "--max-memory", "300M"]
    job = Measured(mrhost, *job, code=None)
    assert not job.report["failure"] or "--max-memory" in job.stderr
    assert job.memory <= 330 * MIB


@both_ways
def test_a_guest_is_stopped_at_the_jobs_memory(mrhost, jail):
    job = [*warm(mrhost, *probe(act="hoard-memory")), *source(mrhost), "--guest-memory", "2G"]
    job = Measured(mrhost, *job, "--max-memory", "300M", *jail, code=1)
    assert "--max-memory" in job.stderr and job.memory <= 330 * MIB
    assert job.usage["peak_memory_bytes"] == pytest.approx(job.memory, rel=0.1)


@both_ways
def test_usage_is_the_kernels(mrhost, jail):
    job = Measured(mrhost, *random_lines(mrhost, 150 * MIB), *jail, code=0)
    size = (mrhost.folder / "in.txt").stat().st_size
    expected = dict(cpu_seconds=job.cpu, peak_memory_bytes=job.memory, peak_disk_bytes=size)
    assert job.usage == pytest.approx(expected | dict(bytes_read=size, bytes_written=size), rel=0.1)


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


@pytest.mark.parametrize("codec", ["snappy", "gzip", "brotli", "zstd", "lz4"])
def test_a_parquet_page_cannot_expand_without_bound(mrhost, codec):
    table = pa.table({"a": [bytes(40 * MIB)]})
    options = dict(compression=codec, use_dictionary=False, write_statistics=False)
    pq.write_table(table, mrhost.folder / "in.parquet", **options)
    job = ["--input", "in.parquet", "--input-format", "parquet", "--input-schema", "auto"]
    job += [*MAP_ONLY, "--output-format", "null"]
    refused = Measured(mrhost, *job, "--max-expansion", 8, code=1)
    assert "--max-expansion" in refused.stderr and refused.memory < 60 * MIB
    Measured(mrhost, *job, code=0)


@pytest.mark.parametrize("encoding", ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"])
def test_a_parquet_pages_counts_are_not_taken_on_trust(mrhost, encoding):
    table = pa.table({"a": [f"word {n}" for n in range(77)]})
    options = dict(compression="none", use_dictionary=False, column_encoding=encoding)
    pq.write_table(table, mrhost.folder / "in.parquet", **options)
    content = (mrhost.folder / "in.parquet").read_bytes()
    at = content.rindex(varint(128) + bytes([4, 77])) + 3
    claim = varint((1 << 31) - 1)
    mrhost.write("in.parquet", content[:at] + claim + content[at + len(claim) :])
    message = error(mrhost, "--input", "in.parquet", "--input-format", "parquet")
    assert "lengths do not fit" in message


def test_long_lists_that_compress_well_are_read(mrhost):
    column = pa.array([[0] * 512] * 10_000, pa.list_(pa.int8()))
    pq.write_table(pa.table(dict.fromkeys("abcd", column)), mrhost.folder / "in.parquet")
    job = ["--input", "in.parquet", "--input-format", "parquet", *MAP_ONLY]
    report = mrhost.report(*job, "--output-format", "null")
    assert report["counters"]["mrhost"]["MAP_INPUT_RECORDS"] == 10_000


def test_a_driver_is_stopped_at_the_jobs_memory(mrhost):
    warm(mrhost, *probe())
    job = [*probe(act="big-record", arg=400_000_000, at="driver"), *source(mrhost)]
    job = Measured(mrhost, *job, "--max-memory", "200M", code=1)
    assert "--max-memory" in job.stderr and job.memory <= 220 * MIB


def test_many_small_files_count_as_their_blocks(mrhost):
    job = probe(act="write-named", arg="x", at="reducer.setup", **{"driver.reducers": 1000})
    job += [*source(mrhost, [str(n) for n in range(9000)]), "--max-output", "200K"]
    assert "--max-output" in Measured(mrhost, *job, code=1).stderr


def test_the_jail_takes_no_more_disk(mrhost):
    job = [*random_lines(mrhost, 8 * MIB), "--max-disk", "10M", "--max-files", 1]
    assert mrhost.run(*job, "--jail").stdout == mrhost.run(*job).stdout


@pytest.fixture(scope="module")
def many_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for number in range(100_000):
        (folder / f"file-{number:07}.txt").write_text("a b\n")
    return folder


@pytest.mark.long
def test_listing_is_stopped_at_the_jobs_memory(mrhost, many_files):
    job = ["--input", many_files] * 5
    # The second run has a report to replace, and must not list the input again to check that.
    for _ in range(2):
        refused = Measured(mrhost, *job, "--max-memory", "64M", code=1)
        assert "--max-memory" in refused.stderr and refused.memory <= 80 * MIB
        assert "no report" not in refused.stderr


@pytest.mark.long
def test_many_files_take_little_memory(mrhost, many_files):
    job = [*warm(mrhost, "--mapper", example("wc")), "--input", many_files]
    job = Measured(mrhost, *job, "--max-memory", "200M", code=0)
    assert job.report["counters"]["mrhost"]["MAP_INPUT_RECORDS"] == 100_000


def test_a_job_that_is_stopped_while_it_lists_replaces_only_a_report(mrhost):
    mrhost.write("in/a.txt", "a")
    mrhost.write("in/r.json", "input")
    job = ["--input", "in", "--timeout", "1ns", "--report"]
    assert "no report" in mrhost.run(*job, "in/r.json", code=1).stderr
    assert (mrhost.folder / "in/r.json").read_text() == "input"
    mrhost.run("--input", "in", "--report", "r.json")
    mrhost.run(*job, "r.json", code=1)
    assert json.loads((mrhost.folder / "r.json").read_text())["status"] == "failed"
