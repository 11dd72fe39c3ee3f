import re
from collections.abc import Iterator

from mrhost import Job

# As Hadoop's word count splits. `str.split` would also cut at Unicode spaces.
WORD = re.compile(r"[^ \t\n\r\f]+")


class WordCount(Job):
    def defaults(self) -> dict[str, str]:
        return {"reducer": "sum"}

    def map(self, offset: int, line: str) -> Iterator[tuple[str, int]]:
        for word in WORD.findall(line):
            yield word, 1
