"""What is particular to reading and writing S3. test_stores.py has the rest."""

import json
import random

import pytest
from cluster.jobs import (
    assert_no_credentials,
    reading,
    same_output,
    texts,
)
from cluster.seaweed import KEY, SECRET
from e2e.checks import MAP_ONLY, printed
from guests.probes import probe

MEBIBYTE = 1 << 20


def test_a_large_file_is_read_in_ranges_and_written_in_parts(mrhost, files, s3, proxy):
    rng = random.Random(1)
    inputs = {"in": b"".join(rng.randbytes(500).hex().encode() + b"\n" for _ in range(40_000))}
    output = same_output(mrhost, files, s3, lambda store: [*reading(store, inputs), *MAP_ONLY])
    assert len(output["part-m-00000"]) > 32 * MEBIBYTE
    assert len(proxy.seen("upload")) > 1
    ranges = [request.range for request in proxy.seen("get") if request.name == "in"]
    bounds = [map(int, each.removeprefix("bytes=").split("-")) for each in ranges]
    assert max(last + 1 - first for first, last in bounds) <= 4 * MEBIBYTE


def test_a_prefix_of_several_pages_is_read_whole(mrhost, s3):
    s3.write({f"in/{n % 2}/{n:04}": b"%d\n" % n for n in range(1100)})
    expected = [f"0\t{n}" for n in [*range(0, 1100, 2), *range(1, 1100, 2)]]
    assert printed(mrhost, "--input", s3.path("in"), *MAP_ONLY) == expected
    assert printed(mrhost, "--input", s3.path("in/*/1*"), *MAP_ONLY) == [
        line for line in expected if len(line) == len("0\t1000")
    ]


def test_splits_shows_the_plan_of_local_files(mrhost, files, s3):
    def plan(store):
        flags = [*reading(store, texts(), "text"), "--max-split-size", "200K", "--json"]
        return json.loads(mrhost("splits", *flags).stdout.decode().replace(store.path(""), ""))

    expected = plan(files)
    assert expected and plan(s3) == expected


@pytest.mark.parametrize("name", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_a_guest_sees_no_credentials(mrhost, s3, name):
    guest = probe(act="read-variable", arg=name, at="mapper.setup")
    job = [*guest, *reading(s3, {"in": b"!say-config\n"}), *MAP_ONLY]
    outcome = mrhost.run(*job, "--report", "report.json", "--report", "report.html")
    said = outcome.stdout.decode()
    assert said.startswith("denied: ") and "read-variable" in said
    assert KEY not in said and SECRET not in said
    assert_no_credentials(mrhost, outcome.stderr)
