import json
from collections.abc import Iterator

from mrhost import Job, Values


class Spending(Job):
    def map(self, offset: int, line: str) -> Iterator[tuple[str, int]]:
        event = json.loads(line)
        yield event["user"], event["cents"]

    def reduce(self, user: str, cents: Values) -> Iterator[tuple[str, int]]:
        yield user, sum(cents)
