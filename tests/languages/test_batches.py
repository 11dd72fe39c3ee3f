"""`map_batch`, and groups as frames or arrays."""

import math
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from languages.features import rows_in, write_job
from server import Server

HEADS = {
    "arrays": "import numpy as np\nTable = dict[str, np.ndarray]",
    "frame": "import pandas as pd\nTable = pd.DataFrame",
}
BOTH = pytest.mark.parametrize("form", HEADS)


def run(mrhost, form, methods, table, *flags, **options):
    """Runs a job with these methods, in which `Table` is the annotation for `form`."""
    head = f"{HEADS.get(form, '')}\nfrom mrhost import Job\n"
    mrhost.write("job.py", f"{head}class Batches(Job):{methods}")
    pq.write_table(pa.table(table), mrhost.folder / "in.parquet")
    inputs = () if "--input" in flags else ("in.parquet",)
    return mrhost.run("job.py", *inputs, *flags, **options)


def lines_of(outcome):
    return outcome.stdout.decode().splitlines()


EVERY_TYPE = {
    "number": [2**62 + 1, None, -3],
    "whole": [2**53 + 1, 0, -(2**63)],
    "real": [0.1, None, math.inf],
    "truth": [True, None, False],
    "text": ["é\0", None, ""],
    "blob": [b"\xff\0", None, b""],
    "day": [date(1, 1, 1), None, date(9999, 12, 31)],
    "time": [datetime(1, 1, 1), None, datetime(9999, 12, 31, 1, 2, 3, 999_999)],
    "instant": [datetime(2024, 3, 1, tzinfo=timezone.utc), None, None],
    "money": [Decimal("12345678901234567890.01"), None, Decimal("-0.50")],
    "items": [[1, None], None, []],
    "place": [{"city": "Oslo"}, None, {"city": None}],
}


@BOTH
def test_every_type_keeps_its_values_through_a_batch_and_a_group(mrhost, form):
    methods = """
    def map_batch(self, rows: Table):
        assert rows["number"].dtype.kind == "i" and rows["whole"].dtype == "int64"
        yield "all", rows
    def reduce(self, key, rows: Table):
        assert rows["number"].dtype.kind == "i" and len(rows["real"]) == 3
        if isinstance(rows, dict):
            for place in range(3):
                yield None, {name: column[place] for name, column in rows.items()}
        else:
            yield None, rows
"""
    run(mrhost, form, methods, EVERY_TYPE, "-o", "out.parquet")
    assert rows_in(mrhost.folder / "out.parquet") == pa.table(EVERY_TYPE).to_pylist()


@BOTH
def test_columns_are_keys_and_values(mrhost, form):
    methods = """
    def defaults(self):
        return {"reducer": "sum"}
    def map_batch(self, rows: Table):
        self.increment("test", "batches")
        yield (rows["n"] % 2, "x"), (rows["n"] * 10**6, 1)
        yield (2, "x"), (rows["n"].sum(), 0)
"""
    numbers = range(300_000)
    report = ("--report", "report.json")
    found = run(mrhost, form, methods, {"n": numbers}, *report)
    totals = [f"{odd}\tx\t{sum(numbers[odd::2]) * 10**6}\t150000" for odd in (0, 1)]
    assert lines_of(found) == [*totals, f"2\tx\t{sum(numbers)}\t0"]
    flags = "job.py", "in.parquet", "-o", "out", "--overwrite", "--threads"
    counts = [mrhost.report(*flags, threads)["counters"]["test"]["batches"] for threads in (1, 2)]
    assert counts[0] == counts[1] <= 4


def test_a_batch_without_an_annotation_is_a_dict_of_arrays(mrhost):
    methods = """
    def map_batch(self, rows):
        yield None, {"twice": rows["n"] * 2, "name": [f"n{n}" for n in rows["n"]], "one": 1}
"""
    found = run(mrhost, None, methods, {"n": [1, 2]}, "--output-format", "csv")
    assert lines_of(found) == ["twice,name,one", "2,n1,1", "4,n2,1"]


FAILS = """
    def map_batch(self, rows):
        yield None, {"n": rows["n"]}
        if np.isin(rows["n"], [77, 78, 4000]).any():
            raise ValueError("unlucky")
"""


def test_a_failing_row_is_named(mrhost):
    error = run(mrhost, "arrays", FAILS, {"n": range(5000)}, code=1).stderr
    assert "in.parquet, row 77\n" in error and "record: 77\n" in error and "unlucky" in error


def test_only_the_failing_rows_are_set_aside(mrhost):
    flags = "--skip-bad-records", 3, "--output", "out", "--output-format", "parquet"
    run(mrhost, "arrays", FAILS, {"n": range(5000)}, *flags)
    kept = [row["n"] for part in mrhost.folder.glob("out/part-*") for row in rows_in(part)]
    assert kept == [n for n in range(5000) if n not in (77, 78, 4000)]
    skipped = "".join(path.read_text() for path in mrhost.folder.glob("out/_skipped"))
    assert len(skipped.splitlines()) == 3 and "4000" in skipped


def test_a_group_is_whole_or_names_its_key(mrhost):
    methods = """
    def map_batch(self, rows):
        yield "small", np.arange(3)
        for _ in range(rows["n"][0]):
            yield "large", np.full(100_000, 2**40)
    def reduce(self, key, rows: Table):
        yield key, len(rows["value"])
"""
    assert lines_of(run(mrhost, "arrays", methods, {"n": [5]})) == ["large\t500000", "small\t3"]
    methods = methods.replace("np.full(100_000, 2**40)", "['x' * 1000] * 2000")
    methods = methods.replace("np.arange(3)", "['x']")
    error = run(mrhost, "arrays", methods, {"n": [60]}, "--guest-memory", "100M", code=None).stderr
    assert "key:    large" in error and "--guest-memory" in error


@BOTH
@pytest.mark.parametrize("last", [": Table", ""])
def test_the_sides_of_a_join_can_be_tables(mrhost, form, last):
    shown = "right['value'].tolist()" if last else "list(right)"
    methods = f"""
    inputs = ["left", "right"]
    def map_left(self, rows: Table):
        yield rows["n"], {{"half": rows["n"] / 2}}
    def map_right(self, rows: Table):
        yield rows["n"] // 2 + 1, rows["n"]
    def reduce(self, key, left: Table, right{last}):
        yield key, f"{{left['half'].tolist()}} {{{shown}}}"
"""
    inputs = "--input", "left=in.parquet", "--input", "right=in.parquet"
    found = run(mrhost, form, methods, {"n": [0, 1]}, *inputs)
    assert lines_of(found) == ["0\t[0.0] []", "1\t[0.5] [0, 1]"]


@pytest.mark.parametrize(
    ("form", "pair", "message"),
    [
        ("arrays", 'rows["n"], np.arange(7)', "give a key and a value for each row"),
        ("arrays", 'None, {"a": [1, "x"]}', "the value's column 'a' is str, but was int"),
        ("frame", 'rows["n"], rows.sort_values("n")', "different indexes"),
    ],
)
def test_columns_that_do_not_belong_together_fail(mrhost, form, pair, message):
    methods = f"\n    def map_batch(self, rows: Table): yield {pair}\n"
    assert message in run(mrhost, form, methods, {"n": [2, 1]}, code=1).stderr


def test_a_group_is_a_frame_of_its_own(mrhost):
    methods = """
    def map_batch(self, rows: Table):
        yield rows["n"] % 2, rows
    def reduce(self, odd, rows: Table):
        rows.loc[0, "n"] = 9
        rows["odd"] = odd
        yield None, rows.groupby("odd").sum()
"""
    found = run(mrhost, "frame", methods, {"n": range(6)}, "--output-format", "csv")
    assert lines_of(found) == ["odd,n", "0,15", "1,17"]


def test_the_features_example_equals_a_native_script(mrhost):
    expected = write_job(mrhost.folder)
    job = "job.py", "orders.parquet", "-o"
    mrhost.run(*job, "here.parquet")
    mrhost.run(*job, "jailed.parquet", "--jail")
    server = Server(mrhost)
    # The server shares the compiled code, to save time.
    (server.state / "compiled").mkdir(parents=True)
    (server.state / "compiled/ana").symlink_to(mrhost.cache_dir)
    with server:
        server.cli("submit", *job, "served.parquet")
    for name in "here", "jailed", "served":
        assert rows_in(mrhost.folder / f"{name}.parquet") == expected
