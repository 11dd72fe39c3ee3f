from collections.abc import Iterator

import pandas as pd
from mrhost import Job


class Gross(Job):
    def defaults(self) -> dict[str, str]:
        return {"reducer": "sum", "columns": "customer,cents"}

    def map_batch(self, orders: pd.DataFrame) -> Iterator[tuple[pd.Series, pd.Series]]:
        yield orders["customer"], orders["cents"] * 119 // 100
