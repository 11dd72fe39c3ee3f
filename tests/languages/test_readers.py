"""The conformance job's reader, in every SDK.

Under `-D mode=read` an entry is a line that starts with `>`, and the lines up to the next such. Its
record is its offset, its name, and its other lines as bytes, each after a space, or else null.
"""

import gzip
import random

import pytest
from support import parts

PYTHON = """\
from mrhost import Job

class Entries(Job):
    splittable = True

    def read(self, file):
        def body():
            lines = []
            while file.peek(1)[:1] not in (b"", b">"):
                lines.append(b" " + file.readline().removesuffix(b"\\n"))
            return b"".join(lines) or None

        if file.split.start:
            file.seek(file.split.start - 1)
            file.readline()
        body()
        while (offset := file.tell()) < file.split.end and (line := file.readline()):
            name = line[1:].removesuffix(b"\\n").decode()
            if name == "fail":
                raise ValueError("bad entry")
            if name == "rewind":
                file.seek(0)
            self.increment("conformance", "entries")
            yield offset, (name, body())
"""


@pytest.fixture(params=["rust", "c", "go", "js", "python"])
def flags(request, job):
    mode = f"job={PYTHON}" if request.param == "python" else "mode=read"
    return ["--mapper", job(request.param), "-D", mode, "--reducers", 0]


def entries(count, longest):
    """A file, and its records as they print."""
    rng = random.Random(count)
    content, printed = b"before the first\n", b""
    for number in range(count):
        lengths = rng.choices([0, 1, 7, longest], weights=[30, 30, 30, 1], k=rng.randrange(4))
        lines = [b"x>\xff"[:length].ljust(length, b"y") for length in lengths]
        body = b"".join(b" " + line for line in lines).hex(" ") or "\\N"
        printed += f"{len(content)}\té{number}\t{body}\n".encode()
        content += f">é{number}\n".encode() + b"".join(line + b"\n" for line in lines)
    return content.removesuffix(b"\n") if content[-2:] != b"\n\n" else content, printed


@pytest.mark.parametrize(
    ("count", "longest", "size"),
    [(3, 9, 1), (9, 9, 7), (6000, 300, 30_001), (150, 200_000, 70_000)],
)
def test_splits_give_each_record_once(mrhost, flags, count, longest, size):
    content, printed = entries(count, longest)
    mrhost.write("in", content)
    report = mrhost.report(*flags, "--input", "in", "--max-split-size", size, "--output", "out")
    output = parts(mrhost.folder / "out")
    assert len(output) > 2
    assert b"".join(output.values()) == printed
    assert report["counters"]["conformance"] == {"entries": count}


def test_a_compressed_file_is_one_split(mrhost, flags):
    content, printed = entries(6000, 300)
    mrhost.write("in.gz", gzip.compress(content))
    mrhost.run(*flags, "--input", "in.gz", "--max-split-size", 1000, "--output", "out")
    assert list(parts(mrhost.folder / "out").values()) == [printed]


def test_a_compressed_file_cannot_seek(mrhost, flags):
    mrhost.write("in.gz", gzip.compress(b">rewind\n"))
    assert "seek" in mrhost.run(*flags, "--input", "in.gz", code=1).stderr.partition("cause:")[2]


def test_a_failure_names_the_file_and_the_offset_reached(mrhost, flags):
    mrhost.write("in.txt", b">a\nb\n" * 20_000 + b">fail\n>c\n")
    error = mrhost.run(*flags, "--input", "in.txt", "--output", "out", code=1).stderr
    assert "in.txt, byte 100006" in error
    assert "bad entry" in error


def test_an_input_format_takes_the_readers_place(mrhost, flags):
    mrhost.write("in", ">a\n")
    assert mrhost.run(*flags, "--input", "in", "--input-format", "text").stdout == b"0\t>a\n"
