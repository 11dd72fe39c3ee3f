"""CSV with other quotes, escapes and delimiters, and the messages that name their flags."""

import csv
import io
import json

import pytest
from e2e.checks import MAP_ONLY, error

CSV = ["--input-format", "csv"]
TABS = ["--csv-delimiter", r"\t"]
BACKSLASH = ["--csv-escape", "\\"]
NO_QUOTE = ["--csv-quote", "none"]
VALUES = ["plain", "", 'the "big" one', "a,b", "it's", "C:\\dir\\", "two\r\nlines", '"', "a||b"]


def read(mrhost, content, *flags):
    """The values of each row, and the warnings."""
    mrhost.write("in.csv", content)
    outcome = mrhost.run("--input", "in.csv", *CSV, *MAP_ONLY, "--quiet", *flags)
    rows = [json.loads(line.split(b"\t", 1)[1]) for line in outcome.stdout.splitlines()]
    return [list(row.values() if isinstance(row, dict) else row) for row in rows], outcome.stderr


@pytest.mark.parametrize(
    ("dialect", "flags"),
    [
        ({"quotechar": "'"}, ["--csv-quote", "'"]),
        ({"quoting": csv.QUOTE_ALL, "escapechar": "\\", "doublequote": False}, BACKSLASH),
        ({"quoting": csv.QUOTE_ALL, "escapechar": "^"}, ["--csv-escape", "^"]),
        ({"quoting": csv.QUOTE_NONE, "escapechar": "\\"}, [*NO_QUOTE, *BACKSLASH]),
        ({"delimiter": "§"}, ["--csv-delimiter", "§"]),
        ({}, ["--csv-escape", '"']),
    ],
)
def test_what_pythons_writer_wrote(mrhost, dialect, flags):
    table = [[first, second] for first in VALUES for second in VALUES if first or second]
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([["a", "b"], *table])
    assert read(mrhost, text.getvalue(), *flags)[0] == table


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        # Spark escapes only inside quotes.
        (
            'a,b\nC:\\dir\\,"\\"x\\\\"\n"","a\\b"\n',
            BACKSLASH,
            [["C:\\dir\\", '"x\\'], ["", "a\\b"]],
        ),
        ('a,b\n1,5\\" disk\n', BACKSLASH, [["1", '5" disk']]),
        ('a||b\n1|2||"x||y"\n|||\n', ["--csv-delimiter", "||"], [["1|2", "x||y"], ["", "|"]]),
        (
            "a | b | c\n1 |  | 3\n",
            ["--csv-delimiter", " | ", "--csv-skip-spaces"],
            [["1", "", "3"]],
        ),
        ('a, b\n 1,  " x" \n', ["--csv-skip-spaces"], [["1", " x"]]),
        ("a   b\n 1  2\n", ["--csv-delimiter", " ", "--csv-skip-spaces"], [["1", "2"]]),
        ('a\tb\n"x"\t"y\n', [*TABS, *NO_QUOTE], [['"x"', '"y']]),
        # Nothing here looks like another dialect.
        ('a,b\n1,"x, ""y"""\n\n  \n2,"one\ntwo"\n', [], [["1", 'x, "y"'], ["2", "one\ntwo"]]),
        ("a,b\n1,it's\n2, x\n", [], [["1", "it's"], ["2", " x"]]),
        ("url\nhttp://a\nhttp://b\n", [], [["http://a"], ["http://b"]]),
    ],
)
def test_a_dialect_that_is_named_is_read_without_a_warning(mrhost, content, flags, expected):
    assert read(mrhost, content, *flags) == (expected, "")


@pytest.mark.parametrize(
    ("content", "flags", "named"),
    [
        ('id\ttext\n1\t"Wait\n2\tplain\n3\tnail of 2"\n', TABS, "--csv-quote none"),
        ('id,text,n\n1,"Wait,5\n2,2",6\n', [], "--csv-quote none"),
        ("id, name\n1, Ana\n", [], "--csv-skip-spaces"),
        ('id,name\n1,a\n2,b\n3, "c"\n', [], "--csv-skip-spaces"),
        ("1, Ana\n", ["--csv-no-header"], "--csv-skip-spaces"),
        ("'id','name'\n'1','Ana'\n", [], '--csv-quote "\'"'),
        ('id,note\n1,a \\"big\\" one\n', [], "--csv-escape '\\'"),
        ("id,path\n1,a\\\\b\n", BACKSLASH, "doubled escape"),
        ("id;price\n1;1,50\n", [], "--csv-delimiter ';'"),
        ("id\tname\n", [], r"--csv-delimiter '\t'"),
        ("id::name\n1::Ana\n", [], "--csv-delimiter"),
        ("id\x01name\n1\x01Ana\n", [], "--csv-delimiter"),
    ],
)
def test_a_file_that_may_be_misread_gets_a_warning(mrhost, content, flags, named):
    [warning] = read(mrhost, content, *flags)[1].splitlines()
    assert warning.startswith("warning: 1 ") and "in.csv, byte" in warning and named in warning


@pytest.mark.parametrize(
    ("content", "flags", "named"),
    [
        ('id,note\n1,"the \\"big\\" one"\n', [], "--csv-escape '\\'"),
        ('id,note\n1,"a nail of 2\\""\n', [], "--csv-escape '\\'"),
        ('id,note\n1,"2\\", or 3"\n', [], "--csv-escape '\\'"),
        ("id,note\n1,a\\,b\n", [], "--csv-quote none --csv-escape '\\'"),
        ('id, name\n1, Ana\n2, "Chen, Bo"\n', [], "--csv-skip-spaces"),
        ("id,name\n2,'Chen, Bo'\n", [], '--csv-quote "\'"'),
        ('id\ttext\n1\t"Wait," she said\n', TABS, "--csv-quote none"),
        ('id\ttext\n1\t"Wait\n2\tplain\n', TABS, "--csv-quote none"),
        ('a\tb\n1\t"x\n' + "2\ty\n" * 99, [*TABS, "--max-record-size", 50], "--csv-quote none"),
        ("a||b\n1||2\n", [], "--csv-delimiter '||'"),
        ("a|b||c\n1|2||3\n", [], "--csv-delimiter '|'"),
        ("a~|~b\n1~|~2\n", [], "--csv-delimiter '~|~'"),
    ],
)
def test_an_error_names_the_flag_that_the_file_needs(mrhost, content, flags, named):
    mrhost.write("in.csv", content)
    assert named in error(mrhost, "--input", "in.csv", *CSV, *flags)


@pytest.mark.parametrize(
    ("content", "flags", "every_row"),
    [
        ("v,w\na,x\n,\n\nb,y\n", [], [["a", "x"], ["", ""], ["b", "y"]]),
        (",\na,x\n", ["--csv-no-header"], [["", ""], ["a", "x"]]),
    ],
)
def test_empty_rows_are_counted_or_kept(mrhost, content, flags, every_row):
    rows, warning = read(mrhost, content, *flags)
    assert rows == [row for row in every_row if any(row)]
    assert "1 row was left out" in warning and "--csv-keep-empty-rows" in warning
    assert read(mrhost, content, *flags, "--csv-keep-empty-rows") == (every_row, "")


@pytest.mark.parametrize("flags", [[], ["--combine-splits"], ["--limit", 99], ["--reducers", 3]])
def test_a_job_warns_once_with_the_count_of_all_its_files(mrhost, flags):
    for index in range(5):
        mrhost.write(f"d/{index}.csv", "a,b\n1,2\n" + ",\n" * index)
    assert mrhost.run("--input", "d", *CSV, "--quiet", *flags).stderr == (
        "warning: 10 rows were left out because all their fields are empty, "
        "the first at d/1.csv, byte 8; --csv-keep-empty-rows keeps such rows\n"
    )
