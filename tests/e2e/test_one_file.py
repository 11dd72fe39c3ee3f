"""The short command, and an output that is one file."""

import bz2
import csv
import gzip
import io
import json
import lzma

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from e2e.checks import MAP_ONLY, printed, source
from guests.probes import probe
from server import wait_until
from support import example

ROWS = [{"n": n, "s": None if n % 7 == 0 else f'x,"{n}"\n'} for n in range(3000)]


def from_csv(data, delimiter=","):
    rows = csv.DictReader(io.StringIO(data.decode(), newline=""), delimiter=delimiter)
    return [{"n": int(row["n"]), "s": row["s"] or None} for row in rows]


def from_lines(data):
    return [json.loads(line) for line in data.splitlines()]


READERS = {
    "parquet": lambda data: pq.read_table(io.BytesIO(data)).to_pylist(),
    "arrow": lambda data: pa.ipc.open_file(data).read_all().to_pylist(),
    "arrows": lambda data: pa.ipc.open_stream(data).read_all().to_pylist(),
    "avro": lambda data: list(fastavro.reader(io.BytesIO(data))),
    "CSV": from_csv,
    "tsv": lambda data: from_csv(data, "\t"),
    "csv.gz": lambda data: from_csv(gzip.decompress(data)),
    "json": json.loads,
    "ndjson": from_lines,
    "jsonl.bz2": lambda data: from_lines(bz2.decompress(data)),
    "json.xz": lambda data: json.loads(lzma.decompress(data)),
}


@pytest.fixture
def table(mrhost):
    """The words of a job that copies ROWS, in six map tasks."""
    pq.write_table(pa.Table.from_pylist(ROWS), mrhost.folder / "in.parquet", row_group_size=500)
    return ["identity", "in.parquet", "--output-rows"]


def names(mrhost):
    return sorted(path.name for path in mrhost.folder.iterdir())


def test_words_stand_for_the_job_and_its_inputs(mrhost):
    mrhost.write("a", "x y\n"), mrhost.write("b", "x\n")
    mrhost.write("job.toml", f"mapper = '{example('wc')}'")
    for words in [
        [example("wc"), "a", "b"],
        [example("wc"), "a", "--reducers", 1, "b"],
        ["a", "--mapper", example("wc"), "--input", "b"],
        ["job.toml", "a", "b"],
    ]:
        assert printed(mrhost, *words) == ["x\t2", "y\t1"]
    mixed = ["identity", "a", "--input", "b", "a", *MAP_ONLY]
    assert printed(mrhost, *mixed) == ["0\tx y", "0\tx", "0\tx y"]
    assert printed(mrhost, example("wc"), "-", "-o", "-", stdin=b"z") == ["z\t1"]
    assert "a comes first, and is no .py" in mrhost.run("a", "b", code=2).stderr


@pytest.mark.parametrize("extension", READERS)
def test_the_parts_of_many_tasks_become_one_file(mrhost, table, extension):
    out = mrhost.folder / f"out.{extension}"
    report = mrhost.report(*table, *MAP_ONLY, "-o", out.name)
    assert len(report["tasks"]) == 6
    assert READERS[extension](out.read_bytes()) == ROWS
    assert names(mrhost) == ["in.parquet", out.name, "report.json"]

    # Some of these reducers get no record.
    mrhost.run(*table, "--limit", 5, "--reducers", 9, "-o", out.name, "--overwrite", "--jail")
    assert READERS[extension](out.read_bytes()) == ROWS[:5]
    mrhost.run(*table, "--limit", 0, "--reducers", 2, "-o", out.name, "--overwrite")
    assert READERS[extension](out.read_bytes()) == []


@pytest.mark.parametrize("extension", ["parquet", "arrow", "avro"])
def test_compress_works_inside_the_file(mrhost, table, extension):
    codec = "deflate" if extension == "avro" else "zstd"
    packed, plain = (mrhost.folder / f"{name}.{extension}" for name in ("packed", "plain"))
    mrhost.run(*table, *MAP_ONLY, "-o", packed, "--compress", codec)
    mrhost.run(*table, *MAP_ONLY, "-o", plain, "--compress", "none")
    assert READERS[extension](packed.read_bytes()) == ROWS
    assert packed.stat().st_size < plain.stat().st_size


def test_a_joined_file_keeps_its_statistics_and_can_be_split(mrhost, table):
    mrhost.run(*table, *MAP_ONLY, "-o", "out.parquet")
    footer = f"parquet_metadata('{mrhost.folder}/out.parquet')"
    query = f"select stats_min_value from {footer} where column_id = 0"
    assert duckdb.sql(query).fetchall() == [(str(n),) for n in range(0, 3000, 500)]
    lines = [f"{n}\tv" for n in range(3000)]
    pairs = [*source(mrhost, lines), "--input-format", "key-value", "--max-split-size", 5000]
    mrhost.run(*pairs, *MAP_ONLY, "-o", "out.seq")
    reading = ["--input", "out.seq", "--input-format", "sequence", "--max-split-size", 3000]
    assert printed(mrhost, *reading, *MAP_ONLY) == lines


def test_a_header_with_a_line_end_is_written_once(mrhost):
    for name in "ab":
        mrhost.write(f"in/{name}.csv", f'"x\r\ny"\n{name}\n')
    mrhost.run(
        "identity", "in", "--input-format", "auto", "--output-rows", *MAP_ONLY, "-o", "o.csv"
    )
    assert (mrhost.folder / "o.csv").read_bytes() == b'"x\r\ny"\r\na\r\nb\r\n'


def test_a_copy_has_the_columns_and_the_order_of_its_inputs(mrhost):
    mrhost.write("in/a.csv", "n;s\n1;x\n2;y\n"), mrhost.write("in/b.jsonl", '{"n":3,"s":"z"}')
    expected = [{"n": 1, "s": "x"}, {"n": 2, "s": "y"}, {"n": 3, "s": "z"}]
    mrhost.run("identity", "in", "-o", "a.parquet")
    assert pq.read_table(mrhost.folder / "a.parquet").to_pylist() == expected
    mrhost.run("--mapper", "identity", "a.parquet", "a.parquet", "-o", "b.csv")
    assert from_csv((mrhost.folder / "b.csv").read_bytes()) == expected * 2
    assert (mrhost.folder / "b.csv").read_bytes().startswith(b"n,s\r\n")

    def first(*words):
        return json.loads(printed(mrhost, "identity", *words, "--output-format", "jsonl")[0])

    assert first("a.parquet") == first("in/a.csv", "--input-format", "auto") == expected[0]
    keyed = {"key": 0, **expected[0]}
    assert first("a.parquet", "--output-rows=false") == keyed
    assert first("a.parquet", "--input-format", "parquet", "--input-schema", "auto") == keyed
    assert first("in/a.csv") == {"key": 0, "value": "n;s"}


def test_a_copy_of_no_rows_keeps_the_columns(mrhost):
    mrhost.run("identity", mrhost.write("in.csv", "n,s\n"), "-o", "out.parquet")
    mrhost.run("identity", "out.parquet", "-o", "out.csv")
    assert (mrhost.folder / "out.csv").read_bytes() == b"n,s\r\n"


def test_a_failure_leaves_the_earlier_file_and_nothing_else(mrhost):
    job = ["identity", "in.csv", "--input-schema", "n:int", "--output-rows", "-o", "out.csv"]
    mrhost.write("in.csv", "n\n1\nx\n")
    mrhost.run(*job, code=1)
    assert names(mrhost) == ["in.csv"]
    earlier = mrhost.write("out.csv", "earlier")
    earlier.chmod(0o600)
    assert "add --overwrite" in mrhost.run(*job, code=2).stderr
    mrhost.run(*job, "--overwrite", code=1)
    mrhost.run(*job, "--overwrite", "--report", "./out.csv", code=2)
    assert (earlier.read_text(), names(mrhost)) == ("earlier", ["in.csv", "out.csv"])

    stderr = mrhost.run(*job, "--overwrite", "--skip-bad-records", 1).stderr
    assert "_out.csv.skipped" in stderr
    assert (mrhost.folder / "_out.csv.skipped").read_text() == "in.csv\t4\tx\n"
    assert (earlier.read_bytes(), earlier.stat().st_mode & 0o777) == (b"n\r\n1\r\n", 0o600)
    mrhost.write("in.csv", "n\n2\n")
    mrhost.run(*job, "--overwrite")
    assert names(mrhost) == ["in.csv", "out.csv"]


def test_a_killed_job_leaves_no_file_and_no_lock(mrhost):
    spinning = [*probe(act="spin", at="mapper.setup"), *source(mrhost), "-o", "out.txt"]
    with mrhost.start("run", *spinning) as process:
        try:
            wait_until((mrhost.folder / ".out.txt.mrhost-new/0-out.txt").exists)
            second = mrhost.run(*source(mrhost), "-o", "out.txt", code=2)
        finally:
            process.kill()
    assert "another job is writing to out.txt" in second.stderr
    assert not (mrhost.folder / "out.txt").exists()
    mrhost.run(*source(mrhost), "-o", "out.txt")
    assert names(mrhost) == ["in.txt", "out.txt"]


def test_a_folder_is_asked_for_by_partitions_a_slash_or_a_format(mrhost, table):
    def files(name, *flags):
        mrhost.run(*table, "--limit", 2, "-o", name, *flags)
        folder = mrhost.folder / name
        return sorted(str(path.relative_to(folder)) for path in folder.rglob("part-*"))

    parts = ["n=0/part-r-00000.parquet", "n=1/part-r-00000.parquet"]
    assert files("a.parquet", "--partition-output-by", "n") == parts
    assert files("b.csv.gz/") == ["part-r-00000.csv.gz"]
    assert files("c.csv", "--output-format", "jsonl") == ["part-r-00000.jsonl"]
    assert files("d.v2") == ["part-r-00000"]


def test_an_old_folder_with_such_a_name_is_still_an_input(mrhost):
    mrhost.run(*source(mrhost), "--output", "old.parquet", "--output-format", "text")
    assert printed(mrhost, "identity", "old.parquet", "--output-rows") == ["0\ta", "2\tb", "4\tc"]
    refused = mrhost.run(*source(mrhost), "-o", "old.parquet", "--overwrite", code=2).stderr
    assert "is a folder, and the job writes one file" in refused


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "in.txt", "--overwrite"], "the job reads it"),
        (["-o", "out.csv", "--compress", "gzip"], "end the name in .gz"),
        (["-o", "out.parquet.gz"], "--compress chooses the codec inside"),
        (["-o", "out.csv.br"], "does not write"),
        (["-o", "out.csv", "--mapper", example("visits")], "end --output with /"),
    ],
)
def test_what_cannot_be_one_file_is_refused(mrhost, flags, message):
    assert message in mrhost.run(*source(mrhost), *flags, code=2).stderr
    assert names(mrhost) == ["in.txt"]
