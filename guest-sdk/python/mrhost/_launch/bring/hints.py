"""Evaluates annotations here, where the names in them are known."""

from __future__ import annotations

import inspect
import sys
from types import FrameType
from typing import Any, get_type_hints


def enclosing_variables(qualified_name: str, variables: dict[str, Any]) -> dict[str, Any]:
    """Returns the variables of the functions around a definition, as far as those still run."""
    found: dict[str, Any] = {}
    frame: FrameType | None = sys._getframe()
    while frame:
        is_around = qualified_name.startswith(f"{frame.f_code.co_qualname}.<locals>.")
        if is_around and frame.f_globals is variables:
            found = {**frame.f_locals, **found}
        frame = frame.f_back
    return found


def annotations_of(owner: Any) -> dict[str, Any]:
    try:
        return inspect.get_annotations(owner)
    except NameError:
        # Python 3.14 evaluates annotations only now, and a name may be for a type checker alone.
        library: Any = __import__("annotationlib")
        return dict(library.get_annotations(owner, format=library.Format.STRING))


def hints_of(owner: Any, variables: dict[str, Any]) -> dict[str, Any]:
    """Returns a function's or a class's annotations. One that does not evaluate stays text."""
    hints = annotations_of(owner)
    nearby = enclosing_variables(owner.__qualname__, variables) if hints else {}
    if isinstance(owner, type):
        nested = {name: item for name, item in vars(owner).items() if isinstance(item, type)}
        nearby |= {owner.__name__: owner, **nested}
    for name, hint in hints.items():
        holder = type("Holder", (), {"__annotations__": {name: hint}})
        try:
            hints[name] = get_type_hints(holder, variables, nearby, include_extras=True)[name]
        except Exception:
            hints[name] = hint if isinstance(hint, str) else repr(hint)
    return hints
