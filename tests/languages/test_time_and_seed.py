"""A job's time and random numbers are what the same code would get outside, in each language."""

import json
import random
import textwrap
from datetime import UTC, datetime

import pytest
from languages.package_index import Index
from support import BINARY
from toolchains import call

NUMPY = '# /// script\n# dependencies = ["numpy"]\n# ///\nimport numpy as np\n'
JOB = """
import logging, random, secrets, time, uuid
from datetime import datetime
from mrhost import Job
{top}
class Show(Job):
    def map(self, offset, line):
        yield None, str({value})
"""


def answers(mrhost, *flags):
    """What each of two tasks writes."""
    for name in "ab":
        mrhost.write(f"in/{name}", "line\n")
    outcome = mrhost.run("--input", "in", "--reducers", 0, *flags, timeout=900)
    return outcome.stdout.decode().splitlines()


def python(mrhost, top, value):
    head = NUMPY if "np." in top + value else ""
    return ["--mapper", mrhost.write("job.py", head + JOB.format(top=top, value=value))]


@pytest.mark.parametrize("top", ["", "NOW = datetime.now()"])
def test_python_reads_the_real_time(mrhost, top):
    job = python(mrhost, top, "NOW" if top else "datetime.now()")
    before = datetime.now(UTC).replace(microsecond=0)
    first, second = answers(mrhost, *job)
    assert first == second
    assert before <= datetime.fromisoformat(f"{first}Z") <= datetime.now(UTC)


@pytest.mark.parametrize("drawn", ["uuid.uuid4()", "random.random()", "np.random.rand()"])
def test_tasks_agree_on_a_modules_constant_and_runs_do_not(mrhost, drawn):
    job = python(mrhost, f"CONSTANT = {drawn}", "CONSTANT")
    first, second = answers(mrhost, *job), answers(mrhost, *job)
    assert first[0] == first[1] != second[0] == second[1]
    assert answers(mrhost, *job, "--seed", 1) == answers(mrhost, *job, "--seed", 1)


@pytest.mark.parametrize(
    ("top", "value"),
    [
        ("", "secrets.token_hex()"),
        ("random.random()", "random.random()"),
        ("random.seed()", "random.random()"),
        ("own = random.Random()", "own.random()"),
        ("np.random.rand()", "np.random.rand()"),
        ("own = np.random.default_rng()", "own.random()"),
    ],
)
def test_no_two_tasks_or_runs_draw_alike(mrhost, top, value):
    job = python(mrhost, top, value)
    assert len({*answers(mrhost, *job), *answers(mrhost, *job)}) == 4


@pytest.mark.parametrize(
    ("top", "value", "expected"),
    [
        ("random.seed(42)", "random.random()", random.Random(42).random()),
        ("own = random.Random(42)", "own.random()", random.Random(42).random()),
        ("np.random.seed(0)", "np.random.rand()", 0.5488135039273248),
        ("own = np.random.default_rng(0)", "own.random()", 0.6369616873214543),
    ],
)
def test_a_modules_own_seed_is_followed(mrhost, top, value, expected):
    assert answers(mrhost, *python(mrhost, top, value))[0] == str(expected)


def test_imports_and_hashes_use_neither_the_time_nor_the_seed(mrhost):
    job = python(mrhost, "import tempfile, threading, gzip", "(hash('a'), time.monotonic())")
    assert answers(mrhost, *job) == answers(mrhost, *job)
    counters = mrhost.report(*job, "--input", "in")["counters"]["mrhost"]
    assert not {"USED_TIME", "USED_SEED"} & set(counters)


JAVASCRIPT = """
    import { Job } from "#mrhost";

    const started = new Date();
    const salt = Math.random();

    export default class extends Job {
      map() {
        this.write(null, JSON.stringify([started, salt, Math.random()]));
      }
    }
"""


def test_a_javascript_module_gets_the_runs_time_and_not_the_builds(mrhost):
    mrhost.write("project/package.json", '{"type": "module"}')
    mrhost.write("project/job.js", textwrap.dedent(JAVASCRIPT))
    call(BINARY, "build", "project", "-o", "job.wasm", cwd=mrhost.folder)
    job = ["--mapper", "job.wasm", "--now", "2024-03-01"]
    times, salts, own = zip(
        *map(json.loads, answers(mrhost, *job) + answers(mrhost, *job)), strict=True
    )
    assert set(times) == {"2024-03-01T00:00:00.000Z"}
    assert salts[0] == salts[1] != salts[2] == salts[3]
    assert len({*salts, *own}) == 6


def test_a_generator_that_a_package_makes_on_import_is_seeded_in_each_task(mrhost):
    index = Index(mrhost)
    index.wheel("1.0", code="import random\nown, fixed = random.Random(), random.Random(7)")
    script = "import made\nprint(made.own.getrandbits(99), made.fixed.random())"
    first, second = (index.run(index.name, script).stdout.decode().split() for _ in range(2))
    assert first[0] != second[0]
    assert first[1] == second[1] == str(random.Random(7).random())


@pytest.mark.parametrize(("now", "year"), [("2027-01-02", "2070"), ("2001-01-02", "1970")])
def test_dateutil_places_a_short_year_near_the_jobs(mrhost, now, year):
    mrhost.write("requirements.txt", "python-dateutil==2.9.0.post0\n")
    job = python(mrhost, "from dateutil.parser import parse", "parse('1/2/70').year")
    assert answers(mrhost, *job, "--now", now) == [year, year]
