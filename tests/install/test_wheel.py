"""pip installs the binary and the Python package, far from the checkout and without Rust."""

import filecmp
import os
import shutil
import subprocess
import sys
import time
import venv

import pytest
from install.snapshots import snapshot
from support import BINARY, ROOT, parts
from toolchains import call, once, run_folder

PREBUILT = {"MRHOST_BINARY": str(BINARY)}
JOB = """\
from mrhost import Job


class WordCount(Job):
    def map(self, offset, line):
        for word in line.split():
            yield word, 1

    def reduce(self, word, counts):
        yield word, sum(counts)
"""


def without_rust():
    """A PATH with none of the folders that hold Cargo or rustc."""
    folders = os.environ["PATH"].split(os.pathsep)
    has_rust = [f for f in folders if any(shutil.which(t, path=f) for t in ["cargo", "rustc"])]
    return {"PATH": os.pathsep.join(folder for folder in folders if folder not in has_rust)}


def pip_install(folder, source, env):
    """Installs into a new environment, and gives its folder of programs."""
    venv.create(folder / "venv")
    python = folder / "venv/bin/python"
    call(sys.executable, "-m", "pip", "--python", python, "install", source, cwd=folder, env=env)
    return python.parent


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    def make(folder):
        printed = call(ROOT / "scripts/build-wheel", "wheels", cwd=folder, env=PREBUILT)
        [wheel] = (folder / "wheels").iterdir()
        assert printed.splitlines()[-1] == f"wheels/{wheel.name}"
        assert "-py3-none-" in wheel.name and not wheel.name.endswith("-any.whl")
        pip_install(folder, wheel, without_rust())

    return once(run_folder(tmp_path_factory) / "wheel", make) / "venv/bin"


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
