"""Says which of a job's roles keep no state, and so may be spread, reused and compiled."""

from __future__ import annotations

from mrhost import Job
from mrhost._driver import ROLES, roles_of
from mrhost._forms import batch_form, group_forms
from mrhost._join import mappers_of
from mrhost._task import printable
from mrhost_program import JOB
from mrhost_state import Doubt, PathDoubt, find_state

# This has each role's main methods, and for each what may be its state.
Doubts = dict[str, dict[str, Doubt | None]]


def find_doubts(job: type[Job]) -> Doubts:
    def methods(role: str) -> list[str]:
        return mappers_of(job) if role == "mapper" else [ROLES[role][0]]

    roles = (role for role in ROLES if role in roles_of(job))
    return {role: {name: find_state(job, name, JOB) for name in methods(role)} for role in roles}


def settings_for_state(job: type[Job], doubts: Doubts, is_spread: bool) -> dict[str, str]:
    """A job asks to be spread if it says so, or if nothing that runs in a map task can tell."""
    stateless = [
        role
        for role, found in doubts.items()
        if role != "partitioner" and not any(found.values()) and not _has_cleanup(job, role)
    ]
    in_map = (doubt for role in doubts if role != "reducer" for doubt in doubts[role].values())
    doubt = None if is_spread else next(filter(None, map(_beyond_path, in_map)), None)
    spread = {"spread-doubt": printable(str(doubt))} if doubt else {"spread": "true"}
    return {"stateless": ",".join(stateless), **spread}


def _beyond_path(doubt: Doubt | None) -> Doubt | None:
    """The pieces of a file all have its path."""
    return None if type(doubt) is PathDoubt else doubt


def _has_cleanup(job: type[Job], role: str) -> bool:
    """A cleanup may undo the setup, and the host does not call it for a stateless role."""
    return getattr(job, ROLES[role][2]) is not getattr(Job, ROLES[role][2])


def obstacles_of(job: Job, doubts: Doubts) -> dict[str, str | None]:
    """Returns the job's own methods that take records, each with why it cannot be compiled."""
    obstacles: dict[str, str | None] = {}
    for role, found in doubts.items():
        for name, doubt in found.items():
            method = getattr(job, name)
            takes_tables = batch_form(method) if role == "mapper" else any(group_forms(method))
            is_inherited = getattr(type(job), name) is getattr(Job, name, None)
            if not (role == "partitioner" or takes_tables or is_inherited):
                obstacles[name] = printable(str(doubt)) if _beyond_path(doubt) else None
    return obstacles
