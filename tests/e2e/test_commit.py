"""An output appears whole or not at all, and replaces only what it may."""

import os
import resource
import signal
import time
from contextlib import contextmanager

import pytest
from e2e.checks import MAP_ONLY, source
from guests.probes import probe

OLD = {"_SUCCESS": b"", "part-r-00000": b"old\n", "part-r-00007": b"older\n"}
NEW = {"_SUCCESS": b"", "part-r-00000": b"0\ta\n2\tb\n4\tc\n"}
OUT = ["--output", "work/out", "--temp-dir", "temp"]


@pytest.fixture(autouse=True)
def folders(mrhost):
    for name in ["work", "temp"]:
        (mrhost.folder / name).mkdir()


def make_output(mrhost, files=OLD):
    for name, content in files.items():
        mrhost.write(f"work/out/{name}", content)


def output(mrhost, path="work/out"):
    folder = mrhost.folder / path
    if not folder.exists():
        return None
    files = [file for file in folder.rglob("*") if file.is_file()]
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def leftovers(mrhost):
    entries = [*(mrhost.folder / "work").iterdir(), *(mrhost.folder / "temp").iterdir()]
    return [entry.name for entry in entries if entry.name != "out"]


@contextmanager
def half_done_job(mrhost, *flags):
    """A job that has committed one task, and whose other task never ends."""
    mrhost.write("slow/1", "quick\n")
    mrhost.write("slow/2", "!spin\n")
    job = [*probe(), "--input", "slow", *MAP_ONLY, "--threads", 2, *OUT, *flags]
    with mrhost.start("run", *job) as process:
        try:
            while not list((mrhost.folder / "work").glob(".*/*/part-m-00000")):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


def test_missing_parents_are_made_and_the_umask_holds(mrhost):
    mrhost.run(*source(mrhost), "--output", "work/a/b/out/", umask=0o027)
    folder = mrhost.folder / "work/a/b/out"
    assert output(mrhost, folder) == NEW
    assert folder.stat().st_mode & 0o777 == 0o750
    assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o640}
    assert os.listdir(folder.parent) == ["out"]


def test_an_existing_output_needs_overwrite_which_replaces_all_of_it(mrhost):
    make_output(mrhost)
    message = mrhost.run(*source(mrhost), *OUT, code=2).stderr
    assert "work/out already exists" in message and "--overwrite" in message
    assert output(mrhost) == OLD
    mrhost.run(*source(mrhost), *OUT, "--overwrite")
    assert output(mrhost) == NEW and leftovers(mrhost) == []


@pytest.mark.parametrize(
    "files",
    [{}, {**OLD, "._SUCCESS.crc": b"", "_skipped": b"", "bad_lines-m-00012.jsonl.gz": b""}],
)
def test_overwrite_takes_an_empty_folder_or_any_jobs_output(mrhost, files):
    (mrhost.folder / "work/out").mkdir()
    make_output(mrhost, files)
    mrhost.run(*source(mrhost), *OUT, "--overwrite")
    assert output(mrhost) == NEW


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"thesis.txt": b"x"}, "holds thesis.txt"),
        ({"part-1.txt": b"x"}, "has no _SUCCESS"),
        ({**OLD, "notes.txt": b"x"}, "holds notes.txt"),
        ({**OLD, ".git/HEAD": b"x"}, "holds .git"),
    ],
)
def test_overwrite_refuses_what_no_job_wrote(mrhost, files, reason):
    make_output(mrhost, files)
    message = mrhost.run(*source(mrhost), *OUT, "--overwrite", code=2).stderr
    assert "not a job's output" in message and reason in message
    assert output(mrhost) == files and leftovers(mrhost) == []


@pytest.mark.parametrize(
    "path",
    ["work/out", "work/out/part-r-00000", "work/*/part-*", "work", "link", "temp/../work/out"],
)
def test_overwrite_refuses_a_folder_that_holds_the_input(mrhost, path):
    make_output(mrhost)
    (mrhost.folder / "link").symlink_to("work/out/part-r-00007")
    assert "holds the input" in mrhost.run("--input", path, *OUT, "--overwrite", code=2).stderr
    assert output(mrhost) == OLD


@pytest.mark.parametrize("target", ["file", "dangling", "dangling/", ".", "work/.."])
def test_overwrite_refuses_a_file_a_broken_link_and_the_working_folder(mrhost, target):
    mrhost.write("file", "kept")
    (mrhost.folder / "dangling").symlink_to("nowhere")
    outcome = mrhost.run(*source(mrhost), "--output", target, "--overwrite", code=2)
    assert "will not replace" in outcome.stderr
    assert sorted(os.listdir(mrhost.folder)) == ["dangling", "file", "in.txt", "temp", "work"]


def test_overwrite_through_a_link_replaces_the_folder_and_keeps_the_link(mrhost):
    make_output(mrhost)
    (mrhost.folder / "latest").symlink_to("work/out")
    mrhost.run(*source(mrhost), "--output", "latest", "--overwrite")
    assert (mrhost.folder / "latest").is_symlink() and output(mrhost) == NEW


def test_a_link_in_place_of_the_staging_folder_is_not_followed(mrhost):
    mrhost.write("precious/file", "kept")
    (mrhost.folder / "work/.out.mrhost-tmp").symlink_to("../precious")
    assert ".out.mrhost-tmp" in mrhost.run(*source(mrhost), *OUT, code=1).stderr
    assert output(mrhost, "precious") == {"file": b"kept"}


def test_an_output_below_a_file_is_named(mrhost):
    assert "in.txt/out" in mrhost.run(*source(mrhost), "--output", "in.txt/out", code=1).stderr


@pytest.mark.parametrize("before", [None, OLD])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_changes_nothing_and_the_next_run_is_clean(mrhost, number, before):
    make_output(mrhost, before or {})
    with half_done_job(mrhost, "--overwrite") as process:
        assert output(mrhost) == before
        process.send_signal(number)
        assert process.wait(60) != 0
    assert output(mrhost) == before
    assert bool(leftovers(mrhost)) == (number == signal.SIGKILL)
    mrhost.run(*source(mrhost), *OUT, "--overwrite")
    assert output(mrhost) == NEW and leftovers(mrhost) == []


def test_a_guests_failure_leaves_the_old_output(mrhost):
    make_output(mrhost)
    job = [*probe(), *source(mrhost, ["a", "b", "!fail"]), "--max-split-size", 2, *MAP_ONLY]
    mrhost.run(*job, *OUT, "--overwrite", "--threads", 1, code=1)
    assert output(mrhost) == OLD and leftovers(mrhost) == []


def test_a_second_job_is_refused_and_does_not_disturb_the_first(mrhost):
    (mrhost.folder / "alias").symlink_to("work")
    with half_done_job(mrhost) as process:
        held = sorted(leftovers(mrhost))
        job = [*source(mrhost), "--output", "alias/out", "--temp-dir", "temp", "--overwrite"]
        assert "another job is writing" in mrhost.run(*job, code=2).stderr
        assert process.poll() is None and sorted(leftovers(mrhost)) == held
        assert list((mrhost.folder / "work").glob(".*/*/part-m-00000"))


def test_of_many_jobs_aimed_at_one_folder_exactly_one_succeeds(mrhost):
    jobs = []
    for index in range(8):
        mrhost.write(f"{index}.txt", "".join(f"{key}\t{index}\n" for key in "abcdef"))
        flags = ["--input", f"{index}.txt", "--input-format", "key-value", "--reducers", 3]
        jobs.append(mrhost.start("run", *flags, *OUT))
    for job in jobs:
        job.communicate(timeout=60)
    codes = [job.returncode for job in jobs]
    assert sorted(codes) == [0] + [2] * 7
    lines = b"".join(output(mrhost).values()).decode().splitlines()
    assert sorted(lines) == [f"{key}\t{codes.index(0)}" for key in "abcdef"]
    assert leftovers(mrhost) == []


def limit_file_size():
    """As a full disk or a quota does, this makes a write fail part of the way."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--output-format text", "work/out/part-r-00000"),
        ("--output-format parquet", "work/out/part-r-00000.parquet"),
        ("--output-format sequence", "work/out/part-r-00000"),
        ("--compress gzip", "work/out/part-r-00000.gz"),
        ("--memory 1M", "temp"),
    ],
)
def test_running_out_of_room_names_the_place_and_leaves_the_old_output(mrhost, flags, named):
    make_output(mrhost)
    job = [*source(mrhost, (index**3 for index in range(100_000))), *OUT, "--overwrite"]
    outcome = mrhost.run(*job, *flags.split(), code=1, preexec_fn=limit_file_size)
    assert named in outcome.stderr and "too large" in outcome.stderr
    assert output(mrhost) == OLD and leftovers(mrhost) == []


def test_a_full_standard_output_is_a_failure(mrhost):
    with open(mrhost.folder / "printed", "wb") as file:
        job = source(mrhost, range(20_000))
        outcome = mrhost.run(*job, code=1, stdout=file, preexec_fn=limit_file_size)
    assert "cannot write to standard output" in outcome.stderr


def test_many_parts_need_few_open_files(mrhost):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

    lines = [f"{index:30000}" for index in range(400)]
    job = [*source(mrhost, lines), "--max-split-size", 30_001, *MAP_ONLY, "--threads", 4]
    printed = mrhost.run(*job, preexec_fn=few_files).stdout
    assert printed.decode() == "".join(f"{n * 30_001}\t{line}\n" for n, line in enumerate(lines))
    mrhost.run(*job, *OUT, preexec_fn=few_files)
    assert b"".join(content for _, content in sorted(output(mrhost).items())) == printed
