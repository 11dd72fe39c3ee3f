from collections.abc import Iterator
from dataclasses import dataclass

from functions import Pair, click, download, event, listed, request, sessions, top_ten, visit
from mrhost import Job, Values


@dataclass
class Visit:
    country: str
    path: str
    agent: str
    size: int


class Events(Job):
    def map(self, _: int, line: str) -> Iterator[Pair]:
        if pair := event(line):
            yield pair

    def reduce(self, key: str, values: Values) -> Iterator[Pair]:
        yield key, sum(values)


class Requests(Events):
    def map(self, _: int, line: str) -> Iterator[Pair]:
        if pair := request(line):
            yield pair


class Visits(Job):
    def map(self, _: int, row: Visit) -> Iterator[Pair]:
        if pair := visit(row.country, row.path, row.agent, row.size):
            yield pair

    def reduce(self, key: str, values: Values) -> Iterator[Pair]:
        yield key, sum(values)


class Listed(Events):
    def map(self, _: int, line: str) -> Iterator[Pair]:
        if pair := listed(line):
            yield pair


class Words(Events):
    def map(self, _: int, line: str) -> Iterator[Pair]:
        for word in line.split():
            yield word, 1


class Sessions(Job):
    def map(self, _: int, line: str) -> Iterator[Pair]:
        if pair := click(line):
            yield pair

    def reduce(self, user: str, times: Values) -> Iterator[Pair]:
        yield user, sessions(times)


class Top(Job):
    def map(self, _: int, line: str) -> Iterator[Pair]:
        if pair := download(line):
            yield pair

    def reduce(self, shop: str, sizes: Values) -> Iterator[tuple[str, str]]:
        yield shop, top_ten(sizes)
