"""--incremental: what is reused, and that the result is always a fresh run's."""

import gzip
import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.checks import error
from guests.probes import command, probe, steps_probe
from support import example

KEPT = ["--incremental", "kept"]
IN = ["--input", "in"]
SUM = [*steps_probe(), "--reducer", "sum", *IN]
ONE_THREAD = ["--threads", 1]
plain_and_jailed = pytest.mark.parametrize("jail", [[], ["--jail=true"]], ids=["plain", "jailed"])
# Older files are not read again while their version stays.
LONG_AGO = (1_700_000_000, 1_700_000_000)


def lines(seed, count=40):
    choose = random.Random(seed)
    return "".join(f"k{choose.randrange(30)} {choose.randrange(10, 99)}\n" for _ in range(count))


def put(mrhost, name, content):
    os.utime(mrhost.write(f"in/{name}", content), LONG_AGO)


@pytest.fixture(autouse=True)
def files(mrhost):
    mrhost.write("steps.wasm", example("probe-steps").read_bytes())
    for name in "bcd":
        put(mrhost, name, lines(name))


def result(mrhost, *flags, name="out"):
    """A job's report, and its files and guests' counters."""
    report = mrhost.report(*flags, "--output", name, "--overwrite")
    found = (path for path in (mrhost.folder / name).rglob("*") if path.is_file())
    written = {str(path.relative_to(mrhost.folder / name)): path.read_bytes() for path in found}
    return report, (written, {**report["counters"], "mrhost": None})


def rerun(mrhost, *job, more=()):
    """Checks a run against a fresh one, and gives the count of reused tasks and the reasons."""
    report, incremental = result(mrhost, *job, *KEPT, *more)
    fresh_report, fresh = result(mrhost, *job, "--spread", "--seed", report["seed"])
    assert incremental == fresh
    for name in "MAP_INPUT_RECORDS", "MAP_OUTPUT_RECORDS", "MAP_SKIPPED_RECORDS", "BYTES_READ":
        assert report["counters"]["mrhost"][name] == fresh_report["counters"]["mrhost"][name]
    return report["incremental"]["reused_tasks"], report["incremental"]["reasons"]


def entries(mrhost):
    return sorted(path for path in (mrhost.folder / "kept").rglob("*") if path.is_file())


def put_tiny_files(mrhost, numbers, seed=0):
    for number in numbers:
        put(mrhost, f"t{number:04}", lines(f"{seed} {number}", 15))
    # A run does not trust, and so does not keep, the version of a file that is under 20 ms old.
    time.sleep(0.03)


def disk_bytes(paths):
    return sum(-(-path.stat().st_size // 4096) * 4096 for path in paths)


def test_only_files_that_are_new_or_changed_are_mapped(mrhost):
    assert rerun(mrhost, *SUM) == (0, {"nothing_kept": 3})
    assert rerun(mrhost, *SUM) == (3, {})
    put(mrhost, "a", lines("a"))
    assert rerun(mrhost, *SUM) == (3, {"input_changed": 1})
    (mrhost.folder / "in/b").rename(mrhost.folder / "in/z")
    (mrhost.folder / "in/c").unlink()
    assert rerun(mrhost, *SUM) == (3, {})
    put(mrhost, "d", lines("d").replace("k1", "k2"))
    assert rerun(mrhost, *SUM) == (2, {"input_changed": 1})
    put(mrhost, "e", lines("e"))
    summary = mrhost.run(*SUM, *KEPT).stderr
    assert "reused 3 of 4 map tasks, with 7" in summary
    assert "mapped 1 for input that is new or changed" in summary


def test_appending_to_a_log_maps_only_its_end(mrhost):
    job = [*SUM[:-1], "in/log", "--max-split-size", "16K"]
    put(mrhost, "log", lines(1, 30_000))
    tasks = rerun(mrhost, *job)[1]["nothing_kept"]
    put(mrhost, "log", lines(1, 30_000) + lines(2, 10))
    assert rerun(mrhost, *job) == (tasks - 1, {"input_changed": 1})
    assert tasks > 10


def test_the_pieces_of_a_compressed_file_are_reused(mrhost):
    text = "".join(f"k{n * n % 1009} {n}\n" for n in range(100_000))
    put(mrhost, "log.gz", gzip.compress(text.encode()))
    job = [*SUM[:-1], "in/log.gz", "--max-split-size", "256K"]
    tasks = rerun(mrhost, *job)[1]["nothing_kept"]
    assert rerun(mrhost, *job) == (tasks, {})
    assert tasks > 2


@pytest.mark.parametrize(
    ("read", "added", "renamed"),
    [
        ("index", {"index_changed": 3}, {}),
        ("random", {"index_changed": 3}, {}),
        ("count", {"count_changed": 3}, {}),
        ("path", {}, {"path_changed": 1}),
    ],
)
def test_a_task_is_mapped_again_if_what_it_read_has_changed(mrhost, read, added, renamed):
    job = [*SUM, "-D", f"read={read}", "--seed", 1]
    rerun(mrhost, *job)
    put(mrhost, "a", lines("a"))
    assert rerun(mrhost, *job)[1] == {"input_changed": 1, **added}
    (mrhost.folder / "in/d").rename(mrhost.folder / "in/e")
    assert rerun(mrhost, *job)[1] == renamed


@pytest.mark.parametrize(
    "job", [probe(), command(map="environment")], ids=["told in setup", "streaming"]
)
def test_a_guest_that_is_told_its_numbers_counts_as_reading_them(mrhost, job):
    rerun(mrhost, *job, *IN)
    assert rerun(mrhost, *job, *IN) == (3, {})
    put(mrhost, "e", lines("e"))
    assert rerun(mrhost, *job, *IN) == (0, {"input_changed": 1, "count_changed": 3})


def test_other_code_settings_or_side_files_map_all_again(mrhost):
    mrhost.write("side", "1\n")
    job = [*SUM, "--file", "side", "-D", "add=file:side"]
    rerun(mrhost, *job)
    for more in ["--threads", 1], ["--output-format", "parquet"], ["--exclude", "*.tmp"]:
        assert rerun(mrhost, *job, *more) == (3, {})
    for more in ["-D", "halve=1"], ["--seed", 1], ["--reducers", 2]:
        assert rerun(mrhost, *job, *more) == (0, {"settings_changed": 3})
    mrhost.write("side", "2\n")
    assert rerun(mrhost, *job) == (0, {"settings_changed": 3})
    mrhost.write("steps.wasm", example("probe-steps").read_bytes() + b"\0\2\1x")
    assert rerun(mrhost, *job) == (0, {"code_changed": 3})


def test_the_first_step_of_a_pipeline_and_of_a_loop_is_reused(mrhost):
    for job in [*steps_probe("A", "B", B={"halve": 1}), *IN], [*SUM, "--rounds", 3]:
        rerun(mrhost, *job)
        assert rerun(mrhost, *job) == (3, {})


def test_rows_are_mapped_again_when_their_header_or_folder_changes(mrhost):
    shutil.rmtree(mrhost.folder / "in")
    job = [*IN, "--input-format", "csv", "--output-format", "jsonl"]
    put(mrhost, "day=1/a.csv", "x,y\n1,2\n")
    rerun(mrhost, *job)
    put(mrhost, "day=1/a.csv", "y,x\n1,2\n")
    assert rerun(mrhost, *job)[0] == 0
    (mrhost.folder / "in/day=1").rename(mrhost.folder / "in/day=2")
    assert rerun(mrhost, *job)[0] == 0
    assert rerun(mrhost, *job, "--csv-no-header")[0] == 0


def test_skipped_records_are_set_aside_again_within_their_allowance(mrhost):
    put(mrhost, "a", "k1 1\nbad\nbad\n")
    rerun(mrhost, *SUM, "--skip-bad-records", 5)
    assert rerun(mrhost, *SUM, "--skip-bad-records", 2) == (4, {})
    assert "more than 1 records are bad" in error(mrhost, *SUM, *KEPT, "--skip-bad-records", 1)
    assert "in/a, byte 5" in error(mrhost, *SUM, *KEPT)


def test_what_a_guest_read_of_a_record_that_it_failed_on_counts(mrhost):
    put(mrhost, "b", "k 1\nfirst 0\n")
    rerun(mrhost, *SUM, "--skip-bad-records", 5)
    put(mrhost, "a", "k 2\n")
    assert rerun(mrhost, *SUM, "--skip-bad-records", 5)[1]["index_changed"] == 1


def test_a_record_that_misfits_only_the_jobs_output_is_not_skipped_in_a_loop(mrhost):
    put(mrhost, "a", "k 300\n")
    job = [*steps_probe(halve=1), *IN, "--reducers", 0, "--skip-bad-records", 9]
    job += ["--output-format", "jsonl", "--output-schema", "k:text,n:decimal(2,0)"]
    rerun(mrhost, *job)
    assert (mrhost.folder / "out/_skipped").read_text() == "in/a\t0\tk 300\n"
    assert rerun(mrhost, *job, "--rounds", 2) == (0, {"settings_changed": 4})


@pytest.mark.parametrize("damage", ["flip", "cut", "empty", "swap", "folder"])
@pytest.mark.parametrize("copies", [1, 200], ids=["packed", "large"])
def test_a_damaged_entry_is_mapped_again(mrhost, damage, copies):
    # One thread gives each pack one block, which the damage then hits.
    job = [*steps_probe(copies=copies), *IN, *ONE_THREAD]
    rerun(mrhost, *job, "--exclude", "d")
    rerun(mrhost, *job)
    paths = entries(mrhost)
    contents = [path.read_bytes() for path in paths]
    for place, (path, content) in enumerate(zip(paths, contents, strict=True)):
        flipped = bytes([content[0] ^ 1]) + content[1:]
        damaged = {"flip": flipped, "cut": content[:-9], "swap": contents[place - 1]}
        path.write_bytes(damaged.get(damage, b""))
        if damage == "folder":
            path.unlink()
            path.mkdir()
    assert rerun(mrhost, *job) == (0, {"damaged": 3})
    assert rerun(mrhost, *job)[0] == (0 if damage == "folder" and copies > 1 else 3)
    if copies == 1:
        put(mrhost, "a", lines("a"))
        assert rerun(mrhost, *job) == (3, {"input_changed": 1})
        assert not any(path.exists() for path in paths)


@plain_and_jailed
def test_tiny_files_are_kept_in_three_times_their_size(mrhost, jail):
    job = ["--mapper", example("wc"), *IN]
    put_tiny_files(mrhost, range(1000))
    assert rerun(mrhost, *job, more=jail) == (0, {"nothing_kept": 1003})
    put_tiny_files(mrhost, range(0, 1000, 100), seed=1)
    assert rerun(mrhost, *job, more=jail) == (993, {"input_changed": 10})
    kept = entries(mrhost)
    assert disk_bytes(kept) <= 3 * sum(path.stat().st_size for path in mrhost.folder.glob("in/*"))
    assert rerun(mrhost, *job, more=jail) == (1003, {})
    assert entries(mrhost) == kept


def test_damage_inside_a_pack_costs_only_some_of_its_tasks(mrhost):
    put_tiny_files(mrhost, range(500))
    rerun(mrhost, *SUM, more=ONE_THREAD)
    pack = max(entries(mrhost), key=lambda path: path.stat().st_size)
    with pack.open("r+b") as file:
        file.seek(200)
        file.write(bytes(500))
    reused, reasons = rerun(mrhost, *SUM)
    assert reused > 250
    assert reasons == {"damaged": 503 - reused}
    assert rerun(mrhost, *SUM) == (503, {})


@plain_and_jailed
def test_packs_that_are_partly_out_of_date_make_room(mrhost, jail):
    put_tiny_files(mrhost, range(400))
    rerun(mrhost, *SUM, more=["--incremental-size", "128K", *ONE_THREAD])
    # This has room for the input, but not for its old version beside its new one.
    size = disk_bytes(entries(mrhost)) * 3 // 2
    more = ["--incremental-size", size, *ONE_THREAD, *jail]
    put_tiny_files(mrhost, [number for number in range(400) if number % 4], seed=1)
    unkept = []
    while len(unkept) < 12 and 0 not in unkept:
        unkept.append(result(mrhost, *SUM, *KEPT, *more)[0]["incremental"]["tasks_not_kept"])
        assert disk_bytes(entries(mrhost)) <= size
    assert unkept[0] > 0
    assert rerun(mrhost, *SUM, more=more) == (403, {})


@plain_and_jailed
def test_a_run_that_fails_keeps_the_tasks_that_ended(mrhost, jail):
    put(mrhost, "e", "bad\n")
    assert "in/e" in error(mrhost, *SUM, *KEPT, *ONE_THREAD, *jail)
    put(mrhost, "e", lines("e"))
    assert rerun(mrhost, *SUM) == (3, {"input_changed": 1})


def test_the_folder_is_held_to_its_size_and_leaves_other_files_alone(mrhost):
    mrhost.write("kept/notes.txt", "mine")
    for seed in range(10):
        assert rerun(mrhost, *SUM, "--seed", seed, more=["--incremental-size", "64K"])[0] == 0
        assert len(entries(mrhost)) * 4096 <= 65536 + 4096
    assert rerun(mrhost, *SUM, "--seed", 9, more=["--incremental-size", "64K"])[0] == 3
    stderr = mrhost.run(*SUM, *KEPT, "--incremental-size", "1").stderr
    assert "3 of the map tasks was not kept" in stderr
    assert entries(mrhost) == [mrhost.folder / "kept/notes.txt"]


def test_killed_and_concurrent_runs_cannot_poison_the_folder(mrhost):
    for number in range(60):
        put(mrhost, f"f{number}", lines(number, 2000))
    expected = mrhost.run(*SUM).stdout
    for kept in 1, 2, 4:
        # A small folder has small packs, so they appear while the tasks run.
        with mrhost.start("run", *SUM, *KEPT, "--incremental-size", "20K") as process:
            while process.poll() is None and len(list(mrhost.folder.glob("kept/*/*/*"))) < kept:
                pass
            process.kill()
    sizes = ["10G", "100K", "10G", "20K"]
    flags = [
        ["--incremental-size", size, *jail] for size in sizes for jail in ([], ["--jail=true"])
    ]
    with ThreadPoolExecutor(4) as pool:
        runs = pool.map(lambda more: mrhost.run(*SUM, *KEPT, *more), flags)
        assert [run.stdout for run in runs] == [expected] * len(flags)
    rerun(mrhost, *SUM)
    assert rerun(mrhost, *SUM) == (63, {})


def test_a_jailed_run_and_a_plain_one_share_their_entries(mrhost):
    assert rerun(mrhost, *SUM, more=["--jail=true"])[0] == 0
    put(mrhost, "a", lines("a"))
    assert rerun(mrhost, *SUM)[0] == 3
    assert rerun(mrhost, *SUM, more=["--jail=true"])[0] == 4


def test_reused_tasks_count_against_the_limits(mrhost):
    mrhost.run(*SUM, *KEPT)
    assert "--max-counters" in error(mrhost, *SUM, *KEPT, "--max-counters", 1)
    assert "--max-output" in error(mrhost, *SUM, *KEPT, "--max-output", 100)
    without_guests = [*IN, "--max-output", 100]
    rerun(mrhost, *without_guests)
    assert rerun(mrhost, *without_guests) == (3, {})


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--incremental", "in/kept"], "cannot be in in, which the job reads"),
        (["--incremental", "failed/kept"], "cannot be in the job's output"),
        (["--incremental", "s3://bucket/kept"], "needs a local path"),
        (["--incremental", "steps.wasm"], "give --incremental a folder of your own"),
        ([*KEPT, "--runner", "spark"], "is for the local runner"),
    ],
)
def test_a_folder_that_cannot_work_is_refused(mrhost, flags, why):
    assert why in error(mrhost, *SUM, *flags, code=None)


CHOICES = {
    "role": [
        ["--reducer", "sum"],
        ["--reducer", "first"],
        ["--combiner", "sum"],
        ["-D", "combine=1"],
        ["-D", "combine=1", "--total-order", "--reducers", 3],
        ["--total-order", "--reducers", 3],
        ["--reducer", "max", "--total-order", "--reducers", 2],
        ["--reducers", 0],
        ["--reducers", 2, "--sort-values"],
    ],
    "read": [[], [], *(["-D", f"read={it}"] for it in ("index", "count", "path", "random"))],
    # Without a seed, a job that draws random numbers would never reuse a task.
    "config": [
        ["--seed", 2],
        ["--seed", 2, "-D", "halve=1"],
        ["--seed", 2, "-D", "named=log"],
        ["--seed", 3],
    ],
    "input": [[], ["--max-split-size", 200], ["--combine-splits"], ["--sample", "50%"]],
    "host": [[], ["--threads", 1], ["--jail=true"]],
}


def change_a_file(mrhost, choose):
    path = choose.choice(sorted((mrhost.folder / "in").iterdir()))
    other, text = f"{choose.choice('aemz')}{choose.randrange(99)}", path.read_text()
    match choose.choice(["add", "copy", "grow", "remove", "rename", "rewrite", "spoil"]):
        case "add":
            put(mrhost, other, lines(choose.random(), choose.randrange(60)))
        case "copy":
            put(mrhost, other, text)
        case "grow":
            put(mrhost, path.name, text + lines(choose.random(), 20))
        case "remove" if len(list(path.parent.iterdir())) > 2:
            path.unlink()
        case "rename":
            path.rename(path.with_name(other))
        case "rewrite":
            put(mrhost, path.name, text.translate(str.maketrans("1234", "2341")))
        case "spoil":
            put(mrhost, path.name, text + "bad\n")


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(it, marks=pytest.mark.long) for it in range(4, 60))]
)
def test_after_any_changes_the_result_is_a_fresh_runs(mrhost, seed):
    choose = random.Random(seed)
    flags = {name: choose.choice(options) for name, options in CHOICES.items()}
    mrhost.write("side", "1\n")
    job = [*steps_probe(add="file:side"), *IN, "--file", "side", "--skip-bad-records", 99]
    skips = choose.random() < 0.5
    reused = 0
    for _ in range(25):
        match choose.choices(["file", "flag", "side", "code"], [14, 6, 1, 1])[0]:
            case "file":
                change_a_file(mrhost, choose)
            case "flag":
                name = choose.choice(list(CHOICES))
                flags[name] = choose.choice(CHOICES[name])
            case "side":
                mrhost.write("side", f"{choose.randrange(3)}\n")
            case "code":
                code = example("probe-steps").read_bytes()
                mrhost.write("steps.wasm", code + b"\0\2\1x" * choose.randrange(2))
        for path in () if skips else (mrhost.folder / "in").iterdir():
            if "bad" in path.read_text():
                put(mrhost, path.name, path.read_text().replace("bad\n", ""))
        words = [word for option in flags.values() for word in option]
        reused += rerun(mrhost, *(job if skips else job[:-2]), *words)[0]
    assert reused > 0
