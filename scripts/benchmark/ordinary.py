"""Python jobs as users write them, with no flag for speed. Most rows compare CPU time."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from . import builds
from .contenders import mrhost
from .corpus import Corpus, only_file
from .measure import Contender
from .results import Rival, Row

PYTHON = Path(__file__).with_name("python")


def job(source: Path, work: str, *flags: str | Path, name: str = "mrhost") -> Contender:
    builds.compiled(PYTHON / "words_job.py")
    return mrhost(source, "--mapper", f"{PYTHON / 'ordinary_job.py'}:{work}", *flags, name=name)


def script(source: Path, *arguments: str | Path, most: float) -> Rival:
    command = [builds.native_python(), PYTHON / "ordinary_script.py", *arguments]
    env = {"PYTHONUTF8": "1"}
    return Rival(Contender("a CPython 3.14 script", command, source, env, True), None, most)


def small_files(corpus: Corpus) -> Row:
    notes = corpus.notes()
    rival = script(notes, "files", notes, most=5)
    return Row("words in 20,000 files, CPU time", job(notes, "Words"), [rival], times_cpu=True)


def zip_members(corpus: Corpus) -> Row:
    notes = corpus.notes_in_zip()
    rival = script(notes, "members", only_file(notes), most=5)
    title = "words in a zip of 20,000 members, CPU time"
    return Row(title, job(notes, "Words"), [rival], times_cpu=True)


def side_file(corpus: Corpus) -> Row:
    sales, users = corpus.sales(), only_file(corpus.users())
    rival = script(sales, "countries", only_file(sales), users, most=1.5)
    title = "a side file of 14 MB, 1 million lines, CPU time"
    return Row(title, job(sales, "Countries", "--file", users), [rival], times_cpu=True)


def bad_records(corpus: Corpus) -> Row:
    subject = job(corpus.sales(0.05), "Users", "--skip-bad-records", "100000")
    rival = Rival(job(corpus.sales(), "Users", name="the clean input"), most_slowdown=3)
    return Row("5% of 1 million lines skipped, CPU time", subject, [rival], times_cpu=True)


def partitions(corpus: Corpus) -> Row:
    flags = ["--reducers", "0", "--output-format", "jsonl", "--output-rows"]
    flags += ["--partition-output-by", "shop"]
    subject = job(corpus.sales(), "Shops", *flags)
    rival = Rival(replace(subject, name="with `--spread`", command=[*subject.command, "--spread"]))
    return Row("1 million rows into 300 folders, CPU time", subject, [rival], times_cpu=True)


def combiner(corpus: Corpus) -> Row:
    sales = corpus.sales()
    rival = Rival(job(sales, "Users", name="no `combine`"), most_slowdown=1)
    title = "`combine` on 100,000 keys, CPU time"
    return Row(title, job(sales, "CombinedUsers"), [rival], times_cpu=True)


def slow_reducer(corpus: Corpus) -> Row:
    sales = corpus.sales()
    rival = Rival(job(sales, "Scores", "--threads", "1", name="one thread"), 1.8)
    return Row("a slow `reduce`, one reducer", job(sales, "Scores", "--threads", "2"), [rival])


ROWS: dict[str, Callable[[Corpus], Row]] = {
    "python-small-files": small_files,
    "python-zip": zip_members,
    "python-side-file": side_file,
    "python-bad-records": bad_records,
    "python-partitions": partitions,
    "python-combiner": combiner,
    "python-slow-reducer": slow_reducer,
}
