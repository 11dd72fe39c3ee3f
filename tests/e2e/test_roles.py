"""Who plays each role when flags, drivers and exports disagree, and what `sum` accepts."""

import gzip
import os
import threading

import pytest
from e2e.checks import error, part_lines, printed, source
from guests.probes import command, defines, probe
from support import example

SUM = ["--input-format", "key-value", "--reducer", "sum"]


def cast(mrhost, *job):
    return [module["role"] for module in mrhost.report(*job, *source(mrhost, ["a|1"]))["modules"]]


@pytest.mark.parametrize(
    ("flags", "roles"),
    [
        ((), ["mapper", "combiner", "partitioner", "reducer"]),
        (("--reducer", "sum"), ["mapper", "partitioner"]),
        (("--reducer", example("probe")), ["mapper", "partitioner", "reducer"]),
        (("--total-order",), ["mapper", "combiner", "reducer"]),
        (("--partition-by", 1), ["mapper", "combiner", "reducer"]),
        (("--reducers", 0), ["mapper"]),
        (("-D", "driver.reducers=0"), ["mapper"]),
        (("-D", "driver.mapper=identity", "--combiner", "none"), ["partitioner", "reducer"]),
    ],
    ids=lambda words: " ".join(map(str, words))[:24],
)
def test_a_module_plays_the_roles_that_nothing_else_takes(mrhost, flags, roles):
    job = probe("combiner", "partitioner", "reducer", value="int")
    assert cast(mrhost, *job, *flags) == roles


def test_a_streaming_mapper_is_not_also_the_reducer(mrhost):
    assert cast(mrhost, *command(map="cat")) == ["mapper"]


def test_a_reducer_turns_a_map_only_module_into_a_whole_job(mrhost):
    job = [*probe(value="int"), "-D", "driver.reducers=0", *source(mrhost, ["a|1", "a|2"])]
    assert printed(mrhost, *job, "--reducer", "sum") == ["a\t3"]
    assert "--reducers" in error(mrhost, *job, "--sort-by", 1, code=2)


def test_a_reducers_driver_chooses_the_order_and_the_parts(mrhost):
    settings = {"roles": "reducer", "driver.sort-by": "1:desc", "driver.reducers": 2}
    job = ["--reducer", example("probe"), *defines(settings), "--input-format", "key-value"]
    job += source(mrhost, ["a\t1", "b\t2", "c\t3"])
    assert part_lines(mrhost, *job) == [["c: 3", "a: 1"], ["b: 2"]]


def test_a_flag_overrules_a_default_that_it_conflicts_with(mrhost):
    job = [*probe(), *source(mrhost), "--reducers", 2]
    hashed = part_lines(mrhost, *job, "--partition-by", 1)
    assert part_lines(mrhost, *job, "-D", "driver.total-order=true", "--partition-by", 1) == hashed
    ranged = part_lines(mrhost, *job, "-D", "driver.partition-by=1", "--total-order")
    assert [line for lines in ranged for line in lines] == ["a", "b", "c"]


@pytest.mark.parametrize(
    "setting",
    [
        "job=job.toml",
        "steps-dir=made",
        "temp-dir=.",
        "overwrite=true",
        "define=a=b",
        "memory=1G",
        "threads=1",
        "max-output=1G",
        "skip-bad-records=1",
        "limit=1",
        "sort-by=" + ",".join(map(str, range(1, 18))),
        "reducer=module",
    ],
)
def test_a_driver_has_no_say_over_the_host(mrhost, setting):
    mrhost.write("module", example("probe").read_bytes())
    message = error(mrhost, *probe(), "-D", f"driver.{setting}", *source(mrhost))
    assert "driver" in message
    assert setting.partition("=")[0] in message


def test_sum_reads_text_as_integers(mrhost):
    lines = source(mrhost, ["a\t1", "a\t 007 ", "a\t-3", "b\t+2"])
    for flags in [(), ("--combiner", "none")]:
        assert printed(mrhost, *lines, *SUM, *flags) == ["a\t5", "b\t2"]


@pytest.mark.parametrize("value", ["many", "", str(2**63)])
def test_sum_names_the_key_of_text_that_is_no_integer(mrhost, value):
    assert "apples" in error(mrhost, *source(mrhost, ["a\t1", f"apples\t{value}"]), *SUM)


def test_named_pipes_keep_their_order_their_codec_and_their_names(mrhost):
    for name, content in [("z.gz", gzip.compress(b"z\n")), ("a", b"a\n")]:
        os.mkfifo(mrhost.folder / name)
        threading.Thread(target=mrhost.write, args=[name, content], daemon=True).start()
    job = [*probe(act="say-path", write="record"), "--reducers", 0]
    lines = printed(mrhost, *job, "--input", "z.gz", "--input", "a", timeout=60)
    assert lines == ["z", "z.gz", "a", "a"]


def test_a_silent_pipe_meets_the_timeout(mrhost):
    os.mkfifo(mrhost.folder / "pipe")
    assert "--timeout" in error(mrhost, "--input", "pipe", "--timeout", "100ms")
