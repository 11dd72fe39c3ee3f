"""Finds the terms that best tell each file from the others."""

import json
import math
import re
from collections.abc import Iterator
from itertools import islice

from mrhost import Job, Values


class Count(Job):
    def defaults(self) -> dict[str, str]:
        return {"reducer": "sum"}

    def map(self, offset: int, line: str) -> Iterator[tuple[tuple[str | None, str], int]]:
        for term in re.findall(r"\w+", line.lower()):
            yield (self.input_path, term), 1


class Lengths(Job):
    def defaults(self) -> dict[str, str]:
        return {"reducer": "sum"}

    def map(self, key: tuple[str, str], count: int) -> Iterator[tuple[str, int]]:
        yield key[0], count


class Score(Job):
    def defaults(self) -> dict[str, str]:
        return {"input": "step://Count", "file": "step://Lengths.jsonl"}

    def map(self, key: tuple[str, str], count: int) -> Iterator[tuple[str, tuple[str, int]]]:
        file, term = key
        yield term, (file, count)

    def reduce_setup(self) -> None:
        with open("Lengths.jsonl", encoding="utf-8") as lines:
            self.lengths = {row["key"]: row["value"] for row in map(json.loads, lines)}

    def reduce(self, term: str, values: Values) -> Iterator[tuple[tuple[str, float, str], None]]:
        counts = list(values)
        rarity = math.log(len(self.lengths) / len(counts))
        for file, count in counts:
            yield (file, count / self.lengths[file] * rarity, term), None


class Top(Job):
    def defaults(self) -> dict[str, str]:
        return {"group-by": "1", "sort-by": "1,2:desc,3"}

    def reduce(self, file: str, terms: Values) -> Iterator[tuple[str, tuple[str, float]]]:
        for (_, score, term), _ in islice(terms.with_keys(), int(self.config.get("top", "3"))):
            yield file, (term, score)


steps = [Count, Lengths, Score, Top]
