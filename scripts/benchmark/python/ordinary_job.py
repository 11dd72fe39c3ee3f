import collections
import datetime
import json
import logging
import re
from collections.abc import Iterable, Iterator

from mrhost import Job

# Jobs import more than they use.
IMPORTED = collections, datetime, logging, re


class Summing(Job):
    def reduce(self, key: str, numbers: Iterable[int]) -> Iterator[tuple[str, int]]:
        yield key, sum(numbers)


class Words(Summing):
    def map(self, offset: int, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            yield word, 1


class Countries(Summing):
    def map_setup(self) -> None:
        with open("users.txt") as file:
            self.users = json.load(file)

    def map(self, offset: int, line: str) -> Iterator[tuple[str, int]]:
        _, _, user, _, cents = line.split(",")
        yield self.users[user]["country"], int(cents)


class Users(Summing):
    def map(self, offset: int, line: str) -> Iterator[tuple[str, int]]:
        _, _, user, _, cents = line.split(",")
        yield user, int(cents)


class CombinedUsers(Users):
    def combine(self, user: str, cents: Iterable[int]) -> Iterator[tuple[str, int]]:
        yield user, sum(cents)


class Shops(Job):
    def map(self, offset: int, line: str) -> Iterator[tuple[None, dict[str, object]]]:
        _, _, user, shop, cents = line.split(",")
        yield None, {"user": user, "cents": int(cents), "shop": shop}


class Scores(Job):
    def map(self, offset: int, line: str) -> Iterator[tuple[str, int]]:
        yield line[5:8], offset

    def reduce(self, key: str, offsets: Iterable[int]) -> Iterator[tuple[str, int]]:
        score = 0
        for offset in offsets:
            for turn in range(100):
                score = (score * 31 + offset + turn) % 9973
        yield key, score
