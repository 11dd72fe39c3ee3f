"""A Python job's requirements: published wheels, C from source, and what must be refused."""

import json
import random
import re
import zlib
from collections import Counter
from datetime import datetime, timedelta, timezone
from itertools import combinations

import pytest
from languages.package_index import Index
from support import ROOT, parts

EXTENSION = """
#include <Python.h>
#include "answer.h"
// Both have fewer parameters than CPython passes.
static PyObject *answer(PyObject *module) { return PyLong_FromLong(ANSWER + OFFSET); }
static PyObject *nothing(void) { Py_RETURN_NONE; }
static PyMethodDef methods[] = {
    {"answer", (PyCFunction)answer, METH_NOARGS},
    {"nothing", (PyCFunction)nothing, METH_VARARGS | METH_KEYWORDS},
    {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "sloppy", NULL, -1, methods};
PyMODINIT_FUNC PyInit_sloppy(void) { return PyModule_Create(&module); }
"""
SETUP = """
import os, pathlib
from setuptools import Extension, setup
if os.path.isdir({folder!r}):
    pathlib.Path({folder!r}, "ran on the host").touch()
pathlib.Path("answer.h").write_text({header!r})
options = dict(define_macros=[("OFFSET", "2")], extra_compile_args=["-march=native"])
setup(name={name!r}, version="1.0", ext_modules=[Extension("sloppy", ["sloppy.c"], **options)])
"""


def add_extension(index, header):
    setup = SETUP.format(folder=str(index.folder), header=header, name=index.name)
    index.source("1.0", {"setup.py": setup, "sloppy.c": EXTENSION})


@pytest.fixture
def index(mrhost):
    return Index(mrhost)


def test_c_is_built_from_source_and_its_build_stays_in_the_sandbox(index):
    add_extension(index, "#define ANSWER 40\n")
    script = "import mmh3, sloppy\nprint(sloppy.answer(), sloppy.nothing(a=1), mmh3.hash('foo'))"
    outcome = index.run(f"{index.name}\nmmh3==5.3.2", script)
    assert outcome.stdout == b"42 None -156908512\t\n"
    assert f"using {index.name} 1.0, mmh3 5.3.2" in outcome.stderr
    assert not (index.folder / "ran on the host").exists()


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ('#include "{}"\n', "file not found"),
        ('#include "/python/../../../..{}"\n', "file not found"),
        ('#define ANSWER 1\n__asm__(".incbin \\"{}\\"");\n', "inline assembly is disabled"),
    ],
    ids=["include", "upwards", "incbin"],
)
def test_the_compiler_sees_no_file_of_the_hosts(mrhost, index, header, message):
    add_extension(index, header.format(mrhost.write("private.h", "#define ANSWER 1\n")))
    error = index.run(index.name, code=1).stderr
    assert f"cannot build {index.name} 1.0 from its source" in error
    assert message in error


def test_a_package_that_cannot_be_imported_is_refused(index):
    index.wheel("1.0", code="import ctypes")
    error = index.refusal(index.name)
    assert f"{index.name} 1.0 cannot run in the sandbox" in error and "_ctypes" in error


def test_a_missing_library_is_named(index):
    add_extension(index, "int ssl_version(void);\n#define ANSWER ssl_version()\n")
    error = index.run(index.name, code=1).stderr
    assert re.search(r"sloppy\S+so: it needs ssl_version", error)


def test_an_old_release_is_never_taken_in_silence_but_a_pin_is_honoured(mrhost, index):
    index.wheel("0.1", more='Requires-Dist: absent; python_version < "3.14"\n')
    index.wheel("2.0", "cp314-cp314-manylinux_2_28_x86_64")
    error = index.refusal(index.name)
    assert f"{index.name} 2.0 cannot run in the sandbox: it is published only as native" in error
    assert f"ask for `{index.name}==0.1`" in error

    outcome = index.run(f"{index.name}<1", "import made\nprint(made.VERSION)")
    assert outcome.stdout == b"0.1\t\n"
    assert json.loads(mrhost("inspect", "--json", "job.py").stdout)["packages"] == [
        f"{index.name} 0.1"
    ]


def test_a_package_that_cannot_work_is_refused_with_the_reason(index):
    index.wheel("0.1")
    index.source("2.0", {"pyproject.toml": "[build-system]\nrequires = ['maturin>=1']"})
    error = index.refusal(index.name)
    assert f"{index.name} 2.0 cannot run in the sandbox" in error
    assert "its source needs Rust" in error


@pytest.mark.parametrize("option", ["--hash=", "--hash "])
def test_hashes_are_checked(index, option):
    index.wheel("1.0")
    assert "DO NOT MATCH" in index.refusal(f"{index.name}==1.0 {option}sha256:{'0' * 64}")


def test_the_version_that_a_refusal_names_works(index):
    core, rust = index.named("core"), {"pyproject.toml": "[build-system]\nrequires = ['maturin']"}
    core.source("1.0", rust)
    core.wheel("2.0", files={"core.py": "pass"})
    for version in "1.0", "2.0":
        index.wheel(version, more=f"Requires-Dist: {core.name}=={version}\n")
    error = index.refusal(f"{index.name}==1.0")
    assert "conflict" not in error
    [line] = re.findall("ask for `(.*)`", error)
    assert index.run(line, "import made\nprint(made.VERSION)").stdout == b"2.0\t\n"


def test_versions_that_point_at_each_other_are_not_named(index):
    """As with polars, the later version needs a runtime whose only wheel reserves its name."""
    runtime = index.named("runtime")
    rust = {"pyproject.toml": "[build-system]\nrequires = ['maturin']"}
    index.source("1.0", rust)
    index.wheel("2.0", more=f"Requires-Dist: {runtime.name}==2.0\n")
    runtime.wheel("0.0.0", files={"runtime/__init__.py": ""})
    runtime.source("2.0", rust)
    for line in index.name, f"{index.name}==1.0", runtime.name:
        error = index.refusal(line)
        assert "its source needs Rust" in error and "ask for" not in error


def test_neither_a_job_nor_a_package_names_a_path(index):
    index.wheel("1.0", more=f"Requires-Dist: other @ {index.folder.as_uri()}/other.whl\n")
    assert "by its address" in index.refusal(index.name)
    error = index.run(f"other @ {index.folder.as_uri()}/other.whl", code=2).stderr
    assert "may name only packages" in error


def test_a_project_that_is_built_may_use_pips_options(mrhost, index):
    index.wheel("1.0")
    mrhost.write("requirements.txt", f"--no-index\n./index/{index.name}-1.0-py3-none-any.whl")
    source = "import made, mrhost\nclass Test(mrhost.Job):\n def map(*_): yield made.VERSION, 1"
    mrhost.write("job.py", source)
    assert f"Packages: {index.name} 1.0" in mrhost("build", "-o", "job.wasm").stderr
    assert mrhost.run("--mapper", "job.wasm", "--input", "-", stdin=b"\n").stdout == b"1.0\t1\n"


def test_numpy_raises_for_a_singular_matrix_and_knows_its_word_size(mrhost):
    script = """
import sys
import numpy as np
from numpy.testing._private.utils import IS_64BIT
sys.stdin.read()
singular = np.array([[1.0, 2.0], [2.0, 4.0]])
for attempt in np.linalg.inv, np.linalg.cholesky, lambda matrix: np.linalg.solve(matrix, [1, 2]):
    try:
        print(attempt(singular))
    except np.linalg.LinAlgError:
        print("raised")
print(np.linalg.inv(np.diag([2.0, 4.0])).trace(), IS_64BIT, np.full(2, sys.maxsize).min())
"""
    mrhost.write("job.py", script)
    outcome = mrhost.run("--mapper", "job.py", "--input", "-", "--reducers", 0, stdin=b"\n")
    assert outcome.stdout.decode().split() == [*["raised"] * 3, "0.75", "True", str(2**63 - 1)]


def test_near_duplicates_agree_with_a_comparison_of_all_pairs(mrhost):
    rng = random.Random(5)
    texts = {}
    for original in range(40):
        words = [f"w{rng.randrange(2000)}" for _ in range(rng.choice([2, 30, 80]))]
        for copy in range(rng.randint(1, 4)):
            texts[f"{original}-{copy}"] = [w if rng.random() < 0.96 else "new" for w in words]
    lines = [json.dumps({"id": name, "text": " ".join(words)}) for name, words in texts.items()]
    mrhost.write("in.jsonl", "\n".join(lines))

    prime, generator = 2**31 - 1, random.Random(1)
    numbers = [generator.randrange(1, prime) for _ in range(256)]
    signatures = {}
    for name, words in texts.items():
        phrases = {" ".join(words[n : n + 3]) for n in range(max(1, len(words) - 2))}
        hashes = [zlib.crc32(phrase.encode()) for phrase in phrases]
        functions = zip(numbers[:128], numbers[128:], strict=True)
        signatures[name] = [min((a * x + b) % prime for x in hashes) for a, b in functions]
    expected = {}
    for first, second in combinations(sorted(signatures), 2):
        same = [a == b for a, b in zip(signatures[first], signatures[second], strict=True)]
        if sum(same) >= 64 and any(all(same[n : n + 4]) for n in range(0, 128, 4)):
            expected[first, second] = sum(same) / 128

    job = ROOT / "examples/near-duplicates/job.py"
    output = mrhost.run("--mapper", job, "--input", "in.jsonl", "--reducers", 2, timeout=900)
    found = [line.split("\t") for line in output.stdout.decode().splitlines()]
    assert len(found) == len(expected) > 40
    assert {(first, second): float(share) for first, second, share in found} == expected


def test_validation_agrees_with_checks_written_out(mrhost):
    rng = random.Random(6)
    faults = {"id": [0, "x"], "user": ["Ada", 7], "kind": ["refund"], "cents": [-1, 1.5]}
    faults["time"] = ["2024-03-01T09:00:00", "2024-02-30T09:00:00Z"]
    lines, expected, invalid = [], [], Counter()
    for number in range(1, 3000):
        zone = timezone(timedelta(minutes=30 * rng.randint(-20, 20)))
        time = datetime.fromtimestamp(1_700_000_000 + rng.randrange(10**7), zone)
        event = {"id": number, "user": f"u{number % 9}", "kind": rng.choice(["view", "purchase"])}
        event |= {"time": time.isoformat(), "cents": rng.randrange(2**40)}
        broken = {name: rng.choice(bad) for name, bad in faults.items() if rng.random() < 0.05}
        line = json.dumps({**event, "id": str(number), "other": 1, **broken})
        if rng.random() < 0.02:
            line, broken = line[:-3], {"json": None}
        lines.append(line)
        invalid.update(broken.keys())
        if not broken:
            event["time"] = time.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
            expected.append(json.dumps(event, separators=(",", ":")))
    mrhost.write("in.jsonl", "\n".join(lines))

    flags = ["--mapper", ROOT / "examples/validate-events/job.py", "--input", "in.jsonl"]
    report = mrhost.report(*flags, "--output", "out", timeout=900)
    assert b"".join(parts(mrhost.folder / "out").values()).decode().splitlines() == expected
    assert report["counters"]["invalid"] == invalid
