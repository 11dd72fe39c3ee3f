"""The steps of a build that run Python code. The host runs each in a sandbox of its own."""

from __future__ import annotations

import gc
import marshal
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from importlib.util import MAGIC_NUMBER, cache_from_source, find_spec, source_hash

import _mrhost_native as native

Files = Iterator[tuple[str, bytes]]

# Most jobs use some of these, and a task would spend milliseconds on importing each.
# `logging` also reads the clock on import, which would count as the job's own use of it.
COMMON = """_strptime collections csv dataclasses datetime decimal encodings.ascii encodings.latin_1
    encodings.utf_8_sig functools hashlib heapq itertools json logging math random re string
    typing"""
# A .pyc with these flags is used without a look at its source.
UNCHECKED_HASH = (1).to_bytes(4, "little")


def compile_folder(folder: str) -> Files:
    """Bytecode for the modules under a folder of /python."""
    warnings.simplefilter("ignore")
    with_word_size = import_module("mrhost_maxsize").with_word_size
    for parent, children, names in os.walk(f"/python/{folder}"):
        children[:] = [child for child in children if child not in ("test", "tests")]
        for path in (f"{parent}/{name}" for name in names if name.endswith(".py")):
            with open(path, "rb") as file:
                source = file.read()
            # Whoever imports a module that does not compile will get the error.
            with suppress(SyntaxError, ValueError, RecursionError):
                tree = with_word_size(source, path)
                code = marshal.dumps(compile(tree, path, "exec", dont_inherit=True))
                header = MAGIC_NUMBER + UNCHECKED_HASH + source_hash(source)
                yield cache_from_source(path).removeprefix("/python/"), header + code


def preload(packages: str) -> Files:
    """Brings the interpreter to the state that every task starts from.

    Each line of `packages` is one's name and version, `=`, and its modules to import.
    """
    os.dup = native.dup
    sys.path.append("/python/fallback")
    for name in "mrhost_entry", *COMMON.split():
        import_module(name)
    import_module("mrhost_word").widen()
    import_module("mrhost_zone").install()
    with import_module("mrhost_random").preloading():
        for line in packages.splitlines():
            package, _, modules = line.rpartition("=")
            import_package(package, modules.split())
    forget_the_year()
    # The collector must neither go through these objects nor run for every few records.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
    return iter(())


def forget_the_year() -> None:
    """dateutil notes the year on import, to place years of two digits. That is the job's year."""
    parser = sys.modules.get("dateutil.parser")
    if parser:
        info = parser.DEFAULTPARSER.info
        for name in "_year", "_century":
            lazy = cached_property(partial(read_anew, name))
            lazy.__set_name__(type(info), name)
            setattr(type(info), name, lazy)
            delattr(info, name)


def read_anew(name: str, info: object) -> object:
    return getattr(type(info)(), name)


def import_package(package: str, modules: list[str]) -> None:
    """Refuses a package if every one of its modules needs something that is not there."""
    missing = []
    for name in modules:
        # A job that imports a module with another fault will get the error, with its own line.
        with suppress(Exception, SystemExit):
            try:
                import_eagerly(name)
            except ImportError as error:
                missing.append(error)
    if missing and len(missing) == len(modules):
        raise ImportError(f"{package} cannot run in the sandbox: {missing[0]}")


def import_eagerly(name: str) -> None:
    """Some packages load their classes on first use, which would then be in every task."""
    package = import_module(name)
    if not hasattr(package, "__path__"):
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for member in getattr(package, "__all__", ()):
            if member not in vars(package) and not find_spec(f"{name}.{member}"):
                getattr(package, member, None)


def check(_: str) -> Files:
    """Finds the mistakes that would fail every run of a job."""
    if os.path.exists("/python/job/.script"):
        path = import_module("mrhost_program").resume(".script")
        with open(path, "rb") as file:
            compile(file.read(), path, "exec", dont_inherit=True)
    else:
        # Side files are not there until the job runs.
        with suppress(FileNotFoundError):
            import_module("mrhost_program").check_module()
    return iter(())


def build_wheel(compiler: str) -> Files:
    yield from import_module("mrhost_wheel").build(compiler)


def follow_recipe(argument: str) -> Files:
    sys.path.insert(0, "/python/recipe")
    yield from import_module("mrhost_recipe").run(argument)


STEPS: dict[str, Callable[[str], Files]] = {
    "compile": compile_folder,
    "preload": preload,
    "check": check,
    "wheel": build_wheel,
    "recipe": follow_recipe,
}


def run(step: str, argument: str) -> tuple[str, object]:
    try:
        return "ok", list(STEPS[step](argument))
    except BaseException as error:
        return "err", import_module("mrhost_program").describe(error)


EXPORTS = {"prepare#run": run}
