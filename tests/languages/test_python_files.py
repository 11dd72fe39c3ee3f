"""A .py file where a .wasm could stand, with no build."""

import hashlib
import json
import os
import subprocess
import sys

import pytest
from support import ROOT, TOOLS, parts

TEXT = ROOT / "examples/data/text"
WORDS = """\
from mrhost import Job
class Words(Job):
    def map(self, offset, line):
        for word in line.split():
            yield word, 1
"""


@pytest.fixture
def run(mrhost):
    """Runs `source` as job.py, by default on one line."""

    def run(source, *flags, stdin=b"b a b\n", **options):
        mrhost.write("job.py", source)
        return mrhost.run("--mapper", "job.py", "--input", "-", *flags, stdin=stdin, **options)

    return run


def mapping(*lines):
    body = "".join(f"        {line}\n" for line in lines)
    return f"from mrhost import Job\nclass Test(Job):\n    def map(self, offset, line):\n{body}"


def test_an_edit_needs_no_tool_and_compiles_nothing(mrhost, run):
    assert run(WORDS, "--reducer", "sum").stdout == b"a\t1\nb\t2\n"
    edited = run(WORDS.replace("word, 1", "word.upper(), 2"), "--reducer", "sum", env={"PATH": ""})
    assert edited.stdout == b"A\t2\nB\t4\n"
    assert "python:" not in edited.stderr

    # With no time to compile, only cached code can run.
    assert run(WORDS + "# again\n", "--compile-timeout", "1ms").stdout == b"a\t1\nb\t1\nb\t1\n"


def test_every_role_from_a_job_file(mrhost):
    head = "from mrhost import Job\nclass Role(Job):\n"
    mrhost.write("job/words.py", WORDS)
    mrhost.write("job/add.py", head + " def combine(self, k, v): yield k, sum(v)")
    mrhost.write("job/by-length.py", head + " def partition(self, k, n): return len(k) % n")
    mrhost.write("job/total.py", head + " def reduce(self, k, v): yield k, f'{sum(v)}x'")
    mrhost.write("job/in.txt", "aa b aa ccc\n")
    roles = {"mapper": "words", "combiner": "add", "partitioner": "by-length", "reducer": "total"}
    settings = "".join(f'{role} = "{name}.py"\n' for role, name in roles.items())
    mrhost.write(
        "job/job.toml", f'[[step]]\nname = "a"\ninput = "in.txt"\nreducers = 2\n{settings}'
    )
    report = mrhost.report("--job", "job/job.toml", "--output", "out")
    assert list(parts(mrhost.folder / "out").values()) == [b"aa\t2x\n", b"b\t1x\nccc\t1x\n"]
    assert report["counters"]["mrhost"]["COMBINE_INPUT_RECORDS"] == 4


def test_modules_beside_it_come_first_and_nothing_else_is_seen(mrhost, run):
    mrhost.write("string.py", "MINE = 'mine'")
    mrhost.write("tables/__init__.py", "")
    mrhost.write("tables/stop.txt", "the")
    mrhost.write("secret.txt", "hidden")
    mrhost.write("unnamed.py", "")
    (mrhost.folder / "linked.py").symlink_to("secret.txt")
    source = f"""\
import os, pathlib, string, tables
try:
    import linked
except ModuleNotFoundError:
    pass
SEEN = sorted(os.listdir(os.path.dirname(__file__)))
OUTSIDE = [os.path.exists(path) for path in ("secret.txt", {str(mrhost.folder)!r})]
STOP = pathlib.Path(tables.__file__).with_name("stop.txt").read_text()
"""
    output = run(source + mapping("yield None, f'{string.MINE} {STOP} {SEEN} {OUTSIDE}'")).stdout
    assert output == b"mine the ['.job', 'job.py', 'string.py', 'tables'] [False, False]\n"


def test_tasks_agree_on_module_level_randomness_and_have_their_own_tmp(mrhost):
    source = "import random, uuid, tempfile, os\nSALT = f'{random.random()}{uuid.uuid4()}'\n"
    lines = "n = len(os.listdir('/tmp'))", "tempfile.mkstemp()", "yield (SALT, n), random.random()"
    mrhost.write("job.py", source + mapping(*lines))
    mrhost.write("in/a", "line\n")
    mrhost.write("in/b", "line\n")
    output = mrhost.run("--mapper", "job.py", "--input", "in").stdout
    first, second = (line.split(b"\t") for line in output.splitlines())
    assert first[:2] == second[:2] == [first[0], b"0"]
    assert first[2] != second[2]


def test_time_zones_need_no_requirement(run):
    moment = "datetime.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo('Europe/Paris'))"
    output = run("import datetime, zoneinfo\n" + mapping(f"yield None, str({moment})")).stdout
    assert output == b"2024-07-01 00:00:00+02:00\n"


SPIN = "def spin():\n    x = 1\n\n    while x:\n        x = 1\n"
BACKTRACK = "import re\n\n\ndef spin():\n    re.match('(a*)*b', 'a' * 99)\n"
HOARD = "def spin(kept=[]):\n    x = 1\n\n    while x:\n        kept.append(bytes(300) + b'x')\n"


@pytest.mark.parametrize("caller", ["method", "module", "script"])
@pytest.mark.parametrize(
    ("helper", "flag", "value"),
    [
        (SPIN, "--task-timeout", "2s"),
        (BACKTRACK, "--task-timeout", "2s"),
        (HOARD, "--guest-memory", "40M"),
    ],
    ids=["loop", "regex", "memory"],
)
def test_a_limit_shows_the_users_lines(mrhost, run, helper, flag, value, caller):
    mrhost.write("hélper.py", helper)
    source = {
        "method": "import hélper\n" + mapping("hélper.spin()"),
        "module": "import hélper, mrhost\n\n\n\nhélper.spin()\n",
        "script": "import hélper\n\n\n\nhélper.spin()\n",
    }[caller]
    error = " ".join(run(source, flag, value, code=1).stderr.split())
    function = "map" if caller == "method" else "<module>"
    assert f'File "job.py", line 5, in {function} hélper.spin()' in error
    assert any(f'File "hélper.py", line {line}, in spin' in error for line in (4, 5))
    assert f"{flag} sets this limit" in error
    assert "/python/" not in error


def test_a_syntax_error_is_shown_as_python_shows_it(run):
    error = run("from mrhost import Job\nif True\n", code=1).stderr
    assert 'File "job.py", line 2' in error
    assert "SyntaxError: expected ':'" in error


def test_the_streaming_pair_gives_what_a_pipeline_gives(mrhost):
    mapper, reducer = (ROOT / f"examples/streaming-python/{it}.py" for it in ("mapper", "reducer"))
    text = (
        b"".join(path.read_bytes() for path in sorted(TEXT.iterdir())) * 300 + b"caf\xe9 \xc3\xa9"
    )
    mrhost.write("in.txt", text)

    def python(script, given):
        command = [sys.executable, "-X", "utf8", script]
        return subprocess.run(command, input=given, capture_output=True, check=True).stdout

    mapped = python(mapper, text).splitlines(keepends=True)
    expected = python(reducer, b"".join(sorted(mapped)))
    roles = ["--mapper", mapper, "--combiner", reducer, "--reducer", reducer]
    assert mrhost.run(*roles, "--input", "in.txt", "--block-size", "100K").stdout == expected


def test_a_script_has_what_hadoop_gives_it(mrhost):
    mrhost.write("names.txt", "side")
    script = """\
import fileinput, io, os, sys
sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8")
print("dropped", file=open(os.devnull, "w"))
for line in fileinput.input():
    print(__name__, line.strip(), os.environ["min_count"], open("names.txt").read())
print(*(name for name in os.environ if name.startswith("PYTHON")), end="")
sys.stderr.write("reporter:counter:mine,lines,2\\n")
exit(0)
"""
    mrhost.write("mapper.py", script)
    flags = ["--mapper", "mapper.py", "--input", "-", "--file", "names.txt", "-D", "min.count=3"]
    report = mrhost.report(*flags, "--output", "out", stdin=b"line\n")
    assert list(parts(mrhost.folder / "out").values()) == [b"__main__ line 3 side\t\n"]
    assert report["counters"]["mine"] == {"lines": 2}


@pytest.mark.parametrize(
    ("script", "message"),
    [("x = 1\nx / 0\n", 'File "job.py", line 2'), ("import sys\nsys.exit(3)", "exit status 3")],
)
def test_a_script_that_fails_fails_the_job(run, script, message):
    assert message in run(script, code=1).stderr


def test_a_build_is_the_module_that_runs_and_needs_nothing_else(mrhost, run):
    mrhost.write("job.py", WORDS)
    mrhost("build", "job.py")
    built = hashlib.sha256((mrhost.folder / "job.wasm").read_bytes()).hexdigest()
    assert json.loads(mrhost("inspect", "--json", "job.py").stdout)["sha256"] == built
    run(WORDS, "--mapper-sha256", built)
    assert "is not the mapper" in run(WORDS + "\n", "--mapper-sha256", built, code=1).stderr

    (mrhost.folder / "job.py").unlink()
    bare = {"XDG_CACHE_HOME": str(mrhost.folder / "empty"), "PATH": ""}
    flags = ["--mapper", "job.wasm", "--reducer", "sum", "--input", "-"]
    assert mrhost.run(*flags, stdin=b"b a b\n", env=bare).stdout == b"a\t1\nb\t2\n"


def test_builds_from_an_empty_cache_give_the_same_bytes_side_by_side(mrhost):
    mrhost.write("job.py", WORDS)
    mrhost("build", "job.py")
    mrhost.write("elsewhere/job.py", WORDS)
    cache = mrhost.folder / "cache/mrhost/python"
    cache.mkdir(parents=True, mode=0o700)
    # Only what was downloaded is carried over.
    for pattern in "ziglang-*", "componentize-py-0*", "tzdata-*":
        for tool in (TOOLS / "mrhost/python").glob(pattern):
            os.symlink(tool, cache / tool.name)
    env = {"XDG_CACHE_HOME": str(mrhost.folder / "cache")}
    builds = [mrhost.start("build", "elsewhere/job.py", "-o", f"{n}.wasm", env=env) for n in "ab"]
    said = b"".join(build.communicate()[1] for build in builds)
    assert said.count(b"python: starting the interpreter") == 1, said
    built = {(mrhost.folder / f"{name}.wasm").read_bytes() for name in ("job", "a", "b")}
    assert len(built) == 1
