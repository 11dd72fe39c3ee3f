from collections.abc import Iterator

from mrhost import Job


class WordCount(Job):
    def defaults(self) -> dict[str, str]:
        return {"reducer": "sum"}

    def map(self, offset: int, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            yield word, 1
