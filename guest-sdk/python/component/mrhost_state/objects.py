"""Attributes, items and operators."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from functools import cached_property
from inspect import isdatadescriptor
from types import (
    ClassMethodDescriptorType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any

from mrhost import Job

from . import calls, catalog, library, live
from .model import (
    NO_ARGUMENTS,
    NOTHING,
    ONLY_PLAIN,
    PLAIN,
    RECORD,
    SETUP,
    Analysis,
    Arguments,
    Bound,
    Cached,
    Cell,
    Closure,
    Frame,
    Kind,
    Live,
    Method,
    PathDoubt,
    Super,
    Thing,
    Things,
)

USES_STATE = "uses an object that may keep state, and that outlives a record"
REFLECTS = "reaches what its source does not name"

_LABELS = "__doc__", "__file__", "__module__", "__name__", "__qualname__", "__version__"
# Python calls these only where the source shows it.
_EXPLICIT = frozenset(
    f"__{name}__"
    for name in """annotate annotate_func call class_getitem delattr delitem iadd iand ifloordiv
    ilshift imatmul imod imul init init_subclass ior ipow irshift isub itruediv ixor new post_init
    set_name setattr setitem setstate""".split()  # noqa: SIM905
)
_MISSING: Any = object()


def find_member(cls: type, name: str, after: type | None = None) -> tuple[type | None, Any]:
    """The class that defines `name`, and what it has there."""
    bases = cls.__mro__
    for base in bases[bases.index(after) + 1 :] if after in bases else bases:
        # `Job.round` gives way to any other.
        if name in vars(base) and (base, name) != (Job, "round"):
            return base, vars(base)[name]
    return None, _MISSING


def own_members(analysis: Analysis, cls: type) -> list[str]:
    bases = [base for base in cls.__mro__ if live.is_own(analysis, base)]
    return [*dict.fromkeys(name for base in bases for name in vars(base))]


def attribute(frame: Frame, things: Things, name: str, is_called: bool = False) -> Things:
    found: set[Thing] = set()
    for thing in things:
        if name in _LABELS:
            found.add(PLAIN)
        elif name == "__class__":
            found |= class_of(frame, thing)
        elif name == "__dict__":
            found.add(namespace(frame, thing))
        elif isinstance(thing, Super):
            receiver = thing.receiver
            if isinstance(receiver, Live):
                found |= _member(frame, receiver.value, None, name, thing.after)
            elif receiver.is_own:
                found |= _member(frame, receiver.cls, receiver, name, thing.after)
        elif thing.kind is Kind.CODE:
            found |= _code_attribute(frame, thing, name)
        elif thing.is_own:
            found |= _member(frame, thing.cls, thing, name) | thing.get(frame, name)
        else:
            found |= _library_attribute(frame, thing, name, is_called)
    return found


def invoke(frame: Frame, things: Things, name: str, arguments: Arguments) -> Things:
    return calls.call(frame, attribute(frame, things, name, is_called=True), arguments)


def class_of(frame: Frame, thing: Thing) -> Things:
    if thing.cls is None:
        return {frame.make_data(kind=Kind.SEALED)}
    return {live.thing_of(frame.analysis, thing.cls)}


def namespace(frame: Frame, thing: Thing) -> Thing:
    """Its `__dict__`."""
    if thing.kind is Kind.CODE:
        raise frame.doubt(REFLECTS)
    view = frame.analysis.once(("vars", thing), Thing, Kind.DATA, thing.phase, dict)
    view.put(thing.get(frame, None))
    thing.put(view.contents.get(frame))
    return view


def _code_attribute(frame: Frame, thing: Thing, name: str) -> Things:
    analysis, stored = frame.analysis, thing.field(name).get(frame)
    if isinstance(thing, Cached) and name.startswith("cache_"):
        raise frame.doubt("looks into a cache")
    if isinstance(thing, Live) and isinstance(thing.value, type):
        if live.is_own(analysis, thing.value):
            return _member(frame, thing.value, None, name)
    elif name.startswith("__") or (name == "modules" and thing is live.thing_of(analysis, sys)):
        raise frame.doubt(REFLECTS)
    if isinstance(thing, Method) and thing.receiver and thing.receiver.kind is Kind.DATA:
        # In `row.date.year`, `date` may be a field or a method, and only a field has attributes.
        return ONLY_PLAIN
    if not isinstance(thing, Live):
        # A function's attributes are not followed through its wrappers.
        return stored if isinstance(thing, Closure) else {analysis.intern(Thing, Kind.FOREIGN)}
    value = thing.value
    if isinstance(value, ModuleType) and live.is_own(analysis, value):
        if name not in vars(value) and "__getattr__" in vars(value):
            raise frame.doubt(REFLECTS)
        return stored | global_of(frame, vars(value), name)
    member = analysis.once((thing, name), getattr, value, name, _MISSING)
    return stored if member is _MISSING else stored | {live.thing_of(analysis, member)}


def globals_of(analysis: Analysis, variables: dict[str, Any]) -> Thing:
    """The module that has these variables, whose fields are what setup assigns to them."""
    module = sys.modules.get(variables.get("__name__", ""))
    if module and vars(module) is variables:
        return live.thing_of(analysis, module)
    return analysis.once(("globals", id(variables)), Thing)


def global_of(frame: Frame, variables: dict[str, Any], name: str) -> Things:
    stored = globals_of(frame.analysis, variables).field(name).get(frame)
    if name in variables:
        return stored | {live.thing_of(frame.analysis, variables[name])}
    return stored


def _member(
    frame: Frame, cls: Any, instance: Thing | None, name: str, after: type | None = None
) -> Things:
    """What one of the job's classes gives for an attribute of `instance`, or of itself."""
    analysis = frame.analysis
    found: set[Thing] = set()
    for base in cls.__mro__:
        if live.is_own(analysis, base):
            for stored in live.thing_of(analysis, base).field(name).get(frame):
                found.add(_bind(analysis, stored, instance))
    owner, value = find_member(cls, name, after)
    if instance and after is None:
        for hook in ("__getattribute__",) if owner else ("__getattribute__", "__getattr__"):
            found |= call_special(frame, instance, hook, Arguments([ONLY_PLAIN], {}))
    if owner is None:
        if name == "_mrhost":
            raise frame.doubt(REFLECTS)
        if instance is None and (members := getattr(cls, "__members__", {})).get(name):
            found.add(live.thing_of(analysis, members[name]))
        return found | ONLY_PLAIN
    if owner is Job and isinstance(value, property):
        return found | _task_property(frame, name)
    if live.is_own(analysis, owner):
        return found | _own_member(frame, cls, instance, value)
    if (
        isinstance(value, classmethod | staticmethod | ClassMethodDescriptorType)
        or name == "__new__"
    ):
        return found | {analysis.intern(Method, live.thing_of(analysis, cls), name)}
    if callable(value):
        return found | {analysis.intern(Method, instance, name)}
    if instance and hasattr(value, "__get__"):
        return found | instance.get(frame, None) | ONLY_PLAIN
    return found | {live.thing_of(analysis, value)}


def _own_member(frame: Frame, cls: type, instance: Thing | None, value: Any) -> Things:
    analysis = frame.analysis
    if isinstance(value, staticmethod):
        return {live.thing_of(analysis, value.__func__)}
    if isinstance(value, classmethod):
        parts = live.thing_of(analysis, value.__func__), live.thing_of(analysis, cls)
        return {analysis.intern(Bound, *parts)}
    if instance and isinstance(value, property):
        getter = live.thing_of(analysis, value.fget)
        return calls.call(frame, {getter}, NO_ARGUMENTS.behind(instance))
    if instance and isinstance(value, cached_property):
        caller = frame if instance.phase is frame.phase else frame.cached()
        getter = live.thing_of(analysis, value.func)
        return calls.call(caller, {getter}, NO_ARGUMENTS.behind(instance))
    if isinstance(value, MemberDescriptorType) or type(value).__name__ == "_tuplegetter":
        return NOTHING
    if type(value).__module__ == "enum" and hasattr(value, "member"):
        return live.thing_of(analysis, cls).contents.get(frame)
    thing = live.thing_of(analysis, value)
    if not hasattr(type(value), "__get__"):
        return {thing}
    if isinstance(value, FunctionType) or isinstance(thing, Cached):
        return {_bind(analysis, thing, instance)}
    raise frame.doubt("uses a descriptor, which may keep state")


def _bind(analysis: Analysis, thing: Thing, instance: Thing | None) -> Thing:
    is_function = isinstance(thing, Closure | Cached) or (
        isinstance(thing, Live) and isinstance(thing.value, FunctionType)
    )
    if instance and (is_function or (isinstance(thing, Method) and thing.receiver is None)):
        return analysis.intern(Bound, thing, instance)
    return thing


def _task_property(frame: Frame, name: str) -> Things:
    if name in ("input_path", "input_name"):
        if name == "input_path" and frame.phase not in (SETUP, RECORD):
            frame.analysis.path_doubt = PathDoubt(frame.path, frame.line, "caches input_path")
        return ONLY_PLAIN
    if name != "config":
        raise frame.doubt(f"uses {name}, which depends on the tasks")
    config = frame.analysis.once("config", Thing, Kind.DATA, SETUP, MappingProxyType)
    config.put(ONLY_PLAIN)
    return {config}


def _library_attribute(frame: Frame, thing: Thing, name: str, is_called: bool) -> Things:
    method = frame.analysis.intern(Method, thing, name)
    if thing is PLAIN:
        if name in catalog.READERS or name.startswith("__"):
            return {method} if is_called else {method, PLAIN}
        return NOTHING if is_called else ONLY_PLAIN
    stored = thing.get(frame, name)
    if thing.kind is Kind.DATA and thing.cls is not None:
        if callable(getattr(thing.cls, name, None)):
            return {method}
        # Only a namespace, an exception or a namedtuple has data in attributes.
        return ONLY_PLAIN if thing.cls in catalog.COLLECTIONS else stored | ONLY_PLAIN
    if is_called:
        hooks = {held for held in stored if held.kind is Kind.CODE}
        is_data_method = thing.kind is Kind.DATA and name in catalog.DATA_METHODS
        return {method} if is_data_method else {method, *hooks}
    if thing.kind is Kind.DATA:
        return stored | ({method} if name in catalog.DATA_METHODS else ONLY_PLAIN)
    if thing.kind is Kind.ARRAY and name in ("dtype", "ndim", "shape", "size"):
        return ONLY_PLAIN
    if thing.kind is Kind.ARRAY and name in catalog.ARRAY_CHANGERS:
        return {method}
    # A call of the thing counts as one of any of its methods.
    return stored | ({method} if name in catalog.FILE_CHANGERS else {thing})


def set_attribute(frame: Frame, things: Things, name: str | None, values: Things) -> None:
    """With no name, it may be any."""
    for thing in things:
        frame.change(thing)
        if thing.kind is Kind.CODE and name is None:
            raise frame.doubt(REFLECTS)
        if name in ("__class__", "__dict__", "default_factory"):
            if not (thing.factory and name == "default_factory"):
                raise frame.doubt(REFLECTS)
            thing.factory.add(values)
        thing.put(values, name)
        if not thing.is_own:
            continue
        for hook in "__setattr__", "__delattr__":
            call_special(frame, thing, hook, Arguments([ONLY_PLAIN, values], {}))
        for each in [name] if name else own_members(frame.analysis, thing.cls):
            owner, member = find_member(thing.cls, each)
            if isinstance(member, property):
                setters = {live.thing_of(frame.analysis, f) for f in (member.fset, member.fdel)}
                calls.call(frame, setters, Arguments([{thing}, values], {}))
            elif isdatadescriptor(member) and live.is_own(frame.analysis, owner):
                _own_member(frame, thing.cls, thing, member)


def call_special(frame: Frame, thing: Thing, name: str, arguments: Arguments) -> Things:
    """Calls a method, if the job's own code defines it."""
    if thing.is_own:
        owner, member = find_member(thing.cls, name)
        if live.is_own(frame.analysis, owner) and not _is_dataclass_method(owner, member):
            return calls.call(frame, _own_member(frame, thing.cls, thing, member), arguments)
    return NOTHING


def _is_dataclass_method(owner: Any, member: object) -> bool:
    """Those of a namedtuple count too. They only read the fields."""
    is_made = hasattr(owner, "__dataclass_fields__") or hasattr(owner, "_fields")
    if not (is_made and isinstance(member, FunctionType)):
        return False
    home = live.package_of(member.__globals__.get("__name__"))
    return live.is_generated(member) or home in ("collections", "dataclasses", "reprlib")


def _implicit_methods(analysis: Analysis, cls: type) -> list[str]:
    return [
        name
        for name in own_members(analysis, cls)
        if name.startswith("__") and name not in _EXPLICIT
        if isinstance(member := find_member(cls, name)[1], FunctionType) or live.is_cached(member)
        if live.is_generated(member) or not live.is_library(analysis, member)
    ]


def touch(frame: Frame, things: Things, operands: Things = NOTHING) -> Things:
    """Calls the methods that Python may call unseen, such as `__eq__`, and gives their results."""
    results: set[Thing] = set()
    for thing in things:
        if thing.is_own:
            for name in frame.analysis.intern(_implicit_methods, frame.analysis, thing.cls):
                given = Arguments([], {}, operands | ONLY_PLAIN)
                results |= call_special(frame, thing, name, given)
    return results


def reach(frame: Frame, things: Things) -> Things:
    """The things, and all that they hold at any depth."""
    found, waiting = set(things), [*things]
    for thing in waiting:
        if thing is not PLAIN and not isinstance(thing, Live):
            more = thing.contents.get(frame) - found
            found |= more
            waiting += more
    frame.step(len(found) // 4)
    return found


def expose(frame: Frame, things: Things) -> Things:
    """Lets a library read all of the things, and gives all that it can so get."""
    found = {*reach(frame, things)}
    waiting = [*found]
    for thing in waiting:
        if thing.kind in (Kind.STATEFUL, Kind.FOREIGN):
            frame.change(thing, USES_STATE)
        if thing.is_own:
            results = {*touch(frame, {thing}, things)}
            for name in own_members(frame.analysis, thing.cls):
                if isinstance(find_member(thing.cls, name)[1], property | cached_property):
                    results |= attribute(frame, {thing}, name)
                elif name in catalog.PROTOCOLS and not issubclass(thing.cls, Job):
                    results |= call_special(frame, thing, name, Arguments([], {}, ONLY_PLAIN))
            more = reach(frame, results) - found
            found |= more
            waiting += more
    return found


def iterate(frame: Frame, things: Things) -> Things:
    items: set[Thing] = set()
    waiting = [*things]
    for thing in waiting:
        if thing.kind in (Kind.STATEFUL, Kind.FOREIGN):
            frame.change(thing, USES_STATE)
        if thing.is_own:
            # One of these is its iterator, or is an item.
            results = touch(frame, {thing})
            items |= results
            waiting += results - {*waiting}
        if thing.kind is Kind.SEALED:
            items.add(frame.make_data())
        elif thing.kind is not Kind.OWN:
            items |= thing.get(frame, None)
    return items


def as_keys(frame: Frame, keys: Things) -> Things:
    """A key can be hashed, so the data in it cannot change."""
    found = reach(frame, keys)
    return {key if key.is_own or key.kind is not Kind.DATA else PLAIN for key in found}


def item(frame: Frame, things: Things, keys: Things, constant: Hashable = None) -> Things:
    found = {*touch(frame, things, keys)}
    for thing in things:
        if thing.factory:
            is_kept = frame.phase is not SETUP and thing.phase is not frame.phase
            if is_kept:
                frame.analysis.grown.setdefault(thing, (frame.path, frame.line))
            caller = frame.cached() if is_kept else frame
            thing.put(calls.call(caller, thing.factory.get(frame), NO_ARGUMENTS))
            thing.put(as_keys(frame, keys))
        if thing.kind is Kind.FOREIGN:
            found |= look_up(frame, thing)
        elif thing.kind is Kind.DATA:
            is_known = isinstance(constant, str) or thing.size is not None
            found |= thing.get(frame, constant if is_known else None)
        elif thing.kind is not Kind.OWN:
            found |= thing.get(frame, None) | {thing}
    return found


def look_up(frame: Frame, table: Thing) -> Things:
    """What an unknown library's table gives: what it was given, or data that lasts as it does."""
    if table.phase is frame.phase and frame.phase is not SETUP:
        return table.get(frame, None)
    data = frame.analysis.once(("entry", table), Thing, Kind.DATA, table.phase)
    entry = frame.analysis.once(("array", table), Thing, Kind.ARRAY, table.phase)
    data.put({data, entry})
    entry.put({entry})
    return {data, entry} | {
        held for held in table.get(frame, None) if held.kind is not Kind.FOREIGN
    }


def set_item(
    frame: Frame, things: Things, keys: Things, values: Things, constant: Hashable = None
) -> None:
    for thing in things:
        if thing.kind is Kind.CODE or not (
            thing.may_have("__setitem__") or thing.may_have("__delitem__")
        ):
            continue
        if thing.kind is Kind.FOREIGN:
            library.call_unknown(frame, Arguments([{thing}, keys, values], {}))
        frame.change(thing)
        for hook in "__setitem__", "__delitem__":
            call_special(frame, thing, hook, Arguments([keys, values], {}))
        thing.put(values, constant if isinstance(constant, str) else None)
        thing.put(as_keys(frame, keys))


def clone(frame: Frame, thing: Thing) -> Thing:
    """A new object of its class, which holds nothing yet."""
    if thing is PLAIN or thing.kind is Kind.CODE:
        return thing
    twin = frame.make(thing.kind, thing.cls, "clone")
    twin.is_own = thing.is_own
    if thing.factory:
        twin.factory = twin.factory or Cell()
        twin.factory.add(thing.factory.get(frame))
    return twin


def shallow_copy(frame: Frame, things: Things) -> Things:
    twins = set()
    for thing in things:
        twins.add(twin := clone(frame, thing))
        twin.put({twin} if thing.kind is Kind.ARRAY else thing.get(frame, None))
    return twins


def operate(frame: Frame, operands: Things) -> Things:
    """The result of an operator such as `+`."""
    if operands <= ONLY_PLAIN:
        return ONLY_PLAIN
    expose(frame, operands)
    results = {*touch(frame, operands, operands)}
    items: set[Thing] = set()
    for operand in operands:
        if operand.kind is Kind.ARRAY:
            results.add(frame.make_data(kind=Kind.ARRAY))
        elif operand.kind is Kind.DATA:
            items |= operand.get(frame, None)
        elif operand.kind is not Kind.OWN:
            results.add(operand)
    results |= shallow_copy(frame, {operand for operand in operands if operand.factory})
    for result in results:
        if result.factory:
            result.put(items)
    return results | {frame.make_data(items)}
