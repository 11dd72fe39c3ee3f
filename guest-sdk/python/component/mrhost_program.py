"""Starts the user's file, in an interpreter that has just been resumed from its snapshot."""

from __future__ import annotations

import atexit
import io
import os
import sys
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

import _mrhost_native as native
from mrhost._driver import roles_of
from mrhost._module import Module
from mrhost._traceback import explain
from mrhost_environment import load_environment
from mrhost_random import module_level, seed_on_first_use

JOB = "/python/job"
LIBRARY = "/python/lib/python3.14"
# Enough to write a traceback when the job has used up its memory.
RESERVE = 2 << 20
PIPE_BUFFER = 64 << 10

STREAMS: list[io.TextIOWrapper] = []


def reserve() -> None:
    native.reserve(RESERVE)


def resume(marker: str) -> str:
    """Gives the path of the user's file, whose name the host has put in `marker`."""
    reserve()
    load_environment()
    sys.path.insert(0, JOB)
    # The user's modules come before those that the snapshot happens to hold.
    own = {name.removesuffix(".py") for name in os.listdir(JOB)} - {*sys.builtin_module_names}
    for name in [name for name in sys.modules if name.partition(".")[0] in own]:
        del sys.modules[name]
    with open(f"{JOB}/{marker}", encoding="utf-8") as file:
        sys.argv = [file.read()]
    return f"{JOB}/{sys.argv[0]}"


def open_streams(is_script: bool) -> None:
    def stream(descriptor: int, is_data: bool) -> io.TextIOWrapper:
        return open(
            descriptor,
            "w" if descriptor else "r",
            PIPE_BUFFER if is_data else 1,
            encoding="utf-8",
            errors="surrogateescape" if is_data else "backslashreplace",
            newline="\n",
            closefd=False,
        )

    STREAMS[:] = stream(1, is_script), stream(2, False)
    for name, opened in zip(
        ("stdout", "stderr", "stdin"), [*STREAMS, stream(0, True)], strict=True
    ):
        setattr(sys, name, opened)
        setattr(sys, f"__{name}__", opened)


def flush_streams() -> None:
    # A script may have put a writer of its own around the first.
    for stream in sys.stdout, *STREAMS:
        # It may be closed, detached or gone. `suppress` would cost time in each batch.
        try:  # noqa: SIM105
            stream.flush()
        except (AttributeError, ValueError):
            pass


def describe(error: BaseException) -> str:
    """A traceback, with paths as the user knows them."""
    native.reserve(0)
    text = explain(error, "/python/sdk/", "<frozen ")
    for folder in JOB, f"{LIBRARY}/site-packages", LIBRARY:
        text = text.replace(f'File "{folder}/', 'File "')
    if isinstance(error, ModuleNotFoundError):
        text += (
            "\nA job can import the standard library, the modules beside it, and the packages "
            "named in its inline metadata, requirements.txt or pyproject.toml."
        )
    return text


@cache
def load_module() -> Module:
    path = resume(".job")
    open_streams(is_script=False)
    name = os.path.basename(path).removesuffix(".py")
    loader = SourceFileLoader(name, path)
    spec = spec_from_file_location(name, path, loader=loader)
    assert spec
    module = module_from_spec(spec)
    sys.modules[name] = module
    with module_level():
        loader.exec_module(module)
    return Module(module)


def check_module() -> None:
    for job in load_module().main_jobs:
        roles_of(job)


def run_script() -> bool:
    """Runs the file as `python FILE` would, and says whether it succeeded."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    path = main.__file__ = resume(".script")
    open_streams(is_script=True)
    seed_on_first_use()
    complaint = None
    try:
        SourceFileLoader("__main__", path).exec_module(main)
    except SystemExit as exit:
        if exit.code not in (None, 0):
            complaint = f"exit status {exit.code}" if isinstance(exit.code, int) else exit.code
    except BaseException as error:
        complaint = describe(error)
    if complaint is not None:
        print(complaint, file=STREAMS[1])
    atexit._run_exitfuncs()
    flush_streams()
    return complaint is None
