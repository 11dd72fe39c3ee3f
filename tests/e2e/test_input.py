"""The text and binary input formats, compression, and their limits."""

import bz2
import gzip
import lzma
import os
import random
import threading
import zlib

import pytest
from e2e.checks import MAP_ONLY, error, printed

BOM = b"\xef\xbb\xbf"
COMPRESSORS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
COMPRESSORS[".deflate"] = zlib.compress


def records(mrhost, content, *flags, name="in"):
    """What the identity prints of a file, as `key:value` with spaces between records."""
    mrhost.write(name, content)
    stdout = mrhost.run("--input", name, *MAP_ONLY, *flags).stdout
    return stdout.removesuffix(b"\n").replace(b"\t", b":").replace(b"\n", b" ")


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        (BOM + b"a\r\nb\rc\nd\r\n\ne", [], b"0:a 6:b 8:c 10:d 13: 14:e"),
        (BOM, [], b""),
        (b"", [], b""),
        (b"caf\xe9\n\xff\x00", [], b"0:caf\xe9 5:\xff\x00"),
        (b"abcdefghij++kl++mno", ["--record-delimiter", "++"], b"0:abcdefghij 12:kl 16:mno"),
        (b"a+++b+++c", ["--record-delimiter", "++"], b"0:a 3:+b 7:+c"),
        (b"a\rb\r\nc", ["--record-delimiter", r"\n"], b"0:a\rb\r 5:c"),
        (b"a\0\xffb", ["--record-delimiter", r"\x00\xff"], b"0:a 3:b"),
        (b"a\0b", ["--record-delimiter", r"\0"], b"0:a 2:b"),
        ("é\r\nb".encode("utf-16"), [], "0:é 4:b".encode()),
        ("\ufeffĊ\nb".encode("utf-16-be"), [], "0:Ċ 3:b".encode()),
        ("€\nb".encode("cp1252"), ["--encoding", "windows-1252"], "0:€ 4:b".encode()),
        (BOM + "€".encode(), ["--encoding", "windows-1252"], "0:€".encode()),
        (b"k1\tv\tw\nk2\n\tv", ["--input-format", "key-value"], b"k1:v:w k2: :v"),
        (b"a=>b=>c", ["--input-format", "key-value", "--key-separator", "=>"], b"a:b=>c"),
        (b"\na\r\nb", ["--input-format", "n-line"], b"0: 1:a 4:b"),
        (
            b"\xff\xfe\nabcdef",
            ["--input-format", "fixed-length", "--record-length", 3],
            b"0:ff fe 0a 3:61 62 63 6:64 65 66",
        ),
        (b"SEQUENCE 1\nb", [], b"0:SEQUENCE 1 11:b"),
        (b"SEQ\t1\nb", [], b"0:SEQ:1 6:b"),
        (b"PAR1 x\nPAR1", [], b"0:PAR1 x 7:PAR1"),
    ],
)
def test_records_are_the_same_wherever_the_splits_fall(mrhost, content, flags, expected):
    for size in [1, 2, 3, 15, "64M"]:
        assert records(mrhost, content, *flags, "--max-split-size", size) == expected


def test_lines_of_every_length_and_ending_across_many_batches(mrhost):
    rng = random.Random(1)
    content, expected = bytearray(), []
    for index in range(20_000):
        line = str(index).encode() * rng.choice([1, 3, 20, 40, 30_000 if index % 999 == 0 else 2])
        expected.append(b"%d:%s" % (len(content), line))
        content += line + rng.choice([b"\n", b"\r", b"\r\n"])
    for flags in [[], ["--block-size", 70_001]]:
        assert records(mrhost, bytes(content), *flags).split(b" ") == expected


def test_whole_files(mrhost):
    mrhost.write("d/empty", b"")
    mrhost.write("d/raw.gz", b"\xff\xfe\r\n\x00")
    flags = ["--input", "d", "--input-format", "whole-file"]
    assert printed(mrhost, *flags) == ["d/empty\t", "d/raw.gz\tff fe 0d 0a 00"]
    message = error(mrhost, *flags, "--max-record-size", 4)
    assert "d/raw.gz" in message and "--max-record-size" in message


def test_a_partial_fixed_length_record_is_an_error(mrhost):
    mrhost.write("in", "abcdefgh")
    message = error(mrhost, "--input", "in", "--input-format", "fixed-length", "--record-length", 3)
    assert "in, byte 6" in message and "--record-length" in message


@pytest.mark.parametrize("flags", [[], ["--include", "*.log"], ["--block-size", 2]])
def test_standard_input(mrhost, flags):
    lines = printed(mrhost, "--input", "-", *flags, stdin=BOM + b"a\r\nb")
    assert lines == ["0\ta", "6\tb"]


def test_a_named_pipe_given_directly_is_read(mrhost):
    pipe = mrhost.folder / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=["a\nb\n"], daemon=True).start()
    assert printed(mrhost, "--input", "pipe", timeout=60) == ["0\ta", "2\tb"]


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_every_member_of_a_compressed_file_is_read(mrhost, extension):
    content = COMPRESSORS[extension](BOM + b"a\nb") + COMPRESSORS[extension](b"c\nd\n")
    flags = [] if extension == ".bz2" else ["--block-size", 4]
    assert records(mrhost, content, *flags, name=f"in{extension}") == b"0:a 5:bc 8:d"


def test_compressed_utf16(mrhost):
    assert records(mrhost, gzip.compress("a\nb".encode("utf-16")), name="in.gz") == b"0:a 2:b"


@pytest.mark.parametrize("extension", COMPRESSORS)
@pytest.mark.parametrize("damage", ["end", "half", "byte", "plain"])
def test_a_damaged_compressed_file_fails_with_its_name(mrhost, extension, damage):
    text = b"".join(b"line %d\n" % index for index in range(2000))
    whole = COMPRESSORS[extension](text)
    half = len(whole) // 2
    flipped = whole[:half] + bytes([whole[half] ^ 0x55]) + whole[half + 1 :]
    damaged = {"end": whole[:-2], "half": whole[:half], "byte": flipped, "plain": text}
    mrhost.write(f"in{extension}", damaged[damage])
    assert f"in{extension}" in error(mrhost, "--input", f"in{extension}")


def test_a_decompression_bomb_meets_a_limit(mrhost):
    mebibyte = gzip.compress((b"a" * ((1 << 16) - 1) + b"\n") * 16)
    flags = ["--input", "in.gz", *MAP_ONLY, "--output-format", "null"]
    mrhost.write("in.gz", mebibyte * 10_000)
    message = mrhost.run(*flags, code=1).stderr
    assert "in.gz" in message and "--max-expansion" in message
    mrhost.write("in.gz", mebibyte * 8)
    assert "--max-expansion" in mrhost.run(*flags, "--max-expansion", 7, code=1).stderr
    mrhost.run(*flags, "--max-expansion", 8)


def test_a_record_over_the_limit_is_named(mrhost):
    mrhost.write("in", b"a" * 10 + b"\r\n" + b"b" * 11 + b"\nc")
    message = error(mrhost, "--input", "in", "--max-record-size", 10)
    assert "in, byte 12" in message and "--max-record-size" in message
    assert len(printed(mrhost, "--input", "in", "--max-record-size", 11)) == 3


def test_an_endless_line_is_refused_before_its_end(mrhost):
    os.truncate(mrhost.write("in", ""), 1 << 40)
    assert "--max-record-size 64M" in error(mrhost, "--input", "in", "--no-split")


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (b"SEQ\x06\x19org.apache.hadoop.io.Text", "--input-format sequence"),
        (gzip.compress(b"text", mtime=0), ".gz"),
        (bz2.compress(b"text"), ".bz2"),
        (lzma.compress(b"text"), ".xz"),
    ],
    ids=["sequence", "gzip", "bzip2", "xz"],
)
@pytest.mark.parametrize("flags", [[], ["--block-size", 5], ["--input-format", "csv"]], ids=str)
def test_a_binary_file_read_as_text_gets_the_remedy(mrhost, content, remedy, flags):
    mrhost.write("in", content)
    assert remedy in error(mrhost, "--input", "in", *flags)


def test_an_input_that_shrinks_during_the_job_is_an_error(mrhost):
    # A full pipe holds the job in the first file until the last has been cut.
    for index in range(40):
        mrhost.write(f"d/{index:02}", ("x" * 99 + "\n") * 5000)
    with mrhost.start("run", "--input", "d", *MAP_ONLY, "--threads", 1) as job:
        assert job.stdout.read(1)
        os.truncate(mrhost.folder / "d/39", 1000)
        stderr = job.communicate(timeout=60)[1].decode()
    assert job.returncode == 1
    assert "d/39 shrank" in stderr


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--input-format", "xml"], "--input-format"),
        (["--input-format", "fixed-length"], "--record-length"),
        (["--input-format", "fixed-length", "--record-length", "65M"], "--max-record-size"),
        (["--input-format", "csv", "--record-delimiter", "x"], "--record-delimiter"),
        (["--input-format", "csv", "--csv-delimiter", r"a\n"], "--csv-delimiter"),
        (["--input-format", "csv", "--csv-delimiter", '"'], "--csv-quote"),
        (["--input-format", "csv", "--csv-escape", ","], "--csv-escape"),
        (["--input-format", "csv", "--csv-quote", "ab"], "--csv-quote"),
        (["--csv-quote", "none"], "--input-format csv"),
        (["--input-format", "parquet", "--columns", "a,a"], "--columns"),
        (["--csv-delimiter", ";"], "--input-format csv"),
        (["--columns", "a", "--input-format", "text"], "--input-format csv or"),
        (["--lines-per-split", 5], "--input-format n-line"),
        (["--key-separator", ","], "--input-format key-value"),
        (["--record-delimiter", ""], "--record-delimiter"),
        (["--record-delimiter", r"\x4"], "--record-delimiter"),
        (["--record-delimiter", r"\001"], "--record-delimiter"),
        (["--max-record-size", "2G"], "--max-record-size"),
        (["--block-size", 0], "--block-size"),
        (["--encoding", "ebcdic"], "--encoding"),
        (["--include", "[a"], "--include"),
    ],
)
def test_a_wrong_input_flag_is_wrong_usage(mrhost, flags, named):
    mrhost.write("in", "a\n")
    assert named in error(mrhost, "--input", "in", *flags, code=2)
