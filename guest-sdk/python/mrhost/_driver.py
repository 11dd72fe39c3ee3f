"""Finds the job in a module, and works out its roles and defaults."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import isasyncgenfunction, iscoroutinefunction
from types import ModuleType

from ._job import Job
from ._task import printable

ROLES = {
    "mapper": ("map", "map_setup", "map_cleanup"),
    "combiner": ("combine", "combine_setup", "combine_cleanup"),
    "partitioner": ("partition", "partition_setup"),
    "reducer": ("reduce", "reduce_setup", "reduce_cleanup"),
}

# Names from mrjob and Hadoop. Left alone, such a method would silently never run.
MISNOMERS = {
    "mapper": "map",
    "mapper_init": "map_setup",
    "mapper_final": "map_cleanup",
    "combiner": "combine",
    "combiner_init": "combine_setup",
    "combiner_final": "combine_cleanup",
    "partitioner": "partition",
    "reducer": "reduce",
    "reducer_init": "reduce_setup",
    "reducer_final": "reduce_cleanup",
    "setup": "map_setup or reduce_setup",
    "cleanup": "map_cleanup or reduce_cleanup",
}


def find_job(module: ModuleType) -> type[Job]:
    """The module's one subclass of Job that is no other's base."""
    classes = {
        item
        for item in vars(module).values()
        if isinstance(item, type) and issubclass(item, Job) and item is not Job
    }
    leaves = classes - {base for item in classes for base in item.__mro__[1:]}
    if len(leaves) != 1:
        names = ", ".join(sorted(leaf.__name__ for leaf in leaves)) or "none"
        raise TypeError(f"{module.__name__}.py needs one subclass of mrhost.Job, and has {names}")
    return leaves.pop()


def roles_of(job_class: type[Job]) -> list[str]:
    """Raises TypeError for a class that cannot be what its author meant."""
    name = job_class.__name__
    for wrong, right in MISNOMERS.items():
        if hasattr(job_class, wrong):
            raise TypeError(f"{name}.{wrong} would never run: mrhost calls the method {right}")
    if not callable(job_class.defaults):
        raise TypeError(f"{name}.defaults must be a method that returns a dict")
    roles = []
    for role, methods in ROLES.items():
        own = [m for m in methods if getattr(job_class, m) is not getattr(Job, m)]
        for method in own:
            function = getattr(job_class, method)
            if iscoroutinefunction(function) or isasyncgenfunction(function):
                raise TypeError(f"{name}.{method} cannot be async")
        if own:
            roles.append(role)
    if not roles:
        raise TypeError(f"{name} has no map, combine, partition or reduce method")
    return roles


def settings_of(job: Job) -> list[tuple[str, str]]:
    defaults = job.defaults()
    if not isinstance(defaults, Mapping):
        raise TypeError(f"defaults must return a dict, not {defaults!r}")
    settings = {"roles": ",".join(roles_of(type(job)))}
    for name, value in defaults.items():
        text = str(value).lower() if isinstance(value, bool) else str(value)
        settings[printable(str(name))] = printable(text)
    return list(settings.items())
