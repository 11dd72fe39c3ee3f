"""The row of `--incremental` on files so small that keeping them could cost more than it saves."""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from support import TOOLS

from . import results
from .corpus import Corpus, made, only_file
from .results import Result, Rival, Row
from .rows import counting

FILES = 50_000
FILE_BYTES = 100


def tiny_files(corpus: Corpus) -> Path:
    """The start of the dictionary, with its runs of blanks closed up."""

    def make(folder: Path) -> None:
        text = " ".join(only_file(corpus.dictionary()).read_text().split())
        for index in range(max(1, round(FILES * corpus.scale))):
            start = index * FILE_BYTES
            line = text[start : start + FILE_BYTES - 1]
            (folder / f"{index:05}.txt").write_text(f"{line}\n")

    return made(corpus.root / "tiny-files", make)


def kept_bytes(command: list[str | Path]) -> int:
    """How much disk the folder takes after one run of `command`."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir=TOOLS) as name:
        subprocess.run([*command, "--quiet"], cwd=name, check=True)
        return sum(path.stat().st_blocks * 512 for path in Path(name, "kept").rglob("*"))


def rerun(corpus: Corpus, runs: int) -> Result:
    files = tiny_files(corpus)
    first = counting(files, "--incremental", "kept", name="its first run")
    again = counting(files, "--incremental", "kept", "--overwrite")
    ratio = kept_bytes(first.command) / sum(file.stat().st_size for file in files.iterdir())
    title = f"`--incremental` on 50,000 files of 100 bytes, kept in {ratio:.1f} times their size"
    rivals = [Rival(counting(files, name="a fresh run"), 1), Rival(first)]
    return results.run(Row(title, replace(again, before=first.command), rivals), runs)


ROWS = {"incremental-tiny": rerun}
