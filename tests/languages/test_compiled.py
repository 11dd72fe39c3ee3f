"""A job's Python runs compiled where it can, and nothing but the summary shows that."""

import json
import random
from textwrap import dedent, indent

import pytest
from support import ROOT

HEAD = """\
import json, logging, re
from collections import defaultdict, namedtuple
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from functools import cache, cached_property
from mrhost import Job, Row

Pair = namedtuple("Pair", "name cents")
calls = 0

@cache
def halves(name):
    return name.split("-")

@cache
def squares():
    return {number: number**2 for number in range(20_000)}

@dataclass
class Sale:
    name: str
    cents: int
    day: date

@dataclass(frozen=True, slots=True)
class Total:
    cents: int
    names: list[str] = field(default_factory=list)

class Case(Job):
"""
COUNT = 3000
SALES = "def map(self, _, sale: Row):\n    yield sale.name, sale.cents\n"


@pytest.fixture(autouse=True)
def sales(mrhost):
    rng = random.Random(1)
    names = [f"name-{number}" for number in range(100)] + ["Zoë"]
    rows = (
        f"{number},{rng.choice(names)},{rng.randrange(-50, 9999)},2024-03-{rng.randint(1, 31):02}\n"
        for number in range(COUNT)
    )
    mrhost.write("sales.csv", "id,name,cents,day\n" + "".join(rows))
    mrhost.write("names.csv", "name,team\n" + "".join(f"{it},{len(it)}\n" for it in names[5:]))


def write_job(mrhost, *members):
    mrhost.write("job.py", HEAD + "".join(indent(dedent(text), "    ") for text in members))


def compare(mrhost, *flags, inputs=("sales.csv",), code=0):
    """Returns what the run printed, and how many records ran each way."""
    runs = []
    for extra in ["--interpret"], []:
        ran = mrhost.run("job.py", *inputs, "--report", "report.json", *flags, *extra, code=code)
        report = json.loads((mrhost.folder / "report.json").read_text())
        runs.append((ran.stdout, report["counters"], report["failure"]))
    assert runs[0] == runs[1]
    return ran, report.get("python")


def share(counts):
    return counts["compiled"] / (counts["compiled"] + counts["interpreted"])


@pytest.mark.parametrize("jail", [[], ["--jail"]])
def test_every_role_runs_compiled_and_the_summary_says_so(mrhost, jail):
    total = "(self, name, cents):\n    yield name, sum(cents)\n"
    write_job(mrhost, SALES, "def combine" + total, "def reduce" + total)
    ran, counts = compare(mrhost, *jail)
    assert counts["compiled"] > 2 * COUNT and share(counts) > 0.98
    assert f"{share(counts):.0%} of the records ran as compiled Python" in ran.stderr
    assert "compiled" not in mrhost.run("job.py", "sales.csv", "--interpret", *jail).stderr


def test_a_built_module_is_compiled(mrhost):
    write_job(mrhost, SALES)
    mrhost("build", "job.py", "-o", "job.wasm")
    assert mrhost.report("job.wasm", "sales.csv")["python"]["compiled"] == COUNT


@pytest.mark.parametrize(
    "pair",
    [
        "sale.day, (sale.cents / 3, sale.cents > 99, sale.name.encode())",
        "(sale.name, sale.id), sale",
        "sale.id, Pair(sale.name, sale.cents)",
        "sale.id, Total(sale.cents, [sale.name] * (sale.id % 3))",
        "sale.id, {'a': [sale.cents, None], 'b': {'c': sale.name if sale.id % 5 else None}}",
        "sale.id, {**sale._asdict(), 'next': sale.day + timedelta(1)}",
        "sale.id, {sale.name[-1]: 1}",
        "sale.id, {sale.cents % 7: sale.name}",
        "sale.id, {sale.cents % 3, 1}",
        "sale.id, Decimal(sale.cents) * Decimal('0.01' if sale.id < 999 else '0.001')",
        "sale.id, datetime(2024, 1, 1, tzinfo=timezone.utc) + timedelta(seconds=sale.cents)",
        "sale.id, None if sale.id < 500 else sale.cents",
        "sale.id, sale.name * 3000",
        "sale.id, halves(sale.name)",
        "sale.id, [letter for letter in set(sale.name + str(sale.cents))]",
        "sale.id, squares()[sale.id]",
        "self.input_path, self.config['rate'] + sale['name']",
    ],
)
def test_what_a_mapper_writes_is_the_same(mrhost, pair):
    write_job(mrhost, f"def map(self, _, sale: Row):\n    yield {pair}")
    _, counts = compare(mrhost, "--reducers", 0, "--output-format", "jsonl", "-D", "rate=3")
    assert share(counts) > 0.9


@pytest.mark.parametrize(
    "members",
    [
        """
        def map(self, _, sale: Sale):
            sale.cents += 1
            return [(sale.name, sale)]

        def reduce(self, name, sales: Iterable[Sale]):
            yield name, max(sales, key=lambda sale: (sale.day, sale.cents))
        """,
        """
        def defaults(self):
            return {"group-by": 1}

        def map(self, _, sale: Row):
            yield (sale.name, sale.day), sale.cents

        def reduce(self, key, values):
            first = next(values)
            yield key[0], [(str(day), cents - first) for (_, day), cents in values.with_keys()]
        """,
        """
        def map_setup(self):
            self.teams = defaultdict(int, {f"name-{number}": number % 4 for number in range(50)})

        @cached_property
        def word(self):
            return re.compile(r"[a-z]+")

        def map(self, _, sale: Row):
            self.increment("sales", self.word.search(sale.name)[0], sale.cents)
            yield self.teams[sale.name], 1
        """,
    ],
)
def test_jobs_of_other_forms(mrhost, members):
    write_job(mrhost, members)
    assert share(compare(mrhost)[1]) > 0.9


@pytest.mark.parametrize(
    "body",
    [
        """
        try:
            try:
                value = int(sale.name[-2:])
            except KeyError:
                value = "never"
            finally:
                self.increment("sales", "tried")
        except ValueError as error:
            value = str(error)
        """,
        """
        value = None
        with contextlib.suppress(LookupError):
            value = {"name-7": 1}[sale.name] + [][0]
        """,
        """
        for form in "%d.%m.%Y", "%Y-%m-%d %z":
            try:
                value = datetime.strptime(f"{sale.day} -0330", form)
            except ValueError:
                self.increment("forms", form)
        """,
        """value = next(csv.DictReader([f'"{sale.name},""x",1'], ["a", "b", "c"]))""",
        r"""value = re.sub(r"(?<=\w)(\w)+", r"\1", sale.name + " Ærø", flags=re.I)""",
        """value = json.dumps({"name": sale.name, "part": [sale.cents / 8]}, sort_keys=True)""",
        """value = urlparse(f"http://{sale.name}.example/?a=1").hostname""",
        """value = (Decimal(sale.cents) * Decimal("0.005")).quantize(Decimal("0.01"))""",
        """value = statistics.mean([sale.id * 99_991, sale.cents / 7 if sale.id % 2 else 1])""",
        """value = sum(collections.deque(range(sale.id % 9), maxlen=3))""",
    ],
)
def test_the_usual_ways_to_clean_a_record_are_compiled(mrhost, body):
    lines = indent(f"{dedent(body).strip()}\nyield sale.id, repr(value)\n", " " * 8)
    imports = "import collections, contextlib, csv, statistics\nfrom urllib.parse import urlparse\n"
    mrhost.write("job.py", f"{imports}{HEAD}    def map(self, _, sale: Row):\n{lines}")
    assert share(compare(mrhost)[1]) > 0.98


def test_a_propertys_error_goes_to_getattr(mrhost):
    members = """
    def __getattr__(self, name):
        if name != "rate":
            raise AttributeError(name)
        return 7

    @property
    def rate(self):
        return None.rate

    def map(self, _, sale: Row):
        try:
            yield sale.id, self.rate
        except AttributeError:
            yield sale.id, 0
    """
    write_job(mrhost, members)
    assert compare(mrhost, "--limit", 1)[0].stdout == b"0\t7\n"


def test_a_join(mrhost):
    join = """
    inputs = ["names", "sales"]

    def map_names(self, _, row: Row):
        yield row.name, row.team

    def map_sales(self, _, sale: Sale):
        yield sale.name, sale

    def reduce(self, name, names, sales: Iterable[Sale]):
        if sales:
            yield name, (names[0] if names else -1, sum(sale.cents for sale in sales))
    """
    write_job(mrhost, join)
    _, counts = compare(mrhost, inputs=["--input", "names=names.csv", "--input", "sales=sales.csv"])
    assert share(counts) > 0.98


@pytest.mark.parametrize("last", ["1", "print('late') or 1"])
def test_a_group_of_many_batches_is_whole_either_way(mrhost, last):
    many = "def map(self, _, sale: Row):\n    yield from ((sale.id % 3, n) for n in range(400))\n"
    write_job(
        mrhost, many, f"def reduce(self, key, values):\n    yield key, sum(values) + ({last})"
    )
    ran, counts = compare(mrhost)
    assert counts["compiled"] + counts["interpreted"] == 401 * COUNT
    assert counts["interpreted"] == (0 if last == "1" else 400 * COUNT)
    assert ran.stdout.splitlines()[2] == b"2\t%d" % (1000 * sum(range(400)) + 1)


def test_a_rare_line_costs_only_its_records_and_acts_once(mrhost):
    rare = """
    def map(self, _, sale: Row):
        self.increment("sales", "seen")
        yield sale.id, 1
        if sale.id % 100 == 99:
            with open("/python/job/job.py") as file:
                print("rare", len(file.name))
    """
    write_job(mrhost, rare)
    ran, counts = compare(mrhost)
    assert ran.stderr.count("rare 18") == COUNT // 100
    assert counts["causes"] == {"job.py:38 does something that is not compiled": COUNT // 100}


@pytest.mark.parametrize(
    "members",
    [
        "def map(self, _, sale: Row):\n    yield sale.id, 1 // (sale.id - 2500)",
        "def map(self, _, sale: Row):\n    yield 1, sale.name if sale.id == 2500 else 1",
        "def map(self, _, sale: Row):\n    yield 1, 2**62 * (sale.id // 2500 + 1)",
        SALES
        + "def reduce(self, name, cents):\n    yield name, int(name[5:]) // (name != 'name-7')",
    ],
)
def test_an_error_is_the_interpreters(mrhost, members):
    write_job(mrhost, members)
    # Records count only once their whole batch has ended well.
    header, rows = (mrhost.folder / "sales.csv").read_text().split("\n", 1)
    mrhost.write("sales.csv", f"{header}\n" + "0,name-1,5,2024-03-01\n" * 9000 + rows)
    ran, counts = compare(mrhost, code=1)
    assert "Error: " in ran.stderr and counts["compiled"] > 0


def test_bad_records_are_skipped_alike(mrhost):
    write_job(mrhost, "def map(self, _, sale: Row):\n    yield sale.id, 99 // (sale.id % 50)")
    outputs = []
    for flags in ["-o", "plain", "--interpret"], ["-o", "compiled"]:
        report = mrhost.report("job.py", "sales.csv", "--skip-bad-records", 100, *flags)
        folder = mrhost.folder / flags[1]
        files = [*folder.glob("part-*"), folder / "_skipped"]
        outputs.append([path.read_bytes() for path in files])
    assert outputs[0] == outputs[1] and len(outputs[0]) == 2
    assert share(report["python"]) > 0.95


@pytest.mark.parametrize(
    "result",
    [
        "len([text[at : at + 3] for text in ['é' * 3000] for at in range(3000)])",
        "halves('-' * 999 + sale.name)[-1]",
    ],
)
def test_a_record_that_would_copy_much_for_cpython_is_interpreted(mrhost, result):
    write_job(mrhost, f"def map(self, _, sale: Row):\n    yield sale.id, {result}")
    assert compare(mrhost, "--limit", 200)[1]["compiled"] == 0


def test_records_that_mostly_call_cpython_are_interpreted(mrhost):
    wide = "sum(sale.cents * 2**70 % prime for prime in (3, 5, 7, 11, 13, 17))"
    write_job(mrhost, f"def map(self, _, sale: Row):\n    yield sale.id, {wide}")
    _, counts = compare(mrhost)
    assert share(counts) < 0.2
    assert [*counts["causes"]] == ["job.py:34 does something that is not compiled"]


def test_an_error_with_help_is_not_skipped(mrhost):
    method = """
    def map(self, _, sale: Row):
        if sale.id in (10, 1000):
            raise ValueError("odd" if sale.id == 10 else "wrong\\nhelp: mend it")
        yield sale.id, 1
    """
    write_job(mrhost, method)
    ran, _ = compare(mrhost, "--skip-bad-records", 9, "-o", "out", code=1)
    assert "mend it" in ran.stderr


@pytest.mark.parametrize("flags", [[], ["--interpret"]])
def test_each_record_of_a_batch_counts_as_taking_input(mrhost, flags):
    # All of the batch takes longer than the task may be silent, and a record far less.
    turns = 300_000 if flags else 3_000_000
    method = f"def map(self, _, sale: Row):\n    for _ in range({turns}): pass\n    yield from ()"
    write_job(mrhost, method)
    limits = ["--task-timeout", "2s", "--timeout", "4s"]
    mrhost.run("job.py", "sales.csv", "--limit", 1, *flags)
    assert "--timeout" in mrhost.run("job.py", "sales.csv", *limits, *flags, code=1).stderr


def test_a_method_with_state_is_interpreted(mrhost):
    counting = "def map(self, _, line):\n    global calls\n    calls += 1\n    yield calls, line"
    write_job(mrhost, counting)
    _, counts = compare(mrhost)
    assert counts["compiled"] == 0
    assert [cause.split()[0] for cause in counts["causes"]] == ["job.py:35"]


@pytest.mark.parametrize("endless", ["while True: pass", "re.match('(a*)*b', 'a' * 99)"])
def test_a_limit_names_the_record_and_the_line(mrhost, endless):
    method = (
        f"def map(self, _, sale: Row):\n    if sale.id == 9:\n        {endless}\n    yield 1, 1"
    )
    write_job(mrhost, method)
    error = mrhost.run("job.py", "sales.csv", "--task-timeout", "1s", code=1).stderr
    assert "record: 9" in error and 'File "job.py", line 35, in map' in error


@pytest.mark.parametrize(
    ("patch", "value", "expected"),
    [
        ("json._default_decoder = json.JSONDecoder(parse_float=str)", "json.loads('1.50')", "1.50"),
        ("json._default_decoder.scan_once = lambda *_: (7, 1)", "json.loads('1')", "7"),
        ("json.JSONDecoder.decode = lambda *_: 7", "json.loads('1')", "7"),
        ("json.loads.__kwdefaults__['parse_int'] = len", "json.loads('100')", "3"),
        ("collections.Counter.__missing__ = lambda *_: 7", "collections.Counter()['a']", "7"),
        (
            "csv.register_dialect('excel', delimiter=';')",
            "len(next(csv.DictReader(['a;b', '1'])))",
            "2",
        ),
        ("json.JSONEncoder.item_separator = ';'", "json.dumps([1, 2])", "[1;2]"),
        ("re._compile = lambda *_, own=re.compile('b'): own", "re.sub('a', 'c', 'ab')", "ac"),
    ],
)
def test_a_patched_library_counts_from_the_first_record(mrhost, patch, value, expected):
    body = f"    def map(self, _, line):\n        yield None, {value}\n"
    mrhost.write("job.py", f"import collections, csv, re\n{HEAD}{body}{patch}\n")
    assert mrhost.run("job.py", "-", stdin=b"a\n").stdout.decode().strip() == expected


def test_a_difference_fails_the_job_as_mrhosts_fault(mrhost):
    # The job hides its decoder, so that compiled code uses its own `json.loads`.
    mrhost.write(
        "job.py",
        HEAD
        + "    def map(self, _, line):\n        yield line, json.loads('\"a\"')\n"
        + "json._default_decoder.scan_once = lambda text, at: ('b', len(text))\n"
        + "import mrhost_compiled.catalog as catalog\n"
        + "catalog._decodes_as_usual = lambda: True\n",
    )
    error = mrhost.run("job.py", "sales.csv", code=None).stderr
    assert "its compiled code and the interpreter disagree" in error
    assert "this is a fault of mrhost's, not of the job; --interpret avoids it" in error


def test_the_first_example_runs_compiled(mrhost):
    report = mrhost.report(ROOT / "examples/wc-python/job.py", "sales.csv")
    assert share(report["python"]) > 0.9
