"""Shared by the suites that build jobs with other languages' toolchains."""

import fcntl
import os
import re
import shutil
import subprocess

from support import ROOT, TOOLS

# For new Rust projects, so that all the tests and runs compile the binding generator once.
SHARED_CARGO = {"CARGO_TARGET_DIR": str(ROOT / "target/new-projects")}


def environment():
    """Finds what tests/setup installed, and keeps the build tools out of the user's cache."""
    env = {**os.environ, "XDG_CACHE_HOME": str(TOOLS)}
    env["PATH"] = f"{TOOLS / 'go/bin'}:{env['PATH']}"
    # Go's usual place, so that scripts/lint finds the standard library compiled.
    env.setdefault("GOCACHE", str(TOOLS.parent / "go-build"))
    if (TOOLS / "wasi-sdk").exists():
        env["WASI_SDK_PATH"] = str(TOOLS / "wasi-sdk")
    return env


def call(*command, cwd, env=None):
    """Runs a program that must succeed, and gives all that it printed."""
    process = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**environment(), **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert process.returncode == 0, process.stdout
    return process.stdout


def code_in(page, language):
    """The code blocks of a page of the docs."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def run_folder(tmp_path_factory):
    """A folder that all the processes of this test run share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


def once(folder, make):
    """Has `make` fill `folder`, unless this or another test process has done so."""
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / "done").touch()
    return folder
