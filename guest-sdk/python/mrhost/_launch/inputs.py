"""Turns what `mrhost.run` takes as its input into paths."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from .._row import make_row
from .._writer import Pair
from .process import drive
from .progress import Display
from .result import Rows

# The host holds one record batch at a time, and cuts splits between them.
BATCH_ROWS = 65_536
RECORDS_JOB = Path(__file__).with_name("records_job.py")


class ArrowStream(Protocol):
    """A table of pandas, Polars, pyarrow or DuckDB, or an earlier result."""

    def __arrow_c_stream__(self) -> object: ...


class LazyFrame(Protocol):
    @property
    def sink_ipc(self) -> Any: ...


Source: TypeAlias = str | os.PathLike[str] | ArrowStream | LazyFrame
Input: TypeAlias = Source | Sequence[Source] | Mapping[str, Source | Sequence[Source]]


class Inputs:
    """Writes tables to files in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # This maps each of those files to what errors call it.
        self.names: dict[str, str] = {}

    def paths(self, given: Input) -> list[str] | dict[str, list[str]]:
        if isinstance(given, Mapping):
            return {name: self._list(sources, name) for name, sources in given.items()}
        return self._list(given, None)

    def _list(self, given: Any, name: str | None) -> list[str]:
        is_several = isinstance(given, Iterable) and not (
            isinstance(given, str | bytes | Mapping) or _is_table(given)
        )
        paths = [self._path(source, name) for source in (given if is_several else [given])]
        if not paths:
            raise ValueError(f"the list of inputs{f' for {name}' if name else ''} is empty")
        return paths

    def _path(self, source: Any, name: str | None) -> str:
        if isinstance(source, str | os.PathLike):
            if source == "-":
                raise ValueError("mrhost.run cannot read standard input: give a file or a table")
            return os.fsdecode(source)
        if not _is_table(source):
            raise TypeError(
                "an input is a path, or a pandas, Polars or Arrow table, "
                f"not {type(source).__name__}"
            )
        if isinstance(source, Rows):
            return str(source._folder)
        path = self._folder / f"table-{len(self.names)}.arrow"
        self.names[str(path)] = f"<{name or type(source).__name__}>"
        _write_table(source, path)
        return str(path)


def _package_of(item: object) -> str:
    packages = (cls.__module__.partition(".")[0] for cls in type(item).__mro__)
    return next((name for name in packages if name in ("pandas", "polars")), "")


def _is_table(item: object) -> bool:
    return hasattr(item, "__arrow_c_stream__") or bool(_package_of(item))


def _write_table(table: Any, path: Path) -> None:
    package = _package_of(table)
    if package and isinstance(table, sys.modules[package].Series):
        table = table.to_frame()
    if package == "polars":
        table.lazy().sink_ipc(path, compression="uncompressed")
        return
    if package == "pandas":
        # An index with a name is data, as after `groupby`, and any other only numbers the rows.
        levels = [name for name in table.index.names if name is not None and name not in table]
        table = table.reset_index(levels) if levels else table
        if not find_spec("pyarrow"):
            write_records(_rows_of(table), path, "arrow")
            return
    import pyarrow  # type: ignore[import-untyped, import-not-found, unused-ignore]

    if package == "pandas":
        table = pyarrow.Table.from_pandas(table, preserve_index=False)
    if isinstance(table, pyarrow.Table):
        options = pyarrow.ipc.IpcWriteOptions(unify_dictionaries=True)
        with pyarrow.ipc.new_file(path, table.schema, options=options) as writer:
            writer.write_table(table, max_chunksize=BATCH_ROWS)
        return
    # Only the stream form lets each batch have a dictionary of its own.
    batches = pyarrow.RecordBatchReader.from_stream(table)
    with pyarrow.ipc.new_stream(path, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _rows_of(frame: Any) -> Iterable[Pair]:
    def plain(item: Any) -> Any:
        return item.to_pydatetime() if hasattr(item, "to_pydatetime") else item

    names = tuple(map(str, frame.columns))
    for start in range(0, len(frame), BATCH_ROWS):
        piece = frame.iloc[start : start + BATCH_ROWS].astype(object)
        for items in piece.where(piece.notna(), None).itertuples(index=False, name=None):
            yield None, make_row(names, map(plain, items))


def write_records(pairs: Iterable[Pair], folder: Path, format: str) -> None:
    """Writes a folder of the host's files. The pairs hold only classes that jobs receive."""
    pickles, pairs = folder.with_suffix(".pickles"), iter(pairs)
    with pickles.open("wb") as file:
        while some := list(islice(pairs, 1024)):
            pickle.dump(some, file)
    flags = {"mapper": f"{RECORDS_JOB}:Load", "input": pickles, "output": folder, "reducers": 0}
    drive({**flags, "output-format": format}, None, Display(is_quiet=True), {})
