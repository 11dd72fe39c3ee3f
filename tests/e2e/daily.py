"""Jobs with no code that write rows to a table, and independent readers of that table."""

import os
import uuid
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import DeltaTable
from e2e.checks import MAP_ONLY

PARQUET = ["--output-format", "parquet"]
DELTA = ["--output-format", "delta"]
BY_DAY = ["--partition-output-by", "day"]
REPLACE = "--overwrite-partitions"


def job(mrhost, *tables, output="t"):
    """The flags that copy Arrow tables, or dicts of columns, to `output`. Each is one task."""
    folder = mrhost.folder / "inputs" / uuid.uuid4().hex
    folder.mkdir(parents=True)
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), folder / f"{number}.parquet")
    reading = ["--input", folder, "--input-format", "parquet", "--input-schema", "auto"]
    return [*reading, *MAP_ONLY, "--output-rows", "--output", output]


def days(mrhost, *pairs, output="t"):
    """A job that writes a row for each pair of a day and an id, from two tasks if there are two."""
    halves = [half for half in (pairs[::2], pairs[1::2]) if half]
    tables = [{"day": [day for day, _ in half], "id": [id_ for _, id_ in half]} for half in halves]
    return job(mrhost, *tables, output=output)


def read(folder, version=None):
    """The table in a local folder, as deltalake or else pyarrow reads it."""
    if list(Path(folder).glob("_delta_log/*.json")):
        table = DeltaTable(folder, version)
        # The engine gives views of strings, which pyarrow cannot sort.
        return table.to_pyarrow_table(engine="datafusion").cast(
            pa.schema(table.schema().to_arrow())
        )
    return ds.dataset(folder, partitioning="hive").to_table()


def pairs(folder, is_delta=False):
    """The sorted days and ids of a table. One that does not exist yet has none."""
    if not list(Path(folder).glob("_delta_log/*.json" if is_delta else "**/*.parquet")):
        return []
    return sorted((row["day"], row["id"]) for row in read(folder).to_pylist())


def after(rows, mode, new):
    """The pairs that a table should have once a job has written `new`."""
    written = {day for day, _ in new}
    kept = {"--append": rows, REPLACE: [row for row in rows if row[0] not in written]}
    return sorted([*kept.get(mode, []), *new])


def tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def age_receipts(folder):
    """Spares the next job its wait for an equal one that might still be ending."""
    for receipt in Path(folder).glob("_mrhost-receipt-*"):
        os.utime(receipt, (0, 0))


def refusal(mrhost, *flags, code=None):
    """The error of a job that must fail, and leave the table as it was."""
    before = tree(mrhost.folder / "t")
    outcome = mrhost.run(*flags, code=code)
    assert outcome.code in (1, 2), outcome.stderr
    assert tree(mrhost.folder / "t") == before
    assert not list(mrhost.folder.glob(".t.*"))
    return outcome.stderr


@contextmanager
def held_job(mrhost, *flags):
    """A job that has read the table, and writes the row (1, 9) once it gets its input."""
    os.mkfifo(pipe := mrhost.folder / "pipe")
    reading = ["--input", pipe, "--input-format", "jsonl", "--input-schema", "day:int,id:int"]
    writing = [*MAP_ONLY, "--output-rows", "--output", "t", *flags]
    with mrhost.start("run", *reading, *writing) as process, pipe.open("w") as rows:

        def finish():
            rows.write('{"day": 1, "id": 9}\n')
            rows.close()
            return process.communicate()[1].decode(), process.returncode

        yield finish
    pipe.unlink()
