"""The workloads and their targets. Flags are the defaults unless a row is about one."""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from . import builds
from .contenders import (
    dataframes,
    duckdb,
    duckdb_to_parquet,
    gnu_sort,
    hadoop,
    mrhost,
    mrhost_job,
    mrhost_on_spark,
    mrjob,
    native,
    node_script,
    python_script,
    ripgrep,
    twice,
)
from .corpus import Corpus
from .measure import OUTPUT, Contender
from .results import Rival, Row

ROWS: dict[str, Callable[[Corpus], Row]] = {}
BOUNDED = ("--memory", "256M")
RARE_LITERAL = "Abacus"


def row(function: Callable[[Corpus], Row]) -> Callable[[Corpus], Row]:
    ROWS[function.__name__.replace("_", "-")] = function
    return function


def counting(source: Path, *flags: str | Path, name: str = "mrhost") -> Contender:
    return mrhost(source, "--mapper", builds.rust("wc"), *flags, name=name)


def sorting(source: Path, *flags: str, name: str = "mrhost") -> Contender:
    return mrhost(source, "--input-format", "key-value", *flags, name=name)


@row
def wc(corpus: Corpus) -> Row:
    text = corpus.text()
    rivals = [Rival(duckdb(text, "word-count"), 3.5), Rival(hadoop(text, "word-count"), 25)]
    return Row("`wc`, 240 MB of text", counting(text), rivals)


@row
def wc_native(corpus: Corpus) -> Row:
    text = corpus.text()
    return Row(
        "`wc`, cost of the sandbox", counting(text), [Rival(native(text), most_slowdown=1.35)]
    )


@row
def wc_jail(corpus: Corpus) -> Row:
    rival = Rival(counting(corpus.text(), name="no jail"), most_slowdown=1.1)
    return Row("`wc`, `--jail`", counting(corpus.text(), "--jail"), [rival])


@row
def wc_reduce(corpus: Corpus) -> Row:
    text = corpus.text()
    subject = mrhost(text, "--mapper", builds.rust("wc-reduce"))
    rivals = [Rival(duckdb(text, "word-count"), 2), Rival(hadoop(text, "word-count"), 10)]
    return Row("`wc-reduce`, 240 MB", subject, rivals)


@row
def sort(corpus: Corpus) -> Row:
    records = corpus.records()
    rivals = [Rival(duckdb(records, "sort"), 2.5), Rival(gnu_sort(records), 2.5)]
    rivals.append(Rival(hadoop(records, "key-value")))
    return Row("sort, 5 million lines of 100 bytes", sorting(records), rivals)


@row
def grep(corpus: Corpus) -> Row:
    text = corpus.text()
    subject = mrhost(text, "--mapper", builds.rust("grep"), "-D", f"pattern={RARE_LITERAL}")
    return Row("`grep`, 240 MB", subject, [Rival(ripgrep(text, RARE_LITERAL), most_slowdown=2.5)])


@row
def inverted_index(corpus: Corpus) -> Row:
    volumes = corpus.volumes()
    subject = mrhost(volumes, "--mapper", builds.rust("inverted-index"))
    rivals = [Rival(duckdb(volumes, "inverted-index"), 1)]
    return Row("`inverted-index`, 240 MB in 24 files", subject, rivals)


def against_duckdb(title: str, corpus: Corpus, extension: str) -> Row:
    events = corpus.events(extension)
    schema = ["--input-format", extension.split(".")[0], "--input-schema", "country:text,size:int"]
    job: list[str | Path] = ["--mapper", builds.rust("sum-by-key"), *schema]
    rivals = [Rival(duckdb(events, "sum-by-country"), 2)]
    rivals.append(Rival(mrhost(events, *job, "--spread", name="with `--spread`")))
    return Row(f"a sum by key, 3 million rows of {title}", mrhost(events, *job), rivals)


@row
def rows_csv(corpus: Corpus) -> Row:
    return against_duckdb("CSV", corpus, "csv")


@row
def rows_jsonl(corpus: Corpus) -> Row:
    return against_duckdb("JSON Lines", corpus, "jsonl")


@row
def rows_jsonl_gzip(corpus: Corpus) -> Row:
    return against_duckdb("JSON Lines, gzip", corpus, "jsonl.gz")


@row
def rows_jsonl_zstd(corpus: Corpus) -> Row:
    return against_duckdb("JSON Lines, zstd", corpus, "jsonl.zst")


@row
def rows_parquet(corpus: Corpus) -> Row:
    return against_duckdb("Parquet", corpus, "parquet")


@row
def rows_arrow(corpus: Corpus) -> Row:
    job: list[str | Path] = ["--mapper", builds.rust("sum-by-key")]
    job += ["--input-schema", "country:text,size:int", "--input-format"]
    subject = mrhost(corpus.events_as_arrow(builds.binary()), *job, "arrow")
    rival = mrhost(corpus.events("parquet"), *job, "parquet", name="from Parquet")
    return Row("a sum by key, 3 million rows of Arrow", subject, [Rival(rival)])


@row
def rows_delta(corpus: Corpus) -> Row:
    job: list[str | Path] = ["--mapper", builds.rust("sum-by-key")]
    job += ["--input-schema", "country:text,size:int", "--input-format", "parquet"]
    rival = mrhost(corpus.events("parquet"), *job, name="from plain Parquet")
    subject = mrhost(corpus.events_as_delta(), *job)
    return Row("a sum by key, 3 million rows of a Delta table", subject, [Rival(rival)])


@row
def csv_to_parquet(corpus: Corpus) -> Row:
    events = corpus.events("csv")
    schema = "time:timestamp,user:text,country:text,path:text,status:int,size:int,agent:text"
    flags = ["--input-format", "csv", "--reducers", "0", "--spread", "--output-rows"]
    subject = mrhost(events, *flags, "--output-format", "parquet", "--output-schema", schema)
    title = "CSV to Parquet, 3 million rows, `--spread`"
    return Row(title, subject, [Rival(duckdb_to_parquet(events), 1.5)])


@row
def rows_inferred(corpus: Corpus) -> Row:
    events, job = corpus.events("csv"), ["--mapper", str(builds.rust("sum-by-key"))]
    named = mrhost(events, *job, "--input-schema", "country:text,size:int", name="named types")
    subject = mrhost(events, *job, "--columns", "country,size")
    return Row("a sum by key, 3 million rows of CSV, inferred types", subject, [Rival(named)])


@row
def one_file(corpus: Corpus) -> Row:
    events = corpus.events("csv")
    flags = ["--input-format", "auto", "--reducers", "0", "--spread", "--output-rows"]
    folder = mrhost(events, *flags, "--output-format", "parquet", name="to a folder")
    words = [
        f"{OUTPUT}.parquet" if word == OUTPUT else word for word in mrhost(events, *flags).command
    ]
    script = f'"$@" && mv {OUTPUT}.parquet {OUTPUT}'
    subject = Contender("mrhost", ["sh", "-c", script, "sh", *words], events)
    return Row("CSV to one Parquet file, inferred types, `--spread`", subject, [Rival(folder)])


@row
def join(corpus: Corpus) -> Row:
    tables, guest = corpus.two_tables(), builds.rust("join-rows")
    job = "".join(
        f"[[input]]\nname = '{name}'\npath = {json.dumps(str(tables / file))}\n"
        f"input-schema = 'user:text,{column}:int'\n"
        for name, file, column in [("small", "users.csv", "age"), ("large", "events.csv", "size")]
    )
    flags = ["--input-format", "csv", "--spread", "--reducers", "2"]
    subject = mrhost_job(tables, job, "--mapper", guest, *flags)
    title = "a reduce-side join of 3 million rows of CSV to 200,000, `--spread --reducers 2`"
    return Row(title, subject, [Rival(duckdb(tables, "join"), 1.5)], ordered=False)


@row
def where_months(corpus: Corpus) -> Row:
    table = corpus.months()
    schema = ["--input-format", "parquet", "--input-schema", "country:text,size:int"]
    job: list[str | Path] = ["--mapper", builds.rust("sum-by-key"), *schema]
    subject = mrhost(table, *job, "--where", "day >= '2026-03-01' and day < '2026-05-01'")
    glob = replace(mrhost(table / "day=2026-0[34]-*", *job, name="a glob"), input=table)
    return Row("`--where`, two months of 80", subject, [Rival(glob, most_slowdown=1.5)])


def against_one_file(title: str, corpus: Corpus, *flags: str) -> Row:
    rival = Rival(counting(corpus.text(), name="one file"), most_slowdown=2)
    return Row(title, counting(corpus.small_files(), *flags), [rival])


@row
def small_files(corpus: Corpus) -> Row:
    return against_one_file("`wc`, 20,000 files", corpus)


@row
def small_files_combined(corpus: Corpus) -> Row:
    return against_one_file("`wc`, 20,000 files, `--combine-splits`", corpus, "--combine-splits")


@row
def tiny(corpus: Corpus) -> Row:
    text = corpus.kilobyte()
    return Row("`wc`, 1 KB", counting(text), [Rival(hadoop(text, "word-count"), 100)])


@row
def wc_threads(corpus: Corpus) -> Row:
    one = counting(corpus.text(), "--threads", "1", name="one thread")
    return Row("`wc`, two threads", counting(corpus.text(), "--threads", "2"), [Rival(one, 1.8)])


@row
def sort_threads(corpus: Corpus) -> Row:
    one = sorting(corpus.records(), "--threads", "1", name="one thread")
    return Row("sort, two threads", sorting(corpus.records(), "--threads", "2"), [Rival(one, 1.8)])


@row
def second_core(corpus: Corpus) -> Row:
    """What the machine itself gains from a second core, which bounds the rows on two threads."""
    one = counting(corpus.text(), "--threads", "1")
    both, in_turn = twice(one, at_once=True), twice(one, at_once=False)
    return Row("two `wc` jobs of one thread, at once", both, [Rival(in_turn)])


@row
def sort_memory(corpus: Corpus) -> Row:
    subject = sorting(corpus.records(), "--memory", "128M")
    rivals = [Rival(sorting(corpus.records(), name="default memory"))]
    return Row("sort, `--memory 128M`", subject, rivals, most_mebibytes=192)


@row
def wc_ten_times(corpus: Corpus) -> Row:
    small, large = corpus.text(), corpus.text_ten_times()
    rivals = [
        Rival(counting(small, *BOUNDED, name="a tenth of it"), most_slowdown=13),
        Rival(duckdb(large, "word-count", slow=True)),
    ]
    subject = counting(large, *BOUNDED)
    return Row(
        "`wc`, 2.4 GB, `--memory 256M`", subject, rivals, most_mebibytes=384, other_size=small
    )


@row
def sort_ten_times(corpus: Corpus) -> Row:
    small, large = corpus.records(), corpus.records_ten_times()
    rivals = [
        Rival(sorting(small, *BOUNDED, name="a tenth of it"), most_slowdown=13),
        Rival(gnu_sort(large, slow=True)),
    ]
    subject = sorting(large, *BOUNDED)
    return Row("sort, 5 GB, `--memory 256M`", subject, rivals, most_mebibytes=384, other_size=small)


@row
def many_keys(corpus: Corpus) -> Row:
    words = corpus.distinct_words()
    rivals = [Rival(duckdb(words, "word-count", slow=True))]
    title = "50 million distinct keys, `--memory 256M`"
    return Row(title, counting(words, *BOUNDED), rivals, most_mebibytes=384)


@row
def one_key(corpus: Corpus) -> Row:
    words = corpus.one_word()
    subject = mrhost(words, "--mapper", builds.rust("wc-reduce"), "--combiner", "none", *BOUNDED)
    rivals = [Rival(duckdb(words, "word-count", slow=True))]
    title = "one key, 100 million values, no combiner, `--memory 256M`"
    return Row(title, subject, rivals, most_mebibytes=384)


@row
def spark(corpus: Corpus) -> Row:
    text = corpus.text_ten_times()
    subject = mrhost_on_spark(text, "--mapper", builds.rust("wc"), "--reducers", "2")
    # Each has its own hash for partitions, and the DataFrames are spared a sort.
    return Row("`wc` on Spark, 2.4 GB", subject, [Rival(dataframes(text), 3)], ordered=False)


def against_rust(
    language: str, corpus: Corpus, *flags: str | Path, most: float | None = None
) -> Row:
    text = corpus.dictionary()
    rival = Rival(counting(text, name="Rust"), most_slowdown=most)
    return Row(f"`wc` in {language}, 40 MB", mrhost(text, *flags), [rival])


@row
def wc_c(corpus: Corpus) -> Row:
    return against_rust("C", corpus, "--mapper", builds.c("wc-c"), most=1.3)


@row
def wc_js(corpus: Corpus) -> Row:
    text, script = corpus.dictionary(), Path(__file__).with_name("javascript") / "words.mjs"
    subject = mrhost(text, "--mapper", builds.project("wc-js"), "--spread")
    rivals = [Rival(node_script(text, script), 0.3)]
    # JavaScript sorts by UTF-16.
    return Row("`wc` in JavaScript, 40 MB, `--spread`", subject, rivals, ordered=False)


@row
def wc_go(corpus: Corpus) -> Row:
    return against_rust("Go", corpus, "--mapper", builds.go("wc-go"), most=3.33)


@row
def wc_go_streaming(corpus: Corpus) -> Row:
    guest = builds.go_command("streaming-go")
    return against_rust("Go (Streaming)", corpus, "--mapper", guest, "--reducer", guest)


@row
def wc_python(corpus: Corpus) -> Row:
    text = corpus.dictionary()
    subject = mrhost(text, "--mapper", builds.project("wc-python"), "--spread")
    # mrjob has a part file for each core, and does not sort across them.
    return Row("`wc` in Python, 40 MB, `--spread`", subject, [Rival(mrjob(text), 5)], ordered=False)


def with_frames(orders: Path, name: str, *flags: str) -> Contender:
    job = builds.compiled(Path(__file__).with_name("python") / f"{name}_job.py")
    return mrhost(orders, "--mapper", job, *flags)


def frame_script(
    orders: Path, script: str, name: str, python: str | Path = sys.executable
) -> Rival:
    contender = python_script(orders, Path(__file__).with_name("python") / script)
    command = [python, *contender.command[1:]]
    # Daft reports on its own use unless it is told not to.
    return Rival(replace(contender, name=name, command=command, env={"DO_NOT_TRACK": "1"}), 1)


@row
def map_batch(corpus: Corpus) -> Row:
    orders = corpus.orders()
    rivals = [frame_script(orders, "gross_script.py", "pandas")]
    rivals.append(frame_script(orders, "gross_daft.py", "Daft", builds.python_with_rivals()))
    title = "arithmetic in `map_batch` and a sum by key, 10 million rows of Parquet"
    return Row(title, with_frames(orders, "gross"), rivals)


@row
def group_frames(corpus: Corpus) -> Row:
    orders = corpus.orders()
    rival = frame_script(orders, "medians_script.py", "`groupby().apply()`")
    title = "a frame for each of 30,000 groups, 10 million rows of Parquet, `--reducers 2`"
    return Row(title, with_frames(orders, "medians", "--reducers", "2"), [rival], ordered=False)


@row
def python_gzip_threads(corpus: Corpus) -> Row:
    job = builds.compiled(Path(__file__).with_name("python") / "words_job.py")
    one, two = (
        mrhost(corpus.dictionary_gzip(), "--mapper", job, "--threads", count, name=name)
        for count, name in [("1", "one thread"), ("2", "mrhost")]
    )
    return Row("Python on one gzip file, two threads", two, [Rival(one, 1.8)])


def against_a_fresh_run(title: str, name: str, source: Path, earlier: Path) -> Row:
    """The run that fills the folder reads `earlier`, without its last day."""
    job = builds.compiled(Path(__file__).with_name("python") / f"{name}_job.py")
    kept: list[str | Path] = ["--mapper", job, "--incremental", "kept"]
    places: list[str | Path] = [
        "--input",
        earlier,
        "--exclude",
        "day-100.txt",
        "--output",
        "before",
    ]
    subject = replace(mrhost(source, *kept), before=[builds.binary(), "run", *kept, *places])
    fresh = mrhost(source, "--mapper", job, "--spread", name="a fresh run")
    first = mrhost(source, *kept, name="its first run")
    rivals = [Rival(fresh, 10 if source == earlier else None), Rival(first)]
    return Row(f"`--incremental` in Python, {title}", subject, rivals)


@row
def incremental_words(corpus: Corpus) -> Row:
    days = corpus.days_of_text()
    return against_a_fresh_run("words, a file added to 100 of 600 KB", "words", days, days)


@row
def incremental_json(corpus: Corpus) -> Row:
    days = corpus.days_of_purchases()
    return against_a_fresh_run("JSON, a file added to 100 of 600 KB", "spending", days, days)


@row
def incremental_append(corpus: Corpus) -> Row:
    title = "words, 600 KB appended to 60 MB"
    return against_a_fresh_run(title, "words", corpus.log(101), corpus.log(100))


@row
def gzip_output_threads(corpus: Corpus) -> Row:
    flags = ["--reducers", "0", "--compress", "gzip", "--threads"]
    one = mrhost(corpus.dictionary(), *flags, "1", name="one thread")
    subject = mrhost(corpus.dictionary(), *flags, "2")
    return Row("one gzip part of 50 MB, two threads", subject, [Rival(one)])


@row
def python_cache(corpus: Corpus) -> Row:
    cached = mrhost(corpus.kilobyte(), "--mapper", builds.project("wc-python"))
    # Each run has a new folder, and so an empty cache there.
    first = replace(cached, name="its first run", env={"MRHOST_CACHE_DIR": "cache"}, slow=True)
    return Row("`wc` in Python, 1 KB, compiled code cached", cached, [Rival(first, 10)])
