"""A temporary folder that lasts for as long as something refers to it."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from pathlib import Path

PREFIX = "mrhost-python-"


class Scratch:
    def __init__(self, parent: str | os.PathLike[str] | None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent)).absolute()
        self.remove = weakref.finalize(self, _remove, self.path, os.getpid())

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()


def is_temporary(path: object) -> bool:
    return isinstance(path, Path) and path.parent.name.startswith(PREFIX)


def _remove(path: Path, owner: int) -> None:
    # A forked child must leave its parent's files alone.
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
