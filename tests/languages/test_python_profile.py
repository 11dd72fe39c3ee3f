"""A Python job's profile shows its own functions and lines."""

import pytest
from e2e.checks import source
from e2e.profiles import read_profile, share
from toolchains import environment

WORK = """\
def work(turns):
    total = 0
    for turn in range(turns): total += turn * turn
    return total
"""
JOB = f"""\
{WORK}
from mrhost import Job
class Slow(Job):
    def map(self, offset, line):
        yield line, work(2_000_000) % 7
"""
SCRIPT = f"""\
{WORK}
import sys
for line in sys.stdin:
    print(work(2_000_000))
"""


@pytest.mark.parametrize(
    ("text", "caller"),
    [(JOB, "map (job.py:9)"), (SCRIPT, "<module> (job.py:8)")],
    ids=["job", "script"],
)
def test_the_slow_line_is_named_below_its_caller(mrhost, text, caller):
    mrhost.write("job.py", text)
    job = ["--mapper", "job.py", *source(mrhost, ["a"]), "--profile", "profile.json"]
    mrhost.run(*job, env=environment())
    mapper = read_profile(mrhost.folder / "profile.json")["mapper"]
    assert share(mapper, "work (job.py:3)") > 0.3
    assert {stack[1] for stack in mapper if "work (job.py:3)" in stack} == {caller}
