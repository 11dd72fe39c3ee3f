"""What the conformance job must write, in every language.

A line `WORD N` becomes the key (WORD, N, half WORD's length as a float, WORD's first two bytes),
with the line's number in its task as the value. The reducer groups by WORD, and writes how many
values it read, a checksum that depends on their order, and the first and last N.
"""

from itertools import groupby


def text(lines):
    return b"".join(b"%s %d\n" % line for line in lines)


def mapped(lines, task=0, tag=b""):
    """(word, n, value) for each pair of one map task."""
    body = [(word, number, seen) for seen, (word, number) in enumerate(lines, 1)]
    return [(b"setup:" + tag, task, 0), *body, (b"cleanup", task, len(lines))]


def printed(pairs):
    return b"".join(
        b"%s\t%d\t%.1f\t%s\t%d\n" % (word, number, len(word) / 2, word[:2].hex(" ").encode(), value)
        for word, number, value in pairs
    )


def by_word(pairs):
    return sorted(pairs, key=lambda pair: pair[0])


def by_word_then_falling_number(pairs):
    return sorted(pairs, key=lambda pair: (pair[0], -pair[1]))


def reduced(sorted_pairs, task=0):
    rows = [(b"setup", task, 0, 0, 0)]
    for word, group in groupby(sorted_pairs, key=lambda pair: pair[0]):
        read = list(group)[: 1 if word == b"skip" else None]
        checksum = 0
        for _, _, value in read:
            checksum = (checksum * 31 + value) % 1000003
        rows.append((word, len(read), checksum, read[0][1], read[-1][1]))
    rows.append((b"cleanup", len(rows) - 1, 0, 0, 0))
    return b"".join(b"%s\t%d\t%d\t%d\t%d\n" % row for row in rows)
