"""A Python role that keeps no state shares instances, and nothing in its result shows that."""

import json
import random
from textwrap import dedent, indent

import pytest

HEAD = """\
import functools, logging, time, uuid
from decimal import Decimal
from mrhost import Job

class Case(Job):
"""
ANNOUNCED = """
def map_setup(self):
    print("set up")
"""


def write_job(mrhost, *members):
    mrhost.write("job.py", HEAD + "".join(indent(dedent(text), "    ") for text in members))


def run(mrhost, *flags):
    """The files of the output, the job's counters, and the log."""
    flags = [*flags, "--now", "2026-01-01T00:00:00Z", "--seed", 1, "--report", "report.json"]
    log = mrhost.run("job.py", "in", "-o", "out", "--overwrite", *flags).stderr
    out = mrhost.folder / "out"
    files = {
        str(path.relative_to(out)): path.read_bytes()
        for path in out.rglob("*")
        if path.is_file() and path.name != "_SUCCESS"
    }
    return files, json.loads((mrhost.folder / "report.json").read_text())["counters"], log


def compare_with_fresh_instances(mrhost, *flags):
    files, counters, log = run(mrhost, *flags)
    assert (files, counters) == run(mrhost, *flags, "--spread=false")[:2]
    return files, log


def write_files(mrhost, *texts):
    for number, text in enumerate(texts):
        mrhost.write(f"in/{number:03}.txt", text)


@pytest.mark.parametrize("jail", [[], ["--jail"]])
def test_a_thread_sets_up_once(mrhost, jail):
    write_job(mrhost, ANNOUNCED, "def map(self, _, line):\n    yield self.input_path, line")
    write_files(mrhost, *"abcdef")
    files, log = compare_with_fresh_instances(mrhost, "--threads", 1, *jail)
    assert files["part-r-00000"].splitlines()[5] == b"in/005.txt\tf"
    assert log.count("set up") == 1


@pytest.mark.parametrize(
    "members",
    [
        "def map(self, _, line):\n    yield Decimal(line), {line: None}",
        "def map(self, _, line):\n    yield time.time_ns(), time.monotonic_ns()",
        "def map(self, _, line):\n    yield line, str(uuid.uuid4())",
        """
        def map(self, _, line):
            self.increment("lines", line)
            self.write_named("copy", None, Decimal(line))
        """,
        """
        def map_setup(self):
            self.name = self.input_path
        def map(self, _, line):
            yield self.name, line
        """,
        """
        @functools.cached_property
        def name(self):
            return self.input_path
        def map(self, _, line):
            yield self.name, line
        """,
        """
        def map(self, _, line):
            self.seen = getattr(self, "seen", 0) + 1
            yield self.seen, line
        """,
    ],
)
def test_no_task_sees_the_one_before(mrhost, members):
    write_job(mrhost, members)
    write_files(mrhost, "1.500\n", "2.5\n", "3\n")
    files, _ = compare_with_fresh_instances(mrhost, "--threads", 1, "--reducers", 0)
    assert sum(map(bool, files.values())) == 3


def test_a_cleanup_runs_for_each_task(mrhost):
    write_job(mrhost, "def map_cleanup(self):\n    print('cleaned')")
    write_files(mrhost, *"abc")
    assert run(mrhost, "--threads", 1)[2].count("cleaned") == 3


def test_a_cache_that_earlier_tasks_filled_fails_no_task(mrhost):
    members = """
    @functools.cache
    def padding(self, line):
        return "x" * (int(line) << 20)
    def map(self, _, line):
        yield line, len(self.padding(line))
    """
    write_job(mrhost, members)
    write_files(mrhost, "30", "160", "31")
    files, _ = compare_with_fresh_instances(mrhost, "--threads", 1, "--guest-memory", "200M")
    assert b"160\t%d\n" % (160 << 20) in files["part-r-00000"]


HALVES = """
def map(self, _, line):
    self.increment("lines", "seen")
    yield line, 0
    self.write_named("copy", None, line)
    yield line, 100 // int(line)
"""


@pytest.mark.parametrize("seed", range(3))
def test_skipping_drops_all_that_a_bad_record_wrote(mrhost, seed):
    rng = random.Random(seed)
    lines = [rng.choice(["0", "x", *"123"]) for _ in range(40)]
    write_job(mrhost, ANNOUNCED, HALVES)
    write_files(mrhost, "\n".join(lines[:30]), "0\n0\n", "\n".join(lines[30:]))
    flags = ["--threads", 1, "--reducers", 0, "--skip-bad-records", 100]
    files, log = compare_with_fresh_instances(mrhost, *flags)
    good = [line for line in lines if line in "123"]
    assert b"".join(files[f"part-m-0000{part}"] for part in range(3)).decode() == "".join(
        f"{line}\t0\n{line}\t{100 // int(line)}\n" for line in good
    )
    assert log.count("set up") == 1


def test_the_record_past_the_allowance_is_named(mrhost):
    write_job(mrhost, HALVES)
    write_files(mrhost, "1\n0\n2\n0\nthird\n0\n")
    error = mrhost.run("job.py", "in", "-o", "out", "--skip-bad-records", 2, code=1).stderr
    assert "'third'" in error and "more than 2 records" in error


def test_a_bad_records_types_make_no_other_record_bad(mrhost):
    members = """
    def map(self, _, line):
        assert line != "first"
        yield "key", int(line) if line.isdigit() else line
        yield "key", int(line)
    """
    write_job(mrhost, members)
    write_files(mrhost, "first\nx\n1\n2\n")
    files, _, _ = run(mrhost, "--reducers", 0, "--skip-bad-records", 9)
    assert files["part-m-00000"] == b"key\t1\nkey\t1\nkey\t2\nkey\t2\n"


@pytest.mark.parametrize(
    ("combined", "total", "is_combined"), [("sum(values)", 10, False), ("len([*values])", 2, True)]
)
def test_only_a_harmless_combiner_is_left_out_for_many_keys(mrhost, combined, total, is_combined):
    members = f"""
    def map(self, _, line):
        yield int(line), 5
    def combine(self, key, values):
        yield key, {combined}
    def reduce(self, key, values):
        yield key, sum(values)
    """
    write_job(mrhost, members)
    write_files(mrhost, "".join(f"{key}\n" for key in range(5000)) * 2)
    files, counters, _ = run(mrhost)
    assert files["part-r-00000"].decode() == "".join(f"{key}\t{total}\n" for key in range(5000))
    assert bool(counters["mrhost"].get("COMBINE_INPUT_RECORDS")) == is_combined


# Each key takes long enough for helpers to join in.
SLOW = """
def reduce_setup(self):
    print("set up")
def map(self, _, line):
    yield int(line), line
def reduce(self, key, lines):
    work = sum(number % 7 for number in range(20_000))
    self.increment("keys", "seen")
"""


@pytest.mark.parametrize(
    ("last", "flags"),
    [
        ("yield key, len([*lines]) + work", []),
        ("yield key, len([*lines])", ["--jail", "--output-format", "parquet"]),
        ("yield key, Decimal(1).scaleb(-key // 100) if key % 50 else None", []),
        ("self.write_named('odd' if key % 2 else 'even', key, {str(key % 90): 1})", []),
        ("yield key, str(uuid.uuid4()) if key > 200 else str(time.time_ns() * (key > 250))", []),
    ],
)
def test_a_shared_reducer_gives_one_instances_bytes(mrhost, last, flags):
    write_job(mrhost, f"{SLOW}    {last}")
    # One group is too large for a helper.
    write_files(mrhost, "".join(f"{key}\n" for key in range(300)) + "150\n" * 400_000)
    files, counters, _ = run(mrhost, "--threads", 3, *flags)
    assert (files, counters) == run(mrhost, "--threads", 1, *flags)[:2]
    assert counters["keys"] == {"seen": 300}
    if not flags:
        assert files == run(mrhost, "--spread=false")[0]


def test_a_shared_reducer_fails_on_its_first_bad_key(mrhost):
    write_job(mrhost, f"{SLOW}    while key > 201:\n        pass\n    yield key, 1 // (key - 200)")
    write_files(mrhost, "".join(f"{key}\n" for key in range(300)))
    error = mrhost.run("job.py", "in", "--threads", 3, code=1).stderr
    assert "key: 200" in " ".join(error.split()) and "ZeroDivisionError" in error


def test_a_partitioned_output_has_a_file_for_each_folder_and_split(mrhost):
    write_job(mrhost, "def map(self, _, line):\n    yield None, {'line': line, 'shop': line[0]}")
    write_files(mrhost, "".join(f"{number % 3}{number:99}\n" for number in range(30_000)))
    flags = ["--reducers", 0, "--output-format", "jsonl", "--output-rows"]
    assert len(run(mrhost, *flags, "--partition-output-by", "shop")[0]) == 3
