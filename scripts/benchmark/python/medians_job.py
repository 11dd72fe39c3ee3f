from collections.abc import Iterator

import pandas as pd
from mrhost import Job


class Medians(Job):
    def map_batch(self, orders: pd.DataFrame) -> Iterator[tuple[pd.Series, pd.DataFrame]]:
        orders = orders[orders["cents"] > 0]
        yield orders["customer"], orders[["day", "cents"]]

    def reduce(self, customer: int, orders: pd.DataFrame) -> Iterator[tuple[int, float]]:
        yield customer, orders["cents"].median()
