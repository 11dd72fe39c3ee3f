"""A Python job's own reader, in a real component."""

import gzip
import random
import textwrap
from collections import Counter
from xml.sax.saxutils import escape

import pytest
from support import ROOT, parts

LINKS = ROOT / "examples/xml-links/job.py"
LINES = """
    splittable = True

    def read(self, file):
        if file.split.start:
            file.seek(file.split.start - 1)
            file.readline()
        while file.tell() < file.split.end and (line := file.readline()):
            self.increment("reader", "lines")
            yield file.name, json.loads(line)
"""


@pytest.fixture
def job(mrhost):
    def job(*methods):
        body = "".join(textwrap.indent(textwrap.dedent(text), "    ") for text in methods)
        mrhost.write("job.py", f"import json\nfrom mrhost import Job\nclass Test(Job):\n{body}")
        return "--mapper", "job.py", "--reducers", 0

    return job


def write_dump(path, size):
    """Writes about `size` bytes of XML, compressed. Gives how many pages link to each title."""
    rng, links = random.Random(1), Counter()
    words = ["".join(rng.choices("etaoinshré&<", k=rng.randint(2, 9))) for _ in range(5000)]
    sentences = [escape(" ".join(rng.choices(words, k=12))) for _ in range(20_000)]
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write(b"<mediawiki>\n")
        number = 0
        while file.tell() < size:
            number += 1
            targets = rng.sample(range(1, 1000), 3)
            links.update(f"Page {target}" for target in targets if target != number)
            parts = rng.choices(sentences, k=rng.randint(1, 40))
            parts += [f"[[Page {target}|label]]" for target in [*targets, targets[0]]]
            page = (
                f"  <page>\n    <title>Page {number}</title>\n    <revision>\n"
                f"      <text>{'. '.join(parts)}</text>\n    </revision>\n  </page>\n"
            )
            file.write(page.encode())
        file.write(b"</mediawiki>\n")
    return links


@pytest.mark.parametrize(
    ("size", "memory"), [(40 << 20, "40M"), pytest.param(1 << 30, "128M", marks=pytest.mark.long)]
)
def test_a_compressed_xml_dump_is_read_in_bounded_memory(mrhost, size, memory):
    links = write_dump(mrhost.folder / "dump.xml.gz", size)
    flags = ["--mapper", LINKS, "--input", "dump.xml.gz", "--guest-memory", memory]
    output = mrhost.run(*flags, timeout=3600).stdout.decode()
    assert sorted(output.splitlines()) == sorted(f"{name}\t{n}" for name, n in links.items())


def test_the_examples_own_dump_has_a_namespace(mrhost):
    output = mrhost.run("--mapper", LINKS, "--input", ROOT / "examples/data/wiki").stdout
    assert output == b"Beer\t1\nBread\t1\nGrain\t3\nRye\t1\nYeast\t2\n"


def test_a_splittable_reader_gives_each_record_once_as_its_types_widen(mrhost, job):
    lines = [
        f'{{"n":{n},"text":{"null" if n % 900 < 300 else f"{chr(34)}{n:0200}{chr(34)}"}}}\n'
        for n in range(3000)
    ]
    mrhost.write("in/a.json", "".join(lines))
    mrhost.write("in/b.json.gz", gzip.compress("".join(lines).encode()))
    report = mrhost.report(
        *job(LINES), "--input", "in", "--max-split-size", "150K", "--output", "o"
    )
    written = parts(mrhost.folder / "o").values()
    output = b"".join(written).decode()
    assert output == "".join(f"in/{name}\t{it}" for name in ("a.json", "b.json.gz") for it in lines)
    assert report["counters"]["reader"] == {"lines": 6000}
    assert len(written) > 2


def test_a_readers_failure_names_the_file_and_offset_after_the_records_before_it(mrhost, job):
    mrhost.write("in.json", "1\n22\n333\n{\n5\n")
    flags = [*job(LINES), "--input", "in.json"]
    error = mrhost.run(*flags, code=1).stderr
    assert "in.json, byte 11" in error
    assert "yield file.name, json.loads(line)" in error
    assert "JSONDecodeError" in error
    assert mrhost.run(*flags, "--limit", 2).stdout == b"in.json\t1\nin.json\t22\n"


def test_a_mappers_failure_names_the_offset_of_the_readers_record(mrhost, job):
    mrhost.write("in.json", "1\n22\n0\n4\n")
    flags = [*job(LINES, "def map(self, name, n): yield n, 44 // n"), "--input", "in.json"]
    assert "in.json, byte 5" in mrhost.run(*flags, code=1).stderr
    mrhost.run(*flags, "--skip-bad-records", 1, "--output", "out")
    assert [*parts(mrhost.folder / "out").values()] == [b"1\t44\n22\t2\n4\t11\n"]
    as_text = mrhost.run(*job(LINES), "--input", "in.json", "--input-format", "text").stdout
    assert as_text == b"0\t1\n2\t22\n5\t0\n7\t4\n"


def test_a_file_can_seek_unless_it_is_compressed(mrhost, job):
    mrhost.write("in/a", "head, tail")
    mrhost.write("in/b.gz", gzip.compress(b"head, tail"))
    methods = """
        def read(self, file):
            with file:
                try:
                    file.seek(-4, 2)
                except OSError as error:
                    yield file.name, type(error).__name__
                yield file.name, file.read().decode()
    """
    assert mrhost.run(*job(methods), "--input", "in").stdout.decode().splitlines() == [
        *("in/a\ttail", "in/b.gz\tUnsupportedOperation", "in/b.gz\thead, tail")
    ]
