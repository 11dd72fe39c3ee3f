"""Finds the methods that take whole batches or groups, and the form in which they want them."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from enum import Enum, auto
from inspect import CO_VARARGS, unwrap
from typing import Any

from ._restore import hints_of

_FRAME = re.compile(r"(\w+\.)*DataFrame")
_ARRAYS = re.compile(r"(\w+\.)*([dD]ict|Mapping)\[str, *(\w+\.)*(ndarray|NDArray)\b.*")


class Form(Enum):
    FRAME = auto()
    # A dict of NumPy arrays.
    ARRAYS = auto()


def batch_form(method: Callable[..., Any]) -> Form | None:
    """A bound mapper takes batches if it has one parameter, where others have a key and a value."""
    forms = _forms(method)
    return (forms[0] or Form.ARRAYS) if len(forms) == 1 else None


def group_forms(method: Callable[..., Any]) -> list[Form | None]:
    """Returns a form for each parameter of a bound reducer that follows the key."""
    return _forms(method)[1:]


def _forms(method: Callable[..., Any]) -> list[Form | None]:
    function = unwrap(getattr(method, "__func__", method))
    code = getattr(function, "__code__", None)
    if code is None or code.co_flags & CO_VARARGS:
        return []
    names = code.co_varnames[hasattr(method, "__self__") : code.co_argcount]
    # An annotation may name what only a type checker imports, so its text counts too.
    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        written = get_annotations(function, format=Format.STRING)
    else:
        written = function.__annotations__
    hints = hints_of(function)
    return [_form(hints.get(name)) or _form(written.get(name)) for name in names]


def _form(hint: Any) -> Form | None:
    is_class = isinstance(hint, type) and not hasattr(hint, "__origin__")
    text = hint.__name__ if is_class else str(hint).strip("'\"")
    if _FRAME.fullmatch(text):
        return Form.FRAME
    return Form.ARRAYS if _ARRAYS.fullmatch(text) else None
