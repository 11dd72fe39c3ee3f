"""The pieces from which a pickle's instructions are made."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..._rebuild import first

# This is what `__reduce__` returns.
Recipe = tuple[Any, ...]


class Call:
    """Stands for the result of a call that the sandbox makes, once, when it loads the job."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.recipe = function, arguments

    def __reduce__(self) -> Recipe:
        return self.recipe


class Named:
    """Stands for a value, and says who uses it, for the message if it cannot be brought."""

    def __init__(self, name: str, user: str, value: Any, home: str = "") -> None:
        """`home` names the module, if the value is that of a global variable."""
        self.name, self.user, self.value, self.home = name, user, value, home


def made_then(recipe: Recipe, steps: Iterable[Call]) -> Recipe:
    """Makes an object first and takes the `steps` after, so that they may refer to it."""
    return *recipe, list(steps), None, None, first
