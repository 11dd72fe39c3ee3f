"""Tells the user's own modules from libraries, and turns each kind into what the host takes."""

from __future__ import annotations

import ast
import re
import shutil
import sys
import tokenize
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from importlib.metadata import Distribution

REQUIREMENTS = "requirements.txt"
# This finds a script's inline metadata, as PEP 723 has it.
SCRIPT_BLOCK = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)*)# ///[ \t]*$", re.MULTILINE)
INCLUSION = re.compile(
    r"^\s*(?:-[rc]|--requirement|--constraint)[= ]*['\"]?([^'\"#\n]+?\.txt)", re.M
)


def top_of(module: str) -> str:
    return module.partition(".")[0]


def places_of(top: str) -> list[Path]:
    """Returns the file of a module, or the folders of a package, without importing it."""
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return []
    if spec is None or not (spec.has_location or spec.submodule_search_locations):
        return []
    return [Path(place) for place in spec.submodule_search_locations or [spec.origin or ""]]


def is_provided(top: str) -> bool:
    """Whether the sandbox has the module already."""
    if top == "mrhost":
        return True
    library = Path(ast.__file__).parent
    # A user's own `statistics.py` hides the library's.
    return top in sys.stdlib_module_names and not any(
        place.suffix == ".py" and place.parent != library for place in places_of(top)
    )


def distributions_of(module: str) -> list[Distribution]:
    """Returns those that pip has installed the module from, if they came from an index."""
    places = places_of(top_of(module))
    sites = [place.parent for place in places]
    return [found for site in sites for found in _installed(site, module, site.stat().st_mtime_ns)]


def _distributions(**filters: Any) -> Iterable[Distribution]:
    # Importing this takes a tenth of the time that a small job does.
    from importlib.metadata import distributions

    return distributions(**filters)


@lru_cache(256)
def _installed(site: Path, module: str, _version: int) -> list[Distribution]:
    def provides(distribution: Distribution, name: str) -> bool:
        files = distribution.read_text("RECORD") or distribution.read_text("top_level.txt") or ""
        pattern = rf"^{re.escape(name.replace('.', '/'))}([/.]|$)"
        return bool(re.search(pattern, files, re.MULTILINE))

    # A project's own folder may hold the `.egg-info` of an editable install.
    if not any(site.glob("*.dist-info")) and not site.name.endswith("-packages"):
        return []
    found = list(_distributions(path=[str(site)]))
    parts = module.split(".")
    # Several may share a namespace, as `google` is shared, and then the next name tells them apart.
    for depth in range(1, len(parts) + 1):
        found = [each for each in found if provides(each, ".".join(parts[:depth]))]
        if len(found) < 2:
            break
    return [each for each in found if not each.read_text("direct_url.json")]


def infer_requirements(modules: Iterable[str], scripts: Iterable[Path]) -> list[str]:
    """Asks for the installed packages that hold `modules`, and heeds the scripts' own metadata.

    A pure package is pinned, so that it gives the results that it gives here. A native one is not,
    because only some of its versions run in the sandbox.
    """
    wanted = {}
    for distribution in (found for module in modules for found in distributions_of(module)):
        is_pure = "-none-any" in (distribution.read_text("WHEEL") or "")
        name = _name_in(distribution.name)
        wanted[name] = f"{name}=={distribution.version}" if is_pure else name
    for line in (line for script in scripts for line in _declared(script)):
        name = _name_in(line)
        # An installed package that the job does not use, such as Polars, is the script's alone.
        if name in wanted or not any(_distributions(name=name)):
            wanted[name] = line
    return sorted(wanted.values())


def _name_in(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement.strip())[0]
    return re.sub(r"[-_.]+", "-", name).lower()


def _declared(script: Path) -> list[str]:
    block = SCRIPT_BLOCK.search(read_source(script))
    if not block:
        return []
    import tomllib

    return list(tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", []))


def read_source(path: Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


def imports_in(tree: ast.AST, package: str | None) -> Iterator[str]:
    """Yields the modules that the statements of `tree` import. `package` is the one around it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level:
            yield from [package] if package else []
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports_of(places: Iterable[Path]) -> Iterator[str]:
    """Yields the modules that these files import, and those that the files in these folders do."""
    for place in places:
        for path in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            # Whoever imports a file that does not compile will get the error.
            with suppress(SyntaxError, ValueError):
                yield from imports_in(ast.parse(path.read_bytes()), None)


def copy_module(place: Path, folder: Path) -> None:
    """Copies a module or a package. A folder without `__init__.py` brings only its `.py` files."""
    if not place.is_dir():
        shutil.copyfile(place, folder / place.name)
        return
    is_package = (place / "__init__.py").exists()

    def left_out(parent: str, names: list[str]) -> list[str]:
        hidden = [name for name in names if name.startswith(".") or name == "__pycache__"]
        if is_package or Path(parent, "__init__.py").exists():
            return hidden
        files = (name for name in names if not Path(parent, name).is_dir())
        return hidden + [name for name in files if not name.endswith(".py")]

    shutil.copytree(place, folder / place.name, ignore=left_out, dirs_exist_ok=True)


def copy_requirements(source: Path, target: Path, root: Path) -> None:
    """Copies a requirements file, and the files that it includes as far as they stay in `root`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    for name in INCLUSION.findall(source.read_text("utf-8-sig", "replace")):
        copy = (target.parent / name).resolve()
        is_new = copy.is_relative_to(root.resolve()) and not copy.exists()
        if is_new and (source.parent / name).is_file():
            copy_requirements(source.parent / name, copy, root)
