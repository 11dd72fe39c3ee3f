"""An exception as Python would print it, without the SDK's frames."""

from __future__ import annotations

import os
from traceback import TracebackException, extract_tb, walk_tb

from ._job import Job
from ._row import Row
from ._task import printable

_SDK = os.path.dirname(__file__) + os.sep


def explain(error: BaseException, *hidden: str) -> str:
    """`hidden` gives more prefixes of the paths to leave out."""
    prefixes = (_SDK, "<frozen importlib", *hidden)
    report = TracebackException.from_exception(error)
    parts = [report]
    while parts:
        part = parts.pop()
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(prefixes)]
        linked = [part.__cause__, part.__context__, *(getattr(part, "exceptions", None) or [])]
        parts.extend(filter(None, linked))
    text = "".join(report.format()).rstrip()
    if isinstance(error, AttributeError) and type(error.obj) is dict and error.name in error.obj:
        text += (
            f"\nRead it as [{error.name!r}], or annotate the parameter with its dataclass, "
            "as in `values: Iterable[Hit]`."
        )
    return printable(text + _advice_on_rows(error))


def _advice_on_rows(error: BaseException) -> str:
    """Says what to do if the job took a line for a row, or asked for a column that is not there."""
    if isinstance(error, AttributeError) and isinstance(error.obj, Row):
        return f"\nThe row has {', '.join(map(repr, error.obj._fields))[:1000]}."
    for frame, _ in walk_tb(error.__traceback__):
        code, variables = frame.f_code, frame.f_locals
        if not (code.co_name.partition("_")[0] == "map" and code.co_argcount == 3):
            continue
        job, key, value = (variables.get(name) for name in code.co_varnames[:3])
        if isinstance(job, Job) and type(key) is int and _is_taken_for_row(value, error):
            name = code.co_varnames[2]
            return (
                f"\n`{name}` is a line of text. To get the file's rows, annotate it as in "
                f"`def {code.co_name}(self, _, row: Row)`, after `from mrhost import Row`."
            )
    return ""


def _is_taken_for_row(value: object, error: BaseException) -> bool:
    if not isinstance(value, str):
        return False
    if isinstance(error, AttributeError):
        return error.obj is value
    if isinstance(error, TypeError):
        return str(error).startswith(("string indices must be", "'str' object is not a mapping"))
    # Python does not say what was unpacked, but the failing line does.
    last = extract_tb(error.__traceback__)[-1]
    source = (last.line or "").partition("#")[0].rpartition("=")[2].strip()
    is_unpacked = any(
        frame.f_locals.get(source) is value for frame, _ in walk_tb(error.__traceback__)
    )
    return isinstance(error, ValueError) and "values to unpack" in str(error) and is_unpacked
