"""A Python mapper says what it takes, by the annotation of its value."""

import json
import textwrap
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

HEAD = """\
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import TYPE_CHECKING
from mrhost import Job, Row
if TYPE_CHECKING:
    from nowhere import Offset
"""
FUTURE = "from __future__ import annotations\n"
ORDERS = "id,zip,paid,day\n1,007,12.50,2024-03-01\n2,12345,8,\n"
ORDER = """
    class Land(Enum):
        DE = "de"

    @dataclass
    class Item:
        sku: str
        count: int = 1

    @dataclass
    class Order:
        id: str
        paid: Decimal
        day: date | None
        land: Land = Land.DE
        items: list[Item] = field(default_factory=list)
"""


@pytest.fixture
def seen(mrhost):
    """Gives what a mapper gets, as Python prints it."""

    def seen(annotation, *words, classes="", body="", future="", code=0):
        method = f"def map(self, _: Offset, row{annotation}):\n        yield None, repr(row)"
        job = f"class Test(Job):\n    {method}\n{textwrap.indent(textwrap.dedent(body), '    ')}"
        mrhost.write("job.py", future + HEAD + textwrap.dedent(classes) + job)
        outcome = mrhost.run("job.py", *words, "--reducers", 0, code=code)
        return outcome.stderr if code else outcome.stdout.decode().splitlines()

    mrhost.write("orders.csv", ORDERS)
    return seen


@pytest.mark.parametrize(("annotation", "future"), [(": Row", ""), (": Row | None", FUTURE)])
def test_a_row_has_the_inferred_types(seen, annotation, future):
    assert seen(annotation, "orders.csv", future=future) == [
        "Row(id=1, zip='007', paid=12.5, day=datetime.date(2024, 3, 1))",
        "Row(id=2, zip='12345', paid=8.0, day=None)",
    ]


def test_flags_win_over_the_annotation(seen):
    assert seen(": Row", "orders.csv", "--input-schema", "id:text")[0] == "Row(id='1')"
    assert seen(": Row", "orders.csv", "--columns", "paid", "--jail")[0] == "Row(paid=12.5)"
    assert seen(": Row", "orders.csv", "--input-format", "text")[0] == "'id,zip,paid,day'"
    assert seen(": Row", "orders.csv", "--csv-null", "2")[1].startswith("Row(id=None")


@pytest.mark.parametrize("future", ["", FUTURE])
def test_a_dataclass_gives_the_columns_and_their_types(mrhost, seen, future):
    record = {"id": 3, "paid": 0.125, "day": None, "items": [{"sku": "a"}], "other": {}}
    mrhost.write("more.jsonl", json.dumps(record))
    first, _, last = seen(": Order", "orders.csv", "more.jsonl", classes=ORDER, future=future)
    land = "land=<Land.DE: 'de'>"
    day = "day=datetime.date(2024, 3, 1)"
    assert first == f"Order(id='1', paid=Decimal('12.500'), {day}, {land}, items=[])"
    items = "items=[Item(sku='a', count=1)]"
    assert last == f"Order(id='3', paid=Decimal('0.125'), day=None, {land}, {items})"


def test_a_null_stays_null_in_a_schema_that_the_user_gives(seen):
    classes = "@dataclass\nclass Order:\n    day: date = date.min\n"
    assert seen(": Order", "orders.csv", classes=classes)[1] == f"Order(day={date.min!r})"
    given = ["--input-format", "csv", "--input-schema", "day:date?"]
    assert seen(": Order", "orders.csv", *given, classes=classes)[1] == "Order(day=None)"
    required = classes.replace(" = date.min", "")
    assert "`T | None`" in seen(": Order", "orders.csv", classes=required, code=1)


def test_a_name_that_no_field_can_have_is_read_from_a_row(mrhost, seen):
    mrhost.write("saved.csv", "Order ID,paid\n1,2\n")
    classes = "@dataclass\nclass Order:\n    order_id: int\n"
    assert 'row["Order ID"]' in seen(": Order", "saved.csv", classes=classes, code=1)


def test_without_an_annotation_only_typed_files_are_rows(mrhost, seen):
    pq.write_table(pa.table({"id": [7]}), mrhost.folder / "orders.parquet")
    assert seen("", "orders.csv")[0] == "'id,zip,paid,day'"
    assert seen("", "orders.parquet") == ["Row(id=7)"]
    assert seen("", "orders.parquet", "--input-format", "parquet") == ["""'{"id":7}'"""]


def test_the_annotation_lapses_for_the_jobs_own_reader(seen):
    reader = "def read(self, file):\n    yield 0, {'id': 'own'}"
    classes = "@dataclass\nclass Order:\n    id: str\n"
    assert seen(": Order", "orders.csv", classes=classes, body=reader) == ["Order(id='own')"]


def test_a_driver_sets_the_format_the_schema_and_the_columns(mrhost, seen):
    mrhost.write("orders", ORDERS)
    flags = {"input-format": "csv", "input-schema": "infer", "columns": ["zip", "id"]}
    body = f"def defaults(self):\n    return {flags}"
    assert seen("", "orders", body=body)[0] == "Row(zip='007', id=1)"
    assert seen("", "orders", "--input-schema", "paid:text", body=body)[0] == "Row(paid='12.50')"


@pytest.mark.parametrize("use", ["order.paid", "order['paid']", "a, b = order"])
def test_using_a_line_as_a_row_names_the_annotation(mrhost, use):
    mrhost.write("job.py", f"{HEAD}class Test(Job):\n    def map(self, _, order):\n        {use}")
    stderr = mrhost.run("job.py", mrhost.write("orders.csv", ORDERS), code=1).stderr
    assert "row: Row" in stderr


def test_tasks_that_write_different_columns_share_one_header(mrhost):
    mrhost.write("job.py", f"{HEAD}class A(Job):\n    def map(s, _, name): yield None, {{name: 1}}")
    mrhost.write("in/1", "a\n"), mrhost.write("in/2", "b\n")
    mrhost.run("job.py", "in", "--reducers", 0, "-o", "out.csv")
    assert (mrhost.folder / "out.csv").read_bytes() == b"a,b\r\n1,\r\n,1\r\n"


def test_each_input_of_a_join_has_its_own_format_and_types(mrhost):
    job = """
        @dataclass
        class Item:
            order_id: int
            price: Decimal

        class Spending(Job):
            inputs = ["orders", "items"]

            def map_orders(self, _, order: Row):
                yield order.id, order.zip

            def map_items(self, _, item: Item):
                yield item.order_id, item.price

            def reduce(self, key, zips, prices):
                yield zips[0], sum(prices, Decimal(0))
    """
    mrhost.write("job.py", HEAD + textwrap.dedent(job))
    mrhost.write("orders.csv", ORDERS)
    mrhost.write("items.jsonl", '{"order_id":1,"price":0.1}\n{"order_id":1,"price":0.2}')
    mrhost.run("job.py", "orders=orders.csv", "items=items.jsonl", "-o", "out.txt")
    assert (mrhost.folder / "out.txt").read_text().split() in (
        ["007", "0.3", "12345", "0"],
        ["007", "0.3", "12345", "0.0"],
    )
