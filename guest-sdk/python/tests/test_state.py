"""The analysis that decides whether a job is spread."""

import importlib.util
import runpy
import sys
from array import array
from collections import Counter, OrderedDict, deque
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from mrhost._module import Module
from mrhost_state import catalog, find_state

CASES = runpy.run_path(str(Path(__file__).with_name("state_cases.py")))
ROOT = Path(__file__).parents[3]
job, blamed_lines = CASES["job"], CASES["blamed_lines"]


@pytest.fixture
def load(monkeypatch):
    def load(path):
        monkeypatch.syspath_prepend(path.parent)
        spec = importlib.util.spec_from_file_location("case", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "case", module)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def doubt_of(tmp_path, load):
    def doubt_of(source, method="map"):
        (tmp_path / "case.py").write_text(source)
        return find_state(load(tmp_path / "case.py").Case, method, str(tmp_path))

    return doubt_of


@pytest.mark.parametrize("name", CASES["STATELESS"])
def test_an_ordinary_job_leaves_no_doubt(doubt_of, name):
    assert doubt_of(CASES["STATELESS"][name]) is None


@pytest.mark.parametrize("name", CASES["STATEFUL"])
def test_the_line_that_keeps_state_is_named(doubt_of, name):
    source = CASES["STATEFUL"][name]
    doubt = doubt_of(source)
    assert doubt and "be analysed" not in doubt.reason
    assert doubt.path == "case.py" and doubt.line in blamed_lines(source)


def test_dateutil_keeps_no_state(doubt_of):
    assert doubt_of(CASES["WITH_DATEUTIL"]["dates"]) is None


@pytest.mark.parametrize(
    "make",
    [
        list,
        set,
        bytearray,
        deque,
        Counter,
        partial(array, "b"),
        dict.fromkeys,
        OrderedDict.fromkeys,
    ],
)
def test_no_method_that_counts_as_a_reader_changes_a_container(make):
    for name in catalog.READERS & {*dir(make([]))}:
        for arguments in (), (1,), (9,), ([9],), (0, 9), (b"\1",), (b"\1", b"\2"):
            container = make([3, 1, 2])
            with suppress(Exception):
                getattr(container, name)(*arguments)
            assert repr(container) == repr(make([3, 1, 2])), name


@pytest.mark.parametrize(
    ("method", "body", "is_in_doubt"),
    [
        ("reduce", "self.increment('a', 'b')\n    yield key, sorted(values)", False),
        ("reduce", "self.rank = 1", True),
        ("combine", "yield key, sum(values)", False),
        ("combine", "self.increment('a', 'b')", True),
        ("partition", "return zlib.crc32(key.encode()) % values", False),
        ("partition", "return next(turns) % values", True),
    ],
)
def test_any_method_can_be_asked_about(doubt_of, method, body, is_in_doubt):
    members = f"def {method}(self, key, values):\n    {body}"
    source = job("self.n = 1", members=members, module="turns = itertools.count()")
    assert bool(doubt_of(source, method)) == is_in_doubt


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ("yield beside.pure(line), 1", None),
        ("yield beside.number(), 1", ("beside.py", 3)),
        ("from beside import seen\nseen.clear()", ("case.py", 16)),
        ("import later", ("case.py", 15)),
    ],
)
def test_the_modules_beside_a_job_are_its_own(doubt_of, tmp_path, monkeypatch, body, place):
    text = "seen = []\ndef number():\n    seen.append(1)\ndef pure(text):\n    return len(seen)\n"
    (tmp_path / "beside.py").write_text(text)
    (tmp_path / "later.py").write_text("import beside\nbeside.number()")
    monkeypatch.syspath_prepend(tmp_path)
    doubt = doubt_of(job(body, module="import beside"))
    del sys.modules["beside"]
    assert (doubt and (doubt.path, doubt.line)) == place


@pytest.mark.parametrize(
    ("body", "is_in_doubt"),
    [
        ("yield package.parse(line).upper(), package.Parser().parse(line)", False),
        ("yield TABLE.get(line)['a'], 1", False),
        ("package.parse(ITEMS)", True),
        ("TABLE.parse(line)", True),
        ("package.parse()", True),
        ("package.parse(line, lambda: ITEMS.pop())", True),
    ],
)
def test_an_unknown_package_is_trusted_only_with_what_a_record_has_made(
    doubt_of, tmp_path_factory, monkeypatch, body, is_in_doubt
):
    folder = tmp_path_factory.mktemp("packages")
    (folder / "package.py").write_text("def parse(*given): pass\nclass Parser: get = parse = parse")
    monkeypatch.syspath_prepend(folder)
    doubt = doubt_of(job(body, module="import package\nITEMS, TABLE = [], package.Parser()"))
    del sys.modules["package"]
    assert bool(doubt) == is_in_doubt


def test_what_defeats_the_analysis_is_a_doubt(doubt_of):
    doubt = doubt_of(job("yield " + " + ".join(["line"] * 600) + ", 1"))
    assert "could not be analysed" in doubt.reason


def test_of_the_projects_own_jobs_only_one_keeps_state(load):
    patterns = "examples/*/job.py", "scripts/benchmark/python/*_job.py", "host/templates/*/job.py"
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    doubts = [
        (path.parent.name, cls.__name__)
        for path in paths
        # Those with packages are in tests/languages.
        if "# /// script" not in path.read_text()
        for cls in Module(load(path)).main_jobs
        if find_state(cls, "map", str(path.parent))
    ]
    assert len(paths) > 10 and doubts == [("k-means", "Move")]
