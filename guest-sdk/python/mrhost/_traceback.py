"""An exception as Python would print it, without the SDK's frames."""

from __future__ import annotations

import os
from traceback import TracebackException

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
    return printable(text)
