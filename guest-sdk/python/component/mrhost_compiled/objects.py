"""Answers the runtime's questions about the job's objects. native/compiled/constants.c asks them.

Each answer is kept. An exception sends the record to the interpreter, and may be asked for again.
"""

from __future__ import annotations

import dataclasses
import gc
import re
import sys
import warnings
from abc import ABCMeta
from collections import Counter, defaultdict
from datetime import timedelta, timezone
from enum import Enum, EnumType, IntEnum
from functools import cache, cached_property
from inspect import CO_GENERATOR, CO_VARARGS, CO_VARKEYWORDS
from opcode import opmap
from operator import itemgetter
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, Generic

from mrhost import Job
from mrhost._restore import dropped_nulls
from mrhost._row import Fields, Row, field_getter
from mrhost_program import JOB

from .catalog import COMPILED_FUNCTIONS, PLAIN_CLASSES, is_pure, name_of, operation
from .listing import number_of, parameter_count, variable_count
from .models import MODELS, is_model
from .patterns import program_of

__all__ = ["operation"]

# The runtime has these three in the same order.
Flavor = IntEnum("Flavor", "OPAQUE PLAIN ROW NAMED INSTANCE DEFAULTING COUNTING PROXY", start=0)
What = IntEnum("What", "OTHER FUNCTION METHOD CLASS PATTERN GETTER COMPILED TEXT_METHOD", start=0)
How = IntEnum("How", "NOTHING FIELD ATTRIBUTE BOUND PROPERTY EXPORTED INPUT_PATH", start=0)

# LOAD_COMMON_CONSTANT loads these.
COMMON_CONSTANTS = AssertionError, NotImplementedError, tuple, all, any
MAPPINGS: dict[type, Flavor] = {
    defaultdict: Flavor.DEFAULTING,
    Counter: Flavor.COUNTING,
    MappingProxyType: Flavor.PROXY,
}
# With any of these, even a plain use of an instance runs code.
HOOKS = frozenset(
    {"__bool__", "__class__", "__del__", "__getattr__", "__getattribute__", "__len__", "__new__"}
)
# A logger does nothing in these methods, unless its level is this low.
QUIET_LEVELS = {"debug": 10, "info": 20}
# These hold for as long as an instance of the job lives.
JOB_FACTS = "config", "input_name", "round", "task_count", "task_index"
MOST_FIELDS = 64
MISSING = object()
CachedFunction = type(cache(len))

Member = tuple[How, object]


def _is_own(cls: type) -> bool:
    return (getattr(sys.modules.get(cls.__module__), "__file__", None) or "").startswith(JOB)


def _lookup(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), MISSING)


def _own_functions(cls: type) -> list[str]:
    """Returns the names under which a class or its bases have code that is not the library's."""
    members = (member for base in cls.__mro__ for member in vars(base).items())
    return [name for name, value in members if _has_own_code(value)]


def _has_own_code(member: object) -> bool:
    if isinstance(member, classmethod | staticmethod):
        return _has_own_code(member.__func__)
    if isinstance(member, FunctionType):
        return member.__code__.co_filename.startswith(JOB) and member.__name__ != "__annotate__"
    return isinstance(member, property | cached_property)


def _flavor(cls: type) -> Flavor:
    if name_of(cls) in PLAIN_CLASSES:
        return Flavor.PLAIN
    if issubclass(cls, Enum):
        return Flavor.OPAQUE if _own_functions(cls) else Flavor.PLAIN
    if type(cls) is not type:
        return Flavor.OPAQUE
    if cls.__base__ is Row and not _is_own(cls):
        return Flavor.ROW
    if cls.__base__ is Fields or (issubclass(cls, tuple) and _is_plain_namedtuple(cls)):
        return Flavor.NAMED
    if cls in MAPPINGS and name_of(cls):
        return MAPPINGS[cls]
    return Flavor.INSTANCE if _is_plain_class(cls) else Flavor.OPAQUE


def _is_plain_namedtuple(cls: type) -> bool:
    if issubclass(cls, Row) or cls.__dictoffset__ or not hasattr(cls, "_field_defaults"):
        return False
    is_known = _is_own(cls) or is_pure(name_of(cls))
    return is_known and not any(name.startswith(("__", "_make")) for name in _own_functions(cls))


def _is_frozen(cls: type) -> bool:
    return bool(getattr(getattr(cls, "__dataclass_params__", None), "frozen", False))


def _is_plain_class(cls: type) -> bool:
    bases = [base for base in cls.__mro__ if base not in (object, Generic)]
    names = {name for base in bases for name in vars(base)}
    if not bases or not all(map(_is_own, bases)) or names & HOOKS:
        return False
    if "__setattr__" in names and ("__setattr__" in _own_functions(cls) or not _is_frozen(cls)):
        return False
    fields = [_lookup(cls, name) for name in _field_names(cls)]
    # Without a dict, an instance has room only for its slots.
    return len(fields) <= MOST_FIELDS and all(
        type(field) is MemberDescriptorType
        or (cls.__dictoffset__ and not hasattr(field, "__set__"))
        for field in fields
    )


def _field_names(cls: Any) -> tuple[str, ...]:
    if issubclass(cls, tuple):
        return tuple(getattr(cls, "_names" if issubclass(cls, Fields) else "_fields"))
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls))
    stored = (name for base in cls.__mro__ for name in vars(base).get("__static_attributes__", ()))
    return tuple(sorted({*stored}))


def shape_of(cls: Any) -> tuple[object, ...]:
    flavor = _flavor(cls)
    names = _field_names(cls) if flavor in (Flavor.ROW, Flavor.NAMED, Flavor.INSTANCE) else ()
    is_dataclass = flavor == Flavor.INSTANCE and dataclasses.is_dataclass(cls)
    start: object = cls.__init__ if flavor == Flavor.INSTANCE else ()
    if flavor == Flavor.NAMED:
        start = getattr(cls.__new__, "__defaults__", None) or ()
    dropped = dropped_nulls(cls) if is_dataclass else ()
    defaulted = sum(1 << place for place, name in enumerate(names) if name in dropped)
    return cls, flavor, names, start, _is_frozen(cls), is_dataclass, defaulted


def code_of(code: CodeType) -> tuple[object, ...]:
    return (
        number_of(code),
        COMMON_CONSTANTS + code.co_consts,
        code.co_names,
        code.co_varnames[: parameter_count(code)],
        code.co_argcount,
        code.co_posonlyargcount,
        code.co_kwonlyargcount,
        variable_count(code) + code.co_stacksize,
        code.co_flags & CO_VARARGS,
        code.co_flags & CO_VARKEYWORDS,
        code.co_flags & CO_GENERATOR,
        opmap["PUSH_EXC_INFO"] in code.co_code[::2],
        is_model(code),
    )


def describe(thing: Any) -> tuple[What, str, bool, tuple[object, ...]]:
    """Returns what it is, the name of any code that the runtime has for it, and its parts."""
    name = name_of(thing)
    if name in MODELS and is_pure(name) and number_of(MODELS[name].__code__) >= 0:
        return What.COMPILED, "", True, _parts_of_function(MODELS[name])
    thing = thing if is_pure(name) else MODELS.get(name, thing)
    cls = type(thing)
    if cls is FunctionType and number_of(thing.__code__) >= 0:
        home, _, last = name.rpartition(".")
        if last in COMPILED_FUNCTIONS.get(home, ()):
            return What.COMPILED, "", True, _parts_of_function(thing)
        if not is_pure(name) or last.startswith("_"):
            return What.FUNCTION, "", False, _parts_of_function(thing)
    elif cls is MethodDescriptorType and thing.__objclass__ is str:
        return What.TEXT_METHOD, "", True, (thing.__name__,)
    elif cls is MethodType:
        name = name_of(thing.__func__)
        if not name or thing.__func__ is Job.increment:
            return What.METHOD, "", False, (thing.__self__, thing.__func__)
        owner = thing.__self__ if isinstance(thing.__self__, type) else type(thing.__self__)
        return What.OTHER, "", _flavor(owner) == Flavor.PLAIN and is_pure(name), ()
    elif cls is BuiltinFunctionType and not name and _is_method(thing):
        return What.METHOD, "", False, (thing.__self__, thing.__name__)
    elif cls is CachedFunction:
        if name_of(inner := thing.__wrapped__) == "urllib.parse.urlsplit":
            return What.COMPILED, "", True, _parts_of_function(inner)
        # A method that keeps no state may do nothing in such a function but compute its result.
        return What.OTHER, "", True, ()
    elif cls is itemgetter:
        return What.GETTER, "", False, thing.__reduce__()[1]
    elif cls is re.Pattern and (program := program_of(thing)):
        return What.PATTERN, "", True, program
    elif isinstance(thing, type):
        flavor = _flavor(thing)
        if flavor in (Flavor.NAMED, Flavor.INSTANCE) and not issubclass(thing, Fields):
            return What.CLASS, "", False, ()
        return What.OTHER, name, flavor == Flavor.PLAIN or is_pure(name) or _is_error(thing), ()
    return What.OTHER, name, is_pure(name) or _flavor(cls) == Flavor.PLAIN, ()


def _parts_of_function(function: FunctionType) -> tuple[object, ...]:
    closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
    defaults = function.__defaults__ or (), function.__kwdefaults__
    return function.__code__, function.__globals__, closure, *defaults


def _is_error(cls: type) -> bool:
    """Whether it is an exception whose own code does no more than keep and show its arguments."""
    if not issubclass(cls, Exception) or type(cls) is not type:
        return False
    bases = [base for base in cls.__mro__ if not name_of(base)]
    allowed = {"__init__", "args", "super", *_field_names(cls)}
    return all(map(_is_own, bases)) and all(
        name in ("__init__", "__repr__", "__str__")
        and type(member) is FunctionType
        and allowed.issuperset(member.__code__.co_names)
        and not allowed.intersection(member.__globals__)
        for base in bases
        for name, member in vars(base).items()
        if _has_own_code(member)
    )


def inherited(start: type, cls: type, name: str) -> tuple[type, FunctionType]:
    """Returns the function that `super` finds after the class `start`."""
    later = cls.__mro__[cls.__mro__.index(start) + 1 :]
    found = next(vars(base)[name] for base in later if name in vars(base))
    assert type(found) is FunctionType
    return start, found


def _is_method(method: BuiltinFunctionType) -> bool:
    """Whether its receiver still gives it under its name."""
    return not isinstance(method.__self__, type | ModuleType | None) and method == getattr(
        method.__self__, method.__name__, None
    )


def member(owner: Any, name: str) -> Member:
    """For a module, a class or any other constant."""
    cls = type(owner)
    if cls is ModuleType:
        return How.ATTRIBUTE, vars(owner)[name]
    if cls in (type, ABCMeta, EnumType):
        found = _lookup(owner, name)
        is_plain = name == "__name__" or (found is not MISSING and not _runs_code(found))
        return (How.ATTRIBUTE, getattr(owner, name)) if is_plain else (How.NOTHING, None)
    if _flavor(cls) == Flavor.PLAIN:
        is_kept = isinstance(owner, Enum) and name in ("name", "value")
        return (How.ATTRIBUTE, getattr(owner, name)) if is_kept else (How.EXPORTED, None)
    if isinstance(_lookup(cls, "__getattribute__"), FunctionType) or isinstance(owner, type):
        return How.NOTHING, None
    found = _lookup(cls, name)
    if isinstance(owner, Job) and name in (*JOB_FACTS, "input_path") and found is vars(Job)[name]:
        is_path = name == "input_path"
        return (How.INPUT_PATH, None) if is_path else (How.ATTRIBUTE, getattr(owner, name))
    if name in QUIET_LEVELS and name_of(found) == f"logging.Logger.{name}":
        is_silent = name not in vars(owner) and not owner.isEnabledFor(QUIET_LEVELS[name])
        return (How.ATTRIBUTE, MODELS[f"silent {name}"]) if is_silent else (How.NOTHING, None)
    is_stored = name in getattr(owner, "__dict__", ()) and not hasattr(found, "__set__")
    if is_stored or type(found) is MemberDescriptorType:
        return How.ATTRIBUTE, getattr(owner, name)
    if isinstance(found, cached_property):
        # The interpreter stores it, and the next record finds it.
        raise LookupError
    return _inherited(cls, found)


def _runs_code(found: object) -> bool:
    """Whether a member of a class is a descriptor that does more than bind a method."""
    return hasattr(type(found), "__get__") and type(found).__module__ != "builtins"


def class_member(cls: type, name: str) -> Member:
    """For the records of a class."""
    found = _lookup(cls, name)
    if not issubclass(cls, tuple) and name in _field_names(cls):
        return How.FIELD, _field_names(cls).index(name)
    if issubclass(cls, tuple) and type(found) is field_getter:
        return How.FIELD, found.__reduce__()[1][0]
    is_library = not (_is_own(cls) and _has_own_code(found))
    getter = found.fget if type(found) is property else None
    is_compiled = isinstance(getter, FunctionType) and number_of(getter.__code__) >= 0
    if issubclass(cls, tuple) and found is not MISSING and is_library and not is_compiled:
        return How.EXPORTED, None
    return _inherited(cls, found)


def _inherited(cls: type, found: Any) -> Member:
    """Returns what an instance makes of a member of its class."""
    if type(found) is FunctionType:
        return How.BOUND, found
    # Python takes a property's AttributeError to `__getattr__`.
    if type(found) is property and _lookup(cls, "__getattr__") is MISSING:
        return How.PROPERTY, found.fget
    if type(found) in (classmethod, staticmethod):
        return How.ATTRIBUTE, found.__get__(None, cls)
    is_data = found is not MISSING and not hasattr(type(found), "__get__")
    return (How.ATTRIBUTE, found) if is_data else (How.NOTHING, None)


def global_named(names: dict[str, Any], name: str) -> object:
    builtins = names["__builtins__"]
    return names[name] if name in names else getattr(builtins, "__dict__", builtins)[name]


def module(_: dict[str, Any], name: str) -> ModuleType:
    """Only the interpreter imports a module for the first time."""
    return sys.modules[name]


def parts_of(mapping: Any) -> tuple[dict[Any, Any], object]:
    """Returns the entries of a defaultdict, a Counter or a proxy, and any factory."""
    if isinstance(mapping, dict):
        return mapping, getattr(mapping, "default_factory", None)
    [entries] = (inner for inner in gc.get_referents(mapping) if type(inner) is dict)
    return entries, None


def members_of(cls: type[Enum]) -> tuple[Enum, ...]:
    assert type(cls) is EnumType
    return tuple(cls)


def translation(*characters: Any) -> dict[int, Any]:
    return str.maketrans(*characters)


def zone_at(seconds: int) -> timezone:
    return timezone(timedelta(seconds=seconds))


def pattern_of(text: str, flags: int = 0) -> re.Pattern[str]:
    """Only the interpreter warns, since it knows the job's line."""
    with warnings.catch_warnings(action="error"):
        assert not flags & re.DEBUG
        return re.compile(text, flags)
