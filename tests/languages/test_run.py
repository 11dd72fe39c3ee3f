"""`mrhost.run`: its inputs, flags, result and errors. tests/install runs it from a wheel."""

import gc
import os
import pickle
import pty
import random
import signal
import subprocess
import sys
import textwrap
import tracemalloc
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pandas
import polars
import pyarrow
import pytest
from mrhost import Job, JobError, Row, run
from server import Server, wait_until
from support import example


@pytest.fixture(autouse=True)
def words(driving):
    Path("words.txt").write_text("b a\nb\n")


class Count(Job):
    def map(self, offset, line):
        for word in line.split():
            self.increment("words", "seen")
            self.write_named("lengths", None, {"length": len(word)})
            yield word, int(self.config.get("weight", 1))

    def reduce(self, word, counts):
        yield None, {"word": word, "count": sum(counts)}


class Total(Job):
    def reduce(self, key, rows):
        yield "all", sum(row["count"] for row in rows)


COUNTS = [{"word": "a", "count": 1}, {"word": "b", "count": 2}]


def copied(table, **flags):
    return run(None, table, reducers=0, output_rows=True, **flags)


def test_a_result_has_rows_tables_counters_and_a_report():
    result = run(Count, "words.txt")
    assert [dict(row) for row in result] == COUNTS and dict(list(result)) == {"a": 1, "b": 2}
    assert result.to_arrow().to_pylist() == result.to_polars().to_dicts() == COUNTS
    assert result.to_pandas().to_dict("records") == COUNTS
    assert (len(result), result.columns) == (2, ["word", "count"])
    assert (result.counters["words"], result.report["status"]) == ({"seen": 3}, "succeeded")
    assert (list(result.named("lengths")), list(result.named("other"))) == ([(1,)] * 3, [])
    assert repr(result) == "word  count\na     1\nb     2\n(2 rows, 2 columns)"


def test_a_job_is_steps_a_path_or_a_job_file_and_a_role_may_be_a_class():
    class Ones(Job):
        def map(self, offset, line):
            yield "all", {"count": 1}

    assert list(run([Count, Total], Path("words.txt"))) == [("all", 3)]
    assert list(run(Ones, ["words.txt", "words.txt"], reducer=Total)) == [("all", 4)]
    assert list(run(example("wc"), "words.txt")) == [("a", 1), ("b", 2)]
    Path("job.toml").write_text(f'mapper = "{example("wc")}"\ninput = "words.txt"\noutput = "out"')
    assert run("job.toml").output == str(Path("out").absolute())
    assert Path("out/part-r-00000").read_text() == "a\t1\nb\t2\n"


def test_a_keyword_is_a_flag():
    Path("tail.txt").write_text("!")

    class Stamp(Job):
        def map(self, offset, line):
            yield (offset, self.config["on"] + Path("tail.txt").read_text()), date.today()

    flags = dict(file=[Path("tail.txt")], now=date(2024, 3, 1), timeout=timedelta(minutes=9))
    flags |= dict(sort_by=["1:desc", 2], output_schema={"at": "int", "on": "text", "day": "date"})
    result = run(Stamp, "words.txt", config={"on": True}, limit=None, jail=True, **flags)
    assert list(result) == [Row(at=at, on="true!", day=date(2024, 3, 1)) for at in (4, 0)]
    assert result.columns == ["at", "on", "day"]
    for flags, message in [
        ({"thread": 2}, "thread is not a setting"),
        ({"limit": [1, 2]}, "one value"),
    ]:
        with pytest.raises(JobError, match=message) as caught:
            run(None, "words.txt", **flags)
        assert caught.value.kind == "usage"


def test_finished_steps_are_resumed():
    runs = [run([Count, Total], "words.txt", resume=True) for _ in range(2)]
    assert [result.report["steps"][0]["reused"] for result in runs] == [False, True]


@pytest.mark.parametrize("output", ["counts.parquet", "counts.csv.gz"])
def test_an_output_of_the_callers_stays_and_is_read_back(output):
    class Plain(Count):
        def map(self, offset, line):
            yield from ((word, 1) for word in line.split())

    result = run(Plain, "words.txt", output=output)
    assert result.to_arrow().to_pylist() == COUNTS
    del result
    assert Path(output).is_file()


def test_an_output_is_read_back_whole_or_not_at_all():
    for flags in {"output": "folder"}, {"output": "out.txt"}, {"output_format": "text"}:
        result = run(example("wc"), "words.txt", **flags)
        with pytest.raises(ValueError, match="no columns to read back"):
            list(result)
    result = run(example("wc"), "words.txt", output="out.csv", output_separator=" ")
    assert list(result) == [("a", 1), ("b", 2)]


def test_temporary_files_go_with_the_result_and_its_tables_stay_whole():
    os.mkdir("temp")
    table = run(Count, "words.txt", temp_dir="temp").to_arrow()
    with pytest.raises(JobError):
        run(Count, "missing.txt", temp_dir="temp")
    gc.collect()
    assert (os.listdir("temp"), table.to_pylist()) == ([], COUNTS)


def test_a_table_of_any_library_is_an_input():
    table = pyarrow.table({"id": [2**60 + 1, None], "name": ["a", None], "day": [date.min, None]})
    frame = polars.from_arrow(table)
    indexed = table.to_pandas(types_mapper=pandas.ArrowDtype).set_index("id")
    result = copied([table, table.to_reader(), frame, frame.lazy(), indexed, copied(table)])
    assert result.to_arrow().to_pylist() == table.to_pylist() * 6
    assert result.to_pandas()["id"][0] == 2**60 + 1


def test_a_dict_names_the_sides_of_a_join():
    class Spending(Job):
        inputs = ("orders", "items")

        def map_orders(self, _, order: Row):
            yield order.id, order.customer

        def map_items(self, _, item: Row):
            yield item.order_id, item.cents

        def reduce(self, key, orders, items):
            yield orders[0], sum(items)

    Path("orders.csv").write_text("id,customer\n1,ada\n")
    items = polars.DataFrame({"order_id": [1, 1], "cents": [2, 3]})
    assert list(run(Spending, {"orders": "orders.csv", "items": [items, items]})) == [("ada", 10)]


def test_rows_are_read_as_pyarrow_reads_them():
    rng = random.Random(1)

    def maybe(make):
        return None if rng.random() < 0.2 else make()

    def some(make):
        return [maybe(make) for _ in range(rng.randrange(3))]

    def moment():
        return datetime.min + timedelta(microseconds=rng.randrange(3 * 10**17))

    scalars = [
        (pyarrow.int64(), lambda: rng.randrange(-(2**63), 2**63)),
        (pyarrow.float64(), rng.random),
        (pyarrow.bool_(), lambda: rng.random() < 0.5),
        (pyarrow.string(), lambda: "é😀\0"[: rng.randrange(4)]),
        (pyarrow.binary(), lambda: rng.randbytes(rng.randrange(3))),
        (pyarrow.date32(), lambda: moment().date()),
        (pyarrow.timestamp("us"), moment),
        (pyarrow.timestamp("us", "UTC"), lambda: moment().replace(tzinfo=UTC)),
        (pyarrow.decimal128(38, 3), lambda: Decimal(f"{rng.randrange(-(10**37), 10**37)}E-3")),
        (pyarrow.null(), lambda: None),
    ]
    kinds = [*scalars]
    for kind, make in scalars[:-1]:
        inner = pyarrow.struct({"a": kind, "b": pyarrow.list_(kind)})
        kinds += [
            (pyarrow.list_(inner), lambda m=make: some(lambda: {"a": maybe(m), "b": some(m)})),
            (pyarrow.map_(pyarrow.int64(), kind), lambda m=make: list(enumerate(some(m)))),
        ]
    columns = [pyarrow.array([maybe(make) for _ in range(101)], kind) for kind, make in kinds]
    table = pyarrow.table(columns, names=[f"c{number}" for number in range(len(columns))])
    assert [dict(row) for row in copied(table)] == table.to_pylist(maps_as_pydicts="strict")


def test_iteration_holds_one_batch_at_a_time():
    result = copied(pyarrow.table({"text": ["x" * 10_000] * 6_000}))
    tracemalloc.start()
    try:
        assert sum(len(row.text) for row in result) == 60_000_000
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


def python(script, **options):
    return subprocess.Popen([sys.executable, "-c", textwrap.dedent(script)], **options)


def test_no_library_needs_another():
    script = """
        import sys
        sys.modules["pyarrow"] = None
        import mrhost, pandas
        times = pandas.to_datetime(["2024-03-01", None])
        frame = pandas.DataFrame({"n": pandas.array([2**60 + 1, None]), "at": times, "x": 0.5})
        result = mrhost.run(None, frame, reducers=0, output_rows=True)
        assert result.to_pandas().astype(frame.dtypes).equals(frame), result.to_pandas()
        assert result.to_polars()["n"].to_list() == [2**60 + 1, None]
        try:
            result.to_arrow()
        except ImportError as error:
            print(error)
    """
    printed = python(script, stdout=subprocess.PIPE).communicate()[0]
    assert printed == b"to_arrow() needs pyarrow: pip install pyarrow\n"


def test_an_empty_result_is_an_empty_table():
    Path("empty.txt").touch()
    result = run(Count, "empty.txt")
    tables = result, result.to_arrow(), result.to_pandas(), result.to_polars()
    assert ([*map(len, tables)], repr(result)) == ([0] * 4, "(0 rows, 0 columns)")


def test_text_in_a_preview_stays_text():
    result = copied(pyarrow.table({"<b>": ["<script>\x1b[2J&"] * 11}))
    html = result._repr_html_()
    assert "<th>&lt;b&gt;</th>" in html and html.count(r"<td>&lt;script&gt;\x1b[2J&amp;</td>") == 10
    assert "\x1b" not in repr(result)


def divide(number):
    return 6 // number


class Divide(Job):
    def map(self, position, row):
        print("at", position)
        yield None, divide(row.n if isinstance(row, Row) else int(row))


def check_failure(error):
    assert (error.kind, error.path, error.offset, error.record) == ("guest", "n.txt", 2, "0")
    line = divide.__code__.co_firstlineno + 1
    assert f'File "{__file__}", line {line}, in divide\n    return 6 // number\n' in error.cause
    assert error.cause.count("File ") == 2 and "ZeroDivisionError" in str(error)


def test_a_failure_has_its_place_its_record_and_the_jobs_own_lines(capsys):
    Path("n.txt").write_text("3\n0\n")
    with pytest.raises(JobError) as caught:
        run(Divide, "n.txt")
    check_failure(pickle.loads(pickle.dumps(caught.value)))
    assert "mapper 0: at 2" in capsys.readouterr().err
    with pytest.raises(JobError, match="failed on <DataFrame>, row 1") as caught:
        run(Divide, polars.DataFrame({"n": [3, 0]}), quiet=True)
    assert (caught.value.path, caught.value.row, capsys.readouterr().err) == ("<DataFrame>", 1, "")
    result = run(Divide, "n.txt", skip_bad_records=1, quiet=True)
    assert Path(result.output, "_skipped").read_text() == "n.txt\t2\t0\n"
    assert "bad records set aside" in capsys.readouterr().err
    run(Divide, "n.txt", skip_bad_records=1, output="n.csv", quiet=True)
    assert f"set aside in {Path('_n.csv.skipped').absolute()}: 1" in capsys.readouterr().err


def test_a_server_gives_the_same_result_and_failure(mrhost, monkeypatch):
    Path("n.txt").write_text("3\n0\n")
    server = Server(mrhost)
    (server.state / "compiled").mkdir(parents=True)
    (server.state / "compiled/ana").symlink_to(mrhost.cache_dir)
    monkeypatch.setenv("MRHOST_TOKEN", server.token("ana"))
    with server:
        result = run(Divide, polars.DataFrame({"n": [3, 2]}), server=server.url)
        with pytest.raises(JobError) as caught:
            run(Divide, "n.txt", server=server.url, name="Fails")
        assert [job["name"] for job in server.get("/v1/jobs")["items"]] == ["Fails", "Divide"]
    assert (list(result), result.counters["mrhost"]["MAP_INPUT_RECORDS"]) == ([(2,), (3,)], 2)
    check_failure(caught.value)


SPINNING = """
    import mrhost
    class Spin(mrhost.Job):
        def map(self, offset, line):
            print("spinning")
            while True: pass
    mrhost.run(Spin, "words.txt", output="out/spun", report="report.json")
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_job_stops_with_its_caller(number):
    with python(SPINNING, stderr=subprocess.PIPE, env={**os.environ, "TMPDIR": "."}) as caller:
        assert any(b"spinning" in line for line in caller.stderr)
        caller.send_signal(number)
        assert (b"KeyboardInterrupt" in caller.stderr.read()) == (number == signal.SIGINT)
    report = Path("report.json")
    wait_until(lambda: report.exists() and '"interrupted"' in report.read_text())
    assert not list(Path().glob("out/*"))


def test_a_terminal_shows_progress_and_is_left_clean():
    ours, theirs = pty.openpty()
    assert python('import mrhost; mrhost.run(None, "words.txt")', stderr=theirs).wait() == 0
    shown = os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)
    assert b"\rmap [" in shown and shown.endswith(b"\r\x1b[K")
