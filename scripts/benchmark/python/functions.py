"""The logic that mrhost's jobs and their rivals all call. Each gives a key and a value, or None."""

import csv
import json
import re
from collections.abc import Iterable
from heapq import nlargest
from itertools import pairwise

Pair = tuple[str, int]

REGIONS = {f"c{number}": f"region-{number % 12}" for number in range(200)}
REQUEST = re.compile(r'(\S+) \S+ (\S+) \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-)')
SESSION_GAP = 1800


def event(line: str) -> Pair | None:
    found = json.loads(line)
    if found["status"] >= 500:
        return None
    return REGIONS.get(found["country"], "other"), found["size"]


def request(line: str) -> Pair | None:
    match = REQUEST.match(line)
    if not match:
        return None
    _, _, time, _, path, status, size = match.groups()
    hour, shop = int(time.split(":")[1]), path.split("/")[2]
    return f"{shop}/{hour:02d}/{int(status) // 100}xx", 0 if size == "-" else int(size)


def visit(country: str, path: str, agent: str, size: int) -> Pair | None:
    if not path.startswith("/shop/"):
        return None
    browser = agent.partition(" ")[0].lower().replace("/", "-")
    item = int(path.rpartition("-")[2])
    return country.upper() + ":" + browser, round(size * 1.19) + item % 7


def listed(line: str) -> Pair | None:
    """Compiled code has no `csv.reader` with an escape character."""
    _, _, country, _, status, size, _ = next(csv.reader([line], escapechar="\\"))
    return None if status == "status" else (country, int(size))


def click(line: str) -> Pair | None:
    """A user, and a time in seconds."""
    fields = line.split(",")
    if fields[0] == "time":
        return None
    hours, minutes, seconds = fields[0][11:].split(":")
    day = int(fields[0][8:10])
    return fields[1], ((day * 24 + int(hours)) * 60 + int(minutes)) * 60 + int(seconds)


def download(line: str) -> Pair | None:
    """A shop, and a size."""
    fields = line.split(",")
    return None if fields[0] == "time" else (fields[3].split("/")[2], int(fields[5]))


def sessions(times: Iterable[int]) -> int:
    return 1 + sum(later - earlier > SESSION_GAP for earlier, later in pairwise(sorted(times)))


def top_ten(sizes: Iterable[int]) -> str:
    return ",".join(str(size) for size in nlargest(10, sizes))
