import sys

import daft


def with_tax(cents: daft.Series) -> object:
    return cents.to_arrow().to_numpy() * 119 // 100


gross = daft.func.batch(return_dtype=daft.DataType.int64())(with_tax)
orders = daft.read_parquet(sys.argv[1]).select("customer", gross(daft.col("cents")).alias("gross"))
totals = orders.groupby("customer").sum("gross").sort("customer").to_pydict()
rows = zip(totals["customer"], totals["gross"], strict=True)
sys.stdout.writelines(f"{customer}\t{total}\n" for customer, total in rows)
