from collections.abc import Iterable, Iterator

from mrhost import Job


class Collatz(Job):
    def map(self, key: str, value: str) -> Iterator[tuple[str, str]]:
        number = int(value)
        yield key, str(3 * number + 1 if number % 2 else number // 2)

    def reduce(self, key: str, values: Iterable[str]) -> Iterator[tuple[str, str]]:
        for value in values:
            yield key, value
