"""What is particular to Python, in a real component."""

import csv
import io
import random
import re
import textwrap

import duckdb
import pytest
from support import ROOT, parts
from toolchains import environment


@pytest.fixture
def run_map(mrhost, job):
    """Runs `body` as a map-only job's method, by default on one line."""

    def run(body, *flags, stdin=b"line\n", **options):
        source = "def map(offset, line):\n" + textwrap.indent(textwrap.dedent(body), " ")
        flags = [
            "-D",
            f"map={source}",
            *(flags if "--input" in flags else ["--input", "-", *flags]),
        ]
        return mrhost.run("--mapper", job("python"), *flags, stdin=stdin, **options)

    return run


def test_a_traceback_shows_the_jobs_files_and_source(mrhost, job):
    flags = ["--mapper", job("python"), "--input", "-"]
    cause = mrhost.report(*flags, stdin=b"a 1\nb x\n", code=1)["failure"]["cause"]
    frames = [line for line in cause.splitlines() if "File " in line]
    assert len(frames) == 1
    assert frames[0].startswith('  File "conformance.py", line ')
    assert "yield key_of(word, int(number)), self.seen" in cause
    assert cause.endswith("ValueError: invalid literal for int() with base 10: 'x'")


def test_a_type_that_changes_is_blamed_on_its_record(run_map):
    lines = b"1\n" * 3000 + b"2.5\n" + b"1\n" * 10
    error = run_map("import json; yield 'n', json.loads(line)", stdin=lines, code=1).stderr
    assert "byte 6000" in error
    assert "the value 2.5 is float, but earlier values were int" in error


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("import sys; sys.exit(3)", "SystemExit: 3"),
        ("import scipy", "No module named 'scipy'"),
        ("return map(offset, line)", "RecursionError"),
        ("open('new.txt', 'w')", "new.txt"),
    ],
)
def test_a_failure_is_explained(run_map, body, message):
    assert message in run_map(body, code=1).stderr


def test_modules_and_codecs_may_first_be_imported_at_run_time(run_map):
    output = run_map("""
        import datetime, decimal, hashlib, statistics, xml.etree.ElementTree as tree
        from urllib.parse import urlsplit
        yield str(datetime.datetime.strptime("03/Jan/2024", "%d/%b/%Y").date()), None
        yield str(statistics.mean([decimal.Decimal("0.1"), decimal.Decimal("0.2")])), None
        yield hashlib.md5(b"").hexdigest()[:8], None
        yield tree.fromstring("<a>b</a>").text + urlsplit("//host/path").path, None
        yield b"\\x80".decode("cp1252") + b"\\x82\\xa0".decode("shift_jis"), None
    """)
    assert output.stdout.decode().split() == ["2024-01-03", "0.15", "d41d8cd9", "b/path", "€あ"]


def test_packages_are_bundled_with_their_data(run_map):
    output = run_map("""
        import importlib.metadata, importlib.resources, zoneinfo
        from dateutil.parser import parse
        moment = parse("1 July 2024 12:00 UTC").astimezone(zoneinfo.ZoneInfo("Asia/Tokyo"))
        yield moment.isoformat(), None
        yield importlib.metadata.version("python-dateutil"), None
        yield importlib.resources.files("helpers").joinpath("note.txt").read_text(), None
    """)
    assert output.stdout.split() == [b"2024-07-01T21:00:00+09:00", b"2.9.0.post0", b"bundled"]


def test_random_follows_the_seed_and_differs_by_task(mrhost, run_map):
    mrhost.write("in/a", "line\n")
    mrhost.write("in/b", "line\n")
    first, again, other = (
        run_map("yield None, random.random()", "--input", "in", "--seed", seed).stdout.split()
        for seed in (1, 1, 2)
    )
    assert first == again
    assert len({*first, *other}) == 4


def test_all_that_is_printed_arrives(run_map):
    printed = run_map("print('x' * 20_000 + 'y'); print('no newline', end='')").stderr
    assert printed.count("x") >= 20_000
    assert "no newline" in printed


def test_one_record_may_yield_more_than_fits_in_memory(run_map):
    body = "yield from ((f'{n:0200}', n) for n in range(300_000))"
    output = run_map(body, "--guest-memory", "48M", "--reducers", 1, "--reducer", "first")
    assert output.stdout.count(b"\n") == 300_000


def test_batches_are_freed(mrhost, job):
    mrhost.write("in.txt", f"{'w' * 2000} 1\n" * 30_000)
    flags = ["--input", "in.txt", "--combiner", "none", "--guest-memory", "48M", "--no-split"]
    assert b"w\t30000\t" in mrhost.run("--mapper", job("python"), *flags).stdout


def test_a_job_that_does_not_load_fails_the_build_with_its_traceback(mrhost):
    mrhost.write("bad/job.py", "import json\nimport scipy\n")
    error = mrhost("build", "bad", code=1, env=environment()).stderr
    assert re.search(r'File "job.py", line 2, in <module>\s+import scipy\s+ModuleNotFound', error)
    assert "requirements.txt" in error
    assert "mrhost_entry" not in error
    assert not list(mrhost.folder.rglob("*.wasm"))


def test_the_side_file_join_agrees_with_duckdb(mrhost, job):
    generator = random.Random(7)
    names = ["Ada", "Lindqvist, Bo", 'Chen "Wei"', "Zoë"]
    customers = [(n, f"{generator.choice(names)} {n}", f"C{n % 50}") for n in range(5000)]
    orders = [
        (n, generator.randrange(5500), f"{generator.randrange(10**5) / 100:.2f}")
        for n in generator.sample(range(10**6), 100_000)
    ]
    for name, header, rows in [
        ("customers", ("id", "name", "country"), customers),
        ("orders", ("id", "customer", "amount"), orders),
    ]:
        table = io.StringIO()
        csv.writer(table).writerows([header, *rows])
        mrhost.write(f"{name}.csv", "\ufeff" + table.getvalue())

    source = (ROOT / "examples/join-side-file/job.py").read_text()
    join = ["--mapper", job("python"), "-D", f"job={source}"]
    inputs = ["--input", "orders.csv", "--file", "customers.csv"]
    report = mrhost.report(*join, *inputs, "--memory", "1M", "--output", "out")

    expected = duckdb.execute(
        """select o.id, name, country, amount
        from read_csv(?, all_varchar = true) o join read_csv(?, all_varchar = true) c
        on o.customer = c.id order by o.id::bigint""",
        [str(mrhost.folder / "orders.csv"), str(mrhost.folder / "customers.csv")],
    ).fetchall()
    [output] = parts(mrhost.folder / "out").values()
    assert [tuple(line.split("\t")) for line in output.decode().splitlines()] == expected
    assert report["counters"]["join"] == {"orders without a customer": len(orders) - len(expected)}
    assert report["counters"]["mrhost"]["SPILLED_RECORDS"] > 0
