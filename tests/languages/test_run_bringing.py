"""What `mrhost.run` brings into the sandbox with a class, and what it refuses."""

import hashlib
import importlib
import os
import sqlite3
import subprocess
import sys
import textwrap
import threading
from dataclasses import dataclass
from pathlib import Path
from random import random

import pytest
from mrhost import Job, JobError, run
from mrhost._launch.bring import bring

SCRIPT = Path(__file__).parent / "jobs/python-script/script.py"
LOCK = threading.Lock()


@pytest.fixture(autouse=True)
def line(driving):
    Path("in.txt").write_text("a\n")


@pytest.fixture
def module(monkeypatch, tmp_path):
    """Writes modules, and imports the last."""
    monkeypatch.syspath_prepend(tmp_path)
    before = set(sys.modules)

    def module(files):
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        return importlib.import_module(name.removesuffix(".py"))

    yield module
    for name in set(sys.modules) - before:
        if str(tmp_path) in str(getattr(sys.modules[name], "__file__", "")):
            del sys.modules[name]


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_a_scripts_definitions_and_values_act_as_they_do_in_the_script():
    done = python(SCRIPT, 21, "in.txt")
    assert (done.stdout, done.returncode) == ("the top level runs\n", 0), done.stderr
    assert "the top level" not in done.stderr


def test_a_module_has_nothing_else_of_the_script_and_is_the_same_in_every_process():
    Path("script.py").write_text(
        textwrap.dedent("""
        import pathlib, sys, mrhost
        from mrhost._launch.bring import bring
        TOKEN, WORDS = "hunter2", {str(number) for number in range(50)}
        class Known(mrhost.Job):
            def map(self, offset, line):
                yield line, line in WORDS
        bring({"Known": Known}, pathlib.Path(sys.argv[1]), None)
        """)
    )
    contents = []
    for seed in "12":
        assert python("script.py", seed, env={**os.environ, "PYTHONHASHSEED": seed}).stderr == ""
        contents.append([path.read_bytes() for path in sorted(Path(seed).rglob("*.*"))])
    assert contents[0] == contents[1] and b"hunter2" not in b"".join(contents[0])


def test_a_class_in_a_function_gets_its_variables_and_its_dataclass():
    @dataclass
    class Pair:
        word: str

    suffix = "!"

    class First(Job):
        def map(self, offset, line):
            yield 0, Pair(line)

    class Second(Job):
        def map(self, key, pair: "Pair"):
            yield pair.word + suffix, hashlib.md5(b"").hexdigest()[:2]

    assert list(run([First, Second], "in.txt")) == [("a!", "d4")]


def test_an_imported_random_function_is_the_sandboxs_own():
    class Draw(Job):
        def map(self, offset, line):
            yield None, random()

    draws = [next(iter(run(Draw, "in.txt", seed=seed))) for seed in (1, 1, 2)]
    assert draws[0] == draws[1] != draws[2]


def test_a_brought_job_is_spread_only_if_it_keeps_no_state():
    seen = []

    def remember(line):
        seen.append(line)

    class Pure(Job):
        def map(self, offset, line):
            yield len(seen), None

    class Stateful(Job):
        def map(self, offset, line):
            remember(line)
            yield len(seen), None

    Path("in.txt").write_text(f"{'x' * 9999}\n" * 600)
    pure, stateful = (run(job, "in.txt", reducers=0, threads=2) for job in (Pure, Stateful))
    assert len(pure.report["tasks"]) > 1
    assert [row.key for row in stateful] == list(range(1, 601))


def helper():
    return LOCK


def test_what_cannot_be_brought_is_refused_by_name():
    import polars

    class Locked(Job):
        def map(self, offset, line):
            yield helper()

    def using(value):
        class Uses(Job):
            def map(self, offset, line):
                yield value

        return Uses

    connected = type("Connected", (using(1),), {"database": sqlite3.connect(":memory:")})
    refused = {
        Locked: r"(?s)^helper uses `LOCK`, which .*lock.*Locked.map uses `helper`.*map_setup",
        connected: "Connected uses `database`, which cannot be brought",
        using(iter(line for line in "a")): "(?s)Uses.map uses `value`.*generator",
        using(eval("lambda: 1")): "(?s)`value`.*the source of <lambda> is not in",
        using(polars.DataFrame()): "(?s)`value`.*polars DataFrame: make it an input",
    }
    for job, message in refused.items():
        with pytest.raises(JobError, match=message) as caught:
            run(job, "in.txt")
        assert caught.value.kind == "usage"
    connected.database.close()


def test_a_module_that_cannot_be_taken_apart_travels_as_files(module):
    files = {
        "guarded.py": "import threading\nLOCK = threading.Lock()\ndef f(): return LOCK.locked()",
        "tables/__init__.py": """
            import pathlib
            def f(): return pathlib.Path(__file__).with_name("rates.txt").read_text()
        """,
        "tables/rates.txt": "7",
        "deep.py": "NAME = 'deep'",
        "late.py": "from deep import NAME",
        "jobs.py": """
            import ctypes, guarded, mrhost, tables
            class Uses(mrhost.Job):
                def map(self, offset, line):
                    import late
                    yield late.NAME, (guarded.f(), tables.f())
        """,
    }
    assert list(run(module(files).Uses, "in.txt")) == [("deep", False, "7")]


def test_a_file_that_has_changed_since_its_import_is_refused(module):
    text = "import mrhost\nclass Add(mrhost.Job):\n def map(self, a, b): yield b, a + 1\n"
    job = module({"edited.py": text}).Add
    Path("edited.py").write_text(text.replace("+", "-"))
    with pytest.raises(JobError, match=r"edited.py has changed since it was loaded"):
        run(job, "in.txt")


def test_requirements_are_those_that_the_job_uses_as_they_are_installed(module):
    text = """
        # /// script
        # dependencies = ["polars", "only-for-the-job>=2"]
        # ///
        import mrhost, numpy, pandas, iniconfig
        MEAN = numpy.float64(1.5), pandas.Timestamp("2024-03-01")
        class Plain(mrhost.Job):
            def map(self, offset, line): yield line, MEAN
        class Uses(mrhost.Job):
            def map(self, offset, line): yield iniconfig, numpy
    """
    jobs = module({"declares.py": text})
    pinned = f"iniconfig=={importlib.metadata.version('iniconfig')}"
    for job, expected in (jobs.Plain, []), (jobs.Uses, [pinned, "numpy"]):
        bring({"job": job}, Path(job.__name__), None)
        found = Path(job.__name__, "requirements.txt").read_text().split()
        assert found == [*expected, "only-for-the-job>=2"]


def test_a_package_is_installed_for_the_job_named_or_not():
    import attrs

    @attrs.define
    class Word:
        text: str = attrs.field(converter=str.upper)

    class Shout(Job):
        def map(self, offset, line):
            yield Word(line).text, attrs.__version__

    pinned = f"attrs=={attrs.__version__}"
    assert list(run(Shout, "in.txt")) == [("A", attrs.__version__)]
    with pytest.raises(JobError, match="No module named 'attr"):
        run(Shout, "in.txt", requirements=[])
    Path("job.py").write_text(
        "import attrs, mrhost\nclass J(mrhost.Job):\n def map(self, a, b): yield b, attrs.__name__"
    )
    assert list(run("job.py", "in.txt", requirements=[pinned])) == [("a", "attrs")]


def test_a_file_may_be_a_job_and_the_script_that_runs_it(mrhost):
    text = """from mrhost import Job, JobError, run
class Same(Job):
    def map(self, offset, line): yield line, 1
if __name__ == "__main__": print(*run(Same, "in.txt"))
"""
    Path("both.py").write_text(text)
    assert python("both.py").stdout == python("-c", text).stdout == "Row(key='a', value=1)\n"
    assert mrhost.run("--mapper", "both.py", "--input", "in.txt").stdout == b"a\t1\n"
