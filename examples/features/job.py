"""Works out features for each customer, with a DataFrame for each batch and each group."""

from collections.abc import Iterator

import pandas as pd
from mrhost import Job


class Features(Job):
    def map_batch(self, orders: pd.DataFrame) -> Iterator[tuple[pd.Series, pd.DataFrame]]:
        orders = orders[orders.cents > 0]
        orders = orders.assign(gross=orders.cents * 119 // 100)
        yield orders["customer"], orders[["day", "gross"]]

    def reduce(self, customer: str, orders: pd.DataFrame) -> Iterator[tuple[None, object]]:
        features = {
            "customer": customer,
            "orders": len(orders),
            "gross": orders["gross"].sum(),
            "median": orders["gross"].median(),
            "days": orders["day"].nunique(),
            "last": orders["day"].max(),
        }
        yield None, features
