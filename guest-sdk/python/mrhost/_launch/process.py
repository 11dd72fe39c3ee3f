"""Runs the binary's `drive` command, which takes a job and tells its events in JSON."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from .errors import JobError
from .progress import Display
from .scratch import is_temporary

# After an interrupt the binary exits by itself within 10 s.
STOP_SECONDS = 15


def find_binary() -> str:
    """Prefers the binary that was installed with this package, since the two have one version."""
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    folders = [
        # `pip install --target` puts it here.
        str(Path(__file__).parents[2] / "bin"),
        *(sysconfig.get_path("scripts", scheme) for scheme in schemes),
        *os.get_exec_path(),
    ]
    name = os.environ.get("MRHOST_BINARY") or "mrhost"
    found = shutil.which(name, path=os.pathsep.join(folders))
    if found is None:
        help = "pip install mrhost's wheel, or set MRHOST_BINARY to the program's path"
        raise JobError.refusal(f"cannot find the program {name}", help=help)
    return found


def drive(
    flags: Mapping[str, Any],
    server: tuple[str, str | None] | None,
    display: Display,
    names: Mapping[str, str],
) -> dict[str, Any]:
    """Runs a job and returns its report. `names` replace the paths of temporary files in errors."""
    settings = [(flag, list(_values(flag, value))) for flag, value in flags.items()]
    # What the job keeps only in a temporary folder need not survive a power cut.
    keeps_work = flags.keys() & {"job", "steps-dir", "resume", "incremental"}
    request = settings, server, is_temporary(flags.get("output")) and not keeps_work
    pipe, end = subprocess.PIPE, None
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen([find_binary(), "drive"], stdin=pipe, stdout=pipe, stderr=errors) as child,
    ):
        assert child.stdin and child.stdout
        try:
            # If the binary has ended already, its standard error says why.
            with suppress(BrokenPipeError):
                child.stdin.write(json.dumps(request).encode() + b"\n")
                child.stdin.flush()
            for event in map(json.loads, child.stdout):
                if event["type"] == "end":
                    end = event
                    break
                display.show(event)
        finally:
            _stop(child)
            display.clear()
        if end is None:
            errors.seek(0)
            cause = errors.read().decode(errors="replace").strip()
            raise JobError.refusal(f"mrhost ended with code {child.returncode}", "io", cause=cause)
    report: dict[str, Any] = end["report"] or {}
    if end["failure"]:
        # A server's report also has the place of the record.
        failure = report.get("failure") or end["failure"]
        for field in "message", "path", "help", "text":
            for path, name in names.items():
                failure[field] = failure[field] and failure[field].replace(path, name)
        raise JobError(failure, report or None)
    return report


def _stop(child: subprocess.Popen[bytes]) -> None:
    """Closing the binary's input cancels a job that still runs. It then removes what it wrote."""
    try:
        child.communicate(timeout=STOP_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:
        child.kill()


def _values(flag: str, value: Any) -> Iterator[tuple[str | None, str]]:
    if isinstance(value, Mapping):
        for name, items in value.items():
            for item in items if isinstance(items, list) and flag == "input" else [items]:
                yield str(name), text_of(flag, item)
    else:
        for item in value if isinstance(value, list | tuple) else [value]:
            yield None, text_of(flag, item)


def text_of(flag: str, value: Any) -> str:
    """Spells a value as the command line does."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value // timedelta(milliseconds=1)}ms"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if value is None or isinstance(value, bytes | list | tuple | set | Mapping):
        name = "config" if flag == "define" else flag.replace("-", "_")
        raise TypeError(f"{name} takes text, numbers and paths, not {value!r}")
    return str(value)
