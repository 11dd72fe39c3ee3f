"""Compressed files as they are found, and binary formats that are refused by name."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import sqlite3
import sys
import threading
import zlib

import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet
import pytest
from e2e.checks import MAP_ONLY, error, printed

TEXT = b"pear\nfig\n"
LINES = ["0\tpear", "5\tfig"]
TABLE = pa.table({"n": [1, 2, 3]})


def by_arrow(codec):
    return pa.compress(TEXT, codec, asbytes=True)


def zstd_with_window(log):
    """As `zstd --long` writes from a pipe: no content size, so the whole window is asked for."""
    block = (len(TEXT) << 3 | 1).to_bytes(3, "little") + TEXT
    return b"\x28\xb5\x2f\xfd\0" + bytes([(log - 10) << 3]) + block


FILES = {
    "a.GZ": gzip.compress(TEXT),
    "a.gzip": gzip.compress(TEXT),
    "a.bgz": gzip.compress(TEXT) + gzip.compress(b""),
    "a.Bz2": bz2.compress(TEXT),
    "a.bzip2": bz2.compress(TEXT),
    "a.XZ": lzma.compress(TEXT),
    "a.lzma": lzma.compress(TEXT, lzma.FORMAT_ALONE),
    "a.zlib": zlib.compress(TEXT),
    "a.ZSTD": by_arrow("zstd"),
    "long.zst": zstd_with_window(31),
    "a.lz4": by_arrow("lz4"),
}


@pytest.mark.parametrize("name", FILES)
def test_other_extensions_padding_and_empty_files(mrhost, name):
    mrhost.write(f"d/empty/{name}", b"")
    mrhost.write(f"d/padded/{name}", FILES[name] + bytes(1021))
    mrhost.write(f"d/plain/{name}", FILES[name])
    assert printed(mrhost, "--input", "d", *MAP_ONLY) == LINES * 2
    mrhost.write(f"d/padded/{name}", FILES[name] + bytes(1021) + b"more text")
    assert f"padded/{name}" in error(mrhost, "--input", "d")


@pytest.mark.parametrize("name", ["a.GZ", "a.Bz2", "a.XZ", "a.zlib", "a.ZSTD", "a.lz4"])
@pytest.mark.parametrize("flags", [[], ["--spread"], ["--spread", "--jail"]], ids=str)
def test_standard_input_is_decompressed_by_its_first_bytes(mrhost, name, flags):
    if "--jail" in flags and sys.platform != "linux":
        pytest.skip("only Linux has the jail")
    assert printed(mrhost, "--input", "-", *MAP_ONLY, *flags, stdin=FILES[name]) == LINES
    message = error(mrhost, "--input", "-", *flags, stdin=FILES[name][:-3])
    assert "cannot decompress standard input:" in message


def test_a_compressed_stream_of_rows_and_a_named_pipe(mrhost):
    rows = ["--input", "-", "--input-format", "csv", "--input-schema", "auto", *MAP_ONLY]
    for flags in [[], ["--spread"]]:
        assert printed(mrhost, *rows, *flags, stdin=gzip.compress(TEXT)) == ["5\tfig"]
    large = b"pear\n" + b"".join(b"%d\n" % (n * 7919 % 1000003) for n in range(600_000))
    pieces = mrhost.run(*rows, "--spread", "--output-rows", stdin=gzip.compress(large, 1)).stdout
    assert pieces == large.removeprefix(b"pear\n")
    pipe = mrhost.folder / "pipe.csv"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(TEXT)], daemon=True).start()
    assert printed(mrhost, "--input", pipe, timeout=60) == LINES


def test_brotli_needs_the_extension_of_a_format_before_its_own(mrhost):
    mrhost.write("d/a.txt.br", by_arrow("brotli"))
    mrhost.write("d/example.com.br", TEXT)
    assert printed(mrhost, "--input", "d", *MAP_ONLY) == LINES * 2
    for damaged in (by_arrow("brotli")[:-2], by_arrow("brotli") + b"more"):
        mrhost.write("d/a.txt.br", damaged)
        assert "a.txt.br" in error(mrhost, "--input", "d")


def test_many_long_windows_take_turns(mrhost):
    for index in range(40):
        mrhost.write(f"d/{index}.zst", zstd_with_window(31) * 2)
    assert len(printed(mrhost, "--input", "d", *MAP_ONLY, "--threads", 16)) == 160


def test_a_window_over_the_limit_is_not_called_damage(mrhost):
    mrhost.write("a.zst", zstd_with_window(32))
    message = error(mrhost, "--input", "a.zst")
    assert "a.zst: its window is larger than 2048M" in message and "damaged" not in message


def written(write, **options):
    file = io.BytesIO()
    write(TABLE, file, **options)
    return file.getvalue()


def arrow_stream(table, file):
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


def sqlite_database():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (n)")
    return database.serialize()


PARQUET = written(pyarrow.parquet.write_table)
RECORD_FILES = {
    "--input-format avro": b'Obj\x01\x02\x16avro.schema\x0c"long"\0' + bytes(16),
    "an ORC file": written(pyarrow.orc.write_table),
    "ORC file": written(pyarrow.orc.write_table, compression="zlib"),
    "--input-format arrow": written(pyarrow.feather.write_feather),
    "an Arrow file or stream": written(arrow_stream),
}
OTHER_FILES = {
    "SQLite": sqlite_database(),
    "pickle": pickle.dumps({"n": [1, 2, 3]}),
    "ends in .lz4": by_arrow("lz4"),
    "ends in .deflate": zlib.compress(TEXT),
}


@pytest.mark.parametrize("named", RECORD_FILES)
@pytest.mark.parametrize(
    "flags",
    [
        ["text", "--block-size", 9],
        ["csv", "--encoding", "windows-1252"],
        ["parquet"],
        ["sequence"],
        ["fixed-length", "--record-length", 1],
    ],
    ids=lambda flags: flags[0],
)
def test_a_file_of_another_format_is_refused_by_name(mrhost, named, flags):
    mrhost.write("in", RECORD_FILES[named])
    message = error(mrhost, "--input", "in", "--input-format", *flags)
    assert named in message and "damaged" not in message


@pytest.mark.parametrize(
    ("name", "content", "format", "named"),
    [
        *[("in", content, "text", named) for named, content in OTHER_FILES.items()],
        ("in.gz", gzip.compress(RECORD_FILES["an ORC file"]), "text", "an ORC file"),
        ("in.gz", by_arrow("zstd"), "text", "ends in .zst"),
        ("in.parquet.gzip", PARQUET, "text", "--input-format parquet"),
        ("in.parquet.gz", gzip.compress(PARQUET), "parquet", "decompress it first"),
        ("in", PARQUET, "sequence", "--input-format parquet"),
        ("in", b"SEQ\x06\x19org.apache.hadoop.io.Text", "parquet", "--input-format sequence"),
        ("in", b"a,b\n1,2\n", "parquet", "looks like text"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_the_message_says_what_the_file_is(mrhost, name, content, format, named):
    mrhost.write(name, content)
    assert named in error(mrhost, "--input", name, "--input-format", format)


def test_text_that_starts_like_a_binary_format_is_read(mrhost):
    starts = ["ORCID,name", "ORC", "Object", "ARROW1", "PARENT\x01child", "12345678DUCK", "CDF"]
    for index, start in enumerate(starts):
        mrhost.write(f"d/{index}", f"{start}\n")
    assert printed(mrhost, "--input", "d", *MAP_ONLY) == [f"0\t{start}" for start in starts]
