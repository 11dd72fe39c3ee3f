"""--sample maps a seeded sample of the records, however the input is stored and split."""

import gzip
import zipfile
from collections import Counter

import duckdb
import pytest
from e2e.checks import MAP_ONLY, error, printed, source
from guests.probes import command, probe

NUMBERS = [f"{number:05}" for number in range(20_000)]


def sampled(mrhost, *args, fraction="10%"):
    """The last field of each record that the mapper got."""
    lines = printed(mrhost, *args, *MAP_ONLY, "--sample", fraction)
    return [line.split("\t")[-1] for line in lines]


def test_the_sample_is_spread_over_the_whole_input(mrhost):
    sample = sampled(mrhost, *source(mrhost, NUMBERS))
    assert sample == sorted(set(sample) & set(NUMBERS))
    for stratum in [lambda n: n // 2000, lambda n: n % 10]:
        counts = Counter(stratum(int(number)) for number in sample)
        assert len(counts) == 10 and all(150 < count < 250 for count in counts.values())


def test_only_the_seed_and_the_fraction_change_it(mrhost):
    job = source(mrhost, NUMBERS)
    sample = sampled(mrhost, *job)
    assert sampled(mrhost, *job, "--max-split-size", 777, "--threads", 3, fraction=0.1) == sample
    assert sampled(mrhost, *job, "--input-format", "n-line", "--lines-per-split", 999) == sample
    mrhost.write("moved/other.gz", gzip.compress((mrhost.folder / "in.txt").read_bytes()))
    assert sampled(mrhost, "--input", "moved") == sample
    assert len(set(sampled(mrhost, *job, "--seed", 1)) & set(sample)) < 300
    assert set(sampled(mrhost, *job, fraction="1%")) < set(sample)
    assert sampled(mrhost, *job, fraction=1) == NUMBERS


def test_files_of_one_name_and_shape_are_sampled_independently(mrhost):
    for day in range(200):
        mrhost.write(f"in/{day}/part", f"{day:03}\n")
    job = ["--input", "in/*/part"]
    sample = sampled(mrhost, *job, fraction=0.5)
    assert 70 < len(sample) < 130
    assert sorted(sampled(mrhost, *job, "--combine-splits", fraction=0.5)) == sorted(sample)


@pytest.mark.parametrize("name", ["csv", "parquet", "sequence"])
def test_other_formats_are_sampled_by_record(mrhost, name):
    if name == "sequence":
        writing = ["--output-format", name, "--compress", "zstd", "--output", "in"]
        mrhost.run(*source(mrhost, NUMBERS), *MAP_ONLY, *writing)
    else:
        options = ", row_group_size 4096" if name == "parquet" else ""
        duckdb.sql(f"COPY (FROM range(20000)) TO '{mrhost.folder}/in' (format {name}{options})")
    job = ["--input", "in", "--input-format", name]
    sample = sampled(mrhost, *job)
    assert 1800 < len(set(sample)) < 2200
    assert sampled(mrhost, *job, "--max-split-size", "10K") == sample


def test_the_limit_and_the_counters_count_sampled_records(mrhost):
    job = [*source(mrhost, NUMBERS), "--max-split-size", "4K"]
    sample = sampled(mrhost, *job)
    assert sampled(mrhost, *job, "--limit", 500) == sample[:500]
    report = mrhost.report(*job, "--sample", 0.1)
    assert report["counters"]["mrhost"]["MAP_INPUT_RECORDS"] == len(sample)


def test_a_streaming_program_gets_the_same_sample(mrhost):
    job = source(mrhost, NUMBERS)
    lines = printed(mrhost, *command(map="cat"), *job, *MAP_ONLY, "--sample", 0.1)
    assert [line.strip() for line in lines] == sampled(mrhost, *job)


@pytest.mark.parametrize(
    ("bad", "flags"), [("!fail", probe()), ("x" * 50, ["--max-record-size", 20])]
)
def test_only_bad_records_in_the_sample_fail_or_are_skipped(mrhost, bad, flags):
    def lines(bad):
        return [bad if number % 50 == 0 else "ok" for number in range(5000)]

    harmless = "-" * len(bad)
    mapped = printed(mrhost, *source(mrhost, lines(harmless)), *MAP_ONLY, "--sample", 0.2)
    offsets = [line.split("\t")[0] for line in mapped if line.endswith(harmless)]
    job = [*flags, *source(mrhost, lines(bad)), *MAP_ONLY, "--sample", 0.2]
    assert 10 < len(offsets) < 30 and f"byte {offsets[0]}" in error(mrhost, *job)
    mrhost.run(*job, "--skip-bad-records", len(offsets), "--output", "out")
    skipped = (mrhost.folder / "out/_skipped").read_text().splitlines()
    assert [line.split("\t")[1] for line in skipped] == offsets


def test_a_job_file_samples_one_input_or_only_the_first_step(mrhost):
    sample = sampled(mrhost, *source(mrhost, NUMBERS))
    steps = '[[step]]\nname = "a"\nreducers = 0\n[[step]]\nname = "b"\nreducers = 0\n'
    mrhost.write("steps.toml", f'input = "in.txt"\n{steps}')
    assert sampled(mrhost, "--job", "steps.toml") == sample
    assert len(printed(mrhost, "--job", "steps.toml", "--resume")) == len(NUMBERS)

    mrhost.write("small.txt", "a\nb\n")
    mrhost.write(
        "two.toml",
        'reducers = 0\n[[input]]\nname = "big"\npath = "in.txt"\nsample = 0.1\n'
        '[[input]]\nname = "small"\npath = "small.txt"\n',
    )
    lines = printed(mrhost, "--job", "two.toml")
    assert [line.split("\t")[1] for line in lines] == [*sample, "a", "b"]


@pytest.mark.parametrize("fraction", ["0", "10", "101%", "nan", "a tenth"])
def test_what_is_no_fraction_is_refused(mrhost, fraction):
    assert "such as 0.01" in error(mrhost, *source(mrhost), "--sample", fraction, code=2)


def test_members_of_an_archive_are_sampled_independently(mrhost):
    with zipfile.ZipFile(mrhost.folder / "in.zip", "w") as archive:
        for day in range(200):
            archive.writestr(f"{day}/part", f"{day:03}\n")
    assert 70 < len(sampled(mrhost, "--input", "in.zip", fraction=0.5)) < 130
