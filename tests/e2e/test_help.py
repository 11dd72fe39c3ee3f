"""Follows the `help:` line of an error, after which the job must succeed."""

import gzip
import io
import re
import shlex
import shutil
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from guests.probes import probe


def parquet(**columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


def tar(**members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


CSV, JSONL, PARQUET = (f"--input-format {name}" for name in ["csv", "jsonl", "parquet"])
ROWS = "--reducers 0 --output-rows"
SKIP = "--skip-bad-records 9 --output out"
BY_POSITION = "--csv-no-header --csv-skip-rows 1"
NOT_UTF8 = pa.array([b"\xff", b"a"]).view(pa.string())


def cell(value, kind, *remedies):
    return f'v\n"{value}"\n', f"{CSV} --input-schema v:{kind}", *remedies


def member(value, kind, *remedies):
    return f'{{"v":{value}}}\n', f"{JSONL} --input-schema v:{kind}", *remedies


# The content of `in`, or else the files; the flags that fail; and the remedies, each of which
# must work alone. A remedy's `?` stands for each value that the help gives to the flag.
CASES = [
    *(cell(day, "date", "--date-format ?") for day in ["01.03.2024", "13/3/24", "1-Mar-24"]),
    cell("01032024", "date", "--date-format ?"),
    cell("03-13-2024 9:05 PM", "timestamp", "--date-format ?"),
    cell("Fri, 01 Mar 2024 12:00:00 GMT", "timestamptz", "--date-format ?"),
    cell("Fri Mar 01 12:00:00 +0000 2024", "timestamptz", "--timestamp-format ?"),
    cell("20240301120000", "timestamp", "--timestamp-format ?"),
    cell("2024-03-01T12:00:00.123456789Z", "timestamptz", "--timestamp-format ?"),
    cell("2024-03-01 12:00:00.1234567", "timestamp", "--timestamp-format ?"),
    cell("soon", "date?", "--csv-null ?", SKIP),
    *(
        cell(number, "float", "--csv-decimal ?")
        for number in ["12,50", "1,234.5", "1,234", "1 000"]
    ),
    cell("2.000", "int", "--csv-decimal ?"),
    cell("#DIV/0!", "float?", "--csv-null ?", SKIP),
    cell("ja", "bool", "--csv-true ?", "--csv-false ?", SKIP),
    *(
        member(count, "timestamptz", "--timestamp-format ?")
        for count in [1704112245, 1704112245.1234567, -86400000000, 1704112245123456]
    ),
    member(20240301, "date", "--date-format ?"),
    member('"01.03.2024"', "date", "--date-format ?"),
    member('"\\ud83d"', "text", SKIP),
    member('"ja"', "bool", SKIP),
    member("[", "int", SKIP),
    (b'{"v":"\xe9"}', f"{JSONL} --input-schema v:text", "--encoding ?", SKIP),
    (b'{"v":"\xe9"}', JSONL, "--encoding ?"),
    ('[\n{"v":1}\n]', JSONL, "--input-format ?"),
    ('[{"v":1},{"v":2}]', f"{JSONL} --max-record-size 9", "--input-format ?"),
    ('{"a":1,"b":"x"}', f"{JSONL} {ROWS} --output-format csv", "--output-schema ?"),
    ('{"name":"x","size":1}', f"{JSONL} --input-schema auto", "--input-schema ?"),
    (b"v\n\xe9\n", CSV, "--encoding ?"),
    ("v\n1\n".encode("utf-16-le"), CSV, "--encoding ?"),
    ("a||b\n1||2\n", CSV, "--csv-delimiter ?"),
    ("Title\na,b\n1,2\n", CSV, "--csv-skip-rows 1"),
    ("1,2\n", f"{CSV} --input-schema a:int", "--csv-no-header"),
    ("a,b,a\n1,2,3\n", CSV, "--input-schema b:int", BY_POSITION),
    ("a,b\n1,2\na,b\n", CSV, SKIP, BY_POSITION),
    ('a,b\n1,"2\\" x"\n', CSV, "--csv-escape ?"),
    ('a,b\n1,"x" y\n', CSV, "--csv-quote none"),
    ("a,b\n1,'x, y'\n", CSV, "--csv-quote ?"),
    ("a,b\n1,x\\,y\n", CSV, "--csv-quote ? --csv-escape ?"),
    ('a,b\n1, "x, y"\n', CSV, "--csv-skip-spaces"),
    ("x" * 99, "--max-record-size 9", "--max-record-size 1K", SKIP),
    ("abc\n", "--input-format fixed-length --record-length 3", "--record-length 4"),
    ({"in/a.gz": gzip.compress(b"x" * (2 << 20))}, "--max-expansion 1", "--max-expansion 9"),
    ("some text\n", PARQUET, "--input-format text"),
    (parquet(v=[1]), "--input-format text", "--input-format ?"),
    (parquet(v=[1]), f"{PARQUET} --columns w", "--columns v"),
    (parquet(v=NOT_UTF8, w=[1, 2]), PARQUET, "--columns w", SKIP),
    (parquet(v=["01.03.2024"]), f"{PARQUET} --input-schema v:date", "--date-format ?"),
    (
        {"in/1": parquet(a=[1], v=[1]), "in/2": parquet(a=[1], v=["x"])},
        f"{PARQUET} --input-schema auto",
        "--input-schema a:int",
    ),
    ({"in/a": "x", "in/b": b"%PDF-1.4"}, "", "--exclude b", "--input-format ?"),
    ({"in/a.tar": tar(a=b"x", b=b"%PDF-1.4")}, "", "--exclude b"),
    ({"in/a": "x", "in/_delta_log/0.json": "{}"}, "", "--raw-table-files"),
    ({"in/n=1/a": "v\n1", "in/n=x/a": "v\n1"}, f"{CSV} --input-schema n:int", "--exclude n=x"),
    ({"in": "x", "out/_SUCCESS": ""}, "--output out", "--overwrite", "--output other"),
    ("x", "--output-format csv --reducers 2", "--output out", "--reducers ?"),
    ("x", "--output-format parquet --output-schema a:text --output out", "--output-rows"),
    (b"\xff", "--output-format jsonl", "--output-schema key:int,value:bytes"),
    ("a b\n1\n", f"{CSV} {ROWS} --output-format avro --output out", "--output-format ?"),
    ("x", "--reducer sum", "--reducer first"),
    ("x", "--sort-by 3", "--sort-by 1"),
    ("x" * 9000, "--max-disk 1K --output out", "--max-disk 1M"),
    ("x", "--reducers 9 --max-files 2 --output out", "--max-files 99"),
    (
        "a,b\n1,2\n3,4\n",
        f"{CSV} {ROWS} --output-format csv --output out --partition-output-by a "
        "--max-output-partitions 1",
        "--max-output-partitions 2",
    ),
]
GUEST_CASES = [
    ({}, "--max-module-size 1K", "--max-module-size 99M"),
    ({"act": "allocate", "arg": 40 << 20}, "--guest-memory 16M", "--guest-memory 99M"),
    ({"act": "big-record", "arg": 2 << 20}, "--max-record-size 1M", "--max-record-size 9M"),
    ({"act": "big-record", "arg": 2 << 20}, "--max-output 1M --output out", "--max-output 99M"),
    ({"act": "trap"}, "", SKIP),
]


def by_flag(words):
    """Each flag with its value, if it has one."""
    flags = {}
    for word in words:
        if word.startswith("--"):
            values = flags[word] = []
        else:
            values.append(word)
    return flags


def follow(mrhost, job, failing, remedies):
    flags = by_flag(shlex.split(failing))

    def run(flags, code):
        words = [word for flag, values in flags.items() for word in [flag, *values]]
        return mrhost.run("--input", "in", *job, *words, code=code)

    failed = run(flags, None)
    assert failed.code in (1, 2)
    (advice,) = re.findall(r"^  help: +(.*)", failed.stderr, re.MULTILINE)
    for remedy in remedies:
        choices = [{}]
        for flag, values in by_flag(shlex.split(remedy)).items():
            assert flag in advice or flag in flags, advice
            options = [values]
            if values == ["?"]:
                given = re.findall(rf"""{flag} ('[^']+'|"[^"]+"|\S+?)[;,]?(?= |$)""", advice)
                options = [shlex.split(value) for value in given]
            choices = [choice | {flag: option} for choice in choices for option in options]
        assert choices, advice
        for choice in choices:
            run(flags | choice, 0)
            if "--output" not in flags:
                shutil.rmtree(mrhost.folder / "out", ignore_errors=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[2].split()[0].lstrip("-"))
def test_help_works(mrhost, case):
    files, failing, *remedies = case
    for name, content in (files if isinstance(files, dict) else {"in": files}).items():
        mrhost.write(name, content)
    follow(mrhost, [], failing, remedies)


@pytest.mark.parametrize(("settings", "failing", "remedy"), GUEST_CASES, ids=str)
def test_help_for_a_guest_works(mrhost, settings, failing, remedy):
    mrhost.write("in", "x\n")
    follow(mrhost, probe(**settings), failing, [remedy])
