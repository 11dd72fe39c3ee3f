"""The Python pipelines in examples/, each against a plain script that shares no code with it."""

import json
import math
import random
import re
import shlex
import shutil
import zlib
from collections import Counter

import pytest
from support import ROOT

EXAMPLES = ROOT / "examples"


def rows(mrhost, name, *flags):
    shutil.copy(EXAMPLES / name / "job.py", mrhost.folder)
    output = mrhost.run("--mapper", "job.py", "--input", "in", *flags).stdout
    return [line.split("\t") for line in output.decode().splitlines()]


def test_tf_idf(mrhost):
    rng = random.Random(3)
    counts = {}
    for name in (f"in/{n}.txt" for n in range(6)):
        terms = [f"w{int(rng.paretovariate(0.3)) % 1000}" for _ in range(rng.randrange(200, 900))]
        counts[name] = Counter(terms)
        dressed = (rng.choice([str, str.upper])(t) + rng.choice([" ", ", ", ".\n"]) for t in terms)
        mrhost.write(name, "".join(dressed))
    files = Counter(term for terms in counts.values() for term in terms)
    expected = []
    for name, terms in counts.items():
        scores = {t: n / terms.total() * math.log(6 / files[t]) for t, n in terms.items()}
        best = sorted(scores, key=lambda term: (-scores[term], term))[:5]
        expected += [(name, term, pytest.approx(scores[term], rel=1e-12)) for term in best]

    found = rows(mrhost, "tf-idf-python", "-D", "top=5", "--reducers", 2)
    found.sort(key=lambda row: row[0])
    assert [(name, term, float(score)) for name, term, score in found] == expected


def test_pagerank(mrhost):
    rng = random.Random(4)
    # The pages from 40 on have no links.
    edges = [(rng.randrange(40), int(60 * rng.random() ** 2)) for _ in range(200)]
    mrhost.write("in/links", "".join(f"p{source} p{target}\n" for source, target in edges))
    pages = {page for edge in edges for page in edge}
    links = {page: {to for source, to in edges if source == page} or pages for page in pages}
    assert pages in links.values()
    ranks = dict.fromkeys(pages, 1 / len(pages))
    for _ in range(200):
        ranks = {
            page: 0.15 / len(pages)
            + 0.85 * sum(ranks[it] / len(links[it]) for it in pages if page in links[it])
            for page in pages
        }

    found = {page: float(rank) for page, rank in rows(mrhost, "pagerank", "-D", "tolerance=1e-4")}
    assert found == pytest.approx({f"p{page}": rank for page, rank in ranks.items()}, rel=1e-3)
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_k_means(mrhost):
    rng = random.Random(5)
    blobs = [(0, 0), (5, 1), (2, 6), (8, 7)]
    points = [complex(rng.gauss(x, 1), rng.gauss(y, 1)) for x, y in blobs * 100]
    lines = {f"{point.real},{point.imag}": point for point in points}
    mrhost.write("in/a", "\n".join(list(lines)[:150]))
    mrhost.write("in/b", "\n".join(list(lines)[150:]))
    centres = [lines[line] for line in sorted(lines, key=lambda it: zlib.crc32(it.encode()))[:4]]
    history = []
    while centres not in history:
        history.append(centres)
        nearest = [min(centres, key=lambda centre: abs(centre - point)) for point in points]
        clusters = [[p for p, it in zip(points, nearest, strict=True) if it == c] for c in centres]
        centres = [sum(cluster) / len(cluster) for cluster in clusters]
    assert len(history) > 2

    found = [json.loads(cluster) for _, cluster in rows(mrhost, "k-means", "-D", "k=4")]
    assert [complex(it["x"], it["y"]) for it in found] == pytest.approx(centres, rel=1e-12)
    assert [it["points"] for it in found] == [len(cluster) for cluster in clusters]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("tf-idf-python", "railway.txt\ttrain\t"),
        ("pagerank", "home\t0.2"),
        ("k-means", '{"x":8.5,"y":8.5,"points":4}'),
    ],
)
def test_the_readmes_command_works_on_the_sample_data(mrhost, name, line):
    shutil.copytree(EXAMPLES, mrhost.folder / "examples")
    command = re.search(r"```sh\nmrhost (.*)\n", (EXAMPLES / name / "README.md").read_text())[1]
    assert line in mrhost(*shlex.split(command)).stdout.decode()
