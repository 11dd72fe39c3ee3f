"""Random nested rows go through each SDK, a spilling shuffle and each format. pyarrow judges.

Under `-D mode=rows` the conformance job sorts a table by its columns `key` and `id`, and writes
each row as it read it. The types of Rust and Go are fixed, and C has only scalars.
"""

import base64
import json
import random
import sqlite3
from datetime import date, datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from languages import tables
from support import example

PYTHON = """\
from mrhost import Job

class Rows(Job):
    def defaults(self):
        return {"group-by": "1"}

    def map(self, offset, row):
        key, *_ = row
        yield (key, row["id"]), row

    def reduce(self, key, rows):
        for row in rows:
            yield None, row
"""
ROWS = 1000
LETTERS = 'ab é😀,"\\\t\r\n='
# Lines of text have no escapes.
PLAIN_LETTERS = 'ab é😀,"='
DECIMAL = pa.decimal128(38, 4)


def required(name, type_):
    return pa.field(name, type_, nullable=False)


def fields_for(language, rng, names):
    head = [pa.field("key", rng.choice(tables.KEYS)), required("id", pa.int64())]
    if language == "c":
        return head + [pa.field(text.split("(")[0], it) for it, text in tables.SCALARS.items()]
    if language not in ("rust", "go"):
        nested = [tables.random_field(rng, name, 3, names) for name in names]
        return [*head, pa.field("bytes", pa.binary()), *nested]
    visits = required("visits", pa.list_(pa.timestamp("us")))
    place = pa.struct([required("country", pa.string()), ("City", pa.string()), visits])
    counts = required("value", pa.list_(required("element", pa.int64())))
    return [
        head[0].with_type(pa.date32()),
        head[1],
        pa.field("bytes", pa.binary()),
        pa.field("counts", pa.map_(pa.int64(), counts)),
        pa.field("flag", pa.bool_()),
        pa.field("home", place),
        required("instant", pa.timestamp("us", "UTC")),
        pa.field("paid", DECIMAL),
        required("prices", pa.map_(pa.string(), DECIMAL)),
        pa.field("share", pa.float64()),
        pa.field("trips", pa.list_(required("element", pa.list_(place)))),
    ]


def from_json(value, type_):
    """A value that was written as JSON, a scalar that was printed, or what fastavro gives."""
    if value is None or isinstance(value, date):
        return value
    if pa.types.is_nested(type_) and isinstance(value, str):
        return from_json(json.loads(value, parse_float=str), type_)
    if pa.types.is_map(type_):
        pairs = value.items()
        return [(from_json(k, type_.key_type), from_json(v, type_.item_type)) for k, v in pairs]
    if pa.types.is_list(type_):
        return [from_json(item, type_.value_type) for item in value]
    if pa.types.is_struct(type_):
        assert list(value) == [field.name for field in type_]
        return {field.name: from_json(value[field.name], field.type) for field in type_}
    return {
        "text": str,
        "bytes": lambda it: it if isinstance(it, bytes) else base64.b64decode(it),
        "int": int,
        "float": float,
        "bool": {True: True, False: False, "true": True, "false": False}.__getitem__,
        "date": date.fromisoformat,
        "timestamp": datetime.fromisoformat,
        "timestamptz": lambda it: datetime.fromisoformat(it.replace("Z", "+00:00")),
    }.get(tables.SCALARS[type_], Decimal)(value)


def from_line(line, schema):
    def cell(text, type_):
        if text == "\\N":
            return None
        return bytes.fromhex(text) if type_ == pa.binary() else text

    cells = zip(line.split("\t"), schema, strict=True)
    return {field.name: cell(text, field.type) for text, field in cells}


def read(mrhost, format_, schema):
    if format_ == "db":
        with sqlite3.connect(mrhost.folder / "out.db") as database:
            database.row_factory = sqlite3.Row
            rows = [dict(row) for row in database.execute("select * from t order by rowid")]
    else:
        [part] = (mrhost.folder / "out").glob("part-*")
    if format_ == "parquet":
        return pq.read_table(part)
    if format_ == "csv":
        as_text = pa.csv.ConvertOptions(
            column_types=dict.fromkeys(schema.names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        options = pa.csv.ParseOptions(newlines_in_values=True)
        rows = pa.csv.read_csv(part, parse_options=options, convert_options=as_text).to_pylist()
    elif format_ == "avro":
        with part.open("rb") as file:
            rows = list(fastavro.reader(file))
    elif format_ == "jsonl":
        rows = [json.loads(line, parse_float=str) for line in part.read_bytes().splitlines()]
    elif format_ in ("text", "sequence"):
        text = part.read_bytes()
        if format_ == "sequence":
            text = mrhost.run("--input", part, "--input-format", format_, "--reducers", 0).stdout
        rows = [from_line(line.decode(), schema) for line in text.splitlines()]
    return pa.Table.from_pylist([from_json(row, pa.struct(schema)) for row in rows], schema)


FORMATS = ["parquet", "avro", "jsonl", "csv", "text", "sequence", "db"]
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in (1, 2))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("format_", FORMATS)
@pytest.mark.parametrize("language", ["rust", "c", "go", "js", "python"])
def test_rows_come_out_as_they_went_in(mrhost, job, language, format_, seed):
    rng = random.Random(f"{language} {format_} {seed}")
    names = tables.AVRO_NAMES if format_ == "avro" else tables.NAMES
    schema = pa.schema(fields_for(language, rng, names))
    letters = PLAIN_LETTERS if format_ in ("text", "sequence") else LETTERS
    whole = required("row", pa.struct(schema))
    rows = [tables.random_value(rng, whole, letters) | {"id": n} for n in range(ROWS)]
    # Enough to spill, in few rows.
    for row in rows[::20]:
        row["bytes"] = rng.randbytes(30_000)
    # The first file shows no more of its types than it must.
    for row in rows[:100]:
        row.update({field.name: None for field in schema if field.nullable})
    for name, some in [("a", rows[:100]), ("b", rows[100:600]), ("c", rows[600:])]:
        pq.write_table(pa.Table.from_pylist(some, schema), mrhost.write(f"in/{name}.parquet", ""))

    if language == "go":
        module = f"{job('go-steps')}:Rows"
    else:
        module = example("conformance-rows") if language == "rust" else job(language)
    output = {
        "csv": ["--output", "out", "--csv-allow-formulas"],
        "db": ["--db", "sqlite://out.db", "--table", "t"],
    }.get(format_, ["--output", "out"])
    report = mrhost.report(
        *("--mapper", module, "-D", f"job={PYTHON}" if language == "python" else "mode=rows"),
        *("--input", "in", "--input-format", "parquet", "--input-schema", "auto"),
        *("--memory", "1M", "--reducers", 1, "--output-format", format_, *output),
        *("--output-rows", "--output-schema", tables.schema_text(schema)),
    )
    assert report["counters"]["mrhost"]["SPILLED_RECORDS"] > 0

    order = [(name, "ascending", "at_start") for name in ("key", "id")]
    expected = pa.Table.from_pylist(rows, schema).sort_by(order)
    found = read(mrhost, format_, schema)
    assert tables.schema_text(found.schema) == tables.schema_text(schema)
    assert found.num_rows == ROWS
    for got, wanted in zip(found.to_pylist(), expected.to_pylist(), strict=True):
        assert got == wanted
