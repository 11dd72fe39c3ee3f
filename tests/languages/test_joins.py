"""Named inputs and joins, in each SDK."""

import random
import sys
from collections import defaultdict
from pathlib import Path

import duckdb
import pytest
from server import Server
from support import ROOT, parts
from toolchains import call, code_in

JOBS = Path(__file__).parent / "jobs"
SIDES = ["counts", "words", "line_items"]
# In another order than the job's, which is the one that counts.
INPUTS = [word for side in reversed(SIDES) for word in ("--input", f"{side}={side}.txt")]


def write_sides(mrhost, seed, rows):
    """Keys 1, 2 and 3 each outgrow a batch in one input. Gives the lines that Meet must write."""
    rng = random.Random(seed)
    groups = defaultdict(lambda: ([], [], []))
    for place, side in enumerate(SIDES):
        keys = [rng.choice([place + 1, rng.randrange(rows // 3)]) for _ in range(rows)]
        pairs = [(key, rng.randrange(1000)) for key in keys]
        mrhost.write(f"{side}.txt", "".join(f"{key} {value}\n" for key, value in pairs))
        for key, value in pairs:
            groups[key][place].append(value)
    lines = []
    for key, (counts, words, items) in sorted(groups.items()):
        digest = 0
        for cents in items:
            digest = (digest * 31 + cents) % 1_000_003
        fields = key, sum(counts), "".join(map(str, words)), str(bool(items)).lower(), digest
        lines.append("\t".join(map(str, fields)))
    return lines


@pytest.fixture
def meet(request, job):
    language = getattr(request, "param", "python")
    path = JOBS / "python-steps/job.py" if language == "python" else job(f"{language}-steps")
    return "--mapper", f"{path}:Meet"


def lines_of(outcome):
    return outcome.stdout.decode().splitlines()


@pytest.mark.parametrize("meet", ["python", "rust", "go", "js"], indirect=True)
def test_each_side_keeps_its_types_and_its_order(mrhost, meet):
    expected = write_sides(mrhost, 1, 12_000)
    assert lines_of(mrhost.run(*meet, *INPUTS)) == expected


@pytest.mark.parametrize("meet", ["python", "rust", "go", "js"], indirect=True)
@pytest.mark.parametrize("empty", ["counts", "line_items"])
def test_an_empty_file_is_an_empty_side(mrhost, meet, empty):
    for side in SIDES:
        mrhost.write(f"{side}.txt", "" if side == empty else "7 5\n")
    expected = {"counts": "7\t0\t5\ttrue\t5", "line_items": "7\t5\t5\tfalse\t0"}
    assert lines_of(mrhost.run(*meet, *INPUTS)) == [expected[empty]]


@pytest.mark.parametrize("meet", ["rust"], indirect=True)
@pytest.mark.parametrize(
    "flags",
    [
        ("--memory", "1M", "--max-split-size", "20K", "--reducers", 3),
        ("--jail", "--reducers", 2, "--total-order"),
        ("--threads", 1, "--sort-by", "1:desc"),
    ],
)
def test_the_shuffles_flags_change_no_group(mrhost, meet, flags):
    expected = write_sides(mrhost, 2, 30_000)
    mrhost.run(*meet, *INPUTS, *flags, "--output", "out")
    found = b"".join(parts(mrhost.folder / "out").values()).decode().splitlines()
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("meet", ["rust"], indirect=True)
def test_incremental_maps_only_the_side_that_changed(mrhost, meet):
    for side in SIDES:
        mrhost.write(f"{side}.txt", "7 5\n")
    job = (*meet, *INPUTS, "--incremental", "kept")
    assert lines_of(mrhost.run(*job)) == ["7\t5\t5\ttrue\t5"]
    mrhost.write("words.txt", "7 66\n")
    reuse = mrhost.report(*job, "--output", "out")["incremental"]
    assert (reuse["reused_tasks"], reuse["mapped_tasks"]) == (2, 1)
    assert parts(mrhost.folder / "out") == {"part-r-00000": b"7\t5\t66\ttrue\t5\n"}


@pytest.mark.parametrize("meet", ["rust"], indirect=True)
def test_a_server_takes_named_inputs(mrhost, meet):
    expected = write_sides(mrhost, 3, 300)
    with Server(mrhost) as server:
        assert lines_of(server.cli("submit", *meet, *INPUTS)) == expected
        files = {f"{side}.txt": mrhost.folder / f"{side}.txt" for side in SIDES}
        files["job.wasm"] = Path(meet[1].removesuffix(":Meet"))
        job = server.submit({"mapper": "job.wasm:Meet", "input": INPUTS[1::2]}, files)
        assert server.wait(job)["state"] == "succeeded"


@pytest.mark.parametrize("meet", ["rust"], indirect=True)
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (INPUTS[2:], "needs the input line_items"),
        ([*INPUTS, "--input", "word=words.txt"], "has no input named word"),
        (["--input", "words.txt"], "write --input counts=PATH --input words=PATH --input line_"),
        ([*INPUTS, "--combiner", "first"], "can have no combiner"),
    ],
)
def test_inputs_must_be_those_of_the_job(mrhost, meet, flags, message):
    write_sides(mrhost, 4, 9)
    assert message in mrhost.run(*meet, *flags, code=2).stderr


@pytest.mark.parametrize("meet", ["python", "rust", "go"], indirect=True)
def test_a_list_that_does_not_fit_names_its_key(mrhost, meet):
    for side in SIDES:
        mrhost.write(f"{side}.txt", "1 1\n9 1\n")
    mrhost.write("words.txt", f"5 {'w' * 4000}\n" * 12_000)
    error = mrhost.run(*meet, *INPUTS, "--guest-memory", "64M", code=None).stderr
    assert "key:    5\n" in error and "--guest-memory" in error


def test_a_partitions_folder_is_still_a_path(mrhost):
    mrhost.write("day=1/a.txt", "a\n")
    mrhost.write("1/a.txt", "other\n")
    assert mrhost.run("--input", "day=1").stdout == b"0\ta\n"
    assert mrhost.run("--input", "day=*", "--input", "more=1").stdout == b"0\ta\n0\tother\n"


PAIR = """
from dataclasses import dataclass
from decimal import Decimal
from collections.abc import Iterable
from mrhost import Job

@dataclass
class Box:
    number: int

class Pair(Job):
    inputs = ["left", "right"]

    def map_left(self, _, line):
        yield eval(line)

    def map_right(self, _, line):
        yield eval(line)
"""
SHOW = "def reduce(self, key, left, right): yield str(key), f'{left} {list(right)}'"


def pair(mrhost, left, right, *flags, reduce=SHOW, **options):
    """Each line of `left` and `right` is a pair in Python."""
    mrhost.write("job.py", f"{PAIR}\n    {reduce}\n")
    mrhost.write("l.txt", left)
    mrhost.write("r.txt", right)
    inputs = "--input", "left=l.txt", "--input", "right=r.txt"
    return mrhost.run("--mapper", "job.py", *inputs, *flags, **options)


def test_nulls_and_decimals_of_any_scale_meet(mrhost):
    left = "Decimal('1.5'), None\nDecimal('1.5'), None\nNone, None"
    found = pair(mrhost, left, "Decimal('1.50'), 3\nDecimal('2.25'), None")
    assert lines_of(found) == ["None\t[None] []", "1.50\t[None, None] [3]", "2.25\t[] [None]"]


@pytest.mark.parametrize(
    ("key", "kind"), [("1.0", "float"), ("Decimal(1)", "decimal"), ("'1'", "text")]
)
def test_keys_of_two_types_are_refused(mrhost, key, kind):
    error = pair(mrhost, "1, 1", f"{key}, 1", code=1).stderr
    assert f"they are integer in left, but {kind}" in error and "in right" in error


def test_a_secondary_sort_orders_each_side(mrhost):
    left, right = "('a', 3), 'x'\n('a', 1), 'y'", "('a', 2), 5\n('a', 0), 6\n('b', 0), 7"
    assert lines_of(pair(mrhost, left, right, "--group-by", 1)) == [
        "a\t['y', 'x'] [6, 5]",
        "b\t[] [7]",
    ]
    found = pair(mrhost, "1, 'y'\n1, 'x'", "1, 5\n1, 2", "--sort-values")
    assert lines_of(found) == ["1\t['x', 'y'] [2, 5]"]


def test_annotations_bring_dataclasses_back(mrhost):
    reduce = SHOW.replace("left, right", "left: list[Box], right: Iterable[Box]")
    found = pair(mrhost, "1, Box(1)", "1, Box(2)", reduce=reduce)
    assert lines_of(found) == ["1\t[Box(number=1)] [Box(number=2)]"]


def test_inputs_without_a_reducer_are_one_stream(mrhost):
    found = pair(mrhost, "'a', 1", "'a', 2", reduce="def defaults(self): return {'reducer': 'sum'}")
    assert lines_of(found) == ["a\t3"]


@pytest.mark.parametrize(
    ("reduce", "message"),
    [
        (
            "def reduce(self, key, left, right): return [(a, b) for a in left for b in right]",
            "only one loop can read it",
        ),
        ("def reduce(self, key, values): pass", "needs reduce(self, key, left, right)"),
        ("def reduce(self, key, right, left): pass", "gets its inputs in their order"),
    ],
)
def test_a_reducer_that_would_lose_values_fails(mrhost, reduce, message):
    assert message in pair(mrhost, "1, 1\n1, 2", "1, 3", reduce=reduce, code=1).stderr


STEPS = """
from mrhost import Job

class WordCounts(Job):
    def defaults(self):
        return {"reducer": "sum"}

    def map(self, _, line):
        return [(word, 1) for word in line.split()]

class Named(Job):
    inputs = ["names", "word_counts"]

    def map_names(self, _, line):
        yield tuple(line.split())

    def reduce(self, word, names, counts):
        yield word, f"{names} {list(counts)}"

steps = [WordCounts, Named]
"""


def test_a_step_joins_an_earlier_step_with_a_named_input(mrhost):
    mrhost.write("job.py", STEPS)
    mrhost.write("text.txt", "a b a")
    mrhost.write("names.txt", "a Ada\nc Cy\n")
    job = "--mapper", "job.py", "--input", "text.txt"
    found = mrhost.run(*job, "--input", "names=names.txt")
    assert lines_of(found) == ["a\t['Ada'] [2]", "b\t[] [1]", "c\t['Cy'] []"]
    assert "needs the input names" in mrhost.run(*job, code=2).stderr
    mrhost.write("job.py", STEPS.replace("map_names", "map_name"))
    error = mrhost.run(*job, "--input", "names=names.txt", code=2).stderr
    assert "no mapper for the input names" in error


def test_the_tpch_example_equals_duckdb(mrhost):
    example, tables = ROOT / "examples/tpch-join/job.py", ["customer", "orders", "lineitem"]
    assert len(example.read_text().splitlines()) <= 25
    generate = Path(sys.executable).with_name("tpchgen-cli"), "parquet", "--scale-factor", 0.005
    call(*generate, "--tables", ",".join(tables), cwd=mrhost.folder)
    inputs = [word for table in tables for word in ("--input", f"{table}={table}.parquet")]
    mrhost.run(mrhost.write("job.py", example.read_text()), *inputs, "-o", "revenue.parquet")
    expected = duckdb.sql(f"""
        select o_orderkey, c_name, sum(l_extendedprice * (1 - l_discount))
        from '{mrhost.folder}/customer.parquet'
            join '{mrhost.folder}/orders.parquet' on c_custkey = o_custkey
            join '{mrhost.folder}/lineitem.parquet' on l_orderkey = o_orderkey
        group by all order by 1
    """).fetchall()
    assert len(expected) == 7500
    assert duckdb.sql(f"from '{mrhost.folder}/revenue.parquet'").fetchall() == expected


def test_each_side_is_read_as_its_mapper_asks(mrhost):
    [spending] = [code for code in code_in("jobs.md", "python") if "class Spending" in code]
    mrhost.write("job.py", spending)
    mrhost.write("orders.csv", "id,customer\n1,007\n2,bo\n")
    items = "from (values (1, 5), (3, 9), (1, 7)) items(order_id, cents)"
    duckdb.sql(items).write_parquet(str(mrhost.folder / "items.parquet"))
    inputs = "--input", "orders=orders.csv", "--input", "items=items.parquet"
    found = mrhost.run("job.py", *inputs, "--output-format", "csv")
    assert lines_of(found) == ["customer,cents", "007,12", "bo,0"]
