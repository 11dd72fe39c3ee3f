"""What the benchmark needs from the machine."""

import importlib.resources
import os
import platform
import re
import shutil
from pathlib import Path


class BenchError(Exception):
    """A reason that there is no figure to report."""


def program(name: str, package: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise BenchError(f"cannot find {name}: install the package {package}")
    return path


def need_space(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free < size:
        raise BenchError(f"{folder} needs {size / 1e9:.1f} GB of free space")


def cores() -> int:
    """How many cores this process, and so every program that it starts, may use."""
    return len(os.sched_getaffinity(0))


def describe() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{cores()} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB"


def duckdb_command(script: str) -> list[str | Path]:
    # The binary itself: the package's own command would start Python first.
    binary = str(importlib.resources.files("duckdb_cli") / "duckdb")
    return [binary, "-no-init", "-bail", "-c", script]
