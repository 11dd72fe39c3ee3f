"""Steps that run in rounds."""

import pytest
from e2e.checks import both_ways, error, printed
from guests.probes import steps_probe
from support import example, parts

IN = ["--input", "in.txt"]
HALVE = [*steps_probe(halve=1), *IN]
WHILE = ["--repeat-while", "loop:left"]


@pytest.fixture(autouse=True)
def files(mrhost):
    mrhost.write("in.txt", "a 8\nb 20\n")
    mrhost.write("steps.wasm", example("probe-steps").read_bytes())


def job_file(mrhost, *steps):
    tables = "".join(f'[[step]]\nmapper = "steps.wasm"\n{step}\n' for step in steps)
    mrhost.write("job.toml", f'input = "in.txt"\n{tables}')
    return ["--job", "job.toml"]


def rounds_of(report):
    return [(step.get("round"), step["reused"]) for step in report["steps"]]


@pytest.mark.parametrize("after", [[], ["config = { add = 0 }"]])
@pytest.mark.parametrize(("rounds", "lines"), [(1, ["a\t4", "b\t10"]), (3, ["a\t1", "b\t2"])])
def test_rounds_feed_a_step_its_own_output(mrhost, rounds, lines, after):
    job = job_file(mrhost, f"rounds = {rounds}\nconfig = {{ halve = 1 }}", *after)
    assert printed(mrhost, *job) == lines


def test_a_guest_knows_its_round_and_the_report_shows_each(mrhost):
    job = [*steps_probe(add="round"), *IN]
    assert printed(mrhost, *job) == ["a\t9", "b\t21"]
    assert printed(mrhost, *job, "--rounds", 4) == ["a\t18", "b\t30"]
    report = mrhost.report(*job, "--rounds", 2, "--report", "report.html")
    assert rounds_of(report) == [(1, False), (2, False)]
    tasks = [(task["round"], task["phase"]) for task in report["tasks"]]
    assert tasks == [(1, "map"), (1, "reduce"), (2, "map"), (2, "reduce")]
    assert "round 2" in (mrhost.folder / "report.html").read_text()


def test_each_round_has_its_own_random_numbers(mrhost):
    [line, _] = printed(mrhost, *steps_probe(read="random"), *IN, "--rounds", 3)
    assert len(set(line.split("\t")[0].split("@")[1:])) == 3


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--reducers", 0],
        ["--reducers", 3, "--output-format", "parquet"],
        ["--reducers", 2, "--total-order", "--compress", "gzip"],
        ["--output-format", "csv", "--output-schema", "word:text,n:int"],
    ],
)
def test_repeat_while_ends_with_the_files_of_as_many_fixed_rounds(mrhost, flags):
    report = mrhost.report(*HALVE, *WHILE, *flags, "--output", "settled")
    assert [step["counters"]["loop"]["left"] for step in report["steps"]] == [2, 2, 2, 1, 0]
    mrhost.run(*HALVE, "--rounds", 5, *flags, "--output", "fixed")
    assert parts(mrhost.folder / "settled") == parts(mrhost.folder / "fixed") != {}


def test_a_loop_that_does_not_settle_fails_by_max_rounds_and_resumes(mrhost):
    text = error(mrhost, *HALVE, *WHILE, "--max-rounds", 3)
    assert "not settled after 3 rounds: loop:left is still 2" in text
    assert "--max-rounds" in text
    report = mrhost.report(*HALVE, *WHILE, "--max-rounds", 5, "--resume")
    assert rounds_of(report) == [(1, True), (2, True), (3, True), (4, False), (5, False)]
    assert "after 100 rounds" in error(mrhost, *steps_probe(), *IN, *WHILE)


def test_a_counter_that_no_guest_has_is_warned_of(mrhost):
    assert "no counter loop:lfet" in mrhost.run(*HALVE, "--repeat-while", "loop:lfet").stderr


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--rounds", 2, *WHILE], "both rounds and repeat-while"),
        (["--rounds", 0], "--rounds"),
        (["--repeat-while", "left"], "expected GROUP:COUNTER"),
        (["-D", "driver.rounds=9", "--max-rounds", 5], "9 rounds, and max-rounds allows 5"),
        (["--file", "step://1"], "only a loop reads its own output"),
    ],
)
def test_a_loop_that_is_described_wrongly_is_refused(mrhost, flags, why):
    assert why in error(mrhost, *HALVE, *flags, code=2)


def test_a_modules_step_loops_and_a_flag_bounds_it(mrhost):
    loop = {"halve": 1, "driver.repeat-while": "loop:left", "driver.max-rounds": 9}
    job = [*steps_probe("Loop", "After", Loop=loop, After={"add": 7}), *IN]
    assert printed(mrhost, *job) == ["a\t7", "b\t7"]
    assert "step Loop" in error(mrhost, *job, "--max-rounds", 2)


def test_a_round_reads_a_fixed_input_and_the_last_rounds_output_as_a_side_file(mrhost):
    loop = 'name = "n"\nrounds = 3\nfile = "step://n"\nconfig = { add = "file:n" }'
    # The side file adds up to 0, 28 and 84.
    assert printed(mrhost, *job_file(mrhost, loop)) == ["a\t92", "b\t104"]
    # Now the step before stands for the first round's: 14, 56 and 140.
    job = job_file(mrhost, "config = { halve = 1 }", f'input = "in.txt"\n{loop}')
    assert printed(mrhost, *job) == ["a\t148", "b\t160"]


def test_a_round_reads_a_fixed_step_and_its_own_output_as_inputs(mrhost):
    loop = 'name = "n"\nrounds = 3\nreducer = "sum"\ninput = ["step://1", "step://n"]'
    assert printed(mrhost, *job_file(mrhost, "", loop)) == ["a\t24", "b\t60"]


@pytest.mark.parametrize("loop", [WHILE, ["--rounds", 5]])
def test_the_named_outputs_and_skipped_records_of_every_round_are_kept(mrhost, loop):
    mrhost.write("in.txt", "b 20\nbad\n")
    mrhost.run(*HALVE, *loop, "-D", "named=log", "--skip-bad-records", 1, "--output", "out")
    logged = "".join(path.read_text() for path in mrhost.folder.glob("out/log-m-*"))
    assert sorted(logged.splitlines()) == sorted(f"b\t{n}" for n in (10, 5, 2, 1, 0))
    assert (mrhost.folder / "out/_skipped").read_text() == "in.txt\t5\tbad\n"


@pytest.mark.parametrize("loop", [WHILE, ["--rounds", 2]])
def test_of_a_named_output_that_the_loop_reads_the_last_rounds_is_kept(mrhost, loop):
    mrhost.run(
        *HALVE,
        *loop,
        "-D",
        "named=log",
        "--input",
        "step://1/log",
        "-D",
        "add=-10",
        "--output",
        "out",
    )
    logged = "".join(path.read_text() for path in mrhost.folder.glob("out/log-m-*"))
    assert (
        sorted(logged.splitlines())
        == sorted(parts(mrhost.folder / "out")["part-r-00000"].decode().splitlines())
        != []
    )


@both_ways
def test_disk_use_does_not_grow_with_the_rounds(mrhost, jail):
    mrhost.write("in.txt", f"{'k' * 1000} 1\n" * 500)
    job = [*job_file(mrhost, "rounds = 40", ""), *jail]
    report = mrhost.report(*job, "--max-disk", "2M", "--max-files", 8, "--output", "out")
    assert len(report["steps"]) == 41
    kept = [path for path in (mrhost.folder / ".mrhost-steps").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in kept) < 600_000


@both_ways
def test_a_loop_cannot_raise_its_own_bound_on_the_disk(mrhost, jail):
    mrhost.write("in.txt", f"{'k' * 1000} 1\n" * 400)
    job = [*steps_probe(named="log"), *IN, "--rounds", 100, "--max-output", "1M", *jail]
    assert "--max-output sets this limit" in error(mrhost, *job)


@pytest.mark.parametrize(
    ("change", "reused"),
    [
        (None, 2),
        ("torn receipt", 2),
        ("input", 0),
        ("last round", 0),
        ("named output", 0),
        ("fewer rounds", 0),
    ],
)
def test_resume_goes_on_from_the_last_finished_round(mrhost, change, reused):
    loop = 'rounds = 3\nconfig = { halve = 1, named = "log" }'
    job = job_file(mrhost, loop)
    mrhost.run(*job, "--output", "first")
    kept = mrhost.folder / ".mrhost-steps/job.toml.steps/step-1"
    match change:
        case "torn receipt":
            with (kept / "rounds.jsonl").open("a") as receipts:
                receipts.write('{"version":1,"fing')
        case "input":
            mrhost.write("in.txt", "a 08\nb 20\n")
        case "last round":
            (kept / "round-2/part-r-00000").write_bytes(b"")
        case "named output":
            (kept / "round-1/log-m-00000").unlink()
        case "fewer rounds":
            job = job_file(mrhost, loop.replace("3", "1"))
    report = mrhost.report(*job, "--resume", "--output", "second")
    assert sum(step["reused"] for step in report["steps"]) == reused
    first, second = (
        {path.name: path.read_bytes() for path in (mrhost.folder / name).iterdir()}
        for name in ("first", "second")
    )
    assert (first == second) == (change != "fewer rounds")
