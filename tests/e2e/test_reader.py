"""The host's side of a module's own reader."""

import gzip

import pytest
from e2e.archives import pack
from e2e.checks import MAP_ONLY, error, printed, source
from guests.probes import defines
from support import example

LINES = [f"line {number}" for number in range(50)]


def reading(roles="reader", **settings):
    return ["--mapper", example("probe-columns"), *defines({"roles": roles, **settings})]


@pytest.mark.parametrize("size", [1, 7, 100])
@pytest.mark.parametrize("splittable", ["true", "false"])
def test_a_file_is_split_only_if_the_reader_says_so(mrhost, size, splittable):
    job = [*reading("reader,mapper", map="echo", splittable=splittable), *source(mrhost, LINES)]
    job += [*MAP_ONLY, "--block-size", size]
    assert printed(mrhost, *job) == LINES
    report = mrhost.report(*job)
    assert (len(report["tasks"]) > 1) == (splittable == "true")
    assert report["counters"]["reader"] == {"lines": len(LINES)}
    assert report["counters"]["mrhost"]["BYTES_READ"] == (mrhost.folder / "in.txt").stat().st_size


def test_the_host_decompresses_and_combines_files(mrhost):
    mrhost.write("d/a.gz", gzip.compress("\n".join(LINES).encode()))
    mrhost.write("d/b", b"PAR1\x15\x00\n")
    job = [*reading(splittable="true"), "--input", "d", *MAP_ONLY]
    for flags in [["--block-size", 2], ["--combine-splits"]]:
        assert printed(mrhost, *job, *flags) == [*LINES, "PAR1\x15\x00"]


@pytest.mark.parametrize("kind", ["tar", "tar.gz", "zip"])
def test_a_reader_gets_the_members_of_an_archive(mrhost, kind):
    mrhost.write(f"in.{kind}", pack(kind, dict.fromkeys("ab", "\n".join(LINES).encode())))
    job = [*reading(splittable="true"), "--input", f"in.{kind}", *MAP_ONLY, "--block-size", 100]
    assert printed(mrhost, *job) == LINES * 2


def test_a_format_or_a_limit_that_is_given_wins(mrhost):
    job = [*reading(), *source(mrhost, ["a", "b"]), *MAP_ONLY]
    assert printed(mrhost, *job, "--input-format", "text") == ["0\ta", "2\tb"]
    assert printed(mrhost, *job, "--limit", 1) == ["a"]
    assert "--encoding" in error(mrhost, *job, "--encoding", "latin1", code=2)


@pytest.mark.parametrize(("line", "offset"), [("!fail", 2), ("!trap", 8)])
def test_a_failure_names_the_file_and_the_offset_reached(mrhost, line, offset):
    message = error(mrhost, *reading(), *source(mrhost, ["a", line, "b"]))
    assert f"the reader failed on in.txt, byte {offset}" in message and "on purpose" in message


def test_a_mappers_failure_names_the_readers_offset_and_can_be_skipped(mrhost):
    # The mapper takes a line for a batch, and this one has no records.
    job = [*reading("reader,mapper"), *source(mrhost, ["- 0 0", "bad", "- 0 0"])]
    assert "the mapper failed on in.txt, byte 6" in error(mrhost, *job)
    report = mrhost.report(*job, "--skip-bad-records", 1, "--output", "out")
    assert (mrhost.folder / "out/_skipped").read_text() == "in.txt\t6\tbad\n"
    assert report["counters"]["reader"] == {"lines": 3}


@pytest.mark.parametrize(
    ("mode", "flags", "words"),
    [
        ("reread", "--max-output 10M", "--max-output"),
        ("reread", "--task-timeout 300ms --max-output 100T", "--task-timeout"),
        ("endless", "--max-output 1M", "--max-output"),
        ("no-offsets", "", "0 offsets"),
        ("empty", "", "0 records"),
        ("malformed", "", "malformed"),
        ("write", "", "cannot write"),
    ],
)
def test_a_reader_that_misbehaves_is_stopped(mrhost, mode, flags, words):
    message = error(mrhost, *reading(read=mode), *source(mrhost), *flags.split())
    assert "the reader failed on in.txt" in message and words in message


def test_a_compressed_file_cannot_seek_and_its_damage_is_named(mrhost):
    mrhost.write("a.gz", gzip.compress(b"a\n" * 100))
    assert "seek" in error(mrhost, *reading(read="reread"), "--input", "a.gz")
    mrhost.write("a.gz", gzip.compress(b"a\n" * 100)[:-6])
    assert "cannot decompress a.gz" in error(mrhost, *reading(), "--input", "a.gz")
