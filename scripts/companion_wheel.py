"""Lays out the project of the companion wheel, which holds ready entries of the Python cache.

Usage: companion_wheel.py MRHOST FOLDER

A job for each recipe runs on a cache of its own, and what those runs use goes into the wheel.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RECIPES = sorted(path.parent.name for path in ROOT.glob("guest-sdk/python/recipes/*/recipe.toml"))
BUILT = "recipe-*", "runtime-*", "library-*", "bytecode-*"
JOB = """
import importlib.metadata, json, sys
sys.stdin.read()
for package in importlib.metadata.distributions():
    print(json.dumps([package.name.lower(), package.version, package.read_text("METADATA")]))
"""
PROJECT = """
[build-system]
requires = ["hatchling>=1.27,<2"]
build-backend = "hatchling.build"

[project]
name = "mrhost-packages"
version = "{version}"
description = "Python's interpreter and {names}, built for mrhost's sandbox"
requires-python = ">=3.11"
dependencies = ["mrhost=={version}"]

[tool.hatch.build.targets.wheel]
# The wheel has no module, and `bypass-selection` would leave out its data too.
include = ["/nothing"]
shared-data = {{ entries = "share/mrhost/python" }}
"""


def entries(cache: Path, *patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in cache.glob(pattern)]


def borrow_built_entries(cache: Path) -> None:
    """Copies them from the user's cache, with a time that shows whether mrhost then uses them."""
    own = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mrhost/python")
    cache.mkdir(0o700, parents=True)
    for path in entries(own, *BUILT):
        os.utime(shutil.copy(path, cache), (0, 0))


def run_jobs(mrhost: str, folder: Path) -> set[tuple[str, str, str]]:
    """Gives the name, version and metadata of each package that the jobs get."""
    (folder / "job.py").write_text(JOB)
    # The user's cache of compiled code still serves.
    compiled = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mrhost")
    environment = {"MRHOST_CACHE_DIR": str(compiled), **os.environ, "XDG_CACHE_HOME": str(folder)}
    command = [mrhost, "run", "--mapper", str(folder / "job.py"), "--input", "-"]
    packages = set()
    for name in RECIPES:
        (folder / "requirements.txt").write_text(name)
        printed = subprocess.check_output(command, input=b"\n", env=environment)
        packages |= {tuple(json.loads(line)) for line in printed.splitlines()}
    return packages


def add_wheel(wheels: Path, name: str, version: str, metadata: str) -> None:
    """Lets pip choose the package with no index. For one with a recipe, it needs only metadata."""
    if name not in RECIPES:
        download = ["download", "--quiet", "--no-deps", "--only-binary", ":all:", "--dest", wheels]
        subprocess.run([sys.executable, "-m", "pip", *download, f"{name}=={version}"], check=True)
        return
    with zipfile.ZipFile(wheels / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", metadata)
        wheel.writestr(f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\n")


def copy_used_entries(cache: Path, target: Path) -> None:
    for path in entries(cache, *BUILT):
        if path.stat().st_mtime > 0:
            shutil.copy(path, target)
    # The standard library is in `library-*` already.
    unneeded = shutil.ignore_patterns("*.py", "*.pyc", "*.a", "lib.tar")
    for pattern, ignore in ("pip-*", None), ("interpreter-*", unneeded):
        [path] = entries(cache, pattern)
        shutil.copytree(path, target / path.name, ignore=ignore)
        # The wheel's RECORD takes over from this count of the entry's files.
        (target / path.name / ".mrhost-count").write_text("0")


def main(mrhost: str, project: Path) -> None:
    wheels = project / "entries/wheels"
    wheels.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "mrhost/python")
        borrow_built_entries(cache)
        for package in run_jobs(mrhost, Path(folder)):
            add_wheel(wheels, *package)
        copy_used_entries(cache, wheels.parent)
    version = subprocess.check_output([mrhost, "--version"], text=True).split()[1]
    text = PROJECT.format(version=version, names=", ".join(RECIPES))
    (project / "pyproject.toml").write_text(text)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
