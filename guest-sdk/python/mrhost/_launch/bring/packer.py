"""Pickles a job's classes with all that they use, for another interpreter.

The user's own functions and classes are written out, each with only the variables that it uses.
Those of libraries are named, and imported in the sandbox. So are those of a *whole* module: one of
the user's that cannot be taken apart, and travels as files.
"""

from __future__ import annotations

import ast
import functools
import os
import pickle
import struct
import sys
import typing
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from io import BytesIO
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from ... import _rebuild
from . import modules, source
from .classes import reduce_class
from .hints import hints_of
from .recipe import Call, Named, Recipe, made_then
from .source import Unfit

CACHED_FUNCTION: type = type(functools.cache(len))
# These are `Py_TPFLAGS_IMMUTABLETYPE` and `Py_TPFLAGS_HEAPTYPE`.
IMMUTABLE, HEAP = 1 << 8, 1 << 9


class NeedsWhole(Exception):
    """Names a module or a package of the user's that has to travel as files."""


class _Leave:
    """Marks the end of a `Named` value."""


class Packer(pickle.Pickler):
    def __init__(self, own: set[str], whole: set[str], has_numpy: bool) -> None:
        """`own` are the packages that count as the user's, even if pip has installed them."""
        self.buffer = BytesIO()
        super().__init__(self.buffer, 5)
        self._own, self._whole, self._has_numpy = own, whole, has_numpy
        # This maps each library that the job needs to the first thing that needs it.
        self.libraries: dict[str, str] = {}
        self.scripts: set[Path] = set()
        # The values that are being written, from the outermost.
        self.trail: list[Named] = []
        # These two are by identity, and keep their keys' objects alive.
        self._modules: dict[int, tuple[Any, Call]] = {}
        self._sets: dict[int, tuple[Any, Call]] = {}
        self._public = dict(_public_objects())
        self._is_library: dict[str, bool] = {}

    def is_library(self, module: str) -> bool:
        if module not in self._is_library:
            top = modules.top_of(module)
            is_installed = top not in self._own and top != "__main__"
            self._is_library[module] = modules.is_provided(top) or (
                is_installed and bool(modules.distributions_of(module))
            )
        return self._is_library[module]

    def _is_imported(self, module: str) -> bool:
        """Whether the sandbox imports the module. If so, the job is noted to need it."""
        if modules.top_of(module) in self._whole:
            return True
        if not self.is_library(module):
            return False
        if not modules.is_provided(modules.top_of(module)):
            user = f"`{self.trail[-1].name}` in {self.trail[-1].user}" if self.trail else "the job"
            self.libraries.setdefault(module, user)
        return True

    def _is_named(self, item: Any) -> bool:
        """Whether the sandbox can find the item by its name, as a plain pickle would."""
        module = getattr(item, "__module__", None) or ""
        found: Any = sys.modules.get(module)
        for name in getattr(item, "__qualname__", getattr(item, "__name__", "")).split("."):
            found = getattr(found, name, None)
        return found is item and self._is_imported(module)

    def persistent_id(self, item: Any) -> Call | None:
        """Sorts sets, so that one job gives one module in every process, as reruns need."""
        if type(item) not in (set, frozenset):
            return None
        if id(item) not in self._sets:
            is_plain = all(type(member) in (str, bytes, int, tuple) for member in item)
            members = sorted(item, key=repr) if is_plain else list(item)
            self._sets[id(item)] = item, Call(type(item), members)
        return self._sets[id(item)][1]

    def reducer_override(self, item: Any) -> Any:
        if type(item) is Named:
            self.trail.append(item)
            return _rebuild.first, (item.value, _Leave())
        if type(item) is _Leave:
            self.trail.pop()
            return tuple, ()
        if id(item) in self._public:
            module, name = self._public[id(item)]
            return getattr, (Call(import_module, module), name)
        if isinstance(item, ModuleType):
            if not self._is_imported(item.__name__):
                raise NeedsWhole(item.__name__)
            return import_module, (item.__name__,)
        if callable(item) and self._is_named(item):
            return _by_public_name(item)
        if isinstance(item, type):
            is_in_c = item.__flags__ & (IMMUTABLE | HEAP) != HEAP
            return NotImplemented if is_in_c else reduce_class(self, item)
        if isinstance(item, FunctionType):
            return self._reduce_function(item)
        return self._reduce_value(item)

    def _reduce_value(self, item: Any) -> Any:
        """Covers the objects that pickle refuses, or would tie to a library without need."""
        cls = type(item)
        package = modules.top_of(cls.__module__ or "")
        if cls is CellType:
            return _rebuild.make_cell, ()
        if cls in (staticmethod, classmethod):
            return cls, (item.__func__,)
        # A look-up by name could come before the class has got the method.
        if cls is MethodType and not self.is_library(item.__func__.__module__ or ""):
            return _rebuild.make_method, (item.__func__, item.__self__)
        if cls is property:
            return cls, (item.fget, item.fset, item.fdel)
        if cls is functools.cached_property:
            return _rebuild.make_cached_property, (item.func, item.attrname)
        if cls is CACHED_FUNCTION:
            return _rebuild.make_cached, (item.__wrapped__, item.cache_parameters())
        if cls is MappingProxyType:
            return _rebuild.make_proxy, (dict(item),)
        if cls in (type({}.keys()), type({}.values()), type({}.items())):
            return getattr(dict, cls.__name__.removeprefix("dict_")), (dict(item.mapping),)
        if cls is struct.Struct:
            return cls, (item.format,)
        if cls in (typing.TypeVar, typing.ParamSpec):
            return cls, (item.__name__,)
        if cls is typing.NewType:
            return cls, (item.__name__, item.__supertype__)
        if cls is typing.ForwardRef:
            return cls, (item.__forward_arg__,)
        if (package, cls.__name__) == ("typing", "TypeAliasType"):
            return _rebuild.first, (item.__value__,)
        if package in ("polars", "pyarrow") and hasattr(item, "__len__"):
            raise Unfit(f"it is a {package} {cls.__name__}: make it an input, a list or a dict")
        # A number or a time that pandas has worked out should not cost the job a package.
        is_scalar = package == "numpy" and isinstance(item, sys.modules["numpy"].generic)
        if is_scalar and not self._has_numpy and item.dtype.kind in "biufU":
            return _rebuild.first, (item.item(),)
        is_time = (package, cls.__name__) == ("pandas", "Timestamp")
        if is_time and not self._has_numpy and not item.nanosecond:
            return _rebuild.first, (item.to_pydatetime(),)
        return NotImplemented

    def _reduce_function(self, function: Any) -> Recipe:
        code, variables = function.__code__, function.__globals__
        if code.co_qualname == "singledispatch.<locals>.wrapper":
            cases = (Call(_rebuild.register, function, *case) for case in function.registry.items())
            return made_then((_rebuild.make_dispatcher, (function.__wrapped__,)), cases)
        home, user = variables.get("__name__", ""), code.co_qualname.rpartition("<locals>.")[2]
        definition, lines = source.function_source(function)
        path = code.co_filename if self.is_library(home) else source.sandbox_path(code.co_filename)
        excerpt = source.excerpt(path, definition.node, lines, code.co_flags)
        self.note_imports(definition.node, variables)

        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        steps = []
        for name, cell in cells.items():
            # A variable that has no value yet has none in the sandbox either.
            with suppress(ValueError):
                value = Named(name, user, self._with_submodules(cell.cell_contents, code))
                steps.append(Call(setattr, cell, "cell_contents", value))
        steps += self.bind(variables, source.global_uses(code), user, code)
        names = "name", "qualname", "module", "doc", "defaults", "kwdefaults", "dict"
        attributes = {name: getattr(function, f"__{name}__") for name in names}
        wrapped = getattr(function, "__wrapped__", function)
        attributes["annotations"] = hints_of(function, getattr(wrapped, "__globals__", variables))
        for name, value in attributes.items():
            steps.append(Call(setattr, function, f"__{name}__", Named(name, user, value)))
        arguments = self.module_of(variables), excerpt, definition.owner, cells
        return made_then((_rebuild.make_function, arguments), steps)

    def module_of(self, variables: dict[str, Any]) -> Call:
        """Returns the sandbox's counterpart of the module that has these global variables."""
        if id(variables) not in self._modules:
            name, file = variables.get("__name__", "__main__"), variables.get("__file__")
            if self._is_module_imported(variables):
                module = Call(import_module, name)
            else:
                module = Call(_rebuild.make_module, name, source.sandbox_path(file or name))
                if file and file.endswith(".py") and os.path.isfile(file):
                    self.scripts.add(Path(file))
            self._modules[id(variables)] = variables, module
        return self._modules[id(variables)][1]

    def _is_module_imported(self, variables: dict[str, Any]) -> bool:
        name = variables.get("__name__", "")
        return getattr(sys.modules.get(name), "__dict__", None) is variables and (
            self._is_imported(name)
        )

    def bind(
        self, variables: dict[str, Any], uses: Iterable[list[str]], user: str, code: CodeType
    ) -> list[Call]:
        """Returns the steps that give a module the variables that `code` uses."""
        if self._is_module_imported(variables):
            return []
        steps, module, home = [], self.module_of(variables), variables.get("__name__", "")
        for name, *attributes in dict.fromkeys(map(tuple, uses)):
            if (
                name == "__file__"
                and home != "__main__"
                and modules.places_of(modules.top_of(home))
            ):
                raise NeedsWhole(home)
            if name not in variables or name in ("__name__", "__file__"):
                continue
            value = variables[name]
            is_own_module = isinstance(value, ModuleType) and not (
                self.is_library(value.__name__) or modules.top_of(value.__name__) in self._whole
            )
            if is_own_module and attributes and attributes[0] in vars(value):
                steps += self.bind(vars(value), [attributes], user, code)
                value = self.module_of(vars(value))
            else:
                value = Named(name, user, self._with_submodules(value, code), home)
            steps.append(Call(setattr, module, name, value))
        return steps

    def _with_submodules(self, value: Any, code: CodeType) -> Any:
        """After `import xml.dom`, the variable `xml` is of use only with `xml.dom` imported."""
        if not isinstance(value, ModuleType):
            return value
        names = dict.fromkeys(name for inner in source.codes_in(code) for name in inner.co_names)
        found = [value.__name__]
        for parent in found:
            found += (f"{parent}.{name}" for name in names if f"{parent}.{name}" in sys.modules)
        return Call(_rebuild.first, value, *(sys.modules[name] for name in found[1:]))

    def note_imports(self, node: ast.AST, variables: dict[str, Any]) -> None:
        """Provides for the import statements inside a definition, which will run in the sandbox."""
        if self._is_module_imported(variables):
            return
        for module in modules.imports_in(node, variables.get("__package__")):
            if not self._is_imported(module) and modules.places_of(modules.top_of(module)):
                raise NeedsWhole(module)


def _by_public_name(item: Any) -> Any:
    """A private module, such as `pathlib._local`, may be gone in the sandbox's version."""
    package, is_private, _ = item.__module__.partition("._")
    name = getattr(item, "__qualname__", "")
    if is_private and package != "mrhost" and vars(sys.modules[package]).get(name) is item:
        return getattr, (Call(import_module, package), name)
    return NotImplemented


def _public_objects() -> Iterator[tuple[int, tuple[str, str]]]:
    """Yields, by identity, the objects that must be the sandbox's own and not copies of ours."""
    for name in "stdin", "stdout", "stderr":
        yield id(getattr(sys, name)), ("sys", name)
    yield id(os.environ), ("os", "environ")
    # Those of `random` are methods of a hidden generator, and the others may be OpenSSL's.
    for module in "random", "secrets", "hashlib", "hmac":
        for name, item in vars(sys.modules.get(module, object)).items():
            if type(item).__name__ in ("method", "builtin_function_or_method") and name[0] != "_":
                yield id(item), (module, name)
