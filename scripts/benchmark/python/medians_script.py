import sys

import pandas as pd

orders = pd.read_parquet(sys.argv[1])
groups = orders[orders["cents"] > 0].groupby("customer")[["day", "cents"]]
medians = groups.apply(lambda group: group["cents"].median())
medians.to_csv(sys.stdout, sep="\t", header=False)
