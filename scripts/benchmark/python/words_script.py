import sys


def main(path: str) -> None:
    counts: dict[str, int] = {}
    with open(path, encoding="utf-8") as lines:
        for line in lines:
            for word in line.split():
                counts[word] = counts.get(word, 0) + 1
    sys.stdout.writelines(f"{word}\t{counts[word]}\n" for word in sorted(counts))


main(sys.argv[1])
