"""Text, JSON Lines, Parquet and SequenceFile output, read back by independent readers."""

import base64
import bz2
import gzip
import json
import lzma
import math
import zlib

import duckdb
import pytest
from e2e.checks import MAP_ONLY, error, peak_mebibytes, printed, source
from guests.probes import probe
from support import example, parts

CODECS = dict(
    gzip=".gz",
    bzip2=".bz2",
    zstd=".zst",
    deflate=".deflate",
    xz=".xz",
    snappy=".snappy",
    lz4=".lz4",
)
PAIRS = ["--input-format", "key-value"]
EVERY_TYPE = dict(key="text,int", value="float,bytes")
ROWS = [
    ('a "quoted" \\ \t\x01 é😀', -(2**63), 0.1, b"\x00\xff"),
    ("", 2**63 - 1, -1.5e300, b""),
]


def typed_job(mrhost, rows=ROWS):
    lines = [f"{text}|{number}|{real!r}|{data.hex()}" for text, number, real, data in rows]
    return [*probe(**EVERY_TYPE), *source(mrhost, lines), *MAP_ONLY]


def many_pairs(count):
    return [f"{index * 7919 % count:07}\tvalue {index % 1000}" for index in range(count)]


def select(mrhost, columns="*", files="part-*"):
    return duckdb.sql(f"SELECT {columns} FROM '{mrhost.folder}/out/{files}'")


@pytest.mark.parametrize(
    ("separator", "expected"), [(",", ","), (" :: ", " :: "), ("\\t", "\t"), ("\\x01", "\x01")]
)
def test_the_separator_stands_between_all_fields(mrhost, separator, expected):
    job = typed_job(mrhost, [("a", 1, 1e7, b"\x00z")])
    lines = printed(mrhost, *job, "--output-separator", separator)
    assert lines == [expected.join(["a", "1", "1.0E7", "00 7a"])]


def test_null_leaves_only_the_mark_of_success(mrhost):
    assert printed(mrhost, *source(mrhost), "--output-format", "null") == []
    mrhost.run(*source(mrhost), "--output-format", "null", "--output", "out")
    assert [path.name for path in (mrhost.folder / "out").iterdir()] == ["_SUCCESS"]


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_text_reads_back_even_with_empty_parts(mrhost, codec):
    lines = [f"one key\t{line}" for line in many_pairs(15_000)]
    job = [*source(mrhost, lines), *PAIRS, "--reducers", 2, "--compress", codec]
    mrhost.run(*job, "--output", "out")
    written = parts(mrhost.folder / "out")
    assert list(written) == [f"part-r-0000{index}{CODECS[codec]}" for index in range(2)]
    assert printed(mrhost, "--input", "out", *PAIRS) == lines
    assert mrhost.run(*job).stdout == b"".join(written.values())


@pytest.mark.parametrize(
    ("codec", "library"), [("gzip", gzip), ("bzip2", bz2), ("xz", lzma), ("deflate", zlib)]
)
def test_python_decompresses_our_text(mrhost, codec, library):
    job = [*source(mrhost, many_pairs(1000)), *PAIRS]
    compressed = mrhost.run(*job, "--compress", codec).stdout
    assert library.decompress(compressed) == mrhost.run(*job).stdout


def test_json_lines_have_a_member_for_each_field(mrhost):
    lines = printed(mrhost, *typed_job(mrhost), "--output-format", "jsonl")
    assert [json.loads(line) for line in lines] == [
        dict(key_1=text, key_2=number, value_1=real, value_2=base64.b64encode(data).decode())
        for text, number, real, data in ROWS
    ]


def test_json_spells_out_what_is_not_a_number(mrhost):
    job = [*probe(key="none", value="float"), *source(mrhost, ["NaN", "-inf", "2"]), *MAP_ONLY]
    lines = printed(mrhost, *job, "--output-format", "jsonl")
    assert lines == ['{"value":"NaN"}', '{"value":"-Infinity"}', '{"value":2.0}']


@pytest.mark.parametrize(
    ("form", "codec", "extension"),
    [
        ("jsonl", "none", ".jsonl"),
        ("jsonl", "gzip", ".jsonl.gz"),
        ("jsonl", "zstd", ".jsonl.zst"),
        ("parquet", "none", ".parquet"),
    ],
)
def test_duckdb_reads_word_counts_by_their_declared_names(mrhost, form, codec, extension):
    job = ["--mapper", example("wc"), *source(mrhost, ["b a é", "a"]), "--reducers", 2]
    flags = ["--output-format", form, "--compress", codec, "--output", "out"]
    mrhost.run(*job, *flags, "--output-schema", "word:text,count:int")
    table = select(mrhost, "word, count", f"part-*{extension}")
    assert sorted(table.fetchall()) == [("a", 2), ("b", 1), ("é", 1)]
    assert table.types == ["VARCHAR", "BIGINT"]


@pytest.mark.parametrize("codec", ["none", "gzip", "zstd", "snappy", "lz4"])
def test_parquet_keeps_every_type(mrhost, codec):
    rows = [*ROWS, ("odd", 0, math.inf, b"")]
    flags = ["--output-format", "parquet", "--compress", codec, "--output", "out"]
    mrhost.run(*typed_job(mrhost, rows), *flags)
    table = select(mrhost, files="*.parquet")
    assert table.fetchall() == rows
    assert table.columns == ["key_1", "key_2", "value_1", "value_2"]
    used = duckdb.sql(f"SELECT compression FROM parquet_metadata('{mrhost.folder}/out/*.parquet')")
    assert used.fetchall()[0][0] == {"none": "UNCOMPRESSED", "lz4": "LZ4_RAW"}.get(
        codec, codec.upper()
    )


def test_an_empty_part_has_the_types_of_the_others(mrhost):
    job = [*probe(key="int", value="float"), *source(mrhost, ["2|NaN"]), "--reducers", 4]
    mrhost.run(*job, "--output-format", "parquet", "--output", "out")
    assert len(parts(mrhost.folder / "out")) == 4
    for name in parts(mrhost.folder / "out"):
        assert select(mrhost, files=name).types == ["BIGINT", "DOUBLE"]
    assert select(mrhost, "key, isnan(value)", "*.parquet").fetchall() == [(2, True)]


def test_an_empty_output_has_the_declared_schema(mrhost):
    flags = ["--output-format", "parquet", "--output-schema", "a:int,b:bytes,c:float"]
    mrhost.run(*source(mrhost, []), *flags, "--output", "out")
    table = select(mrhost, files="*.parquet")
    assert (table.columns, table.types) == (["a", "b", "c"], ["BIGINT", "BLOB", "DOUBLE"])
    assert table.fetchall() == []


def test_a_large_parquet_file_has_several_row_groups(mrhost):
    lines = [f"{index}\t{'x' * (index % 2000)}" for index in range(20_000)]
    job = [*source(mrhost, lines), *PAIRS, *MAP_ONLY]
    mrhost.run(*job, "--output-format", "parquet", "--output", "out")
    rows = select(mrhost, "key, length(value)", "*.parquet").fetchall()
    assert rows == [(str(index), index % 2000) for index in range(20_000)]
    metadata = f"parquet_file_metadata('{mrhost.folder}/out/*.parquet')"
    assert duckdb.sql(f"SELECT num_row_groups FROM {metadata}").fetchall() == [(2,)]


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_text_that_is_not_utf8_is_refused_and_the_remedy_works(mrhost, form):
    mrhost.write("in.txt", b"ok\t1\ncaf\xe9\t2\n")
    job = ["--input", "in.txt", *PAIRS, "--output-format", form]
    message = error(mrhost, *job)
    assert "not UTF-8" in message and "caf\\xe9" in message and "key:bytes" in message
    mrhost.run(*job, "--output-schema", "key:bytes,value:int", "--output", "out")
    first = (b"caf\xe9" if form == "parquet" else "Y2Fm6Q==", 2)
    assert select(mrhost, files=f"*.{form}").fetchall()[0] == first


@pytest.mark.parametrize("form", ["jsonl", "parquet", "sequence"])
@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ("a:int", "names 1 field, but records have 2"),
        ("a:text,b:text", "a is text, but it is integer"),
        ("a:int,b:float", 'b is float, but the job wrote "a"'),
    ],
)
def test_a_schema_that_does_not_fit_is_an_error(mrhost, form, schema, problem):
    message = error(mrhost, *source(mrhost), "--output-format", form, "--output-schema", schema)
    assert "--output-schema" in message and problem in message


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--output-schema word", "--output-schema"),
        ("--output-schema a:int,A:int", "used twice"),
        ("--output-schema a:string", "type of a"),
        ("--compress rar", "--compress"),
        ("--output-format parquet --compress xz", "--compress takes"),
        ("--output-format sequence --compress xz", "--compress takes"),
        ("--output-format jsonl --output-separator ,", "--output-separator"),
        ("--output-format parquet --reducers 2", "--output"),
        ("--output ftp://host/out", "a local path, or one of s3://, gs://, az://, hdfs://"),
    ],
)
def test_flags_that_cannot_work_are_refused(mrhost, flags, named):
    outcome = mrhost.run(*source(mrhost), *flags.split(), code=2)
    assert named in outcome.stderr and outcome.stdout == b""


@pytest.mark.parametrize("codec", ["none", *(codec for codec in CODECS if codec != "xz")])
def test_a_sequence_file_reads_back_at_any_split_size(mrhost, codec):
    lines = many_pairs(30_000)
    flags = ["--output-format", "sequence", "--compress", codec, "--output", "out"]
    mrhost.run(*source(mrhost, lines), *PAIRS, *MAP_ONLY, *flags)
    for size in ["64M", "100K", "3001"]:
        job = ["--input", "out", "--input-format", "sequence", "--max-split-size", size]
        assert printed(mrhost, *job, *MAP_ONLY) == lines


def test_a_sequence_file_holds_a_tuple_as_its_text(mrhost):
    mrhost.run(*typed_job(mrhost), "--output-format", "sequence", "--output", "out")
    read_back = mrhost.run("--input", "out", "--input-format", "sequence", *MAP_ONLY)
    assert read_back.stdout == mrhost.run(*typed_job(mrhost)).stdout


def test_sequence_files_packed_into_one_do_not_confuse_its_splits(mrhost):
    job = [*source(mrhost, many_pairs(3000)), *PAIRS, "--output-format", "sequence"]
    mrhost.run(*job, "--reducers", 3, "--output", "inner")
    packed = ["--input", "inner", "--input-format", "whole-file"]
    mrhost.run(*packed, "--output-format", "sequence", "--output", "out")
    job = ["--input", "out", "--input-format", "sequence", "--max-split-size", "5K"]
    assert printed(mrhost, *job) == printed(mrhost, *packed)


def test_a_damaged_sequence_file_is_named(mrhost):
    whole = mrhost.run(*source(mrhost), "--output-format", "sequence").stdout
    job = ["--input", "bad", "--input-format", "sequence"]
    for content, problem in [(whole[:-1], "bad is damaged at byte"), (b"text\n", "bad as a Seq")]:
        mrhost.write("bad", content)
        assert problem in error(mrhost, *job)


@pytest.mark.parametrize("codec", ["none", "snappy"])
def test_a_sequence_file_ten_times_as_large_reads_in_the_same_memory(mrhost, codec):
    peaks = []
    for count in [8_000, 80_000]:
        job = source(mrhost, (f"{index:1000}" for index in range(count)))
        flags = ["--output-format", "sequence", "--compress", codec, "--no-split", *MAP_ONLY]
        mrhost.run(*job, *flags, "--output", count)
        job = ["--input", count, "--input-format", "sequence", "--no-split", *MAP_ONLY]
        peaks.append(peak_mebibytes(mrhost, *job, "--output-format", "null", code=0))
    assert peaks[1] < peaks[0] + 8


@pytest.mark.parametrize(
    "flags",
    ["--compress gzip", "--output-format parquet", "--output-format sequence --compress deflate"],
)
def test_threads_and_memory_do_not_change_a_files_bytes(mrhost, flags):
    job = [*source(mrhost, many_pairs(100_000)), *PAIRS, "--max-split-size", "300K", *flags.split()]
    assert mrhost.run(*job, "--threads", 1, "--memory", "1M").stdout == mrhost.run(*job).stdout


def test_a_named_output_has_the_format_but_not_the_schema(mrhost):
    job = [*probe(act="write-named", arg="odd", at="map", on="b"), *source(mrhost)]
    flags = ["--output-format", "jsonl", "--compress", "gzip", "--output-schema", "line:text"]
    mrhost.run(*job, *flags, "--output", "out")
    assert select(mrhost, "key", "_odd/part-m-00000.jsonl.gz").fetchall() == [("aside",)]
    assert select(mrhost, "line", "part-r-00000.jsonl.gz").fetchall() == [("a",), ("b",), ("c",)]


def test_a_named_output_needs_a_folder(mrhost):
    job = [*probe(act="write-named", arg="odd", at="map"), *source(mrhost)]
    outcome = mrhost.run(*job, code=2)
    assert "needs --output" in outcome.stderr and outcome.stdout == b""
