"""Runs a row, and keeps its figures under target/bench/."""

import json
import statistics
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from support import ROOT

from . import system
from .measure import Contender, Sample, measure, read_into_page_cache


@dataclass(frozen=True)
class Rival:
    """Another program, or another way to run mrhost, and what mrhost must reach against it."""

    contender: Contender
    least_speedup: float | None = None
    most_slowdown: float | None = None
    # In seconds.
    most_extra: float | None = None


@dataclass(frozen=True)
class Row:
    """A workload, whose contenders must all give the same answer."""

    title: str
    subject: Contender
    rivals: list[Rival]
    most_mebibytes: int | None = None
    # Whether the order of the output's lines is part of the answer.
    ordered: bool = True
    # An input of another size, which a rival reads only to show how the time grows.
    other_size: Path | None = None
    # Whether the times are of all the cores together, and not of the clock.
    times_cpu: bool = False


@dataclass(frozen=True)
class Figures:
    """The medians of one contender's times, the peaks of its use, and its targets."""

    name: str
    runs: int
    seconds: float
    fsync_seconds: float | None
    peak_mebibytes: float
    open_files: int | None
    least_speedup: float | None
    most_slowdown: float | None
    most_extra: float | None = None


@dataclass(frozen=True)
class Result:
    title: str
    machine: str
    most_mebibytes: int | None
    subject: Figures
    rivals: list[Figures]
    most_seconds: float | None = None


def run(row: Row, runs: int) -> Result:
    """Times the contenders in turn, so that drift in the speed of the machine affects them all."""
    entrants = [Rival(row.subject), *row.rivals]
    for folder in {entrant.contender.input for entrant in entrants}:
        read_into_page_cache(folder)
    samples: list[list[Sample]] = [[] for _ in entrants]
    for turn in range(runs):
        for entrant, taken in zip(entrants, samples, strict=True):
            contender = entrant.contender
            if turn > 0 and contender.slow:
                continue
            count_files = contender is row.subject and row.most_mebibytes is not None
            sample = measure(contender, ordered=row.ordered, count_files=count_files)
            if row.times_cpu:
                sample = replace(sample, seconds=sample.cpu_seconds)
            print(f"{row.title}: {contender.name} {sample.seconds:.3f} s", file=sys.stderr)
            taken.append(sample)
            if contender.input != row.other_size and sample.digest != samples[0][0].digest:
                raise system.BenchError(f"{contender.name} and the first run gave different output")
    subject, *rivals = map(summarize, entrants, samples)
    return Result(row.title, system.describe(), row.most_mebibytes, subject, rivals)


def summarize(entrant: Rival, samples: list[Sample]) -> Figures:
    fsyncs = [sample.fsync_seconds for sample in samples if sample.fsync_seconds is not None]
    return Figures(
        name=entrant.contender.name,
        runs=len(samples),
        seconds=statistics.median(sample.seconds for sample in samples),
        fsync_seconds=statistics.median(fsyncs) if fsyncs else None,
        peak_mebibytes=max(sample.peak_mebibytes for sample in samples),
        open_files=max(
            (sample.open_files for sample in samples if sample.open_files), default=None
        ),
        least_speedup=entrant.least_speedup,
        most_slowdown=entrant.most_slowdown,
        most_extra=entrant.most_extra,
    )


def place(name: str, scale: float) -> Path:
    return ROOT / "target/bench" / f"scale-{scale:g}" / f"{name}.json"


def save(result: Result, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(asdict(result), indent=2))


def load(path: Path) -> Result:
    saved = json.loads(path.read_text())
    saved["subject"] = Figures(**saved["subject"])
    saved["rivals"] = [Figures(**rival) for rival in saved["rivals"]]
    return Result(**saved)
