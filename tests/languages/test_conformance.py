"""One job in every language gives the model's bytes. Sources are in jobs/."""

import pytest
from languages import model
from support import parts

SDKS = ["rust", "c", "go", "js", "python"]
STREAMING = ["go-streaming", "rust-streaming"]
every_language = pytest.mark.parametrize("language", SDKS + STREAMING)
every_sdk = pytest.mark.parametrize("language", SDKS)

LINES = [
    (b"pear", 9),
    (b"fig", -1),
    (b"pear", 10),
    (b"", 0),
    (b"two words", 2**53 + 1),
    (b"pear", -(2**63)),
    (b"pear", 2**63 - 1),
    ("é😀".encode(), 1),
    ("\uffff".encode(), 1),
    (b"caf\xe9", 2),
    (b"\xed\xa0\x80\xff%41\x00", 3),
    (b"pear", 9),
]
NO_COMBINER = ["--combiner", "none"]


def as_streaming_does(language, wasm):
    """Flags under which a component groups and orders as a Streaming job can."""
    if language in STREAMING:
        return ["--mapper", wasm, "--reducer", wasm]
    return ["--mapper", wasm, "--sort-by", "1", *NO_COMBINER]


@every_language
def test_map_tasks_set_up_map_and_clean_up(mrhost, job, language):
    mrhost.write("in/a", model.text(LINES))
    mrhost.write("in/b", "")
    flags = ["--input", "in", "--output", "out", "--reducers", 0, "-D", "tag=é=1"]
    mrhost.run("--mapper", job(language), *flags)
    assert parts(mrhost.folder / "out") == {
        "part-m-00000": model.printed(model.mapped(LINES, 0, "é=1".encode())),
        "part-m-00001": model.printed(model.mapped([], 1, "é=1".encode())),
    }


@every_language
def test_reduce_counters_and_status(mrhost, job, language):
    mrhost.write("in", model.text(LINES))
    flags = as_streaming_does(language, job(language))
    report = mrhost.report(*flags, "--input", "in", "--output", "out")
    pairs = model.by_word(model.mapped(LINES))
    assert parts(mrhost.folder / "out") == {"part-r-00000": model.reduced(pairs)}
    groups = len({word for word, _, _ in pairs})
    assert report["counters"]["conformance"] == {"lines": len(LINES), "groups": groups}
    assert [task["message"] for task in report["tasks"] if task["phase"] == "map"] == ["mapping"]


@every_language
def test_groups_span_batches_whether_read_or_not(mrhost, job, language):
    lines = [(word, n % 1000) for n in range(12_000) for word in (b"big", b"skip")] + LINES
    mrhost.write("in", model.text(lines))
    output = mrhost.run(*as_streaming_does(language, job(language)), "--input", "in").stdout
    assert output == model.reduced(model.by_word(model.mapped(lines)))


@every_language
def test_a_failing_record_fails_the_job(mrhost, job, language):
    mrhost.write("in", b"a 1\n" * 5000 + b"fail\nb 2\n")
    outcome = mrhost.run("--mapper", job(language), "--input", "in", "--output", "out", code=1)
    assert "bad record" in outcome.stderr
    assert not (mrhost.folder / "out/_SUCCESS").exists()


@every_language
def test_a_failing_group_fails_the_job(mrhost, job, language):
    mrhost.write("in", "a 1\nboom 1\nz 1\n")
    flags = as_streaming_does(language, job(language))
    outcome = mrhost.run(*flags, "--input", "in", code=1)
    assert "bad group" in outcome.stderr
    assert language in STREAMING or "boom" in outcome.stderr


@every_language
def test_a_failing_setup_fails_the_job(mrhost, job, language):
    outcome = mrhost.run("--mapper", job(language), "--input", "-", "-D", "fail=setup", code=1)
    assert "bad setup" in outcome.stderr


@every_sdk
def test_the_failing_record_is_named_and_cleanup_still_runs(mrhost, job, language):
    mrhost.write("in", b"a 1\n" * 5000 + b"fail\nb 2\n")
    failure = mrhost.report("--mapper", job(language), "--input", "in", code=1)["failure"]
    assert (failure["offset"], failure["record"]) == (20_000, "fail")
    assert "bad record" in failure["cause"]
    outcome = mrhost.run("--mapper", job(language), "--input", "in", code=1)
    assert "mapper cleanup" in outcome.stderr


@every_sdk
def test_failing_records_can_be_skipped(mrhost, job, language):
    mrhost.write("in", "a 1\nfail\nb 2\nfail\nc 3\n")
    flags = ["--input", "in", "--output", "out", "--reducers", 0, "--skip-bad-records", 2]
    report = mrhost.report("--mapper", job(language), *flags)
    assert report["counters"]["mrhost"]["MAP_SKIPPED_RECORDS"] == 2
    rows = b"".join(parts(mrhost.folder / "out").values()).splitlines()
    assert [row[:3] for row in rows if row[1:2] == b"\t"] == [b"a\t1", b"b\t2", b"c\t3"]


@every_sdk
def test_the_jobs_own_ordering_and_partitioner(mrhost, job, language):
    mrhost.write("in", model.text(LINES))
    flags = ["--input", "in", "--output", "out", "--reducers", 3, *NO_COMBINER]
    mrhost.run("--mapper", job(language), *flags)
    pairs = model.by_word_then_falling_number(model.mapped(LINES))
    assert list(parts(mrhost.folder / "out").values()) == [
        model.reduced([pair for pair in pairs if len(pair[0]) % 3 == task], task)
        for task in range(3)
    ]


@every_sdk
@pytest.mark.parametrize("by", ["combiner", "fold"])
def test_values_are_added_up(mrhost, job, language, by):
    lines = LINES * 50
    mrhost.write("in", model.text(lines))
    totals = {}
    for word, number, value in model.mapped(lines):
        totals[word, number] = totals.get((word, number), 0) + value
    pairs = sorted((*key, total) for key, total in totals.items())

    # The host combines only if the order covers the whole key.
    flags = ["-D", "fold=sum"] if by == "fold" else ["--sort-by", "1,2:desc,3,4"]
    report = mrhost.report("--mapper", job(language), "--input", "in", "--output", "out", *flags)
    [output] = parts(mrhost.folder / "out").values()
    if by == "fold":
        assert output == model.printed(pairs)
        assert report["counters"]["conformance"] == {"lines": len(lines)}
    else:
        assert output == model.reduced(model.by_word_then_falling_number(pairs))
        assert report["counters"]["conformance"]["combined"] > 0


@every_sdk
def test_named_outputs_named_inputs_and_side_files(mrhost, job, language):
    side = "é" * 100_000
    mrhost.write("tables/side.txt", side)
    mrhost.write("a.txt", "side\n")
    mrhost.write("b.txt", "x 1\nwhere\n")
    mrhost.write(
        "job.toml",
        "".join(
            f'[[input]]\nname = "{name}"\npath = "{path}"\nmapper = "{job(language)}"\n'
            for name, path in [("left", "a.txt"), ("right", "b.txt")]
        ),
    )
    mrhost.run("--job", "job.toml", "--file", "tables/side.txt", "--reducers", 0, "--output", "out")
    assert (mrhost.folder / "out/side-m-00000").read_bytes() == f"{side}\n".encode()
    path, *rest = (mrhost.folder / "out/where-m-00001").read_text().split("\t")
    assert path.endswith("b.txt")
    assert rest == ["right", "4", "2\n"]


@every_sdk
def test_a_side_file_that_was_not_given_is_missing(mrhost, job, language):
    mrhost.write("side.txt", "secret")
    outcome = mrhost.run("--mapper", job(language), "--input", "-", stdin=b"side\n", code=1)
    assert "the mapper failed" in outcome.stderr


@pytest.mark.parametrize(
    ("mapper", "reducer"),
    [*zip(SDKS, SDKS[1:] + SDKS[:1], strict=True), STREAMING, ("python", "go-streaming")],
)
def test_a_mapper_works_with_another_languages_reducer(mrhost, job, mapper, reducer):
    mrhost.write("in", model.text(LINES))
    flags = [] if mapper in STREAMING else ["--sort-by", "1", "--group-by", "1"]
    output = mrhost.run("--mapper", job(mapper), "--reducer", job(reducer), "--input", "in", *flags)
    assert output.stdout == model.reduced(model.by_word(model.mapped(LINES)))
