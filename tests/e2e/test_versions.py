"""A job reads one version of each file, or fails."""

import os

import pytest
from e2e.checks import MAP_ONLY

OLD = b"".join(b"old %06d\n" % number for number in range(20_000))
NEW = OLD.replace(b"old", b"new")


def rename_over(path):
    path.with_name("next").write_bytes(NEW)
    path.with_name("next").replace(path)


def rewrite_and_keep_the_time(path):
    before = path.stat()
    path.write_bytes(NEW)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def rewrite_longer(path):
    path.write_bytes(NEW + b"more\n")


def append(path):
    with path.open("ab") as file:
        file.write(b"more\n")


def run_with(mrhost, change, *flags):
    """Changes the input once it has been listed and split, while the job waits for a side file."""
    path = mrhost.write("log", OLD)
    os.mkfifo(mrhost.folder / "side")
    with mrhost.start("run", "--input", "log", "--file", "side", *MAP_ONLY, *flags) as job:
        with (mrhost.folder / "side").open("w"):
            change(path)
        stdout, stderr = job.communicate()
    return job.returncode, stdout, stderr.decode()


@pytest.mark.parametrize("change", [rename_over, rewrite_and_keep_the_time, rewrite_longer])
@pytest.mark.parametrize("flags", ["--block-size 10K", "--no-split", "--input-format whole-file"])
def test_another_version_is_an_error(mrhost, change, flags):
    code, stdout, stderr = run_with(mrhost, change, *flags.split())
    assert (code, stdout) == (1, b"") and "log changed during the job" in stderr


def test_a_log_that_grew_is_read_as_it_was_listed(mrhost):
    code, stdout, _ = run_with(mrhost, append, "--block-size", "10K")
    assert code == 0
    assert [line.split(b"\t")[1] for line in stdout.splitlines()] == OLD.splitlines()
