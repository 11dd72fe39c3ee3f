"""Writes a folder from which the host can run classes that live in this process.

- `packer` pickles them, with the functions, classes and values that they use
- `classes` takes a class apart, `hints` evaluates annotations, and `source` finds a definition
- `modules` tells libraries from the user's own modules, and names their requirements
- `mrhost._rebuild` is the other half, which runs in the sandbox
"""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from ..errors import JobError
from . import modules
from .packer import NeedsWhole, Packer
from .source import JOB_FOLDER, Unfit

Requirements = str | os.PathLike[str] | Sequence[str] | None

ENTRY = "_mrhost_job.py"
# The host takes all the files of a package, so the pickle travels in one.
DATA = "_mrhost_data"
LOADER = """\
{metadata}
from mrhost._rebuild import load

globals().update(load("{folder}{data}/job.pickle"))


def _files():
    # The host takes the modules that a line with `import` names.
    import {modules}
"""


class Brought(NamedTuple):
    path: Path
    # This says why each inferred requirement is one.
    reasons: list[str]


def bring(
    members: dict[str, Any], folder: Path, requirements: Requirements, as_file: bool = False
) -> Brought:
    """Writes a module that has `members` as its variables.

    With `as_file`, classes from an imported file run as `mrhost run` would run that file: it is
    loaded whole in the sandbox, and has only the requirements that it declares.
    """
    classes = [*members.values(), *members.get("steps", ())]
    homes = [cls.__module__ for cls in classes if isinstance(cls, type)]
    own = {top for top in map(modules.top_of, homes) if not modules.is_provided(top)}
    files = [home for home in homes if as_file and _can_travel_whole(home, own)]
    whole: set[str] = set()
    libraries: dict[str, str] = {}
    for home in files:
        _add_whole(home, own, whole, libraries)
    packer = _pack(members, own, whole, libraries)
    libraries |= packer.libraries

    (folder / DATA).mkdir(parents=True)
    (folder / DATA / "__init__.py").touch()
    (folder / DATA / "job.pickle").write_bytes(packer.buffer.getbuffer())
    for place in (place for top in sorted(whole) for place in modules.places_of(top)):
        modules.copy_module(place, folder)
    metadata, reasons = "", []
    if requirements is not None:
        write_requirements(requirements, folder)
    elif files:
        metadata = _copy_declared(Path(sys.modules[files[0]].__file__ or ""), folder)
    else:
        write_requirements(modules.infer_requirements(libraries, sorted(packer.scripts)), folder)
        users = {modules.top_of(module): user for module, user in reversed(libraries.items())}
        reasons = [f"The job needs {top} for {user}." for top, user in sorted(users.items())]
    names = ", ".join([DATA, *sorted(whole)])
    loader = LOADER.format(metadata=metadata, folder=JOB_FOLDER, data=DATA, modules=names)
    (folder / ENTRY).write_text(loader, "utf-8")
    return Brought(folder / ENTRY, reasons)


def with_requirements(file: Path, folder: Path, requirements: Requirements) -> Path:
    """Copies a job's file and the modules beside it, with other requirements than its own."""
    folder.mkdir()
    places = [file]
    for place in places:
        modules.copy_module(place, folder)
        tops = dict.fromkeys(map(modules.top_of, modules.imports_of([place])))
        beside = (file.parent / name for top in tops for name in (top, f"{top}.py"))
        places += (found for found in beside if found.exists() and found not in places)
    copy = folder / file.name
    copy.write_bytes(copy.read_bytes().replace(b"# /// script", b"# script"))
    write_requirements(requirements or [], folder)
    return copy


def files_named(folder: Path, config: object) -> list[str]:
    """Returns the files of the current folder that the job in `folder` or its `config` names."""
    files = (path for path in folder.rglob("*") if path.suffix in (".py", ".pickle"))
    text = b"".join([str(config).encode(), *(path.read_bytes() for path in files)])

    def is_named(name: bytes) -> bool:
        # A pickle has a short text after its length, and source has it between quotes.
        forms = b'"%b"' % name, b"'%b'" % name, b"\x8c%c%b" % (len(name), name)
        return any(form in text for form in forms)

    names = (name for name in sorted(os.listdir()) if is_named(os.fsencode(name)))
    return [name for name in names if os.path.isfile(name)]


def write_requirements(requirements: str | os.PathLike[str] | Iterable[str], folder: Path) -> None:
    target = folder / modules.REQUIREMENTS
    if isinstance(requirements, str) and not requirements.endswith(".txt"):
        requirements = [requirements]
    if isinstance(requirements, str | os.PathLike):
        modules.copy_requirements(Path(requirements), target, folder)
    else:
        target.write_text("".join(f"{line}\n" for line in requirements), "utf-8")


def _copy_declared(file: Path, folder: Path) -> str:
    """Copies the files that declare requirements for `file`, and returns its inline metadata."""
    if (file.parent / modules.REQUIREMENTS).is_file():
        write_requirements(file.parent / modules.REQUIREMENTS, folder)
    if (file.parent / "pyproject.toml").is_file():
        shutil.copyfile(file.parent / "pyproject.toml", folder / "pyproject.toml")
    block = modules.SCRIPT_BLOCK.search(modules.read_source(file))
    return block[0] if block else ""


def _pack(
    members: dict[str, Any], own: set[str], whole: set[str], libraries: dict[str, str]
) -> Packer:
    """Pickles the members, and starts again each time that it learns of a module that is needed."""
    has_numpy = False
    while True:
        packer = Packer(own, whole, has_numpy)
        try:
            packer.dump(members)
        except Exception as error:
            needed = error.args[:1] if isinstance(error, NeedsWhole) else ()
            # A module can make for itself what cannot be sent, such as a lock.
            homes = [*needed, *(named.home for named in reversed(packer.trail) if named.home)]
            is_stale = isinstance(error, Unfit)
            home = homes[0] if homes and not is_stale else ""
            if modules.top_of(home) in whole or not _can_travel_whole(home, own, bool(needed)):
                raise _refusal(packer, error) from None
            _add_whole(home, own, whole, libraries)
            continue
        used = set(map(modules.top_of, [*packer.libraries, *libraries]))
        if has_numpy or not used & {"numpy", "pandas"}:
            return packer
        has_numpy = True


def _can_travel_whole(module: str, own: set[str], is_imported_by_job: bool = False) -> bool:
    """A module that is still running is the caller's script, whose code must not run again."""
    top = modules.top_of(module)
    frame: FrameType | None = sys._getframe()
    while frame and not is_imported_by_job:
        if frame.f_globals.get("__name__") == module:
            return False
        frame = frame.f_back
    is_own = top in own or not modules.is_provided(top)
    return top not in ("", "__main__") and is_own and bool(modules.places_of(top))


def _add_whole(module: str, own: set[str], whole: set[str], libraries: dict[str, str]) -> None:
    """Adds a module's package to `whole`, with the user's other modules that it imports."""
    top = modules.top_of(module)
    whole.add(top)
    for imported in modules.imports_of(modules.places_of(top)):
        other = modules.top_of(imported)
        if other in (*whole, "__main__") or modules.is_provided(other):
            continue
        if other not in own and modules.distributions_of(imported):
            libraries.setdefault(imported, f"the module {top}")
        elif modules.places_of(other):
            _add_whole(other, own, whole, libraries)


def _refusal(packer: Packer, error: Exception) -> JobError:
    steps = [f"{named.user} uses `{named.name}`" for named in packer.trail]
    message = f"{steps[-1]}, which" if steps else "the job"
    help = None
    if isinstance(error, Unfit):
        cause = str(error)
    elif isinstance(error, NeedsWhole):
        cause = f"the module {error} is still running, or has no file"
    else:
        cause = f"{type(error).__name__}: {error}"
        help = (
            "make it in map_setup or reduce_setup, or keep only the plain data that the job needs"
        )
    return JobError.refusal(
        f"{message} cannot be brought into the sandbox",
        cause=cause,
        through=", and ".join(steps[:-1]) or None,
        help=help,
    )
