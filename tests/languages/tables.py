"""Seeded random tables, and their types in mrhost's schema language."""

import struct
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa

SCALARS = {
    pa.string(): "text",
    pa.binary(): "bytes",
    pa.int64(): "int",
    pa.float64(): "float",
    pa.bool_(): "bool",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp",
    pa.timestamp("us", "UTC"): "timestamptz",
    pa.decimal128(38, 4): "decimal(38,4)",
}
# JavaScript writes a float that is a key of its own only through float().
KEYS = [type_ for type_ in SCALARS if type_ != pa.float64()]
NAMES = ["a", "b", "7", "é", "two words", 'a,"b"', "length", "__proto__"]
AVRO_NAMES = ["a", "b", "_7", "length", "__proto__"]
MICROS = (datetime.max - datetime.min) // timedelta(microseconds=1)


def random_field(rng, name, depth, names):
    shape = rng.choice(["list", "map", "struct", "scalar"]) if depth else "scalar"
    if shape == "list":
        type_ = pa.list_(random_field(rng, "element", depth - 1, names))
    elif shape == "map":
        key = rng.choice([pa.string(), pa.int64(), pa.date32()])
        type_ = pa.map_(key, random_field(rng, "value", depth - 1, names))
    elif shape == "struct":
        chosen = rng.sample(names, rng.randint(1, 3))
        type_ = pa.struct([random_field(rng, name, depth - 1, names) for name in chosen])
    else:
        type_ = rng.choice(list(SCALARS))
    return pa.field(name, type_, nullable=rng.random() < 0.6)


def random_value(rng, field, letters):
    """Text is made of `letters`. A map's entries are in order of key."""
    type_ = field.type
    if field.nullable and rng.random() < 0.2:
        return None
    if pa.types.is_map(type_):
        keys = {random_value(rng, type_.key_field, letters) for _ in range(rng.randrange(4))}
        return [(key, random_value(rng, type_.item_field, letters)) for key in sorted(keys)]
    if pa.types.is_list(type_):
        return [random_value(rng, type_.value_field, letters) for _ in range(rng.randrange(4))]
    if pa.types.is_struct(type_):
        return {inner.name: random_value(rng, inner, letters) for inner in type_}

    def up_to(most):
        return rng.choice([0, 1, most, rng.randint(0, most), rng.randint(0, most)])

    match SCALARS[type_]:
        case "text":
            return "".join(rng.choices(letters, k=rng.choice([0, 1, 5, 16, 17, 40])))
        case "bytes":
            return rng.randbytes(rng.choice([0, 1, 2, 17]))
        case "int":
            return rng.choice([up_to(2**63 - 1), -1 - up_to(2**63 - 1), 2**53 + 1])
        case "float":
            [any_bits] = struct.unpack("<d", struct.pack("<q", rng.randrange(0x7FF << 52)))
            return rng.choice([any_bits, -0.5, float(up_to(10**6)), float("inf")])
        case "bool":
            return rng.random() < 0.5
        case "date":
            return date.min + timedelta(up_to((date.max - date.min).days))
        case "timestamp":
            return datetime.min + timedelta(microseconds=up_to(MICROS))
        case "timestamptz":
            return datetime.min.replace(tzinfo=timezone.utc) + timedelta(microseconds=up_to(MICROS))
        case _:
            return Decimal(f"{rng.choice('+-')}{up_to(10**38 - 1)}e-4")


def schema_text(fields):
    def quoted(name):
        return '"' + name.replace('"', '""') + '"'

    return ",".join(f"{quoted(field.name)}:{type_text(field)}" for field in fields)


def type_text(field):
    type_ = field.type
    if pa.types.is_map(type_):
        text = f"map<{type_text(type_.key_field)},{type_text(type_.item_field)}>"
    elif pa.types.is_list(type_):
        text = f"list<{type_text(type_.value_field)}>"
    elif pa.types.is_struct(type_):
        text = f"struct<{schema_text(type_)}>"
    else:
        text = SCALARS[type_]
    return text + "?" * field.nullable
