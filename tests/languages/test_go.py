"""What the Go SDK and toolchain do beyond the conformance job."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support import BINARY, ROOT, parts
from toolchains import call, code_in, environment

JOBS = Path(__file__).parent / "jobs"


@pytest.fixture
def acts(mrhost, job):
    """Gives the flags for a job that does what each of these lines says."""

    def acts(*lines):
        mrhost.write("in.txt", "".join(f"{line}\n" for line in lines))
        return "--mapper", f"{job('go-steps')}:Acts", "--input", "in.txt"

    return acts


def test_the_sdks_own_tests():
    assert "ok" in call("go", "test", "-vet=off", cwd=ROOT / "guest-sdk/go")


def test_a_new_project_has_the_whole_sdk_and_is_formatted(mrhost):
    mrhost("new", "p", "--lang", "go")
    sources = {path.name for path in (ROOT / "guest-sdk/go").iterdir()} - {"mrhost_test.go"}
    assert {path.name for path in (mrhost.folder / "p/mrhost").iterdir()} == sources
    assert call("gofmt", "-l", "p", cwd=mrhost.folder) == ""


def test_a_panic_names_the_record_and_the_lines(mrhost, acts):
    failure = mrhost.report(*acts("a", "panic", "b"), code=1)["failure"]
    assert (failure["offset"], failure["record"]) == (2, "panic")
    source = (JOBS / "go-steps/acts.go").read_text().splitlines()
    first, *frames = failure["cause"].splitlines()
    assert "index out of range [2] with length 1" in first
    found = [re.fullmatch(r" *at main\.(\w+) \(job/acts\.go:(\d+)\)", it).groups() for it in frames]
    assert [name for name, _ in found] == ["third", "act"]
    assert ["words[2]" in source[int(line) - 1] for _, line in found] == [True, False]


def test_a_record_that_panics_can_be_skipped(mrhost, acts):
    job = acts("keep a", "recall", "panic", "order")
    mrhost.run(*job, "--skip-bad-records", 1, "--output", "out")
    written = parts(mrhost.folder / "out")["part-m-00000"].splitlines()
    assert sorted(written) == [*(b"order\t%d" % n for n in range(1, 8)), b"recall\tkeep a"]


@pytest.mark.parametrize(
    ("act", "facts"),
    [
        ("bad bytes", ["byte 2", "café"]),
        ("recurse", ["byte 2", "main.act"]),
        ("hoard", ["--guest-memory"]),
        ("channel", ["chan int cannot be a key", "help:"]),
    ],
)
def test_a_failure_is_explained(mrhost, acts, act, facts):
    error = mrhost.run(*acts("a", act), "--guest-memory", "64M", code=None).stderr
    assert [fact for fact in facts if fact not in error.partition("error:")[2]] == []


def test_batches_are_freed_and_strings_from_them_can_be_kept(mrhost, acts):
    filler = ["x" * 100_000] * 200
    job = acts("keep a", *filler, "keep b", *filler, "recall")
    found = mrhost.run(*job, "--guest-memory", "24M", "--no-split").stdout
    assert found == b"recall\tkeep a,keep b\n"


def test_a_key_may_have_more_values_than_fit_in_memory(mrhost, job):
    mrhost.write("in.txt", f"{'w' * 1000} 1\n" * 40_000)
    flags = "--combiner", "none", "--guest-memory", "24M"
    assert b"w\t40000\t" in mrhost.run("--mapper", job("go"), "--input", "in.txt", *flags).stdout


def test_the_runtime_itself_uses_neither_the_time_nor_the_seed(mrhost, acts):
    job = acts("collect", "order")
    assert mrhost.run(*job).stdout == mrhost.run(*job).stdout != b""
    assert not {"USED_TIME", "USED_SEED"} & set(mrhost.report(*job)["counters"]["mrhost"])


def test_a_goroutine_sleeps_on_the_runs_clock(mrhost, acts):
    job = *acts("collect", "sleep"), "--now", "2024-03-01"
    assert mrhost.run(*job).stdout == b"sleep\t2024-03-01 01:00:00\n"
    assert "USED_TIME" in mrhost.report(*job)["counters"]["mrhost"]


def test_math_rand_follows_the_seed_in_each_task(mrhost, job):
    for name in "ab":
        mrhost.write(f"in/{name}", "draw\n")

    def drawn(seed):
        flags = "--input", "in", "--reducers", 0, "--seed", seed, "--output", "out"
        mrhost.run("--mapper", job("go"), *flags)
        numbers = [path.read_text() for path in sorted(mrhost.folder.glob("out/drawn-*"))]
        shutil.rmtree(mrhost.folder / "out")
        return numbers

    assert drawn(1) == drawn(1)
    assert len({*drawn(1), *drawn(2)}) == 4


@pytest.mark.parametrize(
    ("source", "code", "fact"),
    [
        ("func main( {", 1, "main.go:2:"),
        ("func main() {}", 2, "does not import the package mrhost"),
    ],
)
def test_what_is_no_job_is_not_built(mrhost, source, code, fact):
    mrhost.write("p/go.mod", "module job\ngo 1.24\n")
    mrhost.write("p/main.go", f"package main\n{source}\n")
    assert fact in mrhost("build", "p", code=code, env=environment()).stderr


def test_the_pages_code(mrhost):
    job, *more, test = code_in("go.md", "go")
    job, _, _ = job.partition("func main()")
    mrhost("new", "p", "--lang", "go")
    others = 'package main\nimport ("io"; "iter"; "strings"; "mrhost")\n' + "".join(more)
    mrhost.write("p/job.go", job)
    mrhost.write("p/more.go", others)
    mrhost.write("p/job_test.go", test)
    call("go", "test", "-vet=off", cwd=mrhost.folder / "p")
    call(BINARY, "build", "p", cwd=mrhost.folder)

    mrhost.write("orders.csv", "id,customer,cents,coupon\n1,ada,5,\n2,bo,1,x\n3,ada,7,\n")
    rows = mrhost.run("p/p.wasm:Spending", "orders.csv", "--output-format", "jsonl").stdout
    assert list(map(json.loads, rows.splitlines())) == [{"customer": "ada", "total": 12}]
    assert mrhost.run("p/p.wasm", "orders.csv").stdout == b"12\tada\n"

    mrhost.write("names.txt", "ada\tAda Lovelace\n")
    inputs = "--input", "names=names.txt", "--input", "orders=orders.csv"
    assert mrhost.run("p/p.wasm:Named", *inputs).stdout == b"Ada Lovelace\t5\nAda Lovelace\t7\n"

    mrhost.write("in.txt", "a;bc;;d")
    mrhost.run("p/p.wasm:Parts", "in.txt", "--max-split-size", 2, "--output", "out")
    assert b"".join(parts(mrhost.folder / "out").values()) == b"0\ta\n2\tbc\n5\t\n6\td\n"
