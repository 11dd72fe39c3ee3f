"""Runs a source package's own build, in the sandbox.

The sandbox has no compiler. What stands in for it writes a recipe in the place of each object file
and library: the sources that go into it, each with its flags. The host compiles those afterwards.
"""

from __future__ import annotations

import errno
import json
import os
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import tomllib

SOURCE = Path("/python/job")
LEGACY_BACKEND = "setuptools.build_meta:__legacy__"


def units_in(path: str | Path) -> list[Any]:
    return list(json.loads(Path(path).read_bytes())["recipe"])


def record(program: str, words: list[str]) -> None:
    """Acts as cc, c++ or ar."""
    if program == "ar":
        output, words = words[1], words[2:]
    else:
        output = words.pop(words.index("-o") + 1)
    # Joins `-I folder` and the like into one word.
    words = re.sub(r"(?<![^\0])(-[IDULl])\0", r"\1", "\0".join(words)).split("\0")
    flags = [
        f"-I{os.path.abspath(word[2:])}" if word.startswith("-I") else word
        for word in words
        if word.startswith("-")
    ]
    archives = [
        Path(folder[2:], f"lib{name[2:]}.a")
        for name in flags
        for folder in flags
        if name.startswith("-l") and folder.startswith("-L")
    ]
    units = []
    for word in words:
        if word.endswith((".o", ".a")):
            units += units_in(word)
        elif not word.startswith("-") and os.path.splitext(word)[1]:
            units.append({"source": os.path.abspath(word), "flags": flags})
    units += [unit for archive in archives if archive.exists() for unit in units_in(archive)]
    Path(output).write_text(json.dumps({"recipe": units}))


class Process:
    """Stands in for `subprocess.Popen`. The program `false` fails, and no other is there."""

    stdin = stdout = stderr = None

    def __init__(self, args: Any, *_: object, **options: object) -> None:
        self.args = args
        self.output = "" if options.get("text") or options.get("universal_newlines") else b""
        words = args.split() if isinstance(args, str) else list(map(os.fspath, args))
        if words[0] not in ("cc", "c++", "ar", "false"):
            raise FileNotFoundError(errno.ENOENT, "no program runs in the sandbox", words[0])
        self.returncode = int(words[0] == "false" or (words[0] != "ar" and "-o" not in words))
        if self.returncode == 0:
            record(words[0], words[1:])

    def __class_getitem__(cls, _: object) -> type[Process]:
        return cls

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def communicate(self, *_: object, **__: object) -> tuple[object, object]:
        return self.output, self.output

    def wait(self, timeout: object = None) -> int:
        return self.returncode

    poll = kill = wait


def stand_in_for_the_system(compiler: str) -> None:
    cpp = "c++" if compiler == "cc" else compiler
    os.environ.update(CC=compiler, CXX=cpp, AR="ar", ARFLAGS="rcs", CFLAGS="", CXXFLAGS="")
    os.environ.update(LDSHARED=f"{compiler} -shared", LDCXXSHARED=f"{cpp} -shared", HOME="/tmp")
    # Files in memory have no modes, and WASI has no users.
    absent = {"chmod": None, "umask": 0o022, "getuid": 0, "geteuid": 0}
    for name, result in absent.items():
        setattr(os, name, lambda *_, result=result, **__: result)
    setattr(subprocess, "Popen", Process)  # noqa: B010 - The types differ.
    sys.argv = ["setup.py"]


def build(compiler: str) -> Iterator[tuple[str, bytes]]:
    """The wheel's files under `wheel/`, and all that its recipes may include."""
    stand_in_for_the_system(compiler)
    os.chdir(SOURCE)
    project = Path("pyproject.toml")
    settings = tomllib.loads(project.read_text()) if project.exists() else {}
    system = settings.get("build-system", {})
    sys.path[:0] = map(os.path.abspath, system.get("backend-path", []))
    module, _, attribute = system.get("build-backend", LEGACY_BACKEND).partition(":")
    backend = import_module(module)
    name = (getattr(backend, attribute) if attribute else backend).build_wheel("/tmp")

    folders = set()
    with zipfile.ZipFile(f"/tmp/{name}") as wheel:
        for member in wheel.infolist():
            if member.is_dir():
                continue
            content = wheel.read(member)
            yield "wheel/" + re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", member.filename), content
            if content.startswith(b'{"recipe":'):
                flags = (flag for unit in json.loads(content)["recipe"] for flag in unit["flags"])
                folders |= {SOURCE, *(Path(it[2:]) for it in flags if it.startswith("-I/python/"))}
    for path in sorted({path for folder in folders for path in folder.rglob("*")}):
        if path.is_file():
            yield str(path.relative_to("/python")), path.read_bytes()
