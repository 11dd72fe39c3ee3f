"""The place of a job's output, and its rows as Arrow files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .process import drive
from .progress import Display
from .scratch import Scratch

# With no `output_format`, the host writes text to any name that lacks one of these extensions.
TABLE_EXTENSIONS = {"parquet", "avro", "arrow", "arrows", "feather", "ipc"}
TABLE_EXTENSIONS |= {"csv", "tsv", "tab", "json", "jsonl", "ndjson"}


def job_file_settings(job: object) -> dict[str, Any]:
    """Returns what a job file says of its output. The host reports any fault in the file."""
    if not isinstance(job, str | os.PathLike) or not os.fsdecode(job).endswith(".toml"):
        return {}
    import tomllib

    try:
        table = tomllib.loads(Path(job).read_text("utf-8-sig"))
        settings: dict[str, Any] = {**table, **table.get("step", [{}])[-1]}
        if "://" not in settings.get("output", "://"):
            settings["output"] = Path(job).parent / settings["output"]
    except (OSError, ValueError, LookupError, TypeError):
        return {}
    return settings


class Output:
    """Chooses where a job writes, and finds its rows there afterwards."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.scratch, self._settings = Scratch(settings.get("temp-dir")), settings
        # These are the flags that the job gets besides the caller's.
        self.flags: dict[str, Any] = {}
        if "output" not in settings:
            self.flags["output"] = self.scratch.path / "output"
        if not settings.keys() & {"output", "output-format", "db"}:
            self.flags["output-format"] = "arrow"
        path = os.fsdecode((settings | self.flags)["output"])
        self.path = path if "://" in path else os.path.abspath(path)
        # This says where the rows went, unless they are in the default place and format.
        self.description = None
        if "output-format" not in self.flags:
            self.description = "a database" if "db" in settings else path

    def arrow_folder(self, name: str | None) -> tuple[Path, Scratch]:
        """Returns a folder of the main or a named output as Arrow, and what keeps it in being."""
        settings, path = self._settings | self.flags, self.path
        if name is None and ("db" in settings or settings.get("output-format") == "null"):
            raise ValueError("the job wrote no files, so its result has no rows to read")
        if _is_text(settings, path) and (name is None or "named-output-format" not in settings):
            raise ValueError(
                "the job's output has no columns to read back: "
                'give it a name such as "out.parquet", or add output_format="parquet"'
            )
        if name is not None:
            # A name such as `skipped` has another meaning after `_`, and so gets a suffix.
            folders = (f"{path}/_{name}{suffix}" for suffix in (".output", ""))
            path = next(filter(os.path.isdir, folders), f"{path}/_{name}")
        reshapers = {"compress", "partition-output-by", "named-output-format"}
        is_local_arrow = settings.get("output-format") == "arrow" and "://" not in path
        if is_local_arrow and not reshapers & settings.keys():
            return Path(path), self.scratch
        # The host reads any other output back, and writes it again as Arrow.
        copy = Scratch(settings.get("temp-dir"))
        flags: dict[str, Any] = {
            "input": path,
            "input-format": "auto",
            "output": copy.path / "output",
        }
        flags |= {"output-format": "arrow", "output-rows": True, "reducers": 0}
        if name is None and "output-schema" in settings and _has_no_types(settings, path):
            flags["input-schema"] = settings["output-schema"]
        if name is None and "output-separator" in settings:
            flags["csv-delimiter"] = settings["output-separator"]
        drive(flags, None, Display(is_quiet=True), {})
        return copy.path / "output", copy


def _is_text(settings: dict[str, Any], path: str) -> bool:
    """Whether the output is text or a SequenceFile. Read as CSV, text would lose its first row."""
    if "output-format" in settings:
        return settings["output-format"] in ("text", "sequence")
    # A job that adds to an output takes the format that it finds there.
    adds = settings.get("append") or settings.get("overwrite-partitions")
    extensions = os.path.basename(path.rstrip("/")).lower().split(".")[1:]
    return not adds and "db" not in settings and TABLE_EXTENSIONS.isdisjoint(extensions[-2:])


def _has_no_types(settings: dict[str, Any], path: str) -> bool:
    """Whether the output has columns whose types only its schema knows."""
    words = {settings.get("output-format"), *os.path.basename(path).split(".")[1:]}
    return bool(words & {"csv", "jsonl"})
