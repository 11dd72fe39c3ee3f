"""Says which of a job's roles keep no state, and does what the host may then ask of a mapper."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import _mrhost_native as native
from mrhost import Job
from mrhost._driver import ROLES, roles_of
from mrhost._join import mappers_of
from mrhost._task import Task, printable
from mrhost_batches import BatchWriter
from mrhost_program import JOB
from mrhost_state import Doubt, PathDoubt, find_state


def settings_for_state(job: type[Job], own: Mapping[str, str]) -> dict[str, str]:
    """A job asks to be spread if nothing that runs in a map task can tell."""
    if own.get("spread") == "false":
        return {}
    doubts = {role: _doubts(job, role) for role in ROLES if role in roles_of(job)}
    stateless = [
        role
        for role, found in doubts.items()
        if role != "partitioner" and not found and not _has_cleanup(job, role)
    ]
    settings = {"stateless": ",".join(stateless), "spread": "true"}
    doubts.pop("reducer", None)
    # The pieces of a file all have its path.
    in_map = (doubt for found in doubts.values() for doubt in found if type(doubt) is not PathDoubt)
    if "spread" not in own and (doubt := next(in_map, None)):
        del settings["spread"]
        settings["spread-doubt"] = printable(str(doubt))
    return settings


def _doubts(job: type[Job], role: str) -> list[Doubt]:
    methods = mappers_of(job) if role == "mapper" else ROLES[role][:1]
    return [doubt for method in methods if (doubt := find_state(job, method, JOB))]


def _has_cleanup(job: type[Job], role: str) -> bool:
    """A cleanup may undo the setup, and the host does not call it for a stateless role."""
    return getattr(job, ROLES[role][2]) is not getattr(Job, ROLES[role][2])


def skim(
    task: Task, keys: list[Any], values: list[Any], writers: Sequence[BatchWriter]
) -> list[int]:
    """Maps a batch, going on after each record that fails. Returns the indices of those."""
    failed: list[int] = []
    done = 0
    while True:
        try:
            records = task.records(keys[done:], values[done:])
            native.feed(task, task._main, records, task._output, None)
            task.flush()
            return failed
        except Exception as error:
            task.failed_at += done
            # A refusal may be due to what an earlier bad record wrote, and help blames the job.
            is_refused = any(writer.has_refused for writer in writers)
            if is_refused or isinstance(error, MemoryError) or "help: " in str(error):
                raise
            failed.append(task.failed_at)
            done = task.failed_at + 1
