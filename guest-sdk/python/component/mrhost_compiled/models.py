"""Functions of the library that call back or make iterators, in Python that can be compiled.

Only compiled code runs these. So each need only be right where it does not raise.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

Function = Callable[..., Any]
ABSENT: Any = object()


def reduce(function: Function, items: Iterable[Any], /, initial: Any = ABSENT) -> Any:
    rest = iter(items)
    total = next(rest) if initial is ABSENT else initial
    for item in rest:
        total = function(total, item)
    return total


def accumulate(items: Iterable[Any], func: Function | None = None, /) -> Iterator[Any]:
    def totals(rest: Iterator[Any]) -> Iterator[Any]:
        total = ABSENT
        for item in rest:
            total = item if total is ABSENT else total + item if func is None else func(total, item)
            yield total

    return totals(iter(items))


def takewhile(holds: Function, items: Iterable[Any], /) -> Iterator[Any]:
    def taken(rest: Iterator[Any]) -> Iterator[Any]:
        for item in rest:
            if not holds(item):
                return
            yield item

    return taken(iter(items))


def product(first: Iterable[Any], second: Iterable[Any], /) -> Iterator[tuple[Any, Any]]:
    lefts, rights = list(first), list(second)
    return ((left, right) for left in lefts for right in rights)


def attrgetter(name: str, /) -> Function:
    assert name.isidentifier()
    return lambda owner: getattr(owner, name)


MODELS: dict[str, Any] = {
    "functools.reduce": reduce,
    "itertools.accumulate": accumulate,
    "itertools.product": product,
    "itertools.takewhile": takewhile,
    "operator.attrgetter": attrgetter,
}
