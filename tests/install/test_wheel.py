"""pip installs the binary and the Python package, far from the checkout and without Rust."""

import filecmp
import os
import subprocess
import sys
import time

from install.snapshots import snapshot
from install.wheels import PREBUILT, pip_install, without_rust
from support import BINARY, ROOT, parts
from toolchains import call

JOB = """\
from mrhost import Job


class WordCount(Job):
    def map(self, offset, line):
        for word in line.split():
            yield word, 1

    def reduce(self, word, counts):
        yield word, sum(counts)
"""


def test_the_binary_and_the_package_have_one_version(programs, tmp_path):
    show = "import importlib.metadata as m; print('mrhost', m.version('mrhost'))"
    version = call(programs / "mrhost", "--version", cwd=tmp_path, env=without_rust())
    assert version == call(programs / "python", "-c", show, cwd=tmp_path)


def test_a_python_file_runs_with_nothing_on_the_path(programs, tmp_path):
    # No cache has seen this requirement, so mrhost has to find a Python that runs pip.
    header = f'# /// script\n# dependencies = ["six!=0.{time.time_ns()}"]\n# ///\nimport six\n'
    (tmp_path / "job.py").write_text(header + JOB)
    (tmp_path / "in.txt").write_text("a b a\n")
    job = ["--mapper", "job.py", "--input", "in.txt", "--output", "out"]
    call(programs / "mrhost", "run", *job, cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert parts(tmp_path / "out") == {"part-r-00000": b"a\t2\nb\t1\n"}


def test_the_package_tests_a_job_natively(programs, tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    script = "import job, mrhost.testing as t; print(t.run_map(job.WordCount, [(0, 'a b')]).pairs)"
    assert call(programs / "python", "-c", script, cwd=tmp_path) == "[('a', 1), ('b', 1)]\n"


def test_the_package_is_typed(programs, tmp_path):
    (tmp_path / "use.py").write_text("import mrhost\nreveal_type(mrhost.Job().increment)\n")
    mypy = [sys.executable, "-m", "mypy", "--python-executable", programs / "python", "use.py"]
    assert 'Revealed type is "def (' in call(*mypy, cwd=tmp_path)


def assert_installed(programs):
    assert filecmp.cmp(programs / "mrhost", BINARY, shallow=False)
    call(programs / "python", "-c", "import mrhost.testing", cwd=programs)


def test_the_checkout_is_installed_through_cargo(tmp_path):
    # scripts/test has built the binary, so Cargo has nothing to compile.
    assert_installed(pip_install(tmp_path, ROOT, {}))


def test_a_git_url_is_installed(tmp_path):
    url = f"git+{snapshot('pip').as_uri()}"
    assert_installed(pip_install(tmp_path, url, {**without_rust(), **PREBUILT}))


def test_a_build_without_rust_says_what_to_install(tmp_path):
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT]
    env = {**os.environ, **without_rust()}
    built = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert built.returncode != 0 and "rustup.rs" in built.stdout + built.stderr
