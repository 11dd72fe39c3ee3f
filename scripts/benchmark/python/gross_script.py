import sys

import pandas as pd

orders = pd.read_parquet(sys.argv[1], columns=["customer", "cents"])
gross = orders["cents"] * 119 // 100
gross.groupby(orders["customer"]).sum().to_csv(sys.stdout, sep="\t", header=False)
