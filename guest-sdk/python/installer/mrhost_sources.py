"""Downloads and unpacks the sources of a recipe. Each is pinned by its hash.

Usage: mrhost_sources.py PIP WORKING FOLDER PROJECT

FOLDER holds sources.json, and gets a folder for each source in files/. A source is looked for in
pip's `find-links` folders, and then at its own addresses or else in the index, under PROJECT.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, sys.argv[1])
# Python is isolated, so it does not look beside the script.
sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))

from mrhost_pip import MAX_TOOL_FILE, SOURCE_SETTINGS, keep_only
from mrhost_unpack import installed_name, unpack_tar, unpack_zip
from pip._internal.commands import create_command
from pip._internal.index.collector import LinkCollector, parse_links
from pip._internal.models.link import Link
from pip._internal.utils.urls import url_to_path

WORKING, FOLDER, PROJECT = sys.argv[2], Path(sys.argv[3]), sys.argv[4]


def addresses(collector: Any, source: dict[str, Any]) -> Iterator[str]:
    scope = collector.search_scope
    pages = []
    for place in scope.find_links:
        if not place.startswith("file:") or not os.path.isdir(url_to_path(place)):
            pages.append(place)
        elif (path := Path(url_to_path(place), source["file"])).is_file():
            yield path.as_uri()
    if not scope.no_index:
        yield from source["urls"]
        pages += [] if source["urls"] else scope.get_index_urls_locations(PROJECT)
    for page in filter(None, map(collector.fetch_response, map(Link, pages))):
        links = parse_links(page)
        yield from (link.url_without_fragment for link in links if link.filename == source["file"])


def download(session: Any, address: str, path: Path, sha256: str) -> None:
    digest = hashlib.sha256()
    # A server must not unpack a .tar.gz on the way.
    response = session.get(address, headers={"Accept-Encoding": "identity"}, stream=True)
    response.raise_for_status()
    with response, path.open("wb") as file:
        while (chunk := response.raw.read(1 << 20)) and file.tell() < MAX_TOOL_FILE:
            digest.update(chunk)
            file.write(chunk)
    if digest.hexdigest() != sha256:
        raise OSError(f"it does not have the SHA-256 {sha256}")


def fetch(collector: Any, source: dict[str, Any]) -> None:
    path, faults = FOLDER / source["file"], []
    print("downloading", path.name, flush=True)
    for address in addresses(collector, source):
        try:
            download(collector.session, address, path, source["sha256"])
            break
        except OSError as error:
            faults.append(f"{Link(address).redacted_url}: {error}")
    else:
        sys.exit("\n".join([f"{path.name} was not found", *faults]))
    folder = FOLDER / "files" / source["folder"]
    if path.suffix == ".whl":
        unpack_zip(str(path), folder, installed_name)
    else:
        unpack_tar(str(path), folder, re.compile(source["only"], re.VERBOSE).match)


def main() -> None:
    keep_only(SOURCE_SETTINGS, WORKING)
    command = create_command("download")
    options, _ = command.parse_args([])
    with command.main_context():
        collector = LinkCollector.create(command.get_default_session(options), options)
        for source in json.loads((FOLDER / "sources.json").read_bytes()):
            fetch(collector, source)


if __name__ == "__main__":
    main()
