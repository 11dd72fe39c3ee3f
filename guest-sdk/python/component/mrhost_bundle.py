"""Keeps the importable files in memory, where the snapshot of the interpreter preserves them.

A running job has no file system. Without this, a module or a codec that is first imported at run
time would be missing, and a traceback would have no source lines.
"""

from __future__ import annotations

import codecs
import io
import os
import sys
import zipfile
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, SimpleNamespace
from typing import Any

# These need a screen, a terminal or other processes.
UNUSABLE = {"curses", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtledemo", "_pyrepl"}


class Bundle:
    """A finder for the import system, which comes before its search of real folders."""

    def __init__(self, roots: Sequence[str]) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        self.folders = set()
        for root in roots:
            for folder, children, names in os.walk(root):
                unusable = UNUSABLE if folder == sys.prefix else set()
                children[:] = set(children) - unusable - {"__pycache__"}
                self.folders.add(folder)
                for name in names:
                    with open(f"{folder}/{name}", "rb") as file:
                        self.archive.writestr(f"{folder[1:]}/{name}", file.read())
        self.files = {f"/{name}" for name in self.archive.namelist()}

    def install(self) -> None:
        codecs.lookup("cp437")  # Reading the archive needs it.
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        stems = [f"{folder}/{name.rpartition('.')[2]}" for folder in path or sys.path]
        for stem in stems:
            for file in f"{stem}/__init__.py", f"{stem}.py":
                if file in self.files:
                    return spec_from_file_location(name, file, loader=Loader(name, file, self))
        namespace = ModuleSpec(name, None, is_package=True)
        namespace.submodule_search_locations = [stem for stem in stems if stem in self.folders]
        return namespace if namespace.submodule_search_locations else None

    def find_distributions(self, context: Any) -> list[Any]:
        """For `importlib.metadata`, from which many packages read their own version."""
        from importlib.metadata import PathDistribution

        def normal(name: str) -> str:
            return name.lower().replace("-", "_").replace(".", "_")

        return [
            PathDistribution(self.path(folder))
            for folder in sorted(self.folders)
            if folder.endswith(".dist-info")
            if not context.name
            or normal(os.path.basename(folder).partition("-")[0]) == normal(context.name)
        ]

    def path(self, folder: str) -> Any:
        return zipfile.Path(self.archive, f"{folder[1:]}/")


class Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, bundle: Bundle) -> None:
        super().__init__(name, path)
        self.bundle = bundle

    def get_data(self, path: str) -> bytes:
        if path not in self.bundle.files:
            raise FileNotFoundError(f"{path} is not bundled with the job")
        return self.bundle.archive.read(path[1:])

    def get_code(self, fullname: str) -> CodeType:
        # Tracebacks show `job.py`, not the folder that the build happened to give it.
        shown = self.path.split("/", 2)[2]
        return compile(self.get_data(self.path), shown, "exec", dont_inherit=True)

    def get_resource_reader(self, name: str | None = None) -> Any:
        return SimpleNamespace(files=lambda: self.bundle.path(os.path.dirname(self.path)))
