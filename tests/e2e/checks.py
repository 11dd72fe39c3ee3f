"""Ways to run a small job and look at how it ended."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from server import wait_until
from support import parts

# The kernel's count for a child includes its parent's memory, so measure from a small process.
MEASURE = """
import pathlib, resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
pathlib.Path("peak").write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(code)
"""
MAP_ONLY = ("--reducers", 0)
both_ways = pytest.mark.parametrize("jail", [[], ["--jail"]], ids=["plain", "jailed"])


def as_ordinary_user():
    """A wrapper under which file permissions hold. Root has to give up its rights for that."""
    dropped = "-dac_override,-dac_read_search"
    setpriv = [shutil.which("setpriv"), f"--bounding-set={dropped}", f"--inh-caps={dropped}"]
    return setpriv if os.geteuid() == 0 else []


def source(mrhost, lines=("a", "b", "c")):
    """Writes in.txt and gives the flags that read it."""
    mrhost.write("in.txt", "".join(f"{line}\n" for line in lines))
    return ["--input", "in.txt"]


def printed(mrhost, *args, **options):
    """The lines that a job prints."""
    return mrhost.run(*args, **options).stdout.decode().split("\n")[:-1]


def part_lines(mrhost, *args):
    """The lines of each part file that a job writes."""
    mrhost.run(*args, "--output", "out", "--overwrite")
    return [part.decode().splitlines() for part in parts(mrhost.folder / "out").values()]


def error(mrhost, *args, code=1, **options):
    """The error of a job that must fail and leave no output, without the log before it."""
    stderr = mrhost.run(*args, "--output", "failed", code=code, timeout=60, **options).stderr
    assert not (mrhost.folder / "failed").exists()
    assert "error: " in stderr
    return stderr[stderr.index("error: ") :]


def terminate(process):
    """Sends SIGTERM once the process handles it, since until then it would just be killed."""

    def handles_it():
        status = Path(f"/proc/{process.pid}/status").read_text()
        caught = int(status.partition("SigCgt:")[2].split()[0], 16)
        return caught >> (signal.SIGTERM - 1) & 1 or process.poll() is not None

    wait_until(handles_it)
    process.terminate()


def peak_mebibytes(mrhost, *args, code):
    """The most memory that a job held."""
    mrhost.run(*args, code=code, wrapper=[sys.executable, "-S", "-c", MEASURE])
    unit = 1 << 20 if sys.platform == "darwin" else 1 << 10
    return int((mrhost.folder / "peak").read_text()) / unit


def assert_harmless(text):
    """Nothing in `text` would make a terminal do more than print."""
    assert not set(text) & set("\x1b\x07\x9b\u202e"), repr(text)
