"""The input of examples/features, and the rows that a native pandas script makes of it."""

import random
from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from support import ROOT


def write_job(folder):
    """Writes job.py and orders.parquet. Returns the rows that the job must write."""
    (folder / "job.py").write_bytes((ROOT / "examples/features/job.py").read_bytes())
    rng = random.Random(26)
    orders = [
        {
            "customer": f"c{int(200 * rng.random() ** 3)}",
            "day": date(2024, 1, 1) + timedelta(rng.randrange(400)),
            # The products and the sums are past 32 bits.
            "cents": rng.randrange(-(10**7), 10**8),
        }
        for _ in range(20_000)
    ]
    pq.write_table(pa.Table.from_pylist(orders), folder / "orders.parquet")
    frame = pd.read_parquet(folder / "orders.parquet").query("cents > 0")
    groups = frame.assign(gross=frame.cents * 119 // 100).groupby("customer")
    features = groups.agg(
        orders=("gross", "size"),
        gross=("gross", "sum"),
        median=("gross", "median"),
        days=("day", "nunique"),
        last=("day", "max"),
    )
    return features.reset_index().to_dict("records")


def rows_in(path):
    return pq.read_table(path).to_pylist()
