"""--jail as the kernel shows it. `scripts/test --long` runs the whole folder with the flag."""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from e2e.checks import MAP_ONLY, as_ordinary_user, error, printed, source
from guests.probes import command, probe, steps_probe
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


def children(process):
    pids = (it for it in os.listdir("/proc") if it.isdigit())
    return [it for it in pids if status(it).get("PPid") == str(process.pid)]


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
                return next((it for it in children(process) if holds(it, "in.txt")), None)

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


def test_spark_is_not_started_on_a_kernel_without_landlock(mrhost):
    wrapper = [sys.executable, "-c", WITHOUT_CALL, LANDLOCK_CREATE_RULESET]
    job = [*source(mrhost), "--jail", "--runner", "spark", "--master", "local"]
    assert "Landlock" in error(mrhost, *job, code=2, wrapper=wrapper)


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


def test_many_files_reach_the_worker_in_order(mrhost):
    for number in range(1300):
        mrhost.write(f"in/{number:04}", f"key\t{number}")
    job = ["--input", "in", "--input-format", "key-value", "--jail"]
    assert printed(mrhost, *job) == [f"key\t{number}" for number in range(1300)]


@pytest.fixture
def loop(mrhost):
    mrhost.write("steps.wasm", example("probe-steps").read_bytes())
    return [*steps_probe(add="round"), *source(mrhost, ["a 8", "b 20"])]


def test_one_worker_serves_the_rounds_and_its_death_fails_the_job(mrhost, loop):
    def rounds():
        receipts = mrhost.folder.glob("steps/*/step-1/rounds.jsonl")
        return sum(it.read_text().count("\n") for it in receipts)

    def wait_for_more_rounds():
        before = rounds()
        wait_for(lambda: rounds() > before + 2)

    flags = ["--rounds", 100_000, "--steps-dir", "steps", "--output", "out", "--jail"]
    with mrhost.start("run", *loop, *flags) as process:
        try:
            wait_for_more_rounds()
            [worker] = children(process)
            wait_for_more_rounds()
            assert children(process) == [worker]
            os.kill(int(worker), signal.SIGKILL)
            assert b"worker process ended early" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 1 and not (mrhost.folder / "out").exists()


@pytest.mark.parametrize("flags", [[], ["--incremental", "kept"]])
def test_each_round_counts_as_it_does_without_the_jail(mrhost, loop, flags):
    job = [*loop, "--rounds", 4, "-D", "read=random", "--seed", 1]
    plain = mrhost.report(*job, *flags, "--output", "plain")
    shutil.rmtree(mrhost.folder / "kept", ignore_errors=True)
    jailed = mrhost.report(*job, *flags, "--output", "jailed", "--jail")
    assert parts(mrhost.folder / "jailed") == parts(mrhost.folder / "plain") != {}
    assert jailed["steps"] == plain["steps"]


@pytest.mark.parametrize("limit", ["--max-cpu", "--timeout"])
def test_a_loop_is_held_to_the_jobs_time(mrhost, loop, limit):
    assert limit in error(mrhost, *loop, "--rounds", 100_000, limit, "1s", "--jail")
