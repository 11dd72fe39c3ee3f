"""strace shows that a jailed job's own process parses no table and no archive."""

import re
import zipfile
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

ROWS = pa.table({"day": [1, 2], "name": ["a", "b"]})
# The worker is left at its exec, so only the job's own threads are followed.
TRACE = ["strace", "-f", "-b", "execve", "-y", "-o", "log", "-e", "trace=read,pread64,mmap"]


def archive(folder):
    pq.write_table(ROWS, folder / "rows.parquet")
    with zipfile.ZipFile(folder / "rows.zip", "w") as made:
        made.write(folder / "rows.parquet", "rows.parquet")
    return folder / "rows.zip"


def delta(folder):
    write_deltalake(folder / "t", ROWS)
    return folder / "t"


def iceberg(folder):
    catalog = SqlCatalog("own", uri="sqlite://", warehouse=folder.as_uri())
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.t", ROWS.schema)
    table.append(ROWS)
    return table.metadata_location.removeprefix("file://")


@pytest.mark.parametrize("make", [archive, delta, iceberg])
def test_only_the_worker_parses_the_input(mrhost, make):
    folder = mrhost.folder / "source"
    folder.mkdir()
    job = ["--input", make(folder), "--output-format", "parquet", "--output", "out", "--overwrite"]
    for flags, is_read_here in [([], True), (["--jail"], False)]:
        mrhost.run(*job, *flags, wrapper=TRACE)
        assert pq.read_table(mrhost.folder / "out").to_pydict() == ROWS.to_pydict()
        reads = Counter(re.findall(r"<.*/source/(.*?)>", (mrhost.folder / "log").read_text()))
        # Listing a file reads it once, for a checksum.
        assert (max(reads.values()) > 1) == is_read_here
