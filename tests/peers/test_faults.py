"""strace makes the system calls of a job's spill and commit fail in turn, and nothing is lost.

strace counts calls for each thread, so a first run finds the calls and their numbers.
"""

import os
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import pytest
from guests.probes import probe

# The question mark lets strace pass over a name that this processor does not have.
CALLS = "write,pwrite64,read,pread64,fsync,openat,flock,?mkdir,mkdirat,?rename,?renameat,renameat2"
REMOVALS = "?unlink,unlinkat,?rmdir"
RENAMES = "?rename,?renameat"
OLD = {"_SUCCESS": b"", "part-r-00009": b"old\n"}
KILL = "signal=KILL"
FAULTS = ["error=EIO", "error=ENOSPC", KILL]


@dataclass(frozen=True)
class Step:
    call: str
    number: int
    # If this is set, only calls on this path are counted.
    path: str | None


class Job:
    """A job that writes to work/out, and keeps its temporary files in temp."""

    def __init__(self, mrhost, *flags, before=None, target=("--output", "work/out", "--overwrite")):
        self.mrhost, self.before = mrhost, before
        self.work, self.temp = (mrhost.folder.resolve() / name for name in ["work", "temp"])
        self.flags = [*flags, *target, "--temp-dir", self.temp, "--threads", 1, "--quiet"]
        self.reset()
        self.printed = mrhost.run(*self.flags).stdout
        self.expected = self.output()

    def reset(self):
        for folder in [self.work, self.temp]:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        for name, content in (self.before or {}).items():
            self.mrhost.write(f"work/out/{name}", content)

    def output(self):
        out = self.work / "out"
        return {file.name: file.read_bytes() for file in out.iterdir()} if out.exists() else None

    def leftovers(self):
        return {*os.listdir(self.work), *os.listdir(self.temp)} - {"out"}

    def trace(self, *options):
        """Runs the job from its first state, and gives its outcome and strace's log."""
        self.reset()
        strace = ["strace", "-f", "-qq", "-y", "-s", 0, "-o", "log", *options]
        outcome = self.mrhost.run(*self.flags, code=None, wrapper=strace, timeout=60)
        return outcome, (self.mrhost.folder / "log").read_text()

    def steps(self, calls=f"{CALLS},{REMOVALS}"):
        """Each call that touches the output or a temporary file."""
        outcome, log = self.trace("-e", f"trace={calls}")
        assert outcome.code == 0, outcome.stderr
        ours = re.compile(
            f'["<]((?:{re.escape(str(self.work))}|{re.escape(str(self.temp))})[^">]*)'
        )
        counts, steps = Counter(), []
        for thread, call, rest in re.findall(r"^(\d+) +(\w+)\((.*)", log, re.MULTILINE):
            paths = ours.findall(rest.partition(" = ")[0])
            counts.update((thread, call, path) for path in {None, *paths})
            if paths:
                # The names in temp differ from run to run.
                path = paths[0] if paths[0].startswith(str(self.work)) else None
                steps.append(Step(call, counts[thread, call, path], path))
        return list(dict.fromkeys(steps))

    def inject(self, step, fault):
        only = ["-P", step.path] if step.path else []
        injection = f"inject={step.call}:{fault}:when={step.number}"
        outcome, log = self.trace(*only, "-e", f"trace={step.call}", "-e", injection)
        assert ("killed by SIGKILL" if fault == KILL else "(INJECTED)") in log, step
        return outcome

    def check_every_step(self, steps, fault):
        for step in steps:
            outcome = self.inject(step, fault)
            context = f"{step}: {outcome.stderr}"
            if fault == KILL:
                assert self.output() in [self.before, self.expected], context
                assert self.printed.startswith(outcome.stdout), context
            elif outcome.code == 0:
                assert (self.output(), outcome.stdout) == (self.expected, self.printed), context
            else:
                assert fault != "error=EIO", f"a passing fault was not retried: {context}"
                assert outcome.code == 1 and "No space left" in outcome.stderr, context
                assert (self.output(), self.leftovers()) == (self.before, set()), context
            if self.leftovers():
                self.mrhost.run(*self.flags)
                assert (self.output(), self.leftovers()) == (self.expected, set()), context


def spread(items, count):
    """Up to `count` evenly spaced items, from the first to the last."""
    indices = {index * (len(items) - 1) // (count - 1) for index in range(count)}
    return [items[index] for index in sorted(indices)]


def calls_of(steps):
    return {step.call.removesuffix("at") for step in steps}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("before", [None, OLD], ids=["new", "overwrite"])
def test_a_fault_at_each_step_of_the_commit(mrhost, before, fault):
    mrhost.write("in.txt", "a\n!fail\n!write-named\nb\nc\n")
    flags = [*probe(arg="aside"), "--input", "in.txt", "--skip-bad-records", 1, "--reducers", 2]
    job = Job(mrhost, *flags, before=before)
    assert {"_skipped", "aside-m-00000", "part-r-00001"} < set(job.expected)
    steps = job.steps()
    assert calls_of(steps) >= {"mkdir", "open", "flock", "write", "fsync", "rename", "renameat2"}
    job.check_every_step(steps, fault)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_anywhere_in_the_spill(mrhost, fault):
    mrhost.write("in.txt", "".join(f"{n * 7919 % 9973}\t{n:100}\n" for n in range(14_000)))
    flags = ["--input", "in.txt", "--input-format", "key-value", "--max-split-size", "800K"]
    job = Job(mrhost, *flags, "--memory", "1M", before=OLD)
    steps = [step for step in job.steps("pwrite64,pread64") if step.path is None]
    assert calls_of(steps) == {"pwrite64", "pread64"}
    # Hundreds of these differ only in their offset.
    for call in calls_of(steps):
        job.check_every_step(spread([step for step in steps if step.call == call], 12), fault)


@pytest.mark.parametrize("fault", FAULTS[:2])
def test_a_fault_on_the_way_to_standard_output_repeats_no_line(mrhost, fault):
    mrhost.write("in.txt", "".join(f"{n:1000}\n" for n in range(1200)))
    job = Job(mrhost, "--input", "in.txt", "--reducers", 0, target=())
    steps = job.steps("write")
    assert len(steps) > 1
    # Every thread's first write would fail, and the main thread's is the error message.
    job.check_every_step(steps[1:] if "ENOSPC" in fault else steps, fault)


def test_a_fault_that_does_not_pass_fails_the_job(mrhost):
    mrhost.write("in.txt", "a\n")
    job = Job(mrhost, "--input", "in.txt", before=OLD)
    for only in [[], ["-P", job.work]]:
        outcome, _ = job.trace(*only, "-e", "trace=fsync", "-e", "inject=fsync:error=EIO")
        assert outcome.code == 1 and "work/out" in outcome.stderr
        assert (job.output(), job.leftovers()) == (OLD, set())


def test_all_is_on_disk_before_it_is_published(mrhost):
    mrhost.write("in.txt", "a\n")
    job = Job(mrhost, "--input", "in.txt")
    steps = job.steps(f"fsync,{RENAMES},renameat2")
    order = [(step.call[:6], re.sub(r"^\d+-", "", os.path.basename(step.path))) for step in steps]
    assert order == [
        ("fsync", "part-r-00000"),
        ("rename", "part-r-00000"),
        ("fsync", "new"),
        ("rename", "new"),
        ("fsync", "work"),
    ]


@pytest.mark.parametrize("fault", FAULTS)
def test_where_names_cannot_be_exchanged_the_old_output_comes_back(mrhost, fault):
    mrhost.write("in.txt", "a\n")
    job = Job(mrhost, "--input", "in.txt", before=OLD)
    # Moving the old output aside and moving the new one in are the two renames of this path.
    plain = ["-e", f"trace={RENAMES},renameat2", "-e", "inject=renameat2:error=EINVAL"]
    for moved in [job.work / "out", job.work / ".out.mrhost-tmp/new"]:
        paths = ["-P", moved, "-P", job.work / ".out.mrhost-tmp/new"]
        outcome, log = job.trace(*paths, *plain, "-e", f"inject={RENAMES}:{fault}:when=1")
        assert "EINVAL" in log and (outcome.code == 0) == (fault == "error=EIO")
        if fault == KILL:
            refused = mrhost.run("--input", "in.txt", "--output", "work/out", code=2)
            assert "already exists" in refused.stderr
        assert job.output() == (job.expected if outcome.code == 0 else OLD)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_while_loading_sqlite_leaves_all_the_rows_or_none(mrhost, fault):
    mrhost.write("in.txt", "".join(f"{n}\n" for n in range(1000)))
    job = Job(mrhost, "--input", "in.txt", target=["--db", "sqlite://work/db", "--table", "t"])
    steps = job.steps(f"pwrite64,fsync,{REMOVALS}")
    assert any(step.path for step in steps)
    for step in filter(lambda step: step.path, steps):
        outcome = job.inject(step, fault)
        with closing(sqlite3.connect(job.work / "db")) as db:
            exists = db.execute("SELECT name FROM sqlite_master").fetchall()
            rows = db.execute("SELECT count(*) FROM t").fetchone()[0] if exists else None
        allowed = [1000, None] if fault == KILL else [1000 if outcome.code == 0 else None]
        assert rows in allowed, step
