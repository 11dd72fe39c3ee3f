"""Random programs give the same results, errors and counters compiled as interpreted."""

import itertools
import json
import random
import statistics
import time

import pytest
from languages.programs import FILLER, make_case

FUNCTIONS, CALLS = 60, 30


def outcome(mrhost, *flags):
    flags = ["--reducers", 0, "--seed", 1, "--report", "report.json", *flags]
    printed = mrhost.run("job.py", "in.txt", *flags).stdout
    return printed.split(b"\n")[:-1], json.loads((mrhost.folder / "report.json").read_text())


def compare(mrhost, seed):
    """Returns the share of the calls that ran compiled."""
    source, functions, lines = make_case(random.Random(seed), FUNCTIONS, CALLS)
    mrhost.write("job.py", source)
    mrhost.write("in.txt", "".join(f"{line}\n{FILLER}" for line in lines))
    expected, plain = outcome(mrhost, "--interpret")
    found, report = outcome(mrhost)
    for at, (line, own, right) in enumerate(zip(lines, found, expected, strict=True)):
        function = functions[at // CALLS]
        # CPython hashes a NaN by its address, so the order of a set with one is not defined.
        has_no_order = b"nan" in right and "set(" in function
        assert own == right or has_no_order, f"seed {seed}:\n{function}\n{line}"
    assert report["counters"] == plain["counters"], f"seed {seed}"
    assert "python" not in plain
    # It is none if the job seems to keep state.
    return max(0, len(lines) - report["python"]["interpreted"]) / len(lines)


def test_random_programs(mrhost):
    # Now and then a program only seems to keep state, and is not compiled at all.
    assert statistics.median(compare(mrhost, seed) for seed in range(6)) > 0.6


@pytest.mark.long
def test_random_programs_for_an_hour(mrhost):
    end = time.monotonic() + 3600
    seeds = itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(100))
    shares = [compare(mrhost, seed) for seed in seeds]
    assert sum(shares) > 0.6 * len(shares)
