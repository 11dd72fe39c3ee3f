"""Each package's own tests, in the sandbox. `pytest -s` prints the counts that the docs give."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from support import TOOLS

pytestmark = pytest.mark.long

WHEELS = """pydantic==2.14.4 pydantic-core==2.50.5 msgspec==0.23.0 xxhash==4.1.0
    pytest==9.2.0 hypothesis<6.140 dirty-equals inline-snapshot pytest-mock pytz jsonschema<4.18
    email-validator attrs"""
SOURCES = "regex==2026.12.25 pyyaml==6.0.5 pytest==9.2.0"
FRAMES = "numpy==2.6.0 pandas==3.1.2 pytest==9.2.0 hypothesis<6.140 pytz"
SITE = "/python/lib/python3.14/site-packages"
NUMPY_PARTS = dict(_core=17_480, fft=270, lib=4845, linalg=523, ma=4439, matrixlib=191)
NUMPY_PARTS |= dict(polynomial=628, random=1340, testing=157)
PANDAS_PARTS = {"internals": 269, "libs": 1135, "reshape/merge": 1404, "test_algos.py": 632}
PANDAS_PARTS |= {"test_sorting.py": 141, "test_take.py": 106}

# pip's own download would run the package's build.
DOWNLOAD = """
import sys
from pip._internal.commands import create_command
from pip._vendor.packaging.specifiers import SpecifierSet
name, version, path = sys.argv[1:]
command = create_command("download")
options, _ = command.parse_args(["--no-binary", ":all:"])
with command.main_context():
    session = command.get_default_session(options)
    finder = command._build_package_finder(options, session)
    link = finder.find_best_candidate(name, SpecifierSet("==" + version)).best_candidate.link
    response = session.get(link.url_without_fragment)
    response.raise_for_status()
    open(path, "wb").write(response.content)
"""


@dataclass
class Suite:
    requirements: str
    arguments: str
    least_passed: int
    # The tests run in this folder, into which these paths of the source distribution are unpacked.
    folder: str = "/tmp"
    unpack: list[str] = field(default_factory=lambda: ["tests", "conftest.py"])


SUITES = {
    "xxhash": Suite(WHEELS, "tests --ignore-glob=*benchmark*", 90),
    "msgspec": Suite(WHEELS, "tests/unit", 7290),
    "pydantic-core": Suite(WHEELS, "tests --ignore=tests/benchmarks", 5790),
    "pydantic": Suite(
        WHEELS,
        "tests --ignore=tests/benchmarks --ignore=tests/pydantic_core --assert=rewrite",
        10_870,
    ),
    "regex": Suite(SOURCES, "regex/tests", 109, SITE, []),
    "pyyaml": Suite(SOURCES, "tests", 1307),
    **{
        f"numpy.{part}": Suite(FRAMES, f"numpy/{part}/tests", least, SITE, [])
        for part, least in NUMPY_PARTS.items()
    },
    **{
        f"pandas.{part}": Suite(FRAMES, f"pandas/tests/{part}", least, SITE, ["pandas/tests"])
        for part, least in PANDAS_PARTS.items()
    },
}

# A failure whose message matches none of these is news.
CAUSES = {
    "processes or threads": r"does not support processes|can't start new thread",
    "ctypes or mmap": r"No module named '(_ctypes|mmap)'|c_void_p",
    "sockets, for asyncio": r"test_async.* PermissionError",
    "libyaml": r"no attribute 'CLoader'",
    "fails on native CPython 3.14.0 too": r"test_deferred_annotations_nested_model",
    "call stack": r"call stack exhausted",
    "a size of 2^31 or more raises": r"too_large|diophantine_overflow|range_indexer_big_n"
    r"|test_max_intp_overflow|test_big_indices",
    # NumPy's modules for tests are the published ones, with 32 bits for both.
    "`long` and `intp`": r"test_reduction_loop.*intp|promote_usertypes|test_dtype_identity"
    r"|test_names_are_unique|sctype2char::test_scalar_type|properties\[[lL]\]|signatures\[u?long\]",
    "floating-point flags": r"FloatingPointError not raised",
    "the sign of a NaN": r"TestFPClass|TestBoolCmp::test_float",
    # Files and tools that only the project's own checkout has, and pytest's rewritten asserts.
    "this harness": r"test_cpylint|pytest_examples|test_model_class_root_validator"
    r"|test_main SystemExit|time_machine",
}


def source_distribution(name, requirements):
    [version] = re.findall(rf"(?<!\S){name}==(\S+)", requirements)
    path = TOOLS / "sdists" / f"{name}-{version}.tar.gz"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(".partial")
        subprocess.run([sys.executable, "-c", DOWNLOAD, name, version, partial], check=True)
        partial.rename(path)
    return path


def run_suite(mrhost, name, suite):
    """Each test's outcome and, for a failure, its message."""
    shutil.copy(Path(__file__).with_name("python_suite.py"), mrhost.folder)
    mrhost.write("requirements.txt", "\n".join(suite.requirements.split()))
    archive = source_distribution(name.split(".")[0], suite.requirements) if suite.unpack else None
    arguments = [*suite.arguments.split(), "-m", "not slow"]
    settings = {"archive": archive and archive.name, "arguments": arguments}
    settings |= {"folder": suite.folder, "unpack": suite.unpack}
    flags = ["--mapper", "python_suite.py", "--input", "-", "--reducers", 0, "--max-log", "1G"]
    flags += ["--guest-memory", "3G", "-D", f"SUITE={json.dumps(settings)}"]
    flags += ["--file", archive] if archive else []
    results, uncollected = [], {}
    while True:
        done = f"DONE={len(results)}"
        log = mrhost.run(*flags, "-D", done, stdin=b"\n", code=None, timeout=7200).stderr
        log, _, error = log.partition("\nerror: ")
        before, status = len(results), None
        for line in re.findall(r"suite: (.*)", log):
            outcome, test, message = json.loads(line)
            if outcome == "started":
                results.append(("trapped", test, " ".join(error.split())))
            elif outcome == "uncollected":
                uncollected[test] = ("failed", test, message)
            elif outcome == "finished":
                status = test
            elif results[-1][0] != "failed":
                results[-1] = (outcome, test, message)
        if status in ("0", "1") or (status == "5" and results):
            return [*results, *uncollected.values()]
        assert len(results) > before, log[-3000:] + error


@pytest.mark.parametrize("name", SUITES)
def test_a_packages_own_tests_pass(mrhost, name):
    results = run_suite(mrhost, name, SUITES[name])
    mrhost.write("results.json", json.dumps(results))
    causes, news = Counter(), []
    for outcome, test, message in results:
        if outcome in ("failed", "trapped"):
            known = [
                cause for cause, sign in CAUSES.items() if re.search(sign, f"{test} {message}")
            ]
            causes.update(known[:1])
            news += [] if known else [f"{test}: {message}"]
    outcomes = Counter(outcome for outcome, _, _ in results)
    print(f"\n{name}: {dict(outcomes)}, {dict(causes)}")
    assert not news, "\n".join(news[:40])
    assert outcomes["passed"] >= SUITES[name].least_passed
