# /// script
# dependencies = ["numpy"]
# ///
"""Finds pairs of similar documents with MinHash, without comparing every pair."""

import json
import random
import re
import zlib
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from mrhost import Job, Values

BANDS, ROWS = 32, 4
SHINGLE_WORDS = 3
PRIME = 2**31 - 1

# Hash function i is (A[i] * x + B[i]) % PRIME, which stays within 64 bits.
generator = random.Random(1)
A, B = (
    np.array([generator.randrange(1, PRIME) for _ in range(BANDS * ROWS)], dtype=np.uint64)
    for _ in range(2)
)


class NearDuplicates(Job):
    def map(self, offset: int, line: str) -> Iterator[tuple[tuple[int, bytes], tuple[str, bytes]]]:
        document = json.loads(line)
        words = re.findall(r"\w+", document["text"].lower())
        starts = range(max(1, len(words) - SHINGLE_WORDS + 1))
        shingles = [" ".join(words[start : start + SHINGLE_WORDS]) for start in starts]
        hashes = np.array([zlib.crc32(shingle.encode()) for shingle in shingles], dtype=np.uint64)
        signature = ((np.outer(hashes, A) + B) % PRIME).min(axis=0).astype(np.uint32)
        # Documents that agree on all the rows of any band meet in a reducer.
        for band, rows in enumerate(signature.reshape(BANDS, ROWS)):
            yield (band, rows.tobytes()), (document["id"], signature.tobytes())

    def reduce(
        self, key: tuple[int, bytes], documents: Values
    ) -> Iterator[tuple[tuple[str, str], float]]:
        threshold = float(self.config.get("threshold", "0.5"))
        for (first, left), (second, right) in combinations(sorted(documents), 2):
            agree = np.frombuffer(left, np.uint32) == np.frombuffer(right, np.uint32)
            # A pair may meet in many bands, and only the first reports it.
            first_band = agree.reshape(BANDS, ROWS).all(axis=1).argmax()
            if first_band == key[0] and agree.mean() >= threshold:
                yield (first, second), float(agree.mean())
