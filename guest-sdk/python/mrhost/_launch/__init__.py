"""`mrhost.run`, which starts a job from Python. None of this package goes into the sandbox.

- `bring` writes a module for classes that live in this process, and `inputs` a file for a table
- `process` runs the binary, and `progress` shows its events
- `output` chooses where the job writes, and `result` reads that, through `ipc`
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from .._driver import roles_of
from .._job import Job
from .._module import check_steps, is_job
from .bring import Requirements, bring, files_named, with_requirements
from .errors import JobError
from .inputs import Input, Inputs
from .output import Output, job_file_settings
from .process import drive
from .progress import Display, display_for
from .result import Result
from .scratch import Scratch

__all__ = ["JobError", "Result", "run"]

AnyJob: TypeAlias = type[Job] | Sequence[type[Job]] | str | os.PathLike[str]
Flags: TypeAlias = dict[str, Any]


def run(
    job: AnyJob | None,
    input: Input | None = None,
    *,
    config: Mapping[str, object] | None = None,
    requirements: Requirements = None,
    server: str | None = None,
    quiet: bool = False,
    **flags: object,
) -> Result:
    """Runs a job in the sandbox, and returns what it wrote. A failure raises `JobError`.

    `job` is a subclass of `Job`, a list of steps, the path of a module or a job file, or None for a
    job with no code. `input` is a path or a table, a list of those, or a dict of named inputs.

    Every flag of `mrhost run` is a keyword, as in `reducers=4` or `sort_by="1,2:desc"`. `config` is
    what `-D` gives. `requirements` are the job's packages, by default those that its code uses.
    `server` is the address of a job server, whose token is in `MRHOST_TOKEN`.
    """
    given = flags_of(flags, config)
    name = given.pop("name", None)
    if given.get("output") == "-":
        raise ValueError("mrhost.run returns the result: leave `output` out, and print its rows")
    output = Output({**job_file_settings(job), **given})
    given |= output.flags
    display = display_for(quiet)
    try:
        with Scratch(given.get("temp-dir")) as folder:
            inputs = Inputs(folder)
            if input is not None:
                given["input"] = inputs.paths(input)
            remote = (server, name or _title(job)) if server else None
            report = launch(job, given, requirements, folder, display, inputs.names, remote)
    except BaseException as error:
        output.scratch.remove()
        if isinstance(error, JobError):
            # The frames of this package would bury the job's own.
            error.__traceback__ = None
        raise
    result = Result(report, output)
    if count := result.counters.get("mrhost", {}).get("MAP_SKIPPED_RECORDS"):
        parent, file = os.path.split(output.path)
        beside = os.path.join(parent, f"_{file}.skipped")
        place = beside if os.path.isfile(output.path) else f"{output.path}/_skipped"
        text = f"bad records set aside in {place}: {count:,}"
        display.show({"type": "warning", "text": text})
    return result


def flags_of(keywords: Mapping[str, object], config: Mapping[str, object] | None) -> Flags:
    flags = {name.replace("_", "-"): item for name, item in keywords.items() if item is not None}
    if config and "define" in flags:
        raise TypeError("give `config` or `define`, not both")
    return {**flags, "define": config} if config else flags


def launch(
    job: AnyJob | None,
    flags: Flags,
    requirements: Requirements,
    folder: Path,
    display: Display,
    names: dict[str, str],
    server: tuple[str, str | None] | None = None,
    test: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Runs the job with `flags`, and returns its report. A `test` adds variables to its module."""
    members = _members(job, flags)
    flags, reasons = dict(flags), list[str]()
    if isinstance(job, str | os.PathLike):
        flags |= _path_flags(os.fsdecode(job), None if members else requirements, folder)
    if members:
        module, reasons = bring(
            {**members, **(test or {})}, folder / "job", requirements, bool(test)
        )
        names = {f"{module}:": "", str(module): _title(job) or "the job", **names}
        for flag, item in flags.items():
            flags[flag] = f"{module}:{_name_in(members, item)}" if is_job(item) else item
        if "steps" in members:
            flags["mapper"] = module
        elif is_job(job):
            flags["mapper"] = f"{module}:{_name_in(members, job)}"
        if test:
            flags.setdefault("file", files_named(module.parent, flags.get("define")))
        if flags.get("resume"):
            # The host would keep the steps beside the module, which is in a temporary folder.
            flags.setdefault("steps-dir", ".mrhost-steps")
    try:
        return drive(flags, server, display, names)
    except JobError as error:
        # A job that had no module loaded may have failed for a requirement that nobody named.
        if not (error.report or {}).get("modules") and error.kind != "usage":
            for reason in reasons:
                error.add_note(reason)
        raise


def _members(job: AnyJob | None, flags: Flags) -> dict[str, Any]:
    """Returns the variables of a module that holds the job's classes, and those given as roles."""
    members: dict[str, Any] = {}
    classes = [item for item in flags.values() if is_job(item)]
    if job is not None and "mapper" in flags:
        raise TypeError("the first argument is the mapper: give None there, or leave `mapper` out")
    if isinstance(job, list | tuple):
        if not job:
            raise ValueError("the list of steps is empty")
        check_steps(job)
        members["steps"] = list(job)
    elif isinstance(job, type) and is_job(job):
        classes.insert(0, job)
        # Only as a step does a class with no `map` get the identity mapper.
        members |= {} if "mapper" in roles_of(job) else {"steps": [job]}
    elif job is not None and not isinstance(job, str | os.PathLike):
        hint = f"{type(job).__name__} itself, not an instance" if isinstance(job, Job) else None
        raise TypeError(
            f"give {hint or f'a subclass of Job, a list of them or a path, not {job!r}'}"
        )
    for cls in classes:
        name = re.sub(r"\W", "_", cls.__name__)[:40]
        while members.setdefault(name, cls) is not cls:
            name += "_"
    return members


def _name_in(members: dict[str, Any], cls: object) -> str:
    return next(name for name, member in members.items() if member is cls)


def _title(job: AnyJob | None) -> str | None:
    if isinstance(job, list | tuple):
        return ", ".join(getattr(step, "__name__", "") for step in job)[:200]
    return getattr(job, "__name__", None)


def _path_flags(path: str, requirements: Requirements, folder: Path) -> Flags:
    if requirements is None:
        return {"job" if path.endswith(".toml") else "mapper": path}
    parts = re.fullmatch(r"(.*\.py)(:\w+)?", path, re.DOTALL)
    if not parts or not os.path.isfile(parts[1]):
        raise JobError.refusal(f"requirements are for a class or a local .py file, not for {path}")
    copy = with_requirements(Path(parts[1]), folder / "file", requirements)
    return {"mapper": f"{copy}{parts[2] or ''}"}
