"""Finds a module's jobs and its steps."""

from __future__ import annotations

import re
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from ._job import Job

# What the host takes after `job.py:`, and after `step://`.
_JOB_NAME = re.compile(r"\w{1,50}")
_STEP_NAME = re.compile(r"\w{1,50}", re.ASCII)


def is_job(item: object) -> bool:
    return isinstance(item, type) and issubclass(item, Job) and item is not Job


def check_steps(steps: Sequence[Any]) -> None:
    """A step is named after its class, so the names must tell the classes apart."""
    classes: dict[str, type] = {}
    for step in steps:
        if not is_job(step):
            raise TypeError(f"steps must list subclasses of mrhost.Job, not {step!r}")
        name = step.__name__
        if not _STEP_NAME.fullmatch(name):
            raise TypeError(f"the step {name} needs a name of up to 50 ASCII letters, digits and _")
        if classes.setdefault(name, step) is not step:
            raise TypeError(f"steps lists two classes named {name}: give each its own name")


class Module:
    def __init__(self, module: ModuleType) -> None:
        members = vars(module)
        classes = {name: item for name, item in members.items() if is_job(item)}
        listed = members.get("steps")
        # With no job in it, `steps` is a variable like any other.
        is_pipeline = isinstance(listed, list | tuple) and any(map(is_job, listed))
        self.steps: list[type[Job]] = list(members["steps"]) if is_pipeline else []
        check_steps(self.steps)
        bases = {base for item in classes.values() for base in item.__mro__[1:]}
        leaves = [item for item in dict.fromkeys(classes.values()) if item not in bases]
        # The jobs that are meant to run, where a base may be only a part of one.
        self.main_jobs: list[type[Job]] = self.steps or leaves
        if not self.main_jobs:
            raise TypeError(f"{module.__name__}.py needs a subclass of mrhost.Job, and has none")
        classes |= {step.__name__: step for step in self.steps}
        self.jobs: dict[str, type[Job]] = {
            name: item for name, item in classes.items() if _JOB_NAME.fullmatch(name)
        }

    def job(self, name: str | None) -> type[Job] | None:
        """With no name, the one job that is no other's base, unless the module has steps."""
        if name is not None:
            return self.jobs.get(name)
        return self.main_jobs[0] if len(self.main_jobs) == 1 and not self.steps else None

    def settings(self) -> list[tuple[str, str]]:
        """What the driver says of the whole module."""
        lists = {"jobs": list(self.jobs), "steps": [step.__name__ for step in self.steps]}
        return [(setting, ",".join(names)) for setting, names in lists.items() if names]
