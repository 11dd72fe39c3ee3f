"""Seeded random types and values. A type is a name, or a tuple that starts with one."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from guests.columns import EXACT, Map

SCALARS = [
    "text",
    "bytes",
    "int",
    "float",
    "bool",
    "date",
    "timestamp",
    "timestamptz",
    "decimal(38,4)",
    "decimal(9,2)",
    "decimal(18,0)",
]


def random_type(random, depth=3, nullable=True):
    if nullable and random.random() < 0.4:
        return ("?", random_type(random, depth, False))
    match random.randrange(6 if depth else 1):
        case 3:
            return ("list", random_type(random, depth - 1))
        case 4:
            return ("map", random.choice(["text", "int", "date"]), random_type(random, depth - 1))
        case 5:
            return random_struct(random, depth - 1)
    return random.choice(SCALARS)


def random_struct(random, depth, most=3):
    names = random.sample(["a", "b", "é", "c d", "e,f", "g", "h", "i"], random.randint(1, most))
    return ("struct", {name: random_type(random, depth) for name in names})


def schema_of(fields):
    return ",".join(f'"{name}":{spelled(kind)}' for name, kind in fields.items())


def spelled(kind):
    match kind:
        case ("?", inner):
            return spelled(inner) + "?"
        case ("struct", fields):
            return f"struct<{schema_of(fields)}>"
        case (name, *inner):
            return f"{name}<{','.join(map(spelled, inner))}>"
    return kind


def random_value(random, kind):
    size = random.choice([0, 1, 1, 3])
    match kind:
        case ("?", inner):
            return None if random.random() < 0.4 else random_value(random, inner)
        case ("list", item):
            return [random_value(random, item) for _ in range(size)]
        case ("map", key, value):
            return Map(
                {random_value(random, key): random_value(random, value) for _ in range(size)}
            )
        case ("struct", fields):
            names = random.sample(list(fields), len(fields))
            return {name: random_value(random, fields[name]) for name in names}
        case "text":
            return "".join(random.choices('ab\0é"\\,\n😀', k=size))
        case "bytes":
            return bytes(random.choices([0, 1, 255], k=size))
        case "int":
            return random.choice(
                [-(2**63), 2**63 - 1, random.randint(-3, 3), random.getrandbits(40)]
            )
        case "float":
            return random.choice([-1.7e308, 5e-324, 1.0, random.uniform(-9, 9)])
        case "bool":
            return random.random() < 0.5
        case "date":
            return random.choice(
                [date.min, date.max, date.fromordinal(random.randint(700_000, 800_000))]
            )
        case "timestamp" | "timestamptz":
            step = timedelta(
                microseconds=random.choice([1, 1000, 10**6]) * random.randint(-(10**9), 10**9)
            )
            moment = random.choice([datetime.min, datetime.max, datetime(1970, 1, 1) + step])
            return moment.replace(tzinfo=UTC if kind == "timestamptz" else None)
    precision, scale = map(int, kind[len("decimal(") : -1].split(","))
    dropped = random.randint(0, scale)
    most = random.choice([30, 10 ** (precision - dropped) - 1])
    return Decimal(random.randint(-most, most)).scaleb(dropped - scale, EXACT)


def in_batches(random, pairs):
    """`pairs` in short stretches, which so get different types."""
    start = 0
    while start < len(pairs):
        end = start + random.choice([1, 2, 30])
        yield pairs[start:end]
        start = end
