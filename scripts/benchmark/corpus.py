"""The inputs. Each is a folder, made on first use and kept between runs."""

import base64
import gzip
import json
import os
import random
import shutil
import string
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from support import TOOLS

from .system import BenchError, duckdb_command, need_space, program

BLOCK = 10_000
# A web log. Its agent needs quotes in CSV and escapes in JSON.
EVENTS = """
    SELECT TIMESTAMP '2025-06-01' + INTERVAL (n // 3) SECOND AS "time",
        'user' || hash(n, 'user') % 200000 AS "user",
        'c' || hash(n, 'country') % 200 AS country,
        format('/shop/{{}}/item-{{}}', hash(n, 'shop') % 90, hash(n, 'item') % 50000) AS path,
        CASE hash(n, 'status') % 6 WHEN 0 THEN 304 WHEN 1 THEN 404 WHEN 2 THEN 500 ELSE 200 END
            AS status,
        CAST(hash(n, 'size') % 100000 AS BIGINT) AS size,
        format('Browser/{{}}.0 (X11, "Linux")', hash(n, 'agent') % 40) AS agent
    FROM range({rows}) numbers(n)"""


class Corpus:
    """The inputs at `scale` times their full size."""

    def __init__(self, scale: float) -> None:
        self.scale = scale
        self.root = TOOLS / ("corpus" if scale == 1 else f"corpus-{scale}")

    def dictionary(self) -> Path:
        """40 MB of English."""
        return self._file("dictionary", lambda: [self._dictionary_text()])

    def text(self) -> Path:
        """240 MB: six copies of the dictionary in one file."""
        return self._file("text", lambda: [self._dictionary_text()] * 6)

    def kilobyte(self) -> Path:
        return self._file("kilobyte", lambda: [self._dictionary_text()[:1024]])

    def text_ten_times(self) -> Path:
        """Ten links to the text, which is itself made of copies."""

        def make(folder: Path) -> None:
            for index in range(10):
                os.link(only_file(self.text()), folder / f"{index}.txt")

        return self._folder("text-ten-times", make)

    def volumes(self) -> Path:
        return self._pieces("volumes", 24, self.text)

    def small_files(self) -> Path:
        return self._pieces("small-files", self._scaled(20_000), self.text)

    def notes(self) -> Path:
        """The dictionary in 20,000 files."""
        return self._pieces("notes", self._scaled(20_000), self.dictionary)

    def notes_in_zip(self) -> Path:
        def make(folder: Path) -> None:
            with zipfile.ZipFile(folder / "notes.zip", "w", zipfile.ZIP_DEFLATED) as archive:
                for file in sorted(self.notes().iterdir()):
                    archive.write(file, file.name)

        return self._folder("notes-zip", make)

    def sales(self, bad_share: float = 0) -> Path:
        """A million lines of CSV, from 100,000 users and 300 shops. More have no amount."""

        def lines() -> Iterator[bytes]:
            rng, bad = random.Random(4), random.Random(5)
            for number in range(self._scaled(1_000_000)):
                user, shop, cents = rng.randrange(100_000), rng.randrange(300), rng.randrange(9999)
                line = b"%08d,2024-03-01T12:00:00Z,user-%d,shop-%d," % (number, user, shop)
                yield line + b"%d\n" % cents
                if bad.random() < bad_share:
                    yield line + b"unknown\n"

        return self._file(f"sales-{bad_share}", lines)

    def users(self) -> Path:
        """14 MB of JSON, with an object for each of the users of the sales."""
        users = {
            f"user-{number}": {"country": f"c{number % 200}", "about": f"{number:097}"}
            for number in range(100_000)
        }
        return self._file("users", lambda: [json.dumps(users).encode()])

    def days_of_text(self) -> Path:
        return self._days("days", self._dictionary_text)

    def days_of_purchases(self) -> Path:
        return self._days("days-of-purchases", lambda: only_file(self.purchases()).read_bytes())

    def log(self, days: int) -> Path:
        """The first days of text in one file."""
        files = sorted(self.days_of_text().iterdir())[:days]
        return self._file(f"log-{days}", lambda: map(Path.read_bytes, files))

    def _days(self, name: str, read: Callable[[], bytes]) -> Path:
        """101 files of 600 KB, each from another place in the lines that `read` gives."""

        def make(folder: Path) -> None:
            text, size = read(), self._scaled(600_000)
            for index in range(101):
                start = text.index(b"\n", index * (len(text) - 2 * size) // 101) + 1
                lines = text[start : text.rindex(b"\n", start, start + size) + 1]
                (folder / f"day-{index:03}.txt").write_bytes(lines)

        return self._folder(name, make)

    def records(self) -> Path:
        """5 million lines of 100 bytes: a random key of 10 characters, a tab and a number."""

        def lines() -> Iterator[bytes]:
            rng = random.Random(1)
            for number in range(self._scaled(5_000_000)):
                yield b"%.10s\t%088d\n" % (base64.b64encode(rng.randbytes(9)), number)

        return self._file("sort", lines)

    def records_ten_times(self) -> Path:
        """Ten copies of the records, each with its letters rotated so that keys stay distinct."""

        def blocks() -> Iterator[bytes]:
            records, letters = only_file(self.records()), string.ascii_letters.encode()
            need_space(self.root, 10 * records.stat().st_size)
            for turn in range(10):
                rotation = bytes.maketrans(letters, letters[turn:] + letters[:turn])
                with records.open("rb") as file:
                    while block := file.read(1 << 20):
                        yield block.translate(rotation)

        return self._file("sort-ten-times", blocks)

    def purchases(self) -> Path:
        """40 MB: 300,000 JSON objects of seven fields, from 10,000 users."""

        def lines() -> Iterator[bytes]:
            rng = random.Random(3)
            for number in range(self._scaled(300_000)):
                purchase = {
                    "id": number,
                    "user": f"user-{rng.randrange(10_000)}",
                    "time": f"2024-03-{rng.randint(1, 31):02}T{rng.randrange(24):02}:00:00Z",
                    "cents": rng.randrange(100_000),
                    "rate": rng.randrange(100) / 100,
                    "gift": rng.random() < 0.1,
                    "tags": rng.sample(["new", "sale", "web", "app"], 2),
                }
                yield json.dumps(purchase).encode() + b"\n"

        return self._file("purchases", lines)

    def distinct_words(self) -> Path:
        """50 million different words, in no order."""

        def lines() -> Iterator[bytes]:
            rng = random.Random(2)
            heads = [b"%04x" % number for number in rng.sample(range(1 << 16), BLOCK)]
            for tail in rng.sample(range(1 << 16), self._scaled(50_000_000 // BLOCK)):
                rng.shuffle(heads)
                separator = b"%04x\n" % tail
                yield separator.join(heads) + separator

        return self._file("distinct-words", lines)

    def one_word(self) -> Path:
        """The same word 100 million times."""
        block = (b"a " * 49 + b"a\n") * (BLOCK // 50)
        return self._file("one-word", lambda: [block] * self._scaled(100_000_000 // BLOCK))

    def events(self, extension: str) -> Path:
        """3 million rows of seven columns, in the format and codec that `extension` names."""
        query = EVENTS.format(rows=self._scaled(3_000_000))
        format = "json" if extension.startswith("jsonl") else extension

        def make(folder: Path) -> None:
            script = f"COPY ({query}) TO 'events.{extension}' (FORMAT {format})"
            subprocess.run(duckdb_command(script), cwd=folder, check=True)

        return self._folder(f"events-{extension}", make)

    def requests(self) -> Path:
        """The same events as a web server's log."""
        line = """format('10.0.{}.{} - {} [{} +0000] "GET {} HTTP/1.1" {} {}', size % 256,
            size % 251, "user", strftime("time", '%d/%b/%Y:%H:%M:%S'), path, status, size)"""
        query = f"SELECT {line} FROM ({EVENTS.format(rows=self._scaled(3_000_000))})"

        def make(folder: Path) -> None:
            script = f"COPY ({query}) TO 'requests.log' (FORMAT csv, header false, quote '')"
            subprocess.run(duckdb_command(script), cwd=folder, check=True)

        return self._folder("requests", make)

    def events_as_arrow(self, binary: Path) -> Path:
        """The same rows in one Arrow file, which `binary` writes since DuckDB cannot."""
        source = ["--input", str(self.events("parquet")), "--input-format", "parquet"]
        flags = ["--reducers", "0", "--output-rows", "--output-format", "arrow", "--quiet"]

        def make(folder: Path) -> None:
            command = [str(binary), "run", *source, *flags, "--input-schema", "auto"]
            with (folder / "events.arrows").open("wb") as file:
                subprocess.run([*command, "--no-split"], stdout=file, check=True)

        return self._folder("events-arrow", make)

    def months(self) -> Path:
        """80 months of events as Parquet, with a folder and 10,000 rows for each day."""
        per_day = self._scaled(10_000)
        day = f"DATE '2020-01-01' + CAST(n // {per_day} AS INTEGER) AS day"
        query = EVENTS.format(rows=2435 * per_day).replace("SELECT", f"SELECT {day},")

        def make(folder: Path) -> None:
            script = f"COPY ({query}) TO '.' (FORMAT parquet, PARTITION_BY day)"
            subprocess.run(duckdb_command(script), cwd=folder, check=True)

        return self._folder("months", make)

    def events_as_delta(self) -> Path:
        """The same Parquet files as a Delta table of two of their columns."""
        columns = [{"name": "country", "type": "string"}, {"name": "size", "type": "long"}]
        schema = json.dumps({"type": "struct", "fields": columns})
        metadata = {"id": "events", "format": {"provider": "parquet"}, "schemaString": schema}
        protocol = {"minReaderVersion": 1, "minWriterVersion": 2}

        def make(folder: Path) -> None:
            actions: list[object] = [{"protocol": protocol}, {"metaData": metadata}]
            for file in self.events("parquet").glob("*.parquet"):
                (folder / file.name).hardlink_to(file)
                actions.append({"add": {"path": file.name}})
            (folder / "_delta_log").mkdir()
            (folder / f"_delta_log/{0:020}.json").write_text("\n".join(map(json.dumps, actions)))

        return self._folder("events-delta", make)

    def two_tables(self) -> Path:
        """The events as CSV, and a table of their 200,000 users."""
        users = "SELECT 'user' || n AS \"user\", n % 90 AS age FROM range(200000) numbers(n)"

        def make(folder: Path) -> None:
            os.link(only_file(self.events("csv")), folder / "events.csv")
            subprocess.run(duckdb_command(f"COPY ({users}) TO 'users.csv'"), cwd=folder, check=True)

        return self._folder("two-tables", make)

    def orders(self) -> Path:
        """10 million rows of Parquet, from 30,000 customers."""
        query = f"""
            SELECT CAST(hash(n, 'customer') % 30000 AS BIGINT) AS customer,
                DATE '2024-01-01' + CAST(hash(n, 'day') % 365 AS INTEGER) AS day,
                CAST(hash(n, 'cents') % 100000 AS BIGINT) - 1000 AS cents
            FROM range({self._scaled(10_000_000)}) numbers(n)"""

        def make(folder: Path) -> None:
            script = f"COPY ({query}) TO 'orders.parquet'"
            subprocess.run(duckdb_command(script), cwd=folder, check=True)

        return self._folder("orders", make)

    def dictionary_gzip(self) -> Path:
        def make(folder: Path) -> None:
            (folder / "dictionary.txt.gz").write_bytes(gzip.compress(self._dictionary_text(), 6))

        return self._folder("dictionary-gzip", make)

    def _pieces(self, name: str, count: int, source: Callable[[], Path]) -> Path:
        """The text of `source`, cut between lines into `count` files."""

        def make(folder: Path) -> None:
            whole = only_file(source())
            size = whole.stat().st_size
            with whole.open("rb") as text:
                for index in range(count):
                    wanted = max(0, size * (index + 1) // count - text.tell())
                    (folder / f"{index:05}.txt").write_bytes(text.read(wanted) + text.readline())

        return self._folder(name, make)

    def _scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def _dictionary_text(self) -> bytes:
        text = only_file(made(TOOLS / "corpus/gcide", download_gcide)).read_bytes()
        return text if self.scale == 1 else text[: text.find(b"\n", self._scaled(len(text))) + 1]

    def _folder(self, name: str, make: Callable[[Path], None]) -> Path:
        return made(self.root / name, make)

    def _file(self, name: str, blocks: Callable[[], Iterable[bytes]]) -> Path:
        def make(folder: Path) -> None:
            with (folder / f"{name}.txt").open("wb") as file:
                file.writelines(blocks())

        return self._folder(name, make)


def made(folder: Path, make: Callable[[Path], None]) -> Path:
    """`folder`, which appears only once `make` has filled it."""
    if not folder.exists():
        print(f"making {folder}", file=sys.stderr)
        partial = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial)
        partial.rename(folder)
    return folder


def only_file(folder: Path) -> Path:
    [file] = folder.iterdir()
    return file


def download_gcide(folder: Path) -> None:
    """The GNU Collaborative International Dictionary of English, as Debian packages it."""
    packed = Path("/usr/share/dictd/gcide.dict.dz")
    work = folder / "package"
    work.mkdir()
    if not packed.exists():
        download = [program("apt-get", "dict-gcide"), "-qq", "download", "dict-gcide"]
        if subprocess.call(download, cwd=work, stdout=sys.stderr) != 0:
            raise BenchError("cannot download dict-gcide: run apt-get update, or install it")
        subprocess.run(["dpkg-deb", "--extract", only_file(work), work], check=True)
        packed = work / packed.relative_to("/")
    (folder / "gcide.txt").write_bytes(
        gzip.decompress(packed.read_bytes()).decode("latin-1").encode()
    )
    shutil.rmtree(work)
