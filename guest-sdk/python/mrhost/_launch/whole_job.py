"""Runs a test's whole job in the binary, with Python values as its input and its output."""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._driver import has_reader
from .._job import Job
from .._rebuild import disguise_input
from .._recorder import Output, as_pairs
from .._values import to_bytes
from . import flags_of, ipc, launch
from .bring import Requirements
from .bring.recipe import Call
from .inputs import RECORDS_JOB, write_records
from .process import drive
from .progress import Display
from .scratch import Scratch

# A test's file keeps such an extension, by which a job that takes rows chooses the format.
ROW_EXTENSIONS = ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".avro", ".arrow"


def run_whole_job(
    job: type[Job] | Sequence[type[Job]],
    records: Any,
    config: Mapping[str, str] | None,
    keywords: Mapping[str, object],
    requirements: Requirements,
    input_path: str | None,
    input_name: str | None,
) -> Output:
    flags = flags_of(keywords, config)
    with Scratch(None) as folder:
        suffix = Path(input_path or "").suffix
        stored = folder / f"input{suffix if suffix in ROW_EXTENSIONS else ''}"
        lines = None if isinstance(records, bytes | Mapping) else list(records)
        first = job if isinstance(job, type) else next(iter(job), Job)
        if isinstance(records, Mapping):
            sides = {name: _typed(side, folder / f"side-{name}") for name, side in records.items()}
            flags |= {"input": sides, "input-format": "typed"}
        elif lines is not None and (has_reader(first) or not all(map(_is_line, lines))):
            stored = _typed(lines, folder / "records")
            flags |= {"input": stored, "input-format": "typed"}
        else:
            content = (
                records if lines is None else b"".join(to_bytes(f"{line}\n") for line in lines)
            )
            stored.write_bytes(content)
            flags["input"] = stored
        flags |= {"output": folder / "output", "output-format": "typed"}
        names = {str(stored): input_path or "the test's records"}
        test = {"_input": Call(disguise_input, str(stored), input_path, input_name)}
        report = launch(job, flags, requirements, folder, Display(False), names, test=test)
        outputs = _read_outputs(folder)
    counters = {group: totals for group, totals in report["counters"].items() if group != "mrhost"}
    statuses = [task["message"] for task in report["tasks"] if task["message"]]
    return Output(outputs.pop("part", []), outputs, counters, statuses[-1] if statuses else None)


def _is_line(record: object) -> bool:
    return isinstance(record, str) and not set(record) & set("\n\r\0\ufeff")


def _typed(records: Iterable[Any], folder: Path) -> Path:
    """Returns a file like those that one step leaves for the next."""
    write_records(as_pairs(records), folder, "typed")
    return folder / "part-m-00000"


def _read_outputs(folder: Path) -> dict[str, list[tuple[Any, Any]]]:
    """Returns the pairs of each output. The main one has the name `part`."""
    flags = {"mapper": f"{RECORDS_JOB}:Dump", "input": folder / "output", "input-format": "typed"}
    flags |= {"output": folder / "pickles", "output-format": "arrow", "reducers": "0"}
    drive(flags, None, Display(is_quiet=True), {})
    outputs: dict[str, list[tuple[Any, Any]]] = {}
    for file in sorted((folder / "pickles").glob("part-*")):
        for paths, pickles in ipc.batches(file):
            for path, pickled in zip(paths, pickles, strict=True):
                # Only `Dump` has run in the sandbox that wrote this pickle, and none of the job.
                pair = pickle.loads(pickled)
                outputs.setdefault(os.path.basename(path).rsplit("-", 2)[0], []).append(pair)
    return outputs
