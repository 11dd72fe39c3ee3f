"""Works out a job's roles and defaults."""

from __future__ import annotations

from collections.abc import Mapping
from dis import get_instructions
from inspect import isasyncgenfunction, iscoroutinefunction, isfunction, signature
from itertools import pairwise
from types import CodeType

from ._annotation import input_settings
from ._job import Job
from ._join import check_inputs, inputs_of, mapper_for, mappers_of
from ._task import printable

ROLES = {
    "mapper": ("map", "map_setup", "map_cleanup"),
    "combiner": ("combine", "combine_setup", "combine_cleanup"),
    "partitioner": ("partition", "partition_setup"),
    "reducer": ("reduce", "reduce_setup", "reduce_cleanup"),
}

# The defaults that name other steps, and may be a list.
REPEATED = "input", "file"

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


def roles_of(job_class: type[Job]) -> list[str]:
    """Raises TypeError for a class that cannot be what its author meant."""
    name = job_class.__name__
    for wrong, right in MISNOMERS.items():
        if hasattr(job_class, wrong):
            raise TypeError(f"{name}.{wrong} would never run: mrhost calls the method {right}")
    if not callable(job_class.defaults):
        raise TypeError(f"{name}.defaults must be a method that returns a dict")
    check_inputs(job_class)
    if job_class.map is not Job.map and hasattr(job_class, "map_batch"):
        members = (member for base in job_class.__mro__ for member in vars(base).values())
        codes = (getattr(member, "__code__", None) for member in members)
        if not any(code and "map_batch" in code.co_names for code in codes):
            raise TypeError(f"{name}.map_batch would never run, because the job also has map")
    roles = []
    reader = {"reader": ("read",)} if has_reader(job_class) else {}
    mapper = {"mapper": (*ROLES["mapper"], *mappers_of(job_class))}
    for role, methods in (reader | ROLES | mapper).items():
        own = [m for m in methods if getattr(job_class, m) is not getattr(Job, m, None)]
        for method in own:
            function = getattr(job_class, method)
            if iscoroutinefunction(function) or isasyncgenfunction(function):
                raise TypeError(f"{name}.{method} cannot be async")
        if own:
            roles.append(role)
    if not roles:
        raise TypeError(f"{name} has no map, combine, partition, reduce or read method")
    return roles


def has_reader(job_class: type[Job]) -> bool:
    """A `read` that cannot take a file, or that the job's other methods call, is only a helper."""
    try:
        signature(job_class.__new__(job_class).read).bind("file")
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return False
    members = (it for base in job_class.__mro__ for it in vars(base).items() if it[0] != "read")
    # Through properties and decorators.
    links = "fget", "func", "__func__", "__wrapped__"
    functions = (getattr(member, link, member) for _, member in members for link in links)
    owners = {"self", "cls", *(base.__name__ for base in job_class.__mro__)}
    return not any(_calls_read(it.__code__, owners) for it in set(filter(isfunction, functions)))


def _calls_read(code: CodeType, owners: set[str]) -> bool:
    if any(isinstance(it, CodeType) and _calls_read(it, owners) for it in code.co_consts):
        return True
    for owner, member in pairwise(get_instructions(code) if "read" in code.co_names else ()):
        # One instruction may load two variables.
        variable = owner.argval[-1:] if isinstance(owner.argval, tuple) else (owner.argval,)
        if any(variable == (name,) for name in owners) and member.argval == "read":
            return True
    return False


def settings_of(job: Job, flags: Mapping[str, object] | None = None) -> list[tuple[str, str]]:
    """A test's `flags` win over the job's defaults, as the command line's do."""
    defaults = job.defaults()
    if not isinstance(defaults, Mapping):
        raise TypeError(f"defaults must return a dict, not {defaults!r}")
    roles = roles_of(type(job))
    settings: dict[str, object] = {"roles": ",".join(roles)}
    if "reader" in roles and getattr(job, "splittable", False):
        settings["splittable"] = "true"
    settings |= _settings_of_inputs(job)
    pairs = []
    for name, given in {**settings, **defaults, **(flags or {})}.items():
        repeats = str(name).rpartition(".")[2] in REPEATED
        values = given if repeats and isinstance(given, list | tuple) else [given]
        for value in values:
            if isinstance(value, list | tuple):
                value = ",".join(map(str, value))
            text = str(value).lower() if isinstance(value, bool) else str(value)
            pairs.append((printable(str(name)), printable(text)))
    return pairs


def _settings_of_inputs(job: Job) -> dict[str, str]:
    job_class = type(job)
    inputs = inputs_of(job_class)
    settings = {"inputs": ",".join(inputs)} if inputs else input_settings(job.map)
    for name in inputs:
        if getattr(job_class, mapper_for(job_class, name)) is Job.map:
            settings[f"{name}.mapper"] = "identity"
        taken = input_settings(getattr(job, mapper_for(job_class, name)))
        settings |= {f"{name}.{setting}": value for setting, value in taken.items()}
    return settings
