"""Records as the host's text and JSON Lines outputs write them, for the test kit's side files."""

from __future__ import annotations

import json
import math
from base64 import b64encode
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from ._row import Row
from ._writer import Pair


def text_lines(pairs: Iterable[Pair]) -> Iterator[str]:
    for pair in pairs:
        sides = (side for side in pair if side is not None)
        columns = (it for side in sides for it in (side if type(side) is tuple else [side]))
        fields = [it for column in columns for it in _fields(column)]
        if fields:
            yield "\t".join(map(_text, fields)) + "\n"


def json_lines(pairs: Iterable[Pair]) -> Iterator[str]:
    for key, value in pairs:
        if key is None and isinstance(value, dict):
            yield _json(value) + "\n"
        else:
            yield _object([*_members("key", key), *_members("value", value)]) + "\n"


def _fields(column: Any) -> Iterable[Any]:
    return column if isinstance(column, Row) else [column]


def _members(stem: str, side: Any) -> Iterable[Pair]:
    if isinstance(side, Row):
        return side._asdict().items()
    if isinstance(side, dict) and all(isinstance(name, str) for name in side):
        return side.items()
    if isinstance(side, tuple):
        return [(f"{stem}_{number}", field) for number, field in enumerate(side, 1)]
    return [] if side is None else [(stem, side)]


def _text(item: Any) -> str:
    if item is None:
        return "\\N"
    if isinstance(item, str):
        return item
    if isinstance(item, bytes):
        return item.hex(" ")
    if isinstance(item, float):
        return _java_float(item)
    if isinstance(item, datetime):
        places = "milliseconds" if item.microsecond and item.microsecond % 1000 == 0 else "auto"
        return item.isoformat(timespec=places).replace("+00:00", "Z")
    if isinstance(item, Decimal):
        return f"{item:f}"
    return item.isoformat() if isinstance(item, date) else _json(item)


def _java_float(number: float) -> str:
    if not math.isfinite(number):
        return json.dumps(number)
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    shortest = f"{Decimal(repr(number)).normalize():E}"
    digits, exponent = (shortest if "." in shortest else f"{number:.1E}").split("E")
    return f"{digits}E{int(exponent)}"


def _json(item: Any) -> str:
    if isinstance(item, Row | dict):
        return _object((item._asdict() if isinstance(item, Row) else item).items())
    if isinstance(item, list | tuple):
        return f"[{','.join(map(_json, item))}]"
    if isinstance(item, float) and math.isfinite(item):
        is_plain = item == 0 or 1e-5 <= abs(item) < 1e16
        shortest = Decimal(repr(item))
        return f"{shortest:f}" if is_plain else f"{shortest.normalize():e}"
    if isinstance(item, Decimal):
        return _text(item)
    if isinstance(item, bytes):
        item = b64encode(item).decode()
    return json.dumps(_text(item) if isinstance(item, float | date) else item, ensure_ascii=False)


def _object(members: Iterable[Pair]) -> str:
    names = ((name if isinstance(name, bytes) else _text(name), item) for name, item in members)
    return "{" + ",".join(f"{_json(name)}:{_json(item)}" for name, item in names) + "}"
