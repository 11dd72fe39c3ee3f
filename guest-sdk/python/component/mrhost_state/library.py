"""Calls of the standard library and of packages, whose source is not read.

A package's own variables count as a cache. So what matters is what a call does to its arguments,
whether it calls the job's code back, and what its result shares with them.
"""

from __future__ import annotations

import ast
import itertools
import random
import sys
from collections import defaultdict
from types import FunctionType, ModuleType
from typing import Any

from mrhost import Job

from . import calls, catalog, live, objects, special
from .catalog import Gives
from .model import (
    NOTHING,
    ONLY_PLAIN,
    RECORD,
    SETUP,
    Arguments,
    Cell,
    Frame,
    Kind,
    Thing,
    Things,
)

DRAWS = "draws random numbers, which depend on the tasks"
WRITES_FILE = "may write a file, which outlives a record"


def call_function(frame: Frame, function: Any, arguments: Arguments) -> Things:
    if isinstance(function, ModuleType):
        return NOTHING
    if isinstance(function, FunctionType):
        module = function.__globals__.get("__name__", "")
        if (results := _call_wrapper(frame, function, module, arguments)) is not None:
            return results
    elif type(function).__name__ == "ufunc":
        return call_numpy(frame, function.__name__, arguments, function.nin)
    else:
        module = "builtins" if function.__name__ == "maketrans" else function.__module__
    return call_named(frame, function, str(module), function.__name__, arguments)


def _call_wrapper(frame: Frame, function: Any, module: str, arguments: Arguments) -> Things | None:
    """For a function that a library has made, as a decorator does. None for any other."""
    analysis = frame.analysis
    if live.is_generated(function):
        instances = [thing for thing in arguments.at(0) if thing.is_own]
        if function.__name__ != "__init__" or not all(
            hasattr(instance.cls, "__dataclass_fields__") for instance in instances
        ):
            raise frame.doubt(f"calls {function.__name__}, which has no source")
        for instance in instances:
            calls.fill_dataclass(frame, function, instance, arguments.after(1))
        return ONLY_PLAIN
    if hasattr(function, "__wrapped__"):
        if module == "functools" and hasattr(function, "registry"):
            inner = {live.thing_of(analysis, each) for each in function.registry.values()}
            return calls.call(frame, inner, arguments)
        if module == "contextlib" or live.is_library(analysis, function):
            return calls.call(frame, {live.thing_of(analysis, function.__wrapped__)}, arguments)
    elif not function.__closure__ or live.package_of(module) in catalog.PACKAGES:
        return None
    raise frame.doubt(f"calls {function.__name__}, whose wrapper may keep state")


def call_named(frame: Frame, function: Any, module: str, name: str, given: Arguments) -> Things:
    package = live.package_of(module)
    full_name = f"{package}.{name}"
    if full_name in catalog.INERT:
        return ONLY_PLAIN
    if full_name in special.MODELS:
        return special.MODELS[full_name](frame, given)
    check(frame, module, name, given)
    gives = catalog.FUNCTIONS.get(full_name) or catalog.PACKAGES.get(package)
    if name in catalog.GENERATORS and live.is_random(module):
        cls = sys.modules["numpy.random"].Generator if package == "numpy" else random.Random
        return _make(frame, cls, given)
    if gives is None or full_name in catalog.UNKNOWN:
        is_constant = not (given.positional or given.named or given.spread)
        if is_constant and frame.phase is not SETUP and not isinstance(function, type):
            raise frame.doubt(f"calls {full_name} with no argument, so it may keep state")
        return call_unknown(frame, given)
    if isinstance(function, type):
        return _make(frame, function, given)
    if full_name in catalog.CHANGERS:
        for target in given.at(0) if given.positional else given.all():
            # They would raise for a function or a tuple.
            if target.kind is Kind.CODE or target.cls in (tuple, frozenset):
                continue
            if target.kind is not Kind.OWN or name != "next":
                frame.change(target)
            if name != "next":
                target.put(objects.reach(frame, given.after(1).all()))
    if gives is Gives.ARRAY:
        return call_numpy(frame, name, given)
    results = result_of(frame, gives, given)
    if package == "pickle":
        # It may give arrays too, which an operator changes in place.
        array = frame.make_data(kind=Kind.ARRAY)
        return {array, frame.make_data({array})}
    return results


def check(frame: Frame, module: str, name: str, arguments: Arguments) -> None:
    """Refuses what keeps state outside of any object."""
    package = live.package_of(module)
    full_name = f"{package}.{name}"
    if full_name in catalog.REFLECTIVE:
        raise frame.doubt(f"calls {name}, which {objects.REFLECTS}")
    if catalog.ENTROPY.fullmatch(full_name):
        if frame.phase is not RECORD:
            raise frame.doubt(DRAWS)
    elif live.is_random(module) or catalog.ORDERED_IDS.fullmatch(full_name):
        is_seeded = constant_argument(frame, 0, "seed") is not None
        if name not in catalog.GENERATORS or not (frame.phase is RECORD or is_seeded):
            raise frame.doubt(DRAWS)
    elif frame.phase is not SETUP:
        is_known = package in catalog.PACKAGES or full_name in catalog.FUNCTIONS
        is_standard = module.partition(".")[0] in sys.stdlib_module_names
        if full_name in catalog.SETTERS or (is_standard and not is_known):
            raise frame.doubt(f"calls {full_name}, which may keep state")
        if name in catalog.FILE_OPENERS:
            check_mode(frame, 1, arguments)


def check_mode(frame: Frame, index: int, arguments: Arguments) -> None:
    is_given = arguments.at(index) or "mode" in arguments.named
    if is_given and constant_argument(frame, index, "mode") not in ("r", "rb", "rt"):
        raise frame.doubt(WRITES_FILE)


def constant_argument(frame: Frame, index: int, name: str = "") -> object:
    """An argument of the call that `frame` has got to, if the source spells it out."""
    node = frame.node
    if not isinstance(node, ast.Call) or any(isinstance(arg, ast.Starred) for arg in node.args):
        return None
    given = node.args[index : index + 1] + [
        each.value for each in node.keywords if each.arg == name
    ]
    return given[0].value if given and isinstance(given[0], ast.Constant) else None


def read_arguments(
    frame: Frame, arguments: Arguments, held: Things = NOTHING
) -> tuple[Things, Things]:
    """A library reads its arguments, and calls those that are functions with the rest and `held`.

    It gives all that the library can so reach, and the results of those calls.
    """
    given = arguments.all()
    if given <= ONLY_PLAIN:
        return given, NOTHING
    if any(thing.is_own and issubclass(thing.cls, Job) for thing in given):
        raise frame.doubt("gives the job itself to a library")
    reached = objects.expose(frame, given)
    # It may look into a defaultdict, as `translate` does.
    objects.item(frame, {thing for thing in reached if thing.factory}, ONLY_PLAIN)
    # A function's results may come back to it, as in `reduce`.
    results = frame.once("results", Cell)
    if functions := {thing for thing in given if thing.kind is Kind.CODE or thing.is_own}:
        # They get the items of an iterator, and neither it nor each other.
        outer = {thing for thing in given if thing.kind in (Kind.CODE, Kind.STATEFUL)}
        parts = objects.reach(frame, held) | (reached - outer) | below(frame, given)
        results.add(calls.call_back(frame, functions, parts | results.get(frame)))
        objects.expose(frame, results.get(frame))
    return reached, objects.reach(frame, results.get(frame))


def below(frame: Frame, things: Things) -> Things:
    """All that the things hold."""
    items: set[Thing] = set()
    for thing in things:
        if thing.kind is not Kind.CODE:
            items |= thing.get(frame, None) | objects.touch(frame, {thing})
    return objects.reach(frame, items)


def result_of(frame: Frame, gives: Gives, arguments: Arguments, held: Things = NOTHING) -> Things:
    reached, results = read_arguments(frame, arguments, held)
    if gives is Gives.PLAIN:
        return ONLY_PLAIN
    if gives is Gives.NEW:
        return {frame.make_data(results), *results}
    # An argument by name may be a default, or a field of the result.
    named = objects.reach(frame, Arguments([], arguments.named).all())
    parts = below(frame, arguments.all()) | held | results
    parts |= {thing for thing in named if thing.kind is not Kind.CODE}
    if gives is Gives.COPY:
        return {frame.make_data(parts)}
    if gives is Gives.PART:
        parts |= reached - {thing for thing in arguments.all() if thing.kind is Kind.CODE}
        return {frame.make_data(parts), *parts}
    made = frame.make(Kind.STATEFUL if gives is Gives.STATEFUL else Kind.SEALED)
    made.put({frame.make_data(parts), *parts})
    return {made}


def call_unknown(frame: Frame, arguments: Arguments) -> Things:
    """It may change and keep all that it is given, and call any function or method in that."""
    reached = objects.expose(frame, arguments.all())
    result = frame.make_data(reached, Kind.FOREIGN)
    for thing in reached:
        if thing.is_own:
            result.put(call_hooks(frame, thing, reached))
        if thing.kind not in (Kind.CODE, Kind.SEALED) and thing.cls not in (tuple, frozenset):
            frame.change(thing, "gives a package what outlives a record, and it may change that")
            thing.put({result})
    result.put(calls.call_back(frame, reached, result.contents.get(frame)))
    return {result}


def call_hooks(frame: Frame, instance: Thing, given: Things) -> Things:
    """A library may call any method of a class that extends one of its own."""
    analysis, cls = frame.analysis, instance.cls
    schema = vars(cls).get("__pydantic_core_schema__")
    hooks = {*analysis.once(("hooks", cls), live.hooks_in, analysis, schema)}
    for name in objects.own_members(analysis, cls):
        member = objects.find_member(cls, name)[1]
        member = member.__func__ if isinstance(member, classmethod | staticmethod) else member
        if not name.startswith("__") and callable(member) and not live.is_library(analysis, member):
            hooks |= objects.attribute(frame, {instance}, name)
    hooks.discard(live.thing_of(analysis, cls))
    return calls.call_back(frame, hooks, {instance, *given})


def _make(frame: Frame, cls: type, arguments: Arguments) -> Things:
    """An instance of a library's class."""
    if cls in catalog.PLAIN_CLASSES:
        return result_of(frame, Gives.PLAIN, arguments)
    instance = calls.instance_of(frame, cls)
    initialize(frame, instance, arguments)
    return {instance}


def initialize(frame: Frame, instance: Thing, arguments: Arguments) -> None:
    """Does what the `__init__` of a library's class would."""
    cls = instance.cls
    frame.change(instance)
    bases = live.library_bases(frame.analysis, cls)
    for base in bases if instance.is_own else ():
        check(frame, base.__module__, base.__name__, arguments)
    if issubclass(cls, defaultdict):
        instance.factory = instance.factory or Cell()
        instance.factory.add(arguments.at(0))
        arguments = arguments.after(1)
    if not bases or (instance.is_own and issubclass(cls, tuple)):
        return
    if all(base in catalog.COLLECTIONS for base in bases):
        add_all(frame, instance, arguments)
    elif instance.kind is Kind.FOREIGN:
        instance.put(call_unknown(frame, arguments.behind(instance)))
    else:
        reached, results = read_arguments(frame, arguments)
        if instance.kind is Kind.STATEFUL and cls.__name__ not in catalog.REPEATERS:
            # It gives their items. It may also call back later, as a writer does.
            hooks = {thing for thing in reached if thing.kind is Kind.CODE or thing.is_own}
            fills = {name: given for name, given in arguments.named.items() if name != "fieldnames"}
            named = objects.reach(frame, Arguments([], fills).all())
            reached = below(frame, arguments.all()) | named
            reached |= NOTHING if cls in (map, filter) else hooks
        parts = reached | results
        if instance.is_own:
            parts |= call_hooks(frame, instance, parts)
        instance.put({frame.make_data(parts), *parts})
        if cls is itertools.groupby:
            # Its groups are iterators too.
            frame.make_data({instance})


def add_all(frame: Frame, target: Thing, arguments: Arguments) -> None:
    """As `extend` and `update` do."""
    sources = arguments._replace(named={}).all()
    items = objects.iterate(frame, sources)
    objects.expose(frame, {source for source in sources if source.is_own})
    if target.cls is None or issubclass(target.cls, catalog.MAPPINGS):
        pairs = {source for source in sources if source.cls not in catalog.MAPPINGS}
        items |= objects.iterate(frame, objects.iterate(frame, pairs))
    target.put(items | arguments.spread)
    for name, values in arguments.named.items():
        target.put(values, name)


def call_numpy(frame: Frame, name: str, arguments: Arguments, inputs: int | None = None) -> Things:
    """A ufunc has `inputs`. Any argument after them is written to."""
    is_copy = (inputs or name in catalog.ARRAY_MAKERS) and "copy" not in arguments.named
    rest = arguments.positional[inputs or catalog.ARRAY_INPUTS.get(name, 2) :]
    if arguments.named.keys() & {"copy", "overwrite_input"}:
        rest.append(arguments.at(0))
    outputs = frozenset(arguments.spread).union(*rest, arguments.named.get("out", NOTHING))
    for output in objects.reach(frame, outputs):
        if output.kind in (Kind.ARRAY, Kind.FOREIGN):
            frame.change(output)
    reached, results = read_arguments(frame, arguments)
    # An array holds the job's objects, but only the numbers of its lists.
    array = frame.make_data({thing for thing in reached | results if thing.is_own}, Kind.ARRAY)
    shared = {
        thing for thing in reached if thing.kind is Kind.ARRAY or thing.cls in catalog.BUFFERS
    }
    if not is_copy:
        array.put(shared)
    return {array} if is_copy else {array, *shared}
