"""`mrhost.testing.run_job`, which runs a whole job in the binary."""

import importlib
import runpy
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from mrhost import Job, JobError, Row
from mrhost.testing import run_job
from toolchains import code_in

JOBS = Path(__file__).parent / "jobs"
pytestmark = pytest.mark.usefixtures("driving")


def test_a_whole_job_runs_with_its_defaults():
    class Sizes(Job):
        def defaults(self):
            return {"group-by": "1", "sort-by": "1,2:desc"}

        def map(self, position, row):
            yield (row.land, row.size), row.name

        def reduce(self, land, names):
            yield land, list(names)

    rows = [
        Row(land=a, size=b, name=c) for a, b, c in [("b", 1, "x"), ("b", 2, "y"), (None, 0, "z")]
    ]
    assert run_job(Sizes, rows).pairs == [(None, ["z"]), ("b", ["y", "x"])]
    assert run_job(Sizes, rows, flags={"reducers": 0}).pairs[0] == (("b", 1), "x")


def test_a_combiner_and_a_partitioner_take_part():
    class Parts(Job):
        def combine(self, key, values):
            yield key, sum(values)

        def partition(self, key, partitions):
            return key % partitions

        def reduce(self, key, values):
            yield key, (self.task_index, list(values))

    output = run_job(Parts, [(1, 5), (2, 1), (1, 5)], flags={"reducers": 2})
    assert output.pairs == [(2, (0, [1])), (1, (1, [10]))]


def test_steps_have_their_loops_named_outputs_and_counters():
    steps = runpy.run_path(str(JOBS / "python-steps/job.py"))["steps"]
    output = run_job(steps, iter(["a 30", "b 3", "a 10", "c 12"]))
    printed = "".join(f"{key}\t{value}\n" for key, value in output.pairs)
    assert printed == (JOBS / "steps-output.txt").read_text()
    assert sorted(output.named["Halve-halved"]) == [("a", 1), ("a", 2), ("a", 3), ("c", 1)]
    assert output.counters == {"numbers": {"halved": 4}}


def test_a_job_sees_the_input_that_the_test_describes_and_the_folders_files():
    class Where(Job):
        def read(self, file):
            yield file.name, file.read()

        def map(self, name, content):
            self.status("mapped")
            side = Path("side.txt").read_text() + Path(self.config["other"]).read_text()
            yield name, (content, self.input_path, self.input_name, side)

    Path("side.txt").write_text("1")
    Path("other.txt").write_text("2")
    options = dict(config={"other": "other.txt"}, input_path="/logs/a.gz", input_name="logs")
    output = run_job(Where, b"\xff", **options)
    assert output.pairs == [("/logs/a.gz", (b"\xff", "/logs/a.gz", "logs", "12"))]
    assert output.status == "mapped"
    assert run_job(Where, [("k", "two\nlines")], **options).pairs[0][1][0] == "two\nlines"


def test_a_join_takes_records_for_each_side():
    @dataclass
    class Item:
        order: int
        cents: int

    class Spending(Job):
        inputs = ("orders", "items")

        def map_orders(self, _, order: Row):
            yield order.id, order.customer

        def map_items(self, _, item: Item):
            yield item.order, item.cents

        def reduce(self, key, orders, items):
            yield orders[0], sum(items)

    orders = [Row(id=1, customer="ada")]
    assert run_job(Spending, {"orders": orders, "items": [Row(order=1, cents=2)]}).pairs == [
        ("ada", 2)
    ]
    assert run_job(Spending, {"orders": orders, "items": []}).pairs == [("ada", 0)]


def test_a_test_cannot_pass_on_a_package_that_the_job_would_lack(monkeypatch, tmp_path):
    text = "import mrhost, iniconfig\nclass Same(mrhost.Job):\n def map(self, a, b): yield a, b\n"
    Path("undeclared.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(JobError, match=r"""(?s)"undeclared.py", line 1.*No module named 'ini"""):
        run_job(importlib.import_module("undeclared").Same, ["a"])


def test_the_manuals_test_of_a_whole_job_passes_in_a_new_project(mrhost):
    blocks = code_in("python.md", "python")
    mrhost("new", "project", "--lang", "python")
    for name, mark in ("job.py", "class Orders(Job)"), ("test_job.py", "run_job(Orders"):
        mrhost.write(f"project/{name}", next(block for block in blocks if mark in block))
    command = [sys.executable, "-E", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd="project", capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
