"""Builds the binaries and guests that are timed, each at most once a run."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeVar

import toolchains
from support import BINARY, ROOT, TOOLS

from .system import BenchError, program

BUILT = ROOT / "target/bench/guests"
Guest = TypeVar("Guest", Path, str)


def build(*command: str | Path, env: dict[str, str] | None = None) -> None:
    if (
        subprocess.call(command, cwd=ROOT, env={**os.environ, **(env or {})}, stdout=sys.stderr)
        != 0
    ):
        raise BenchError(f"{' '.join(map(str, command))} failed")


@functools.cache
def binary() -> Path:
    if "MRHOST" not in os.environ:
        build("cargo", "build", "--quiet", "--release", "--locked")
    return BINARY.resolve()


@functools.cache
def native_word_count() -> Path:
    build("cargo", "build", "--quiet", "--release", "--locked", "--example", "native-wc")
    return ROOT / "target/release/examples/native-wc"


@functools.cache
def set_up(peer: str) -> None:
    build(ROOT / "tests/setup" / peer)


def native_python() -> Path:
    """The version of CPython that the sandbox has."""
    prefix = TOOLS / "python-3.14"
    if not (prefix / "bin/python").exists():
        create = [program("micromamba", "micromamba"), "create", "--quiet", "--yes"]
        build(*create, "--prefix", prefix, "--channel", "conda-forge", "python=3.14")
    return prefix / "bin/python"


@functools.cache
def python_with_rivals() -> Path:
    """That CPython, with the engines that run users' Python. Daft needs an older pyarrow."""
    folder = TOOLS / "rivals"
    build(native_python(), "-m", "venv", folder)
    build(folder / "bin/pip", "install", "--quiet", "-r", Path(__file__).with_name("rivals.txt"))
    return folder / "bin/python"


@functools.cache
def rust(name: str) -> Path:
    build(ROOT / "scripts/build-examples", name)
    guest = ROOT / "target/examples" / f"{name}.wasm"
    # This compiles it too, and needs none of the inputs that a join names.
    build(binary(), "inspect", guest)
    return guest


@functools.cache
def project(name: str) -> Path:
    """An example that `mrhost build` makes."""
    guest = place(name)
    build(binary(), "build", ROOT / "examples" / name, "-o", guest, env=toolchains.environment())
    return compiled(guest)


def c(name: str) -> Path:
    set_up("c")
    return project(name)


def go(name: str) -> Path:
    set_up("go")
    return project(name)


@functools.cache
def go_command(name: str) -> Path:
    set_up("go")
    env = {**toolchains.environment(), "GOOS": "wasip1", "GOARCH": "wasm"}
    build("go", "build", "-C", ROOT / "examples" / name, "-o", place(name), env=env)
    return compiled(place(name))


def place(name: str) -> Path:
    BUILT.mkdir(parents=True, exist_ok=True)
    return BUILT / f"{name}.wasm"


def compiled(guest: Guest) -> Guest:
    """Puts the guest's compiled code in the cache, by running it on an empty file."""
    with tempfile.NamedTemporaryFile() as empty:
        job = ["--mapper", str(guest), "--input", empty.name, "-D", "pattern=x", "--quiet"]
        build(binary(), "run", *job)
    return guest
