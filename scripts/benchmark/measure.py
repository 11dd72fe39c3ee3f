"""Runs one contender once, as a whole process, and reads its answer."""

import contextlib
import hashlib
import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from support import TOOLS

from .system import BenchError, duckdb_command, need_space, program

# Contenders run in an empty folder, and leave these there.
OUTPUT = "output"
REPORT = "report.json"


@dataclass(frozen=True)
class Contender:
    """A command that writes a file, or a folder of part files, at OUTPUT."""

    name: str
    command: list[str | Path]
    input: Path
    env: dict[str, str] = field(default_factory=dict)
    # Its standard output is the answer.
    prints: bool = False
    # Timed once only.
    slow: bool = False
    # Runs first in the same folder, and is not timed.
    before: list[str | Path] = field(default_factory=list)


@dataclass(frozen=True)
class Sample:
    seconds: float
    cpu_seconds: float
    peak_mebibytes: float
    fsync_seconds: float | None
    open_files: int | None
    digest: str


def measure(contender: Contender, *, ordered: bool, count_files: bool) -> Sample:
    # Room for the output and for what is spilled.
    need_space(TOOLS, 3 * sum(file.stat().st_size for file in contender.input.iterdir()))
    with tempfile.TemporaryDirectory(prefix="bench-", dir=TOOLS) as name:
        folder = Path(name)
        if contender.before:
            run(replace(contender, command=contender.before), folder, count_files=False)
        # No contender pays for writing back the pages of the one before.
        os.sync()
        seconds, open_files = run(contender, folder, count_files)
        report = folder / REPORT
        peak, user, kernel = map(float, (folder / "usage").read_text().split())
        return Sample(
            seconds=seconds,
            cpu_seconds=user + kernel,
            peak_mebibytes=peak / 1024,
            fsync_seconds=json.loads(report.read_text())["timings"]["fsync"]
            if report.exists()
            else None,
            open_files=open_files,
            digest=digest(folder / OUTPUT, ordered),
        )


def run(contender: Contender, folder: Path, count_files: bool) -> tuple[float, int | None]:
    # Linux counts a parent's peak memory as its child's too, so a tiny parent stands between.
    command = [program("time", "time"), "--format=%M %U %S", "--output=usage", *contender.command]
    counts: list[int] = []
    log = folder / "log"
    with log.open("wb") as errors, (folder / "printed").open("wb") as printed:
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **contender.env},
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=errors,
        )
        if count_files:
            threading.Thread(target=watch_files, args=(process, counts), daemon=True).start()
        process.wait()
        seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise BenchError(f"{contender.name} failed:\n{log.read_text(errors='replace')[-4000:]}")
    if contender.prints:
        (folder / "printed").rename(folder / OUTPUT)
    return seconds, max(counts, default=None)


def watch_files(timer: subprocess.Popen[bytes], counts: list[int]) -> None:
    """Counts the open files of the timer's child, 50 times a second."""
    children = Path(f"/proc/{timer.pid}/task/{timer.pid}/children")
    while timer.returncode is None:
        with contextlib.suppress(OSError):  # It has just ended.
            counts += [len(os.listdir(f"/proc/{pid}/fd")) for pid in children.read_text().split()]
        time.sleep(0.02)


def blocks(paths: list[Path]) -> Iterator[bytes]:
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                yield block


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def digest(output: Path, ordered: bool) -> str:
    files = sorted(output.rglob("part-*")) if output.is_dir() else [output]
    if files and is_parquet(files[0]):
        names = [str(file.relative_to(output.parent)) for file in files]
        script = f"COPY (FROM read_parquet({names})) TO 'rows.csv'"
        subprocess.run(duckdb_command(script), cwd=output.parent, check=True)
        files = [output.parent / "rows.csv"]
    content = blocks(files)
    if not ordered:
        content = iter(sorted(b"".join(content).splitlines(keepends=True)))
    hasher = hashlib.sha256()
    for block in content:
        hasher.update(block)
    if hasher.digest() == hashlib.sha256().digest():
        raise BenchError("the output is empty, so there is nothing to compare")
    return hasher.hexdigest()


def read_into_page_cache(folder: Path) -> None:
    for _ in blocks([path for path in folder.rglob("*") if path.is_file()]):
        pass
