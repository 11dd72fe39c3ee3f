"""Does natively what ordinary_job.py does. The first argument names the work."""

import json
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path


def count_words(texts: Iterable[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for text in texts:
        for word in text.split():
            counts[word] = counts.get(word, 0) + 1
    return counts


def files(folder: str) -> dict[str, int]:
    return count_words(path.read_text() for path in Path(folder).iterdir())


def members(path: str) -> dict[str, int]:
    with zipfile.ZipFile(path) as archive:
        return count_words(archive.read(name).decode() for name in archive.namelist())


def countries(path: str, side_file: str) -> dict[str, int]:
    users = json.loads(Path(side_file).read_text())
    totals: dict[str, int] = {}
    with open(path) as lines:
        for line in lines:
            _, _, user, _, cents = line.split(",")
            country = users[user]["country"]
            totals[country] = totals.get(country, 0) + int(cents)
    return totals


result = globals()[sys.argv[1]](*sys.argv[2:])
sys.stdout.writelines(f"{key}\t{result[key]}\n" for key in sorted(result))
