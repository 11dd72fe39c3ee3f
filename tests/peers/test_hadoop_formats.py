"""Hadoop reads our SequenceFiles and compressed text, and we read its.

For zstd, ZStandardCodec.java stands in for Hadoop's codec.
"""

import pytest
from e2e.checks import MAP_ONLY, printed, source
from guests.probes import probe

CODECS = dict(gzip="gz", bzip2="bz2", deflate="deflate", snappy="snappy", lz4="lz4", zstd="zst")
CLASSES = dict(text="Text", bytes="BytesWritable", int="LongWritable", float="DoubleWritable")
SAMPLES = dict(
    text=["", "é" * 200],
    bytes=["", "00 ff"],
    int=[str(-(2**63)), "7"],
    float=["-0.0", "1.0E7"],
)
PAIRS = ["--input-format", "key-value", *MAP_ONLY]


def pairs(count):
    return [f"key {index}\t{pow(index, 7, 10**20):x}" for index in range(count)]


def hadoop_writes(mrhost, hadoop, lines, *layout):
    source(mrhost, lines)
    hadoop("Formats", "write-sequence", mrhost.folder / "in.txt", mrhost.folder / "seq", *layout)
    return ["--input", "seq", "--input-format", "sequence", *MAP_ONLY]


def hadoop_reads(mrhost, hadoop, split_size=1 << 26):
    return (
        hadoop("Formats", "read-sequence", mrhost.folder / "out", split_size).decode().split("\n")
    )


@pytest.mark.parametrize(
    ("kind", "codec"),
    [("NONE", "deflate"), *((kind, codec) for kind in ["RECORD", "BLOCK"] for codec in CODECS)],
)
def test_we_read_hadoops_sequence_files(mrhost, hadoop, kind, codec):
    lines = pairs(150 if (kind, codec) == ("RECORD", "bzip2") else 1000)
    name = "zstandard" if codec == "zstd" else codec
    job = hadoop_writes(mrhost, hadoop, lines, "Text", "Text", kind, name)
    for size in ["64M", 5000, 61]:
        assert printed(mrhost, *job, "--max-split-size", size) == lines


@pytest.mark.parametrize("kind", ["NONE", "RECORD", "BLOCK"])
@pytest.mark.parametrize(
    ("key", "value", "line", "expected"),
    [
        ("Int", "Long", f"-2147483648\t{2**63 - 1}", None),
        ("Float", "Double", "-1.5\t4.9E-324", None),
        ("Bytes", "Text", f"00 ff\t{'é' * 200}", None),
        ("Null", "Bytes", "\t7f", "7f"),
        ("Text", "Null", "alone\t", "alone"),
        ("Short", "Short", "258\t-1", "01 02\tff ff"),
    ],
)
def test_we_read_each_writable(mrhost, hadoop, kind, key, value, line, expected):
    job = hadoop_writes(mrhost, hadoop, [line] * 2, key, value, kind, "snappy")
    assert printed(mrhost, *job) == [expected or line] * 2


def test_we_read_an_empty_sequence_file(mrhost, hadoop):
    assert printed(mrhost, *hadoop_writes(mrhost, hadoop, [], "Text", "Int", "BLOCK", "gzip")) == []


@pytest.mark.parametrize("codec", ["none", *CODECS])
def test_hadoop_reads_our_sequence_files(mrhost, hadoop, codec):
    lines = [*pairs(20_000), "long\t" + "x" * 600_000]
    flags = ["--output-format", "sequence", "--compress", codec, "--output", "out"]
    mrhost.run(*source(mrhost, lines), *PAIRS, *flags)
    for size in [1 << 26, 100_000, 30_011]:
        assert hadoop_reads(mrhost, hadoop, size) == ["Text Text", *lines]


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip"])
@pytest.mark.parametrize("kind", CLASSES)
def test_hadoop_reads_each_of_our_types(mrhost, hadoop, kind, codec):
    lines = [sample.replace(" ", "") for sample in SAMPLES[kind]]
    flags = ["--output-format", "sequence", "--compress", codec, "--output", "out"]
    mrhost.run(*probe(key=kind, value="none"), *source(mrhost, lines), *MAP_ONLY, *flags)
    records = [f"{sample}\t(null)" for sample in SAMPLES[kind]]
    assert hadoop_reads(mrhost, hadoop) == [f"{CLASSES[kind]} NullWritable", *records]


def test_hadoop_reads_an_output_with_empty_parts(mrhost, hadoop):
    mrhost.run(
        *source(mrhost, ["a"]), "--reducers", 3, "--output-format", "sequence", "--output", "out"
    )
    assert hadoop_reads(mrhost, hadoop) == ["LongWritable Text", "0\ta"]


@pytest.mark.parametrize("count", [0, 20_000])
@pytest.mark.parametrize("codec", CODECS)
def test_compressed_text_goes_both_ways(mrhost, hadoop, codec, count):
    lines = pairs(count)
    mrhost.run(*source(mrhost, lines), *PAIRS, "--compress", codec, "--output", "out")
    ours = mrhost.folder / f"out/part-m-00000.{CODECS[codec]}"
    assert hadoop("Formats", "decompress", ours).decode().splitlines() == lines

    theirs = mrhost.folder / f"theirs.{CODECS[codec]}"
    hadoop("Formats", "compress", mrhost.folder / "in.txt", theirs)
    for size in ["64M", "10K"]:
        assert printed(mrhost, "--input", theirs, *PAIRS, "--max-split-size", size) == lines
