"""Parquet files with the habits of old writers, Spark's legacy calendar and page checksums."""

import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from e2e import parquet_footer
from e2e.checks import MAP_ONLY, error
from e2e.parquet_footer import BINARY, I32, I64, LIST, STRUCT, chunks, columns, items

PARQUET = ["--input", "in.parquet", "--input-format", "parquet"]
ROWS = [{"n": n % 7, "words": ["a", "b"][: n % 3], "price": Decimal(n)} for n in range(300)]


def write(mrhost, rows, properties=None, **options):
    path = mrhost.folder / "in.parquet"
    table = pa.Table.from_pylist(rows).replace_schema_metadata(properties)
    pq.write_table(table, path, row_group_size=100, **options)
    return path


def read(mrhost):
    outcome = mrhost.run(*PARQUET, *MAP_ONLY, "--quiet")
    rows = [json.loads(line.split(b"\t", 1)[1]) for line in outcome.stdout.splitlines()]
    return rows, outcome.stderr


def dictionary_at_offset_zero(footer, _):
    for column in columns(footer):
        column[9], column[11] = column[11], [I64, 0]


def a_private_field_where_the_format_now_has_another(footer, _):
    for column in columns(footer):
        column[15] = [LIST, [STRUCT, [{1: [I64, 22]}]]]


def sizes_without_the_dictionarys_header(footer, content):
    footer[6] = [BINARY, b"parquet-mr version 1.2.8 (build 1)"]
    for column in columns(footer):
        page = io.BytesIO(content[column[11][1] :])
        parquet_footer.decode(page, STRUCT)
        column[7][1] -= page.tell()


def properties_that_are_not_utf8(footer, _):
    footer[5] = [LIST, [STRUCT, [{1: [BINARY, b"pickle"], 2: [BINARY, b"\x80\xff"]}]]]


def an_unknown_encoding_in_the_list(footer, _):
    for column in columns(footer):
        items(column, 2).append(99)


def a_decimal_without_a_scale(footer, _):
    price = items(footer, 2)[-1]
    del price[7], price[10]


def annotations_that_disagree(footer, _):
    items(footer, 2)[-1][6] = [I32, 0]


def a_row_group_without_columns(footer, _):
    items(footer, 4).insert(1, {1: [LIST, [STRUCT, []]], 2: [I64, 0], 3: [I64, 0]})


@pytest.mark.parametrize(
    "habit",
    [
        dictionary_at_offset_zero,
        a_private_field_where_the_format_now_has_another,
        sizes_without_the_dictionarys_header,
        properties_that_are_not_utf8,
        an_unknown_encoding_in_the_list,
        a_decimal_without_a_scale,
        annotations_that_disagree,
        a_row_group_without_columns,
    ],
)
def test_a_sound_file_with_an_odd_footer_is_read(mrhost, habit):
    parquet_footer.edit(write(mrhost, ROWS), habit)
    assert read(mrhost) == (ROWS, "")


def lzo(footer, _):
    for column in columns(footer):
        column[4] = [I32, 3]


def an_encrypted_column(footer, _):
    chunks(footer)[0][8] = [STRUCT, {1: [STRUCT, {}]}]


@pytest.mark.parametrize(("change", "reason"), [(lzo, "LZO"), (an_encrypted_column, "encrypted")])
def test_a_sound_file_that_cannot_be_read_is_not_called_damaged(mrhost, change, reason):
    parquet_footer.edit(write(mrhost, ROWS), change)
    message = error(mrhost, *PARQUET)
    assert "in.parquet" in message and reason in message and "damaged" not in message


def test_an_encrypted_footer_is_named(mrhost):
    mrhost.write("in.parquet", b"PARE" + bytes(20) + b"\x14\0\0\0PARE")
    assert "it is encrypted" in error(mrhost, *PARQUET)


def test_page_checksums_are_verified(mrhost):
    rows = [{"word": "pear"}]
    path = write(mrhost, rows, compression="none", write_page_checksum=True)
    assert read(mrhost) == (rows, "")
    path.write_bytes(path.read_bytes().replace(b"pear", b"peas", 1))
    message = error(mrhost, *PARQUET)
    assert "in.parquet" in message and "checksum" in message


def spark(version, *marks, zone="UTC"):
    properties = {"version": version, "timeZone": zone, **dict.fromkeys(marks, "")}
    return {f"org.apache.spark.{key}": value for key, value in properties.items()}


# A day as stored, in the Gregorian calendar, and its Julian date, which Spark shows.
JULIAN = [
    (date(1, 1, 1), "0001-01-03"),
    (date(200, 2, 27), "0200-02-28"),
    (date(1000, 1, 6), "1000-01-01"),
    (date(1500, 3, 9), "1500-02-28"),
    (date(1500, 3, 10), "1500-03-01"),
    (date(1500, 3, 11), "1500-03-01"),
    (date(1582, 10, 14), "1582-10-04"),
    (date(1582, 10, 15), "1582-10-15"),
    (date(2024, 2, 29), "2024-02-29"),
]


@pytest.mark.parametrize(
    ("properties", "is_legacy"),
    [(spark("3.5.1", "legacyDateTime"), True), (spark("2.4.8"), True), (spark("3.0.0"), False)],
)
def test_dates_in_sparks_legacy_calendar(mrhost, properties, is_legacy):
    write(mrhost, [{"days": [stored]} for stored, _ in JULIAN], properties)
    expected = [{"days": [shown if is_legacy else str(stored)]} for stored, shown in JULIAN]
    assert read(mrhost) == (expected, "")


@pytest.mark.parametrize(
    ("properties", "is_int96", "expected", "warning"),
    [
        (spark("3.5.1", "legacyDateTime"), False, "1000-01-01T12:00:00Z", ""),
        (spark("3.5.1", "legacyDateTime"), True, "1000-01-06T12:00:00", ""),
        (spark("3.5.1", "legacyINT96"), True, "1000-01-01T12:00:00", ""),
        (spark("3.0.3"), True, "1000-01-01T12:00:00", ""),
        (spark("2.4.8", zone="Asia/Tokyo"), False, "1000-01-01T12:00:00Z", "time zone"),
        ({"org.apache.spark.sql.parquet.row.metadata": ""}, False, "1000-01-06T12:00:00Z", "old"),
    ],
)
def test_timestamps_in_sparks_legacy_calendar(mrhost, properties, is_int96, expected, warning):
    rows = [{"at": datetime(year, 1, 6, 12, tzinfo=UTC)} for year in (2000, 1000)]
    write(mrhost, rows, properties, use_deprecated_int96_timestamps=is_int96)
    [recent, ancient], stderr = read(mrhost)
    assert recent["at"].startswith("2000-01-06T12:00:00") and ancient["at"] == expected
    assert warning in stderr and ("in.parquet, row 1" in stderr) == bool(warning)
