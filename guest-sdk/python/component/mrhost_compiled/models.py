"""Parts of the library that call back, make iterators or are slow, in Python that can be compiled.

Only compiled code runs these, and no handler gets their exceptions. So each need only be right
where it does not raise. Each has a name that the job's call spells.
"""

from __future__ import annotations

import re
from _csv import reader
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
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


def DictReader(
    f: Iterable[str], fieldnames: Any = None, restkey: Any = None, restval: Any = None, **marks: Any
) -> Iterator[dict[Any, Any]]:
    def records(rows: Iterator[list[str]], names: Any) -> Iterator[dict[Any, Any]]:
        names = next(rows) if names is None else names
        for row in rows:
            if row:
                record: dict[Any, Any] = dict(zip(names, row))  # noqa: B905
                if len(row) > len(names):
                    record[restkey] = row[len(names) :]
                for name in names[len(row) :]:
                    record[name] = restval
                yield record

    assert fieldnames is None or isinstance(fieldnames, (list, tuple))
    return records(reader(f, **marks), fieldnames)


def shlex(text: str, /) -> list[str]:
    """Stands for `shlex.split`."""
    assert "\\" not in text
    words: list[str] = []
    is_apart = True
    for piece in re.findall(r"""[ \t\r\n]+|"[^"]*"|'[^']*'|[^ \t\r\n"']+|.""", text):
        if piece[0] in " \t\r\n":
            is_apart = True
            continue
        if piece[0] in "\"'":
            assert len(piece) > 1
            piece = piece[1:-1]
        words.append(piece if is_apart else words.pop() + piece)
        is_apart = False
    return words


def debug(msg: object, *_: object, **__: object) -> None:
    """Stands for a logger's method whose level is turned off."""


def info(msg: object, *_: object, **__: object) -> None:
    """So does this."""


def is_model(code: CodeType) -> bool:
    return code.co_filename == is_model.__code__.co_filename


MODELS: dict[str, Any] = {
    "csv.DictReader": DictReader,
    "functools.reduce": reduce,
    "itertools.accumulate": accumulate,
    "itertools.product": product,
    "itertools.takewhile": takewhile,
    "shlex.split": shlex,
    "silent debug": debug,
    "silent info": info,
    "operator.attrgetter": attrgetter,
}
