"""The web-sessions example against DuckDB's SQL, and in Python against Rust."""

import json
import random
from datetime import datetime, timedelta

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from support import ROOT, example

PYTHON = ROOT / "examples/web-sessions-python/job.py"
FLAGS = ["--output-format", "parquet", "--partition-output-by", "day"]
COLUMNS = "visitor, day, start, seconds, pages, referrer, bounced, paid"
SESSIONS = """
    with hits as (
        select *, time - lag(time) over (partition by visitor order by time) > to_minutes($gap) gap
        from read_json($hits, columns = {
            visitor: 'text', time: 'timestamp', page: 'text', referrer: 'text',
            paid: 'decimal(12,2)'
        })
    ), numbered as (
        select *, count(*) filter (gap) over (partition by visitor order by time) n from hits
    )
    select visitor, min(time)::date, min(time),
        (epoch_us(max(time)) - epoch_us(min(time))) // 1000000,
        list(page order by time), first(referrer order by time), count(*) = 1,
        coalesce(sum(paid), 0)
    from numbered group by visitor, n order by visitor, min(time)
"""


@pytest.fixture
def hits(mrhost):
    """Shuffled hits over some days, many of them just at or just past the gap."""
    rng, lines = random.Random(3), []
    for visitor in range(1500):
        time = datetime(2024, 2, 28) + timedelta(seconds=rng.randrange(3 * 86400))
        for _ in range(rng.randint(1, 40)):
            time += timedelta(seconds=rng.choice([1.25, 61, 600, 1800, 1800.000001, 9000]))
            hit = {"visitor": f"vé{visitor}", "time": time.isoformat(), "page": f"/{rng.random()}"}
            hit |= rng.choice([{}, {"referrer": None}, {"referrer": rng.choice(["", "a.example"])}])
            hit |= rng.choice([{}, {}, {"paid": rng.randrange(10**5) / 100}])
            lines.append(json.dumps(hit) + "\n")
    rng.shuffle(lines)
    return mrhost.write("hits.jsonl", "".join(lines))


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.parquet")}


@pytest.mark.parametrize("gap", [30, 5])
def test_python_agrees_with_sql_and_writes_the_bytes_that_rust_does(mrhost, hits, gap):
    flags = [*FLAGS, "--input", hits, "--memory", "1M", "--max-split-size", "1M", "--reducers", 2]
    flags += [] if gap == 30 else ["-D", f"gap={gap}"]
    report = mrhost.report("--mapper", PYTHON, *flags, "--output", "python")
    assert report["counters"]["mrhost"]["SPILLED_RECORDS"] > 0
    output = mrhost.folder / "python"

    expected = duckdb.execute(SESSIONS, {"hits": str(hits), "gap": gap}).fetchall()
    query = f"select {COLUMNS} from read_parquet(?, hive_partitioning = true) order by 1, 3"
    assert duckdb.execute(query, [f"{output}/*/*.parquet"]).fetchall() == expected

    by_day = ds.partitioning(pa.schema([("day", pa.date32())]), flavor="hive")
    table = ds.dataset(output, partitioning=by_day).to_table(COLUMNS.split(", "))
    assert sorted(tuple(row.values()) for row in table.to_pylist()) == expected
    assert table.schema.field("paid").type == pa.decimal128(12, 2)
    assert [field.name for field in table.schema if field.nullable] == ["day", "referrer"]

    mrhost.run("--mapper", example("web-sessions"), *flags, "--output", "rust")
    assert files(mrhost.folder / "rust") == files(output)


def test_the_examples_own_hits_make_five_sessions(mrhost):
    mrhost.run(
        "--mapper", PYTHON, *FLAGS, "--input", ROOT / "examples/data/hits", "--output", "out"
    )
    query = "select day::text, len(pages) from read_parquet(?) order by visitor, start"
    assert duckdb.execute(query, [f"{mrhost.folder}/out/*/*.parquet"]).fetchall() == [
        *(("2024-03-01", 3), ("2024-03-01", 1)),
        *(("2024-03-02", 2), ("2024-03-02", 2), ("2024-03-02", 1)),
    ]
