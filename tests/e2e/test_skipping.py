"""--skip-bad-records sets records aside, and loses nothing else."""

import random

import pytest
from e2e.checks import MAP_ONLY, error, source
from guests.probes import command, probe
from support import parts


def run(mrhost, *args):
    """The job's lines, its counters, and the text of what it set aside."""
    counters = mrhost.report(*args, "--output", "out")["counters"]
    out = mrhost.folder / "out"
    files = [path for path in [out / "_skipped", *sorted(out.glob("_skipped/*"))] if path.is_file()]
    skipped = "".join(file.read_text() for file in files)
    return b"".join(parts(out).values()).decode().splitlines(), counters, skipped


@pytest.mark.parametrize("trace", ["on request", "never"])
@pytest.mark.parametrize("write", ["record", "batch", "cleanup"])
@pytest.mark.parametrize("reducers", [0, 1])
def test_skipped_records_add_nothing_and_the_others_lose_nothing(mrhost, reducers, write, trace):
    good = [f"good {number:05}" for number in range(15_000)]
    lines = good.copy()
    # The first, the last, and neighbours.
    for index, bad in [(15_000, "!panic"), (9000, "!fail"), (9000, "!trap"), (0, "!fail")]:
        lines.insert(index, bad)
    job = [*probe(write=write, trace=trace), *source(mrhost, lines), "--reducers", reducers]
    output, counters, skipped = run(mrhost, *job, "--skip-bad-records", 4)
    assert output == good
    assert counters["probe"]["mapped"] == counters["mrhost"]["MAP_OUTPUT_RECORDS"] == len(good)
    assert counters["mrhost"]["MAP_SKIPPED_RECORDS"] == 4
    assert [skipped.count(bad) for bad in ["!fail", "!trap", "!panic", "good"]] == [2, 1, 1, 0]


def test_a_skipped_record_adds_nothing_to_a_fold(mrhost):
    job = [*probe(value="int", act="panic", on="100", write="record"), "--reducer", "sum"]
    lines = source(mrhost, ["a|1", "a|100", "a|2", "b|100"])
    assert run(mrhost, *job, *lines, "--skip-bad-records", 2)[0] == ["a\t3"]


def test_a_skipped_record_adds_nothing_to_a_named_output(mrhost):
    job = [*probe(act="write-named", arg="aside"), *source(mrhost, ["a", "!trap", "b"])]
    run(mrhost, *job, "--skip-bad-records", 1)
    assert (mrhost.folder / "out/aside-m-00000").read_text() == "aside\n" * 2


def test_a_thousand_bad_records_in_one_split(mrhost):
    lines = ["!trap" if number % 10 == 5 else "good" for number in range(10_000)]
    job = [*probe(), *source(mrhost, lines), *MAP_ONLY, "--skip-bad-records", 1000]
    output, counters, _ = run(mrhost, *job)
    assert output == ["good"] * 9000
    assert counters["mrhost"]["MAP_SKIPPED_RECORDS"] == 1000


def test_the_allowance_is_for_the_whole_job(mrhost):
    for index in range(3):
        mrhost.write(f"in/{index}", "good\n!fail\n")
    message = error(mrhost, *probe(), "--input", "in", "--skip-bad-records", 2)
    assert "--skip-bad-records" in message
    assert "refused on purpose" in message
    assert run(mrhost, *probe(), "--input", "in", "--skip-bad-records", 3)[0] == ["good"] * 3


def test_every_record_may_be_bad(mrhost):
    job = [*probe(act="panic"), *source(mrhost), "--skip-bad-records", 3]
    output, counters, _ = run(mrhost, *job)
    assert output == []
    assert counters["mrhost"]["MAP_SKIPPED_RECORDS"] == 3


def test_nothing_is_set_aside_from_good_input(mrhost):
    output, _, skipped = run(mrhost, *probe(), *source(mrhost), "--skip-bad-records", 5)
    assert (output, skipped) == (["a", "b", "c"], "")


def test_an_oversize_record_is_a_counted_skip(mrhost):
    job = [*probe(), *source(mrhost, ["a", "x" * 5000, "b"]), "--max-record-size", "1K"]
    message = error(mrhost, *job)
    for fact in ["in.txt", "byte 2", "--max-record-size"]:
        assert fact in message
    output, counters, skipped = run(mrhost, *job, "--skip-bad-records", 1)
    assert output == ["a", "b"]
    assert counters["mrhost"]["MAP_SKIPPED_RECORDS"] == 1
    assert "in.txt" in skipped


@pytest.mark.parametrize("at", ["mapper.setup", "mapper.cleanup", "reduce"])
def test_only_a_mappers_records_are_skipped(mrhost, at):
    job = [*probe(act="panic", at=at), *source(mrhost), "--skip-bad-records", 100]
    assert "exploded on purpose" in error(mrhost, *job)


def test_a_commands_failure_is_not_skipped(mrhost):
    job = [*command(map="panic"), *source(mrhost), "--skip-bad-records", 100, "--output", "out"]
    assert mrhost.run(*job, code=None).code in (1, 2)


def test_skipping_needs_an_output_folder(mrhost):
    outcome = mrhost.run(*probe(), *source(mrhost), "--skip-bad-records", 1, code=2)
    assert "--output" in outcome.stderr


def test_threads_do_not_change_what_is_skipped(mrhost):
    rng = random.Random(2)
    lines = [rng.choices([f"{n}", "!fail", "!trap"], [200, 1, 1])[0] for n in range(20_000)]
    job = [*probe(write="cleanup"), *source(mrhost, lines), *MAP_ONLY, "--block-size", "16K"]
    job += ["--skip-bad-records", 1000, "--overwrite"]
    alone = run(mrhost, *job, "--threads", 1)
    assert alone[0] == [line for line in lines if not line.startswith("!")]
    assert run(mrhost, *job, "--threads", 4) == alone


def test_standard_input_can_be_replayed(mrhost):
    job = [*probe(write="cleanup"), "--input", "-", "--output", "out", "--skip-bad-records", 1]
    mrhost.run(*job, stdin=b"a\n!trap\nb\n")
    assert parts(mrhost.folder / "out") == {"part-r-00000": b"a\nb\n"}


def test_replays_do_not_count_against_the_output_limit(mrhost):
    job = [*probe(), *source(mrhost, [*range(20_000), "!panic"]), *MAP_ONLY, "--max-output", "400K"]
    assert "exploded on purpose" in error(mrhost, *job)
    assert len(run(mrhost, *job, "--skip-bad-records", 1)[0]) == 20_000


def test_a_row_that_the_reader_refuses_is_set_aside_whole(mrhost):
    row = b"caf\xe9," + b"x" * 300 + b",extra"
    mrhost.write("in.csv", b"a,b\n1,2\n" + row + b"\n")
    mrhost.run("--input=in.csv", "--input-format=csv", "--skip-bad-records=1", "--output=out")
    assert (mrhost.folder / "out/_skipped").read_bytes() == b"in.csv\t8\t" + row + b"\n"


def test_running_out_of_memory_is_no_records_fault(mrhost):
    job = [*probe(), *source(mrhost, ["a", "!hoard-memory"]), "--guest-memory", "8M"]
    assert "--guest-memory" in error(mrhost, *job, "--skip-bad-records", 1)
