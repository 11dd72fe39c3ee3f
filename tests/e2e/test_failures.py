"""A failure says where and why, and the lifecycle holds around it."""

import gzip
import re

import pytest
from e2e.checks import MAP_ONLY, both_ways, error, printed, source
from guests.probes import probe

# Several batches come before the bad record.
GOOD = [f"line {number:05}" for number in range(20_000)]
BAD_OFFSET = sum(len(line) + 1 for line in GOOD)


def calls(stderr):
    """The steps that the probe logged, before any error repeats them."""
    return re.findall(r"<((?:map|reduce)[^>]*)>", stderr.partition("error: ")[0])


@pytest.mark.parametrize("trace", ["on request", "never"])
@pytest.mark.parametrize("act", ["fail", "panic", "trap"])
def test_a_mappers_failure_names_the_file_the_offset_and_the_record(mrhost, act, trace):
    job = [
        *probe(act=act, on="poison", trace=trace),
        *source(mrhost, [*GOOD, "poison pill", *GOOD]),
    ]
    message = error(mrhost, *job, "--block-size", "150K")
    for fact in ["mapper", "in.txt", f"byte {BAD_OFFSET}", "poison pill", "--skip-bad-records"]:
        assert fact in message


def test_a_panic_comes_with_its_message_a_backtrace_and_the_end_of_the_log(mrhost):
    job = [*probe(act="chatter-then-panic", arg=5000, on="b"), *source(mrhost)]
    report = mrhost.report(*job, "--max-log", "1K", code=1)
    failure = report["failure"]
    assert report["status"] == "failed"
    assert (failure["path"], failure["offset"], failure["record"]) == ("in.txt", 2, "b")
    assert "exploded on purpose" in failure["cause"]
    assert "acts.rs" in failure["cause"]
    assert "probe::acts::explode" in failure["backtrace"]
    assert "chatter 4999." in failure["log"]
    assert "chatter 0." not in failure["log"]
    assert [task["status"] for task in report["tasks"] if task["phase"] == "map"] == ["failed"]

    message = error(mrhost, *job, "--max-log", "1K")
    for fact in ["exploded on purpose", "probe::acts::explode", "chatter 4999."]:
        assert fact in message


@pytest.mark.parametrize("act", ["fail", "panic"])
@pytest.mark.parametrize("at", ["reduce", "combine", "partition"])
def test_a_failure_after_the_map_names_the_key(mrhost, at, act):
    lines = [f"{key}|1" for key in GOOD * 2]
    job = [*probe(act=act, at=at, on="12345", value="int"), *source(mrhost, lines)]
    failure = mrhost.report(*job, "--reducers", 2, code=1)["failure"]
    assert failure["key"] == "line 12345"
    assert "on purpose" in failure["cause"]


def test_a_long_record_is_cut_in_the_message(mrhost):
    message = error(mrhost, *probe(act="fail"), *source(mrhost, ["start" + "x" * 1_000_000]))
    assert "startxxx" in message
    assert "x… (1000005 bytes)" in message and len(message) < 6000


@both_ways
@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("lf.txt", str.encode),
        ("crlf.txt", lambda text: text.replace("\n", "\r\n").encode()),
        ("cr.txt", lambda text: text.replace("\n", "\r").encode()),
        ("wide.txt", lambda text: text.encode("utf-16")),
        ("lf.txt.gz", lambda text: gzip.compress(text.encode())),
    ],
    ids=["lf", "crlf", "cr", "utf-16", "gzip"],
)
def test_a_failure_has_the_whole_record_and_its_line(mrhost, name, encode, jail):
    record = "x" * 4090 + "poison"
    mrhost.write(name, encode("\n".join([*GOOD, "", record, "last"])))
    job = [*probe(act="fail", on="poison"), "--input", name, "--block-size", "100K", *jail]
    failure = mrhost.report(*job, code=1)["failure"]
    assert (failure["line"], failure["record"]) == (len(GOOD) + 2, record)
    assert f"\n  line:   {len(GOOD) + 2}\n  record: " in failure["text"]


def test_a_row_that_the_reader_refuses_has_its_line_too(mrhost):
    row = "c" * 280 + ",bad"
    mrhost.write("in.csv", f'name,n\n"two\nlines",1\n{row}\n')
    job = ["--input", "in.csv", "--input-format", "csv", "--input-schema", "name:text,n:int"]
    failure = mrhost.report(*job, code=1)["failure"]
    assert (failure["line"], failure["record"]) == (4, row)


def test_a_file_that_is_not_text_has_no_lines(mrhost):
    mrhost.write("in.bin", "a\nb\n")
    job = [*probe(act="fail"), "--input", "in.bin", "--input-format", "fixed-length"]
    failure = mrhost.report(*job, "--record-length", 2, code=1)["failure"]
    assert failure["record"] and failure["line"] is None


def test_replaying_a_trap_does_not_repeat_the_log(mrhost):
    outcome = mrhost.run(*probe(log="calls"), *source(mrhost, ["a", "!trap"]), code=1)
    assert calls(outcome.stderr) == ["mapper.setup 0/1", "map a", "map !trap"]


def test_setup_then_every_record_then_cleanup(mrhost):
    outcome = mrhost.run(*probe("reducer", log="calls"), *source(mrhost, "bab"))
    assert calls(outcome.stderr) == [
        *["mapper.setup 0/1", "map b", "map a", "map b", "mapper.cleanup"],
        *["reducer.setup 0/1", "reduce a", "reduce b", "reducer.cleanup"],
    ]


def test_tasks_without_records_are_set_up_and_cleaned_up(mrhost):
    job = [*probe("reducer", log="calls"), *source(mrhost, []), "--reducers", 2]
    assert sorted(calls(mrhost.run(*job).stderr)) == [
        *["mapper.cleanup", "mapper.setup 0/1", "reducer.cleanup", "reducer.cleanup"],
        *["reducer.setup 0/2", "reducer.setup 1/2"],
    ]


@pytest.mark.parametrize(("at", "role"), [("map", "mapper"), ("reduce", "reducer")])
def test_cleanup_runs_after_a_records_failure_which_is_not_retried(mrhost, at, role):
    outcome = mrhost.run(*probe(log="calls", act="fail", at=at, on="b"), *source(mrhost), code=1)
    steps = [call for call in calls(outcome.stderr) if call.startswith(at)]
    assert steps == [f"{role}.setup 0/1", f"{at} a", f"{at} b", f"{role}.cleanup"]


def test_a_failure_in_cleanup_does_not_hide_the_records(mrhost):
    message = error(mrhost, *probe(act="trap", at="mapper.cleanup"), *source(mrhost, ["!fail"]))
    assert "refused on purpose" in message


@pytest.mark.parametrize(
    ("at", "expected"), [("mapper.setup", ["extra", "a"]), ("mapper.cleanup", ["a", "extra"])]
)
def test_setup_and_cleanup_may_write(mrhost, at, expected):
    job = [*probe(act="say", arg="extra", at=at), *source(mrhost, "a"), *MAP_ONLY]
    assert printed(mrhost, *job) == expected


@pytest.mark.parametrize(("at", "reducers"), [("map", 0), ("map", 1), ("reducer.cleanup", 1)])
def test_a_change_of_type_names_both_types(mrhost, at, reducers):
    job = probe(act="malformed", arg="integer-key", at=at, write="record")
    message = error(mrhost, *job, *source(mrhost), "--reducers", reducers)
    assert "text" in message
    assert "int" in message


@pytest.mark.parametrize("reducers", [0, 1])
def test_a_change_of_type_between_tasks_is_found(mrhost, reducers):
    mrhost.write("in/1", "text\n")
    mrhost.write("in/2", "")
    job = probe(act="malformed", arg="integer-key", at="mapper.setup", on="1/2")
    message = error(mrhost, *job, "--input", "in", "--reducers", reducers)
    assert "text" in message
    assert "int" in message


def test_a_combiner_must_write_the_types_that_it_reads(mrhost):
    message = error(mrhost, *probe("combiner", value="float"), *source(mrhost, ["a|1.5"] * 9))
    for fact in ["combiner", "float", "int"]:
        assert fact in message


@pytest.mark.parametrize("lines", [("!spin", "!fail"), ("!fail", "!spin")])
def test_the_first_error_stops_a_task_that_would_spin_for_minutes(mrhost, lines):
    for index, line in enumerate(lines):
        mrhost.write(f"in/{index}", line)
    assert "refused on purpose" in error(mrhost, *probe(), "--input", "in", "--threads", 2)


def test_the_first_error_keeps_waiting_tasks_from_starting(mrhost):
    for index in range(50):
        mrhost.write(f"in/{index}", "!fail")
    outcome = mrhost.run(*probe(log="calls"), "--input", "in", "--threads", 2, code=1)
    assert 1 <= calls(outcome.stderr).count("map !fail") <= 2


def test_a_failed_task_prints_none_of_its_output(mrhost):
    job = [*probe(), *source(mrhost, [*GOOD, "!fail"]), *MAP_ONLY]
    assert mrhost.run(*job, code=1).stdout == b""
