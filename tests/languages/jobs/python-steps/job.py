"""The pipeline that test_steps.py runs in every language. Each line of its input is `WORD N`."""

import random
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

from mrhost import Job


class Numbers(Job):
    def defaults(self):
        return {"reducer": "sum"}

    def map(self, offset, line):
        word, number = line.split()
        yield word, int(number)


class Halve(Job):
    def defaults(self):
        return {"repeat-while": "numbers:halved", "max-rounds": 6}

    def map(self, word, number):
        if number > 9:
            self.increment("numbers", "halved")
            self.write_named("halved", word, self.round)
        yield word, number // 2 if number > 9 else number


class Add(Job):
    """Adds Numbers' output to its own, which at first is Halve's."""

    def defaults(self):
        return {"rounds": 2, "input": ["step://Add", "step://Numbers"], "reducer": "sum"}

    def map(self, word, number):
        yield word, number * (100 if self.input_name == "Numbers" else 1)


class Types(Job):
    def reduce_cleanup(self):
        moment = datetime(2024, 3, 1, 12, 0, 0, 500_000, timezone.utc)
        floats = [1.0, 1e-7, 0.00002, 12345678.5, 1e21, float("inf")]
        yield ('"é\n', b"\0\xff", None), {"floats": floats, "at": moment, "map": {7: True}}
        self.write_named("more", None, (date(2024, 3, 1), Decimal("-0.50"), 1e7, 0.00099))

    def reduce(self, word, numbers):
        pass


class Show(Job):
    def defaults(self):
        files = ["Types", "Types.jsonl", "Types/more", "Types/more.jsonl"]
        return {
            "input": "step://Add",
            "file": [f"step://{it}" for it in files],
            "sort-by": "1:desc",
        }

    def reduce(self, word, numbers):
        yield word, str(sum(numbers))

    def reduce_cleanup(self):
        for name in "Types", "Types.jsonl", "more", "more.jsonl":
            yield name, Path(name).read_text(encoding="utf-8")


class Reads(Job):
    """No step. It writes each line with what `-D read` names."""

    def map(self, offset, line):
        answers = {
            "index": lambda: self.task_index,
            "count": lambda: self.task_count,
            "path": lambda: self.input_path,
            "random": random.random,
            "round": lambda: self.round,
        }
        yield line, str(answers[self.config["read"]]())


class Meet(Job):
    inputs = ("counts", "words", "line_items")

    def map_counts(self, offset, line):
        yield tuple(map(int, line.split()))

    def map_words(self, offset, line):
        key, word = line.split()
        yield int(key), (word, True)

    def map_line_items(self, offset, line):
        key, cents = map(int, line.split())
        yield key, {"cents": cents}

    def reduce(self, key, counts, words, items):
        digest = 0
        for item in items:
            digest = (digest * 31 + item["cents"]) % 1_000_003
        yield key, (sum(counts), "".join(word for word, _ in words), bool(items), digest)


steps = [Numbers, Halve, Add, Types, Show]
