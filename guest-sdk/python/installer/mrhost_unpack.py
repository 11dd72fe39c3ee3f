"""Unpacks a stranger's archives. Only plain files under plain relative names are ever written.

`tarfile` and `zipfile` only read here. Their own extraction has had ways out of the folder.
"""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from pip._internal.exceptions import InstallationError

MAX_UNPACKED = 1 << 30
# Each file and folder takes a block, however small it is.
BLOCK = 4096
charged: dict[str, int] = {}


@contextmanager
def naming_faults(path: str) -> Iterator[None]:
    """The readers and their codecs have many kinds of exception for a damaged archive."""
    try:
        yield
    except InstallationError:
        raise
    except Exception as error:
        cause = str(error) or type(error).__name__
        raise InstallationError(f"cannot unpack {os.path.basename(path)}: {cause}") from None


def charge(path: str, members: Iterable[tuple[str, int]]) -> None:
    """Refuses an archive if its members' names and sizes would take the packages past the limit."""
    archive = os.path.basename(path)
    charged[archive] = 0
    room = MAX_UNPACKED - sum(charged.values())
    folders = set()
    for name, size in members:
        folder = posixpath.dirname(name)
        charged[archive] += size + BLOCK * (1 if folder in folders else 1 + name.count("/"))
        folders.add(folder)
        if charged[archive] > room:
            raise InstallationError(f"with {archive}, the packages unpack to more than 1 GiB")


def plain_name(path: str, name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts or "\0" in name or not parts:
        archive = os.path.basename(path)
        raise InstallationError(f"{archive} has a file outside its folder: {name[:200]!r}")
    return "/".join(parts)


def write(content: IO[bytes], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with content, open(path, "wb") as file:
        shutil.copyfileobj(content, file)


def without_top_folder(names: list[str]) -> Callable[[str], str]:
    """A source package's files are all in one folder, which is named after it."""
    tops = {name.partition("/")[:2] for name in names}
    prefix = "".join(tops.pop()) if len(tops) == 1 else ""
    return lambda name: name.removeprefix(prefix) if prefix.endswith("/") else name


def zip_files(path: str) -> list[str]:
    """Charges for a zip archive, and gives the names of its files."""
    with naming_faults(path), zipfile.ZipFile(path) as archive:
        files = [member for member in archive.infolist() if not member.is_dir()]
    charge(path, ((member.filename, member.file_size) for member in files))
    return [plain_name(path, member.filename) for member in files]


def installed_name(name: str) -> str:
    """Gives the place of a wheel's file."""
    name = re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", name)
    return name.replace("-wasm32-emscripten.so", "-wasm32-wasi.so")


def unpack_zip(path: str, folder: Path, rename: Callable[[str], str]) -> None:
    zip_files(path)
    with naming_faults(path), zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                name = rename(plain_name(path, member.filename))
                write(archive.open(member), folder / plain_name(path, name))


def link_target(link: tarfile.TarInfo) -> str:
    start = posixpath.dirname(link.name) if link.issym() else ""
    return posixpath.normpath(posixpath.join(start, link.linkname))


def unpack_tar(path: str, folder: Path, is_wanted: Callable[[str], object] = bool) -> None:
    """A link to a file of the archive becomes a copy. Other links, and devices, are left out."""
    with naming_faults(path), tarfile.open(path) as archive:
        # This stops at the limit, before the rest of the archive has been decompressed.
        charge(path, ((member.name, max(member.size, 0)) for member in archive))
        files = {plain_name(path, member.name): member for member in archive if member.isfile()}
        copies = {
            plain_name(path, link.name): link_target(link)
            for link in archive
            if (link.issym() or link.islnk()) and link_target(link) in files
        }
        originals = {name: name for name in files} | copies
        charge(path, ((name, max(files[source].size, 0)) for name, source in originals.items()))
        rename = without_top_folder(list(originals))
        for name, member in files.items():
            if is_wanted(rename(name)):
                content = archive.extractfile(member)
                assert content
                write(content, folder / rename(name))
        for name, source in copies.items():
            if name not in files and is_wanted(rename(source)):
                write((folder / rename(source)).open("rb"), folder / rename(name))


def unpack_source(path: str, folder: str, content_type: object = None) -> None:
    """Takes the place of pip's own `unpack_file`."""
    if zipfile.is_zipfile(path):
        unpack_zip(path, Path(folder), without_top_folder(zip_files(path)))
    else:
        unpack_tar(path, Path(folder))
