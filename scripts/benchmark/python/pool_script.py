"""Two processes each read and reduce half of the file, so that little goes between them."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from heapq import nlargest
from multiprocessing import get_context
from typing import Any

import functions
from functions import Pair

WORKERS = 2
BLOCK = 1 << 20
MAPPERS: dict[str, Callable[[str], Pair | None]] = {
    "Events": functions.event,
    "Requests": functions.request,
    "Listed": functions.listed,
    "Sessions": functions.click,
    "Top": functions.download,
}
REDUCERS: dict[str, Callable[[Any], object]] = {
    "Sessions": functions.sessions,
    "Top": functions.top_ten,
}
work, path = sys.argv[1:]


def lines(worker: int) -> Iterator[str]:
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        file.seek(size * worker // WORKERS)
        if worker:
            file.readline()
        while (left := size * (worker + 1) // WORKERS - file.tell()) >= 0 and file.peek(1):
            text = (file.read(min(left, BLOCK)) + file.readline()).decode()
            yield from text.removesuffix("\n").split("\n")


def visits(worker: int) -> Iterator[Pair | None]:
    from pyarrow.parquet import ParquetFile

    file, columns = ParquetFile(path), ["country", "path", "agent", "size"]
    groups = range(worker, file.num_row_groups, WORKERS)
    for batch in file.iter_batches(row_groups=groups, columns=columns, use_threads=False):
        yield from map(functions.visit, *(batch[name].to_pylist() for name in columns))


def share(worker: int) -> dict[str, Any]:
    if work == "Words":
        return Counter(word for line in lines(worker) for word in line.split())
    pairs = visits(worker) if work == "Visits" else map(MAPPERS[work], lines(worker))
    if work not in REDUCERS:
        totals: dict[str, int] = defaultdict(int)
        for key, value in filter(None, pairs):
            totals[key] += value
        return totals
    groups = defaultdict(list)
    for key, value in filter(None, pairs):
        groups[key].append(value)
    return {key: nlargest(10, group) for key, group in groups.items()} if work == "Top" else groups


with get_context("fork").Pool(WORKERS) as pool:
    whole, *others = pool.map(share, range(WORKERS))
for other in others:
    for key, value in other.items():
        whole[key] += value
reduce = REDUCERS.get(work, str)
sys.stdout.writelines(f"{key}\t{reduce(whole[key])}\n" for key in sorted(whole))
