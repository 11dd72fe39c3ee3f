"""Python's values to and from the lines of the probe-columns guest, by wit/job.wit alone."""

import struct
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Context, Decimal
from itertools import accumulate, chain, pairwise

from guests.probes import defines
from support import example

KINDS = [
    "unknown",
    "text",
    "bytes",
    "integer",
    "float",
    "boolean",
    "date",
    "timestamp",
    "timestamptz",
    "decimal",
]
KINDS += ["list", "map", "struct", "tuple"]
EPOCHS = dict(timestamp=datetime(1970, 1, 1), timestamptz=datetime(1970, 1, 1, tzinfo=UTC))
FORMATS = dict(integer="q", float="d", boolean="?", date="i", timestamp="q", timestamptz="q")
MICROSECOND = timedelta(microseconds=1)
EXACT = Context(prec=80)
ABSENT = object()


class Map(dict):
    """Is written as a map, where a plain dict is a struct."""


class Row(dict):
    """Is written as a tuple with names."""


@dataclass
class Column:
    kind: str
    name: str = ""
    precision: int = 0
    scale: int = 0
    nullable: bool = False
    children: int = 0
    length: int = 0
    presence: bytes = b""
    ends: bytes = b""
    data: bytes = b""

    def spelled(self):
        numbers = [self.precision, self.scale, int(self.nullable), self.children, self.length]
        buffers = [buffer.hex() for buffer in (self.presence, self.ends, self.data)]
        return " ".join(
            map(str, [KINDS.index(self.kind), self.name.encode().hex(), *numbers, *buffers])
        )


def pack(code, numbers):
    numbers = list(numbers)
    return struct.pack(f"<{len(numbers)}{code}", *numbers)


def unpack(code, data):
    return [number for (number,) in struct.iter_unpack(f"<{code}", data)]


def kind_of(value):
    if isinstance(value, datetime):
        return "timestamptz" if value.tzinfo else "timestamp"
    names = {str: "text", int: "integer", bool: "boolean", dict: "struct", Row: "tuple"}
    return names.get(type(value), type(value).__name__.lower())


def encode(items, name="", is_placeholder=None):
    """The column of `items`, then its descendants."""
    real = [it for it in items if it is not None and it is not ABSENT]
    column = Column(kind_of(real[0]) if real else "unknown", name, length=len(items))
    presence = [2 if it is ABSENT else int(it is not None) for it in items]
    if real and is_placeholder:
        presence = [1 if skip else it for it, skip in zip(presence, is_placeholder, strict=True)]
    if set(presence) - {1}:
        column.nullable, column.presence = True, bytes(presence)
    items = [None if it is ABSENT else it for it in items]
    children = fill(column, items, real)
    column.children = len(children)
    return [column, *chain.from_iterable(children)]


def fill(column, items, real):
    kind = column.kind
    if kind == "text":
        items = [it and it.encode("utf-8", "surrogateescape") for it in items]
    if kind in ("text", "bytes", "list", "map"):
        column.ends = pack("I", accumulate(len(it or ()) for it in items))
    match kind:
        case "text" | "bytes":
            column.data = b"".join(it or b"" for it in items)
        case "integer" | "float" | "boolean":
            column.data = pack(FORMATS[kind], (0 if it is None else it for it in items))
        case "date":
            column.data = pack("i", ((it - date(1970, 1, 1)).days if it else 0 for it in items))
        case "timestamp" | "timestamptz":
            column.data = pack(
                "q", ((it - EPOCHS[kind]) // MICROSECOND if it else 0 for it in items)
            )
        case "decimal":
            column.precision = 38
            column.scale = max(0, *(-it.as_tuple().exponent for it in real))
            units = [int(it.scaleb(column.scale, EXACT)) if it else 0 for it in items]
            column.data = b"".join(it.to_bytes(16, "little", signed=True) for it in units)
        case "list":
            return [encode(list(chain.from_iterable(real)))]
        case "map":
            values = [value for it in real for value in it.values()]
            return [encode(list(chain.from_iterable(real))), encode(values)]
        case "struct" | "tuple":
            is_null = [it is None for it in items]
            if isinstance(real[0], tuple):
                places = range(len(real[0]))
                return [encode([it and it[at] for it in items], "", is_null) for at in places]
            names = dict.fromkeys(chain.from_iterable(real))
            return [
                encode([(it or {}).get(name, ABSENT) for it in items], name, is_null)
                for name in names
            ]
    return []


def encode_fields(items):
    if all(it is None for it in items):
        return []
    if isinstance(items[0], tuple):
        return [column for field in zip(*items, strict=True) for column in encode(field)]
    return encode(items)


def spell(length, keys, values, output="-"):
    return " ".join([f"{output} {length} {len(keys)}", *(it.spelled() for it in keys + values)])


def batch(pairs, output="-"):
    """The line that has the guest write `pairs`, with the narrowest types that hold them."""
    keys, values = zip(*pairs, strict=True)
    return spell(len(pairs), encode_fields(keys), encode_fields(values), output)


def singly(pairs):
    """A batch for each pair."""
    return [batch([pair]) for pair in pairs]


def job(mrhost, lines, *roles, **settings):
    """Writes in.txt, and gives the flags that have the guest map it."""
    mrhost.write("in.txt", "".join(f"{line}\n" for line in lines))
    settings = {"roles": ",".join(["mapper", *roles]), **settings}
    return ["--mapper", example("probe-columns"), "--input", "in.txt", *defines(settings)]


def decode(columns):
    """Takes a column and its descendants from the front of `columns`."""
    column = columns.pop(0)
    kind = column.kind
    names, children = [], []
    for _ in range(column.children):
        names.append(columns[0].name)
        children.append(decode(columns))
    spans = [slice(*span) for span in pairwise([0, *unpack("I", column.ends)])]
    rows = [[child[row] for child in children] for row in range(column.length * (not spans))]
    items = unpack(FORMATS[kind], column.data) if kind in FORMATS else [None] * column.length
    match kind:
        case "text":
            items = [column.data[span].decode() for span in spans]
        case "bytes":
            items = [column.data[span] for span in spans]
        case "date":
            items = [date(1970, 1, 1) + timedelta(it) for it in items]
        case "timestamp" | "timestamptz":
            items = [EPOCHS[kind] + it * MICROSECOND for it in items]
        case "decimal":
            units = [int.from_bytes(it, "little", signed=True) for it in unpack("16s", column.data)]
            items = [Decimal(it).scaleb(-column.scale, EXACT) for it in units]
        case "list":
            items = [children[0][span] for span in spans]
        case "map":
            items = [dict(zip(children[0][span], children[1][span], strict=True)) for span in spans]
        case "tuple" if not any(names):
            items = [tuple(row) for row in rows]
        case "struct" | "tuple":
            items = [
                {n: it for n, it in zip(names, row, strict=True) if it is not ABSENT}
                for row in rows
            ]
    presence = column.presence or [1] * column.length
    return [[None, item, ABSENT][mark] for item, mark in zip(items, presence, strict=True)]


def decode_fields(columns, length):
    fields = []
    while columns:
        fields.append(decode(columns))
    return list(zip(*fields, strict=True)) if len(fields) > 1 else [*fields, [None] * length][0]


def read(line):
    """The label, the keys and the values of a line that the guest wrote."""
    label, length, key_count, *words = line.split(" ")
    columns = []
    for start in range(0, len(words), 10):
        kind, name, *rest = words[start : start + 10]
        members = [*map(int, rest[:5]), *map(bytes.fromhex, rest[5:])]
        columns.append(Column(KINDS[int(kind)], bytes.fromhex(name).decode(), *members))
    sides = columns[: int(key_count)], columns[int(key_count) :]
    return label, *(decode_fields(side, int(length)) for side in sides)


def groups(lines):
    """Each key with its values, as the guest got them as a reducer."""
    result, waiting = [], []
    for label, keys, values in map(read, lines):
        if label == "keys":
            waiting = keys
        elif label == "more":
            result[-1][1].extend(values)
        else:
            spans = pairwise([0, *map(int, label.split(","))])
            result += [
                (key, values[slice(*span)]) for key, span in zip(waiting, spans, strict=True)
            ]
    return result
