"""What a recipe's build.py works with. It runs in the sandbox, in /python.

Each source of the recipe lies in the folder that recipe.toml names, and the recipe's own files lie
in recipe/. The headers of the packages that it `needs` are in include/. What is in wheel/ at the
end is the package.

Nothing is compiled here. `translate` and `extension` only write down what the host is to do next,
on all its cores.
"""

from __future__ import annotations

import json
import os
import re
import runpy
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

# Cython takes about a second to start, so one run of it gets this many files.
FILES_PER_RUN = 4
SUFFIX = ".cpython-314-wasm32-wasi.so"

Place = str | Path
written: set[Path] = set()
translations: list[dict[str, list[str]]] = []


def read(path: Place) -> str:
    return Path(path).read_text("utf-8")


def write(path: Place, content: str | bytes) -> None:
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    written.add(path)


def substitute(path: Place, pattern: str, replacement: str, times: int = 1) -> None:
    """Fails unless the pattern matches that many times, so that no edit is lost in silence."""
    text, count = re.subn(pattern, replacement, read(path))
    if count != times:
        raise ValueError(f"{path} has `{pattern}` {count} times, not {times}")
    write(path, text)


def replace(path: Place, old: str, new: str, times: int = 1) -> None:
    substitute(path, re.escape(old), new.replace("\\", r"\\"), times)


def install(folder: Place, *patterns: str) -> None:
    """Copies the files of a package that match a pattern into the wheel, without its tests."""
    folder = Path(folder)
    for path in {path for pattern in patterns for path in folder.rglob(pattern)}:
        if path.is_file() and "tests" not in path.parts:
            write("wheel" / path.relative_to(folder.parent), path.read_bytes())


def describe(source: Place, *licenses: Place) -> None:
    """Gives the wheel the metadata of a source distribution, and the licenses of all its parts."""
    metadata = read(Path(source, "PKG-INFO"))
    name, version = (
        re.findall(f"(?m)^{field}: (.*)", metadata)[0] for field in ("Name", "Version")
    )
    folder = Path("wheel", f"{name}-{version}.dist-info")
    write(folder / "METADATA", metadata)
    for path in licenses:
        write(folder / "licenses" / path, Path(path).read_bytes())


def defines(*names: str, **values: object) -> str:
    """Gives the text of a configuration header, in which each of `names` is 1."""
    pairs = (dict.fromkeys(names, 1) | values).items()
    return "".join(f"#define {name} {value}\n" for name, value in pairs)


def configure(template: Place, path: Place, default: object, **values: object) -> None:
    """Fills in each `@NAME@` of a template."""
    write(path, re.sub(r"@(\w+)@", lambda name: str(values.get(name[1], default)), read(template)))


def translate(sources: Iterable[Path], *options: str) -> None:
    """Has Cython make a C file beside each source, or a C++ file if the options say `--cplus`."""
    ordered = sorted(sources, key=lambda source: (-source.stat().st_size, source))
    runs = -(-len(ordered) // FILES_PER_RUN)
    suffix = ".cpp" if "--cplus" in options else ".c"
    for first in range(runs):
        part = ordered[first::runs]
        run_cython([*options, *part], [source.with_suffix(suffix) for source in part])


def run_cython(arguments: Iterable[Place], outputs: Iterable[Place]) -> None:
    words = ["-3", "--fast-fail", *map(str, arguments)]
    translations.append({"arguments": words, "outputs": list(map(str, outputs))})


def units(sources: Iterable[Place], includes: Iterable[Place], *flags: str) -> list[Any]:
    """Pairs each source with its flags. Modules that share a unit have it compiled only once."""
    words = ["-fvisibility=hidden", *flags, *(f"-I/python/{folder}" for folder in includes)]
    return [{"source": f"/python/{source}", "flags": words} for source in sources]


def extension(module: str, parts: list[Any]) -> None:
    """Has an extension module made of units."""
    write(f"wheel/{module.replace('.', '/')}{SUFFIX}", json.dumps({"recipe": parts}))


def run(argument: str) -> Iterator[tuple[str, bytes]]:
    """Runs build.py, or the translation that `argument` describes. Gives the files it made."""
    os.chdir(Path(__file__).parent.parent)
    if argument:
        translation = json.loads(argument)
        sys.argv[1:] = translation["arguments"]
        import_module("Cython.Compiler.Main").main(command_line=1)
        written.update(map(Path, translation["outputs"]))
    else:
        runpy.run_path("recipe/build.py", run_name="__main__")
        write("translations.json", json.dumps(translations))
    return ((str(path), path.read_bytes()) for path in written)
