"""The rows of steps that run in rounds."""

from pathlib import Path

from . import builds, results
from .contenders import mrhost
from .corpus import Corpus, made
from .results import Result, Rival, Row


def numbers(corpus: Corpus) -> Path:
    def make(folder: Path) -> None:
        (folder / "numbers.txt").write_text("".join(f"k{n}\t{n}\n" for n in range(1000)))

    return made(corpus.root / "thousand-numbers", make)


def jailed_rounds(corpus: Corpus, runs: int) -> Result:
    job = builds.compiled(Path(__file__).with_name("python") / "rounds_job.py")
    flags: list[str | Path] = ["--mapper", job, "--input-format", "key-value", "--rounds", "100"]
    source = numbers(corpus)
    rival = Rival(mrhost(source, *flags, name="no jail"), most_slowdown=1.5)
    title = "100 rounds in Python on 1,000 records, `--jail`"
    return results.run(Row(title, mrhost(source, *flags, "--jail"), [rival]), runs)


ROWS = {"rounds-jail": jailed_rounds}
