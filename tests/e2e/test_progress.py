"""The bar on a terminal shows the work that is done."""

import pty
import re

import pytest
from e2e.checks import MAP_ONLY, both_ways, source
from guests.probes import probe

STUCK = "!spin-on-status"


@both_ways
@pytest.mark.parametrize("count", [300, 100_000], ids=["one batch", "many batches"])
def test_a_mapper_that_is_stuck_half_way_shows_about_half(mrhost, count, jail):
    lines = ["x" * len(STUCK)] * count
    lines[count // 2] = STUCK
    job = [*probe(), *source(mrhost, lines), *MAP_ONLY, "-o", "out", "--threads", 1, *jail]
    ours, theirs = pty.openpty()
    with (
        open(ours, "rb", buffering=0) as screen,
        open(theirs, "wb") as stderr,
        mrhost.start("run", *job, "--timeout", "1m", stderr=stderr, env={"TERM": "xterm"}) as it,
    ):
        stderr.close()
        shown = b""
        while not (found := re.search(rb"(\d+)% \w+ still here", shown)):
            shown += screen.read(4096)
        it.kill()
    assert 47 <= int(found[1]) <= 50
