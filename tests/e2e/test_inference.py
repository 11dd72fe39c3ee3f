"""`--input-format auto` and `--input-schema infer`, judged by the Parquet that the rows become."""

import gzip
import io
import json
import shlex
import zipfile
from datetime import UTC, date, datetime

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from e2e.checks import MAP_ONLY, error, printed

AUTO = ["--input-format", "auto"]
# More than is sampled of a file.
MANY = 11_000
WIDE = "x" * 200


def rows(mrhost, *words, **options):
    out = ["--output-rows", "-o", "rows.parquet", "--overwrite"]
    mrhost.run("identity", *words, *MAP_ONLY, *out, **options)
    return pq.read_table(mrhost.folder / "rows.parquet").to_pylist()


def exactly(found):
    """`1`, `1.0` and `True` are equal, but print differently."""
    return [{name: (type(item), item) for name, item in row.items()} for row in found]


def parquet(table):
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(table), buffer)
    return buffer.getvalue()


def test_csv_gets_only_the_types_that_keep_its_values(mrhost):
    columns = {
        "n": (["1", "NA"], [1, None]),
        "price": (["2", "12.50"], [2.0, 12.5]),
        "change": (["+1.5", "-0.25"], [1.5, -0.25]),
        "zip": (["12345", "007"], ["12345", "007"]),
        "id": (["1", "12345678901234567890"], ["1", "12345678901234567890"]),
        "phone": (["+4930123", ""], ["+4930123", None]),
        "land": (["NA", "NO"], ["NA", "NO"]),
        "ok": (["TRUE", "false"], [True, False]),
        "day": (["2024-03-01", "2 Mar 2024"], [date(2024, 3, 1), date(2024, 3, 2)]),
        "order": (["01/02/2024", "13/02/2024"], ["01/02/2024", "13/02/2024"]),
        "at": (["2024-03-01T13:00+01", ""], [datetime(2024, 3, 1, 12, tzinfo=UTC), None]),
        "none": (["", ""], [None, None]),
    }
    lines = [columns, *zip(*(texts for texts, _ in columns.values()), strict=True)]
    mrhost.write("in.csv", "".join(",".join(line) + "\n" for line in lines))
    expected = [{name: found[row] for name, (_, found) in columns.items()} for row in (0, 1)]
    assert exactly(rows(mrhost, "in.csv", *AUTO)) == exactly(expected)
    infer = ["in.csv", "--input-schema", "infer", "--columns", "order", "--date-format", "%d/%m/%Y"]
    assert rows(mrhost, *infer) == [{"order": date(2024, 2, 1)}, {"order": date(2024, 2, 13)}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '\ufeffid,paid\r\n1,"1,234.50"\r\n,\r\n2,0.5\r\n,\r\n'),
        ("a.csv", "id;paid\n1;1.234,50\n2;0,5\n"),
        ("a.csv", "id, paid\n1, 1234.5\n2, 0.5\n"),
        ("a.TSV", "id\tpaid\n1\t1234.5\n2\t0.5\n"),
        ("a.txt", "id\tpaid\r\n1\t1234.5\r\n2\t0.5\r\n".encode("utf-16")),
        ("a.csv.gz", gzip.compress(b"id,paid\n1,1234.5\n2,0.5")),
        ("a.ndjson", '{"id":1,"paid":1234.5}\n\n{"paid":0.5,"id":2}\n'),
        ("a.json", '[\n{"id":1,"paid":1234.5},\n{"id":2,"paid":0.5}]'),
        ("a.json", '{"id":1,"paid":1234.5}\n{"id":2,"paid":0.5}\n'),
        ("a", parquet([{"id": 1, "paid": 1234.5}, {"id": 2, "paid": 0.5}])),
    ],
    ids=range(10),
)
def test_a_file_as_it_was_saved_gives_the_same_rows(mrhost, name, content):
    expected = exactly([{"id": 1, "paid": 1234.5}, {"id": 2, "paid": 0.5}])
    saved = mrhost.write(name, content).read_bytes()
    assert exactly(rows(mrhost, name, *AUTO)) == expected
    assert exactly(rows(mrhost, "-", *AUTO, "--spread", stdin=saved)) == expected


def test_a_folder_or_an_archive_may_mix_formats(mrhost):
    avro = io.BytesIO()
    schema = {"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}]}
    fastavro.writer(avro, schema, [{"id": 4}])
    files = {
        "day=1/a.csv": b"ID,x\n1,2\n",
        "day=1/b.jsonl.gz": gzip.compress(b'{"id":2,"x":0.5}'),
        "day=2/c.parquet": parquet([{"id": 3, "x": 1}]),
        "day=2/d.avro": avro.getvalue(),
    }
    with zipfile.ZipFile(mrhost.folder / "in.zip", "w") as archive:
        for name, content in files.items():
            archive.write(mrhost.write(f"in/{name}", content), name)
    expected = [(1, 2.0, 1), (2, 0.5, 1), (3, 1.0, 2), (4, None, 2)]
    for words in ["in"], ["in.zip"], ["in", "--jail"]:
        assert [
            (row["id"], row["x"], row["day"]) for row in rows(mrhost, *words, *AUTO)
        ] == expected
    mrhost.write("in/notes.txt", "Exported on Monday, by Ada\n")
    assert "in/notes.txt does not say how to read it" in error(mrhost, "identity", "in", *AUTO)


def test_json_has_nested_types(mrhost):
    records = [{"id": "7", "geo": {"x": 1}, "tags": []}, {"geo": {"y": "a"}, "tags": [1, 0.5]}]
    mrhost.write("in.jsonl", "\n".join(map(json.dumps, records)))
    assert rows(mrhost, "in.jsonl", *AUTO) == [
        {"id": "7", "geo": {"x": 1, "y": None}, "tags": []},
        {"id": None, "geo": {"x": None, "y": "a"}, "tags": [1.0, 0.5]},
    ]
    assert "is not a JSON object" in error(mrhost, "identity", "-", *AUTO, stdin=b"[1]")
    mrhost.write("in.jsonl", '{"id":1,"v":2}\n{"id":2,"v":{}}')
    assert 'no type holds the column "v"' in error(mrhost, "identity", "in.jsonl", *AUTO)
    assert rows(mrhost, "in.jsonl", *AUTO, "--columns", "id") == [{"id": 1}, {"id": 2}]


@pytest.mark.parametrize(
    ("name", "last", "expected"),
    [
        ("in.csv", "007,x", {"n": "007"}),
        ("in.csv", "1.5,x", {"n": 1.5}),
        ("in.jsonl", '{"n":"007"}', {"n": "007"}),
        ("in.jsonl", '{"it\'s":[1]}', {"n": None, "it's": [1]}),
    ],
)
def test_a_later_misfit_fails_with_a_schema_that_works(mrhost, name, last, expected):
    first = (
        f"n,s\n{f'1,{WIDE}{chr(10)}' * MANY}"
        if name == "in.csv"
        else f'{{"n":1,"s":"{WIDE}"}}\n' * MANY
    )
    mrhost.write(name, first + last)
    message = error(mrhost, "identity", name, *AUTO, *MAP_ONLY)
    assert f"{name}, byte {len(first)} does not fit" in message
    found = rows(mrhost, name, *advised(message))
    assert len(found) == MANY + 1
    assert expected.items() <= found[-1].items()


def advised(message):
    """The flag with the schema that ends an error."""
    return shlex.split(message[message.index("--input-schema") :])


@pytest.mark.parametrize("odd", ["unknown", "-", "#DIV/0!"])
def test_an_odd_value_among_numbers_fails_with_remedies_that_work(mrhost, odd):
    mrhost.write("in/a.csv", "id,n\n1,9\n2,10\n3,200\n")
    # Alone, this file would have a column of text.
    mrhost.write("in/b.csv", f"id,N\n4,{odd}\n")
    message = error(mrhost, "identity", "in", *AUTO, *MAP_ONLY)
    assert f'in/b.csv, byte 5 does not fit the schema: column n is "{odd}"' in message
    assert f"--csv-null '{odd}'" in message and "--skip-bad-records" in message
    for flags, expected in [
        (advised(message), ["9", "10", "200", odd]),
        ([*AUTO, "--csv-null", odd], [9, 10, 200, None]),
        ([*AUTO, "--skip-bad-records", 1], [9, 10, 200]),
    ]:
        assert [row["n"] for row in rows(mrhost, "in", *flags)] == expected


def test_the_advised_schema_holds_the_odd_values_of_every_column(mrhost):
    days = "".join(f"2024-03-0{n},{n}.5\n" for n in range(1, 7))
    mrhost.write("in.csv", f"day,weight\n,kg\n{days}Total,24\n")
    message = error(mrhost, "identity", "in.csv", *AUTO, *MAP_ONLY)
    assert 'column weight is "kg"' in message
    assert rows(mrhost, "in.csv", *advised(message))[-1] == {"day": "Total", "weight": "24"}
    kept = rows(mrhost, "in.csv", *AUTO, "--skip-bad-records", 2)
    assert (len(kept), kept[0]) == (6, {"day": date(2024, 3, 1), "weight": 1.5})


def test_a_string_among_the_numbers_of_json_fails(mrhost):
    mrhost.write("in.jsonl", "\n".join(json.dumps({"n": n}) for n in [9, 10, "n/a", 200]))
    message = error(mrhost, "identity", "in.jsonl", *AUTO, *MAP_ONLY)
    assert "column n is a string" in message
    assert [row["n"] for row in rows(mrhost, "in.jsonl", *advised(message))][1:3] == ["10", "n/a"]


@pytest.mark.parametrize("codes", [["007"], ["12E3"], ["A1", "B2", "C3"]])
def test_a_column_of_codes_stays_text(mrhost, codes):
    values = [*map(str, range(100, 120)), *codes]
    mrhost.write("in.csv", "".join(f"{value},x\n" for value in ["code", *values]))
    assert [row["code"] for row in rows(mrhost, "in.csv", *AUTO)] == values


def test_files_that_state_their_types_need_no_flag(mrhost):
    table = [{"id": 1, "day": date(2024, 3, 1)}]
    mrhost.write("in/000000_0", parquet(table))
    with pa.ipc.new_file(mrhost.folder / "in.feather", pa.Table.from_pylist(table).schema) as file:
        file.write_table(pa.Table.from_pylist(table))
    assert rows(mrhost, "in") == rows(mrhost, "in.feather") == table
    assert rows(mrhost, "-", "--spread", stdin=parquet(table)) == table
    assert rows(mrhost, "in", "--columns", "day") == [{"day": date(2024, 3, 1)}]
    # Text stays lines, whatever its name.
    for name in "a.csv", "a.jsonl", "a.parquet":
        assert printed(mrhost, "identity", mrhost.write(name, "id\n1\n")) == ["0\tid", "3\t1"]


def test_columns_works_with_any_format_and_schema(mrhost):
    mrhost.write("in.csv", "a,b,c\n1,2,3\n")
    chosen = ["in.csv", "--columns", "c,a"]
    for flags, expected in [
        ([], [3, 1]),
        (["--input-format", "csv"], [3, 1]),
        (["--input-schema", "auto"], ["3", "1"]),
        (["--input-schema", "a:text,b:int,c:int"], [3, "1"]),
    ]:
        (row,) = rows(mrhost, *chosen, *flags)
        assert list(row.items()) == list(zip("ca", expected, strict=True))
    headless = ["in.csv", "--csv-no-header", "--csv-skip-rows", 1]
    assert rows(mrhost, *headless, "--columns", "column3") == [{"column3": 3}]
    assert rows(mrhost, *headless, "--columns", "y", "--input-schema", "x:int,y:int") == [{"y": 2}]
    assert "it has: a,b,c" in error(mrhost, "identity", "in.csv", "--columns", "d")


@pytest.mark.parametrize("values", [[None, "a", None, "", None, None], [None, 1, None, 2, None]])
def test_a_null_alone_on_its_line_is_a_blank_line(mrhost, values):
    mrhost.write("in.parquet", parquet([{"v": value} for value in values]))
    mrhost.run("identity", "in.parquet", "--output-rows", "-o", "out.csv")
    lines = ["v", *({None: "", "": '""'}.get(value, str(value)) for value in values)]
    assert (mrhost.folder / "out.csv").read_bytes().decode() == "\r\n".join([*lines, ""])
    assert [row["v"] for row in rows(mrhost, "out.csv", *AUTO)] == values
    for flags in ["--input-format", "csv"], ["--input-schema", "auto"]:
        assert len(printed(mrhost, "identity", "out.csv", *flags)) == len(values)
    query = f"from read_csv('{mrhost.folder}/out.csv', allow_quoted_nulls = false)"
    assert [value for (value,) in duckdb.sql(query).fetchall()] == values
