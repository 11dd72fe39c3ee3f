"""CSV as people and programs save it."""

import csv
import gzip
import json

import duckdb
import pytest
from e2e.checks import MAP_ONLY, error, part_lines, printed

CSV = ["--input-format", "csv"]
CLEAN = 'name,note\nZoë,"a, ""b"""\nBo,\n'
ROWS = [{"name": "Zoë", "note": 'a, "b"'}, {"name": "Bo", "note": ""}]
SEMICOLONS = 'name;note\nZoë;"a, ""b"""\nBo;\n'


def rows(mrhost, content, *flags, name="in.csv"):
    mrhost.write(name, content)
    lines = printed(mrhost, "--input", name, *CSV, *MAP_ONLY, *flags)
    return [json.loads(line.split("\t", 1)[1]) for line in lines]


def test_the_key_is_the_offset_and_the_values_are_strings(mrhost):
    mrhost.write("in.csv", 'b,a\r\n007,"x\r\ny"\r\n\r\n1.0,true')
    assert printed(mrhost, "--input", "in.csv", *CSV) == [
        '5\t{"b":"007","a":"x\\r\\ny"}',
        '19\t{"b":"1.0","a":"true"}',
    ]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (CLEAN.rstrip(), []),
        (CLEAN.replace("\n", "\r\n"), []),
        (CLEAN.replace("\n", "\r"), []),
        (CLEAN.encode("utf-8-sig"), []),
        (CLEAN.encode("utf-16"), []),
        (CLEAN.encode("utf-16-le"), ["--encoding", "utf-16le"]),
        (CLEAN.encode("cp1252"), ["--encoding", "windows-1252"]),
        ("\n" + CLEAN.replace("\n", "\n\n,\n  \n"), []),
        (CLEAN.replace("\n", ",,\n"), []),
        (CLEAN.replace("\n", ",\n", 1), []),
        ("sep=;\r\n" + SEMICOLONS, []),
        (("sep=;\n" + SEMICOLONS).encode("utf-8-sig"), []),
        (SEMICOLONS, ["--csv-delimiter", ";"]),
        *[(SEMICOLONS.replace(";", delimiter), []) for delimiter in ";\t|"],
        (SEMICOLONS.replace(";", "\t"), ["--csv-delimiter", r"\t"]),
        ('A "title\r\n\r\n' + CLEAN, ["--csv-skip-rows", 2]),
    ],
)
def test_each_way_of_saving_gives_the_same_rows(mrhost, content, flags):
    assert rows(mrhost, content, *flags) == ROWS


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("a;b|c\n1;2|3\n", "--csv-delimiter ';'"),
        ("a\tb\n1\n", r"--csv-delimiter '\t'"),
        ("item;price, EUR\ntea;1,50\n", "--csv-delimiter ';'"),
        ("Title\na;b\n1;2\n", "--csv-delimiter ';'"),
        ("Title\n" + CLEAN, "--csv-skip-rows"),
        ("Title,\n,\n" + CLEAN, "--csv-skip-rows"),
        ("Title,2024,\na,b,c\n1,2,3\n", "--csv-skip-rows"),
        ("1,1\n2,3\n", "--csv-no-header"),
        ("a,b,a\n1,2,3\n", 'two columns named "a"'),
        ("a,b\n1,2\n3\n", "in.csv, byte 8 has 1 field, but the header has 2"),
        ("a,b\n1,2\n\n(1 row)\n", "--skip-bad-records"),
        ("a,b\n1,2\n3,4,\n", "in.csv, byte 8 has 3 fields"),
        ('a,b\n1,"2\n3,4\n', "in.csv, byte 4 opens a quote that never closes"),
        ('a,b\n1,"2\n3,"4"\n', "stray quote"),
        ('a,b\n1,"say \\"hi\\""\n', "stray quote"),
        (CLEAN.encode("cp1252"), "--encoding"),
        ("é,b\n1,2\n".encode("cp1252"), "--encoding"),
        ("a,b\n1,2\n".encode("utf-16-be"), "--encoding utf-16be"),
    ],
)
def test_a_file_that_would_be_misread_gets_a_message(mrhost, content, named):
    mrhost.write("in.csv", content)
    message = error(mrhost, "--input", "in.csv", *CSV)
    assert "in.csv" in message and named in message


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("", [], []),
        ("a,b\n", [], []),
        ("a,b\n1,2\n", ["--csv-skip-rows", 10**18], []),
        ("1,1\n2,3\n", ["--csv-no-header"], [["1", "1"], ["2", "3"]]),
        (",a\n0,x\n", [], [{"": "0", "a": "x"}]),
        ('a\n""\nx;y\nz\n', [], [{"a": ""}, {"a": "x;y"}, {"a": "z"}]),
        ("a;b\n1;2\n", ["--csv-delimiter", ","], [{"a;b": "1;2"}]),
        ("a,b\nx;y,1\nz;w,2\n", [], [{"a": "x;y", "b": "1"}, {"a": "z;w", "b": "2"}]),
        ('"a""\\",b\n5" disk,\x01\n', [], [{'a"\\': '5" disk', "b": "\x01"}]),
    ],
)
def test_unusual_tables(mrhost, content, flags, expected):
    assert rows(mrhost, content, *flags) == expected


def test_each_file_has_its_own_header(mrhost):
    mrhost.write("d/1.csv", "a,b\n1,2\n")
    mrhost.write("d/2.csv.gz", gzip.compress(b"b,a\n3,4\n"))
    lines = printed(mrhost, "--input", "d", *CSV, "--combine-splits")
    assert lines == ['4\t{"a":"1","b":"2"}', '4\t{"b":"3","a":"4"}']


def test_bad_rows_can_be_skipped_but_a_title_or_open_quote_cannot(mrhost):
    mrhost.write("in.csv", b'a,b\n1\n2,\xff\n3,"x"y\n4,' + b"z" * 99 + b"\n5,6\n")
    flags = ["--input", "in.csv", *CSV, "--max-record-size", 50, "--skip-bad-records", 4]
    assert part_lines(mrhost, *flags) == [['119\t{"a":"5","b":"6"}']]
    mrhost.write("in.csv", "Title\na,b\n1,2\n")
    assert "--csv-skip-rows" in error(mrhost, *flags)
    mrhost.write("in.csv", 'a,b\n1,"2\n' + "3,4\n" * 99)
    assert "never closes" in error(mrhost, *flags)


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_duckdbs_csv(mrhost, delimiter):
    path = mrhost.folder / "duck.csv"
    duckdb.execute(
        """COPY (SELECT i, i / 7 AS "a,b", nullif(i % 3, 0) AS maybe, [i, 2] AS list,
                ['', ' x ', 'é;"', chr(10) || chr(13), '\\', chr(9)][1 + i % 6] AS text
            FROM range(5000) t(i)) TO $path (DELIMITER $delimiter)""",
        {"path": str(path), "delimiter": delimiter},
    )
    with path.open(newline="", encoding="utf-8") as file:
        expected = list(csv.DictReader(file, delimiter=delimiter))
    assert len(expected) == 5000
    assert rows(mrhost, path.read_bytes(), "--csv-delimiter", delimiter) == expected
