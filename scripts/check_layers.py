#!/usr/bin/env python3
"""Checks that each folder of host/src uses only lower ones, and keeps each library in its own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top. Folders of one row may not use each other.
LAYERS = [
    ["cli"],
    ["client", "server"],
    ["protocol"],
    ["job"],
    ["library"],
    ["input", "sandbox", "shuffle", "output"],
    ["store", "format"],
    ["support"],
]
ROW = {folder: row for row, folders in enumerate(LAYERS) for folder in folders}
LIBRARIES: dict[str, str | tuple[str, ...]] = {
    "wasmtime": "sandbox",
    "wasmtime_wasi": "sandbox",
    "object_store": "store/s3",
    "reqsign_core": "store/s3",
    "reqsign_aws_core": "store/s3",
    "hdfs_native": "store/hdfs",
    "rusqlite": ("output/db", "server/database"),
    "axum": "server",
    "tokio_postgres": "output/db",
}


def used_folders(code: str, depth: int) -> Iterator[str]:
    """What `code`, so many modules below the crate's root, names at that root."""
    # Each `mod NAME {` makes `super` reach one level less far.
    depth += len(re.findall(r"^\s*(?:pub\S* )?mod \w+ \{", code, re.M))
    for match in re.finditer(rf"\b(?:crate::|(?<!::)(?:super::){{{depth}}})(\w+|\{{[^;]*)", code):
        names = match[1].removeprefix("{")
        while (flat := re.sub(r"\{[^{}]*\}", "", names)) != names:
            names = flat
        yield from re.findall(r"(?:^|,)\s*(\w+)", names)


def faults(path: Path, code: str) -> Iterator[str]:
    folder = path.parts[0]
    if len(path.parts) == 1:
        if folder not in ("lib.rs", "main.rs"):
            yield "belongs in one of the folders"
    elif folder not in ROW:
        yield "is in a folder that has no layer"
    else:
        depth = len(path.parts) - (path.name == "mod.rs")
        for used in sorted(set(used_folders(code, depth)) - {folder}):
            if ROW.get(used, -1) <= ROW[folder]:
                yield f"uses crate::{used}, which is not below {folder}"
    for library, home in LIBRARIES.items():
        homes = (home,) if isinstance(home, str) else home
        is_at_home = any(map(path.is_relative_to, homes))
        if not is_at_home and re.search(rf"\b{library}::|use {library}\b", code):
            yield f"names {library}, which belongs in {' or '.join(homes)}"


def main(root: Path) -> int:
    found = []
    for file in sorted(root.rglob("*.rs")):
        code = re.sub(r"^\s*//.*", "", file.read_text(), flags=re.M)
        found += [f"{file}: {fault}" for fault in faults(file.relative_to(root), code)]
    print(*found, sep="\n", end="\n" if found else "")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else "host/src")))
