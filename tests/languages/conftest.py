"""Builds each language's job once, when a test first asks for it."""

import shutil
from pathlib import Path

import pytest
from support import BINARY, ROOT, TOOLS, Mrhost, example
from toolchains import call, once, run_folder

JOBS = Path(__file__).parent / "jobs"
RUST_GUESTS = {
    "rust": "conformance",
    "rust-streaming": "conformance-streaming",
    "rust-steps": "conformance-steps",
}


def build(language, folder):
    source, output = JOBS / language, folder / "job.wasm"
    if language == "go-streaming":
        target = {"GOOS": "wasip1", "GOARCH": "wasm"}
        call("go", "build", "-trimpath", "-buildvcs=false", "-o", output, cwd=source, env=target)
        return
    if language in ("c", "c-reads"):
        call(BINARY, "new", "project", "--lang", "c", cwd=folder)
        source = shutil.copytree(source, folder / "project", dirs_exist_ok=True)
    call(BINARY, "build", source, "-o", output, cwd=folder)


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    """Shared between test processes, since compiling Python takes seconds."""
    return run_folder(tmp_path_factory) / "languages-cache"


@pytest.fixture(scope="session")
def job(tmp_path_factory, cache_dir):
    """Gives the conformance job of a language."""

    def job(language):
        if language in RUST_GUESTS:
            return example(RUST_GUESTS[language])

        def make(folder):
            build(language, folder)
            Mrhost(folder, cache_dir).run("--mapper", "job.wasm", "--input", "-")

        return once(run_folder(tmp_path_factory) / f"job-{language}", make) / "job.wasm"

    return job


@pytest.fixture
def driving(monkeypatch, tmp_path, cache_dir):
    """Lets `mrhost.run` find the binary and the caches, also in a child process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MRHOST_BINARY", str(BINARY))
    monkeypatch.setenv("MRHOST_CACHE_DIR", str(cache_dir))
    monkeypatch.setenv("XDG_CACHE_HOME", str(TOOLS))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "guest-sdk/python"))
