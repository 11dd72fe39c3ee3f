"""The command line: exit codes, streams, the report, and Hadoop's properties."""

import json
import os
import pty
import signal

import pytest
from e2e.checks import MAP_ONLY, error, part_lines, printed, source
from guests.probes import command, probe


def test_with_no_guest_the_identity_runs(mrhost):
    assert printed(mrhost, *source(mrhost, ["b", "a"])) == ["0\tb", "2\ta"]


@pytest.mark.parametrize("subcommand", [[], ["run"], ["splits"], ["inspect"]], ids=str)
def test_help(mrhost, subcommand):
    assert "Usage: mrhost" in mrhost(*subcommand, "--help").stdout.decode()


def test_help_names_every_limit_and_shows_an_example(mrhost):
    text = mrhost("run", "--help").stdout.decode()
    limits = "guest-memory task-timeout timeout max-output max-record-size max-log max-counters"
    limits += " max-named-outputs max-module-size compile-timeout compile-memory"
    assert [name for name in limits.split() if f"--{name} " not in text] == []
    assert "mrhost run --mapper" in text


@pytest.mark.parametrize(
    "flags",
    [
        ("--no-such-flag",),
        ("--reducers", "many"),
        ("--reducers", 2**40),
        ("--threads", 0),
        ("--memory", "lots"),
        ("--memory", "1K"),
        ("--guest-memory", "1X"),
        ("--task-timeout", "soon"),
        ("--timeout", "0s"),
        ("--block-size", 0),
        ("--input-format", "xml"),
        ("--sort-by", 0),
        ("--sort-by", "1:sideways"),
        ("--mapper-sha256", "abc"),
        ("--limit", "some"),
        ("-D", "no-value"),
        ("--total-order", *MAP_ONLY),
        ("--reducer", "sum", *MAP_ONLY),
    ],
    ids=str,
)
def test_wrong_usage_exits_with_2_and_names_the_flag(mrhost, flags):
    assert flags[0] in error(mrhost, *source(mrhost), *flags, code=2)


def test_input_is_required(mrhost):
    assert "--input" in error(mrhost, code=2)


@pytest.mark.parametrize("flag", ["--input", "--mapper", "--reducer"])
def test_a_missing_file_is_named(mrhost, flag):
    outcome = mrhost.run(*source(mrhost), flag, "nowhere.wasm", code=None)
    assert outcome.code in (1, 2)
    assert "nowhere.wasm" in outcome.stderr


def test_a_reader_that_leaves_ends_the_job_quietly(mrhost):
    lines = source(mrhost, [f"line {number}" for number in range(200_000)])
    for flags in [(), MAP_ONLY]:
        with mrhost.start("run", *lines, *flags) as process:
            assert process.stdout.readline() == b"0\tline 0\n"
            process.stdout.close()
            assert process.stderr.read() == b""
            assert process.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_spinning_guest(mrhost, number):
    job = [*probe(act="spin", log="calls"), *source(mrhost), "--report", "report.json"]
    with mrhost.start("run", *job, "--task-timeout", "60s") as process:
        assert any(b"<map a>" in line for line in process.stderr)
        process.send_signal(number)
        process.communicate()
    assert process.returncode == 130
    assert json.loads((mrhost.folder / "report.json").read_text())["status"] == "interrupted"


def test_the_summary_goes_to_standard_error_unless_quiet(mrhost):
    job = [*probe(), *source(mrhost), "--output", "out", "--overwrite"]
    outcome = mrhost.run(*job)
    assert outcome.stdout == b""
    assert "mapped" in outcome.stderr
    assert not set(outcome.stderr) & set("\x1b\r")
    assert mrhost.run(*job, "--quiet").stderr == ""


def test_a_terminal_shows_progress(mrhost):
    screen, terminal = pty.openpty()
    job = [
        *probe(act="spin-on-status"),
        *source(mrhost),
        "--output",
        "out",
        "--task-timeout",
        "60s",
    ]
    with mrhost.start("run", *job, stderr=terminal, env={"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        while b"still here" not in shown:
            shown += os.read(screen, 4096)
        process.kill()
    os.close(screen)
    assert b"map" in shown


def test_the_report(mrhost):
    job = [*probe("reducer", value="int"), *source(mrhost, ["a|1", "b|2", "a|3"]), "--reducers", 2]
    report = mrhost.report(*job, "--output", "out")
    assert (report["version"], report["status"], report["failure"]) == (1, "succeeded", None)
    assert set(report["timings"]) == {"plan", "compile", "map", "reduce", "commit", "fsync"}
    expected = {
        "MAP_INPUT_RECORDS": 3,
        "MAP_OUTPUT_RECORDS": 3,
        "REDUCE_INPUT_GROUPS": 2,
        "REDUCE_INPUT_RECORDS": 3,
        "REDUCE_OUTPUT_RECORDS": 2,
        "BYTES_READ": 12,
        "BYTES_WRITTEN": len("a: 1,3\nb: 2\n"),
    }
    assert {name: report["counters"]["mrhost"].get(name) for name in expected} == expected
    facts = ["phase", "index", "attempts", "input_records", "output_records"]
    assert [[task[fact] for fact in facts] for task in report["tasks"]] == [
        ["map", 0, 1, 3, 3],
        ["reduce", 0, 1, 2, 1],
        ["reduce", 1, 1, 1, 1],
    ]


def test_configuration_reaches_setup_sorted_with_the_last_value(mrhost):
    job = [*probe(act="say-config", at="mapper.setup"), *source(mrhost, [])]
    [said] = printed(mrhost, *job, "-D", "z=1", "-D", "y=a=b, c", "-D", "z=2", "-D", "x=")
    assert said.endswith('("x", ""), ("y", "a=b, c"), ("z", "2")]')


def test_a_mapper_knows_its_file_in_a_combined_split(mrhost):
    for name in "ab":
        mrhost.write(f"in/{name}", "line\n")
    job = [*probe(act="say-path"), "--input", "in", "--combine-splits", *MAP_ONLY]
    assert part_lines(mrhost, *job) == [["in/a", "line", "in/b", "line"]]


@pytest.mark.parametrize(
    ("name", "value", "flag"),
    [
        ("mapreduce.job.reduces", 3, "--reducers"),
        ("mapreduce.input.fileinputformat.split.maxsize", 4, "--max-split-size"),
        ("mapreduce.input.fileinputformat.split.minsize", 100, "--min-split-size"),
        ("textinputformat.record.delimiter", ";", "--record-delimiter"),
    ],
)
def test_a_hadoop_property_acts_as_its_flag(mrhost, name, value, flag):
    job = [*source(mrhost, ["a;b", "c;d", "e;f", "g"]), "--block-size", 8]
    job += [] if flag == "--reducers" else MAP_ONLY
    by_property = part_lines(mrhost, *job, "-D", f"{name}={value}")
    assert by_property == part_lines(mrhost, *job, flag, value) != part_lines(mrhost, *job)


@pytest.mark.parametrize("setting", ["mapreduce.map.speculative=true", "mapreduce.job.reduces=x"])
def test_a_hadoop_property_is_never_ignored(mrhost, setting):
    assert setting.split("=")[0] in error(mrhost, *source(mrhost), "-D", setting, code=2)


@pytest.mark.parametrize("limit", [1, 10, 15_000, 50_000])
@pytest.mark.parametrize(
    "mapper", [probe, lambda: command(map="cat")], ids=["component", "command"]
)
def test_limit_takes_the_first_records_of_the_input(mrhost, mapper, limit):
    lines = [f"{number:05}\tv" for number in range(20_000)]
    job = [*mapper(), *source(mrhost, lines), "--block-size", "32K", "--threads", 4]
    assert printed(mrhost, *job, "--limit", limit) == lines[:limit]


def test_the_report_never_replaces_an_input(mrhost):
    assert "--report" in error(mrhost, *source(mrhost, "a"), "--report", "./in.txt", code=2)
    assert (mrhost.folder / "in.txt").read_text() == "a\n"


def test_limit_leaves_the_rest_of_a_file_unread(mrhost):
    report = mrhost.report(*source(mrhost, range(200_000)), "--limit", 1)
    assert 0 < report["counters"]["mrhost"]["BYTES_READ"] < 500_000
