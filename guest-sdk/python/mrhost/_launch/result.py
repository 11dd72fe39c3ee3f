"""What a job has written, as rows, a table or a preview."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from html import escape
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._row import Row, row_class
from . import ipc
from .output import Output

if TYPE_CHECKING:
    import pandas  # type: ignore[import-untyped, import-not-found, unused-ignore]
    import polars  # type: ignore[import-not-found, unused-ignore]
    import pyarrow  # type: ignore[import-untyped, import-not-found, unused-ignore]

PREVIEW_ROWS = 10
PREVIEW_COLUMNS = 30
PREVIEW_CHARACTERS = 80


class Rows:
    """The rows of one output. They stay on disk, and can be read any number of times."""

    def __init__(self, output: Output, name: str | None) -> None:
        self._output, self._name = output, name

    @cached_property
    def _folder(self) -> Path:
        folder, self._scratch = self._output.arrow_folder(self._name)
        return folder

    @cached_property
    def _files(self) -> list[Path]:
        files = self._folder.glob("part-*.arrow")
        # Past 99,999 the names no longer sort as their numbers do.
        return sorted(files, key=lambda path: (len(path.name), path.name))

    @cached_property
    def _shape(self) -> tuple[list[str], int]:
        shapes = [ipc.shape(file) for file in self._files]
        return shapes[0][0] if shapes else [], sum(count for _, count in shapes)

    @property
    def columns(self) -> list[str]:
        """The names of the columns. An output with no rows and no schema has none."""
        return list(self._shape[0])

    def __len__(self) -> int:
        return self._shape[1]

    def __iter__(self) -> Iterator[Row]:
        """Yields each row as a `Row`, and holds a few megabytes of them at a time."""
        make = partial(tuple.__new__, row_class(tuple(self.columns)))
        for columns in chain.from_iterable(map(ipc.batches, self._files)):
            yield from map(make, zip(*columns, strict=True))

    def to_arrow(self) -> pyarrow.Table:
        """Returns a pyarrow table, which maps the result's files and copies nothing."""
        arrow = _library("pyarrow", "to_arrow")
        tables = [
            arrow.ipc.open_file(arrow.memory_map(str(file))).read_all() for file in self._files
        ]
        return arrow.concat_tables(tables) if tables else arrow.table({})

    def to_polars(self) -> polars.DataFrame:
        """Returns a Polars frame. It needs no pyarrow."""
        library = _library("polars", "to_polars")
        frames = []
        for path in self._files:
            # Polars would take a path for a glob.
            with path.open("rb") as file:
                frames.append(library.read_ipc(file))
        frame: polars.DataFrame = library.concat(frames) if frames else library.DataFrame()
        return frame

    def to_pandas(self) -> pandas.DataFrame:
        """Returns a pandas frame, in which an integer column with nulls stays integer.

        It is much faster with pyarrow installed.
        """
        library = _library("pandas", "to_pandas")
        if not find_spec("pyarrow"):
            columns = zip(self.columns, zip(*self, strict=True), strict=False)
            series = {name: _series(library, items) for name, items in columns}
            return library.DataFrame(series, columns=self.columns)
        table, arrow = self.to_arrow(), import_module("pyarrow")
        nullable = {arrow.int64(): library.Int64Dtype(), arrow.bool_(): library.BooleanDtype()}
        series = {
            name: column.to_pandas(
                types_mapper=nullable.get if column.null_count else None,
                # Otherwise a list of integers that holds a null would become floats.
                integer_object_nulls=True,
                maps_as_pydicts="lossy",
            )
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        return library.DataFrame(series)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets DuckDB and others read the rows, through pyarrow."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _preview(self) -> tuple[list[list[str]], str]:
        """Returns the cells of the header and the first rows, and a line that gives the size."""
        rows = [self.columns, *islice(self, PREVIEW_ROWS)]
        cells = [[_cell(item) for item in islice(row, PREVIEW_COLUMNS)] for row in rows]
        counts = (len(self), "row"), (len(self.columns), "column")
        return cells, ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for count, noun in counts)

    def __repr__(self) -> str:
        cells, size = self._preview()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells if row)
        return "\n".join([*lines, f"({size})"])

    def _repr_html_(self) -> str | None:
        cells, size = self._preview()

        def line(tag: str, row: list[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"

        body = "".join(line("td", row) for row in cells[1:])
        # The classes keep a notebook from reading text between dollar signs as a formula.
        return (
            '<table class="dataframe tex2jax_ignore mathjax_ignore">'
            f"<thead>{line('th', cells[0])}</thead><tbody>{body}</tbody></table><p>{size}</p>"
        )


class Result(Rows):
    """A job that has succeeded: its rows, its counters and its report."""

    def __init__(self, report: dict[str, Any], output: Output) -> None:
        super().__init__(output, None)
        #: The job wrote here. With no `output`, this folder lasts for as long as the result does.
        self.output = output.path
        #: This is the run's JSON report, as `--report` writes it.
        self.report = report
        #: The totals are by group and then by name. The host's own are in the group `mrhost`.
        self.counters: dict[str, dict[str, int]] = report.get("counters", {})

    def named(self, output: str) -> Rows:
        """Returns the rows that the job wrote with `write_named`."""
        return Rows(self._output, output)

    def __repr__(self) -> str:
        """Rows that went to the caller's own output are not read back just to be shown."""
        place = self._output.description
        return f"<mrhost.Result in {place}>" if place else super().__repr__()

    def _repr_html_(self) -> str | None:
        return None if self._output.description else super()._repr_html_()


def _library(name: str, method: str) -> Any:
    if not find_spec(name):
        raise ModuleNotFoundError(f"{method}() needs {name}: pip install {name}", name=name)
    return import_module(name)


def _series(library: Any, items: tuple[Any, ...]) -> Any:
    kinds = set(map(type, items))
    nullable = {int: "Int64", bool: "boolean"}
    dtype = next((name for kind, name in nullable.items() if kinds == {kind, type(None)}), None)
    return library.Series(list(items), dtype=dtype)


def _cell(item: Any) -> str:
    text = str(item)
    text = text if len(text) <= PREVIEW_CHARACTERS else text[: PREVIEW_CHARACTERS - 1] + "…"
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
