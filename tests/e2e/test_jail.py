"""--jail as the kernel shows it. `scripts/test --long` runs the whole folder with the flag."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from e2e.checks import MAP_ONLY, as_ordinary_user, error, printed, source
from guests.probes import command, probe
from support import example, parts

# Makes one system call fail with ENOSYS, as on a kernel without it, and then starts mrhost.
WITHOUT_CALL = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *it) for it in steps))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(38, word(1), word(0), word(0), word(0)) == 0
assert prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""
LANDLOCK_CREATE_RULESET = 444


def wait_for(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def status(pid):
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return {name: value.strip() for name, _, value in (it.partition(":") for it in lines)}
    return {}


@pytest.fixture
def spinning(mrhost):
    """A jailed job whose mapper has begun, and its worker's process id."""
    job = [*probe(act="trickle", log="calls"), *source(mrhost), "--output", "out", "--jail"]
    with (mrhost.folder / "inherited").open("w") as inherited:
        options = dict(env={"AWS_SECRET_ACCESS_KEY": "secret"}, pass_fds=[inherited.fileno()])
        process = mrhost.start("run", *job, "--temp-dir", ".", **options)
    with process:
        try:
            process.stderr.readline()

            def worker():
                pids = (it for it in os.listdir("/proc") if it.isdigit())
                own = (it for it in pids if status(it).get("PPid") == str(process.pid))
                return next((it for it in own if holds(it, "in.txt")), None)

            yield process, int(wait_for(worker))
        finally:
            process.kill()


def open_files(pid):
    with suppress(OSError):
        return [os.readlink(it) for it in Path(f"/proc/{pid}/fd").iterdir()]
    return []


def holds(pid, name):
    return any(it.endswith(name) for it in open_files(pid))


def test_the_worker_has_no_privilege_variable_or_output(spinning):
    _, worker = spinning
    for thread in os.listdir(f"/proc/{worker}/task"):
        found = status(f"{worker}/task/{thread}")
        assert (found["Seccomp"], found["NoNewPrivs"], int(found["CapEff"], 16)) == ("2", "1", 0)
    assert Path(f"/proc/{worker}/environ").read_bytes() == b""
    assert not [it for it in open_files(worker) if "inherited" in it or "mrhost-tmp" in it]


def test_the_worker_dies_with_its_parent(spinning):
    process, worker = spinning
    process.kill()
    wait_for(lambda: status(worker).get("State", "Z").startswith("Z"))


def test_a_killed_worker_fails_the_job_and_leaves_nothing(mrhost, spinning):
    process, worker = spinning
    os.kill(worker, signal.SIGKILL)
    assert b"worker process ended early" in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert sorted(it.name for it in mrhost.folder.iterdir()) == ["in.txt", "inherited"]


def test_a_kernel_without_landlock_is_refused(mrhost):
    wrapper = [sys.executable, "-c", WITHOUT_CALL, LANDLOCK_CREATE_RULESET]
    assert "Landlock" in error(mrhost, *source(mrhost), "--jail", code=2, wrapper=wrapper)


def test_spark_is_refused(mrhost):
    job = [*source(mrhost), "--jail", "--runner", "spark", "--master", "local"]
    assert "executors are not jailed" in error(mrhost, *job, code=2)


def test_a_pipeline_gives_the_same_bytes_without_privileges(mrhost):
    mrhost.write("side.txt", "shared")
    mrhost.write("in/a.txt", "to be or\n" * 30_000 + "not to be")
    steps = f"[[step]]\nmapper = '{example('wc-reduce')}'\nreducers = 3\n[[step]]\nreducers = 2\n"
    job = ["--job", mrhost.write("job.toml", steps), "--input", "in", "--memory", "1M"]
    job += ["--output-format", "parquet"]
    plain = mrhost.report(*job, "--output", "plain")
    jailed = mrhost.report(*job, "--output", "jailed", "--jail", wrapper=as_ordinary_user())
    assert parts(mrhost.folder / "jailed") == parts(mrhost.folder / "plain") != {}
    assert jailed["counters"] == plain["counters"]
    job = [*command(map="read-file", arg="side.txt"), "--input", "-", "--file", "side.txt"]
    assert "shared" in printed(mrhost, *job, *MAP_ONLY, "--spread", "--jail", stdin=b"a")[0]
