"""Steps, named jobs and loops in each SDK. Each kit's own tests expect the same output."""

import json
from pathlib import Path

import pytest
from support import parts

JOBS = Path(__file__).parent / "jobs"
LINES = ["a 30", "b 3", "a 10", "c 12"]
EXPECTED = (JOBS / "steps-output.txt").read_bytes()


@pytest.fixture(params=["python", "rust", "go", "js"])
def module(request, mrhost, job):
    """A copy, since a run keeps its steps beside the module."""
    mrhost.write("in.txt", "\n".join(LINES))
    is_python = request.param == "python"
    source = JOBS / "python-steps/job.py" if is_python else job(f"{request.param}-steps")
    return mrhost.write(source.name, source.read_bytes())


def test_the_steps_run_in_turn(mrhost, module):
    mrhost.run("--mapper", module, "--input", "in.txt", "--output", "out")
    assert b"".join(parts(mrhost.folder / "out").values()) == EXPECTED
    halved = "".join(path.read_text() for path in mrhost.folder.glob("out/Halve-halved-*"))
    assert sorted(halved.splitlines()) == ["a\t1", "a\t2", "a\t3", "c\t1"]


def test_a_loop_that_does_not_settle_fails(mrhost, module):
    error = mrhost.run("--mapper", module, "--input", "-", stdin=b"a 1000\n", code=1).stderr
    assert "max-rounds" in error


def test_a_name_chooses_one_job_whether_or_not_it_is_a_step(mrhost, module):
    def run(name, *flags, **options):
        return mrhost.run("--mapper", f"{module}:{name}", "--input", "in.txt", *flags, **options)

    assert run("Numbers").stdout == b"a\t40\nb\t3\nc\t12\n"
    assert run("Reads", "-D", "read=round").stdout.startswith(b"a 10\t1\n")
    error = run("Nope", code=2).stderr
    assert "Nope" in error
    assert "Reads" in error


def test_inspect_shows_the_steps(mrhost, module):
    found = json.loads(mrhost("inspect", module, "--json").stdout)
    assert found["steps"] == ["Numbers", "Halve", "Add", "Types", "Show"]


JOIN = """
from mrhost import Job

class Left(Job):
    def map(self, offset, line):
        yield line[0], "left"

class Right(Job):
    def map(self, offset, line):
        yield line[-1], "right"

class Join(Job):
    def reduce(self, key, sides):
        yield key, "+".join(sides)
"""


def test_a_joins_mappers_and_reducer_share_a_file(mrhost):
    mrhost.write("job.py", JOIN)
    mrhost.write("in.txt", "ab\nbc\n")
    inputs = (f'[[input]]\npath = "in.txt"\nmapper = "job.py:{it}"\n' for it in ("Left", "Right"))
    mrhost.write("job.toml", 'reducer = "job.py:Join"\n' + "".join(inputs))
    assert mrhost.run("--job", "job.toml").stdout == b"a\tleft\nb\tleft+right\nc\tright\n"
    error = mrhost.run("--mapper", "job.py", "--input", "in.txt", code=2).stderr
    assert all(name in error for name in ("Left", "Right", "Join"))


def test_a_build_checks_every_step(mrhost):
    mrhost.write("job.py", JOIN + "class Old(Job):\n    mapper = None\nsteps = [Left, Old]\n")
    assert "Old.mapper would never run" in mrhost("build", "job.py", code=1).stderr
