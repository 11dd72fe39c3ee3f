"""Archives, downloads and previews, of results and of datasets."""

import gzip
import io
import json
import os
import random
import zipfile
from contextlib import closing
from http.client import HTTPConnection, IncompleteRead
from urllib.parse import quote

import pytest
from service.site import NEWS, QUICK

ROWS = [
    {"land": "de", "word": 'a "b",\nc', "count": 2**53 + 1},
    {"land": "fr", "word": "d", "count": 1},
]
CELLS = [[it["land"], it["word"], str(it["count"])] for it in ROWS]


def table_job(site, rows=ROWS, **flags):
    """Its first part has no rows."""
    schema = "land:text,word:text,count:int"
    files = {"in/0": b"", "in/1": "".join(f"{json.dumps(it)}\n" for it in rows).encode()}
    given = dict(input="in", input_format="jsonl", input_schema=schema, output_schema=schema)
    given |= dict(output_rows=True, reducers=0) | flags
    return site.finished({name.replace("_", "-"): it for name, it in given.items()}, files)


def unzipped(site, path):
    with zipfile.ZipFile(io.BytesIO(site.request("GET", path, status=200).body)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def preview(site, name, content=None, status=200):
    """Of a path in the dataset logs."""
    if content is not None:
        site.mrhost.write(site.data / "logs" / name, content)
    return site.request("GET", f"/v1/datasets/logs/preview?path={quote(name)}", status=status).json


@pytest.mark.parametrize("output", [{}, {"output": "dataset://reports/sales"}])
def test_a_partitioned_result_is_one_archive(mrhost, site, output):
    job = table_job(site, output_format="csv", partition_output_by="land", **output)
    path, top = f"/v1/jobs/{job}", "sales" if output else job
    site.cli("jobs", "fetch", job, "out")
    fetched = [it for it in (mrhost.folder / "out").rglob("*") if it.is_file()]
    files = {str(it.relative_to(mrhost.folder / "out")): it.read_bytes() for it in fetched}
    assert files["land=fr/part-m-00001.csv"] == b"word,count\r\nd,1\r\n"
    assert unzipped(site, f"{path}/archive") == {f"{top}/{it}": files[it] for it in files}
    assert list(unzipped(site, f"{path}/archive?path=land=fr")) == ["land=fr/part-m-00001.csv"]
    page = site.get(f"{path}/files?limit=1")
    assert (page["total_files"], page["total_bytes"]) == (3, sum(map(len, files.values())))
    headers = site.request("GET", f"{path}/files/land=fr/part-m-00001.csv").headers
    assert headers.get_filename() == "land=fr_part-m-00001.csv"
    shown = site.get(f"{path}/preview")
    assert shown["columns"] == ["word", "count", "land"]
    assert shown["rows"] == [[*it[1:], it[0]] for it in CELLS]


def test_a_dataset_is_downloaded_without_what_leads_out_of_it(site):
    logs, large = site.data / "logs", random.Random(1).randbytes(700_000)
    site.mrhost.write(logs / "in/10:00/größe.bin", large)
    site.mrhost.write(logs / "in/.hidden", "x")
    (logs / "in/out").symlink_to("../../private")
    (logs / "in/news").symlink_to("../2025-12.txt")
    expected = {"in/10%3A00/größe.bin": large, "in/news": b"old news\n"}
    assert unzipped(site, "/v1/datasets/logs/archive?path=in") == expected
    (logs / "in/loop").symlink_to(".")
    assert len(unzipped(site, "/v1/datasets/logs/archive?path=in")) == 4

    path = "/v1/datasets/logs/files/" + quote("in/10:00/größe.bin")
    whole = site.request("GET", path, status=200)
    assert whole.body == large
    for tag, body in [(whole.headers["ETag"], large[5:]), ('"other"', large)]:
        headers = {"Range": "bytes=5-", "If-Range": tag}
        assert site.request("GET", path, headers=headers).body == body
    for rest in ["files/", "archive?path=", "preview?path="]:
        for way in ["in/out/salaries.txt", "in/out", "..%2fprivate", "absent", "%00"]:
            site.request("GET", f"/v1/datasets/logs/{rest}{way}", status=404)
        site.request("GET", f"/v1/datasets/private/{rest}salaries.txt", status=404)
    site.request("GET", "/v1/datasets/logs/files?path=2025-12.txt", status=409)


def test_a_result_that_is_one_file_in_a_dataset(site):
    job = site.finished({**QUICK, "output": "dataset://reports/news.txt"})
    assert site.cli("jobs", "fetch", job).stdout == site.result(job, name="news.txt") == NEWS
    assert site.get(f"/v1/jobs/{job}/preview")["rows"] == [["0", "old news"]]
    (site.data / "reports/news.txt").unlink()
    assert "no files now" in site.cli("jobs", "fetch", job, code=1).stderr


def test_every_format_is_previewed_past_an_empty_first_part(site):
    for format, flags, reading in [
        ("parquet", {}, {}),
        ("avro", {"compress": "snappy"}, {}),
        ("arrow", {"compress": "zstd"}, {}),
        ("jsonl", {"compress": "zstd"}, {}),
        ("csv", {"compress": "xz", "output_separator": ";"}, {"csv-delimiter": ";"}),
        ("csv", {"output": "-", "reducers": 1}, {}),
        ("delta", {}, None),
    ]:
        shown = site.get(f"/v1/jobs/{table_job(site, output_format=format, **flags)}/preview")
        assert (shown["columns"], shown["rows"], shown["more"]) == ([*ROWS[0]], CELLS, False), (
            format
        )
        assert shown["flags"] == ({} if reading is None else {"input-format": format, **reading})
    for format, named in [("sequence", "sequence"), ("text", "key-value")]:
        job = site.finished({**QUICK, "output-format": format, "compress": "gzip", "reducers": 3})
        shown = site.get(f"/v1/jobs/{job}/preview")
        assert (shown["columns"], shown["rows"]) == (["key", "value"], [["0", "old news"]])
        assert shown["flags"] == {"input-format": named}


def test_a_download_breaks_off_if_its_file_changes(site):
    path = site.data / "logs/large"
    path.touch()
    os.truncate(path, 1 << 30)
    token = {"Authorization": f"Bearer {site.token('ana')}"}
    with closing(HTTPConnection("127.0.0.1", site.port, timeout=120)) as connection:
        connection.request("GET", "/v1/datasets/logs/archive?path=large", headers=token)
        response = connection.getresponse()
        assert response.read(2) == b"PK"
        os.truncate(path, 0)
        with pytest.raises(IncompleteRead):
            response.read()


def test_a_preview_is_bounded(site):
    many = preview(
        site, "many.txt.gz", gzip.compress("".join(f"{it}\n" for it in range(999)).encode())
    )
    assert (many["rows"], many["more"]) == ([[str(it)] for it in range(100)], True)
    (line,) = preview(site, "long.txt", "ä" * 3_000_000)["rows"]
    assert line == ["ä" * 2000 + "…"]
    wide = preview(site, "wide.jsonl", json.dumps({str(it): None for it in range(150, 0, -1)}))
    assert (wide["columns"][0], wide["more_columns"], wide["rows"]) == ("150", 50, [[None] * 100])
    assert list((site.state / "temporary").iterdir()) == []


def test_what_has_no_table_says_why(site):
    assert preview(site, "ragged.csv", "a,b\n1,2,3\n")["rows"] == [["a,b"], ["1,2,3"]]
    assert preview(site, "empty.csv", "")["rows"] == []
    mixed = preview(site, "")
    assert (mixed["format"], mixed["more"]) == (None, True)
    for name, content, why in [
        ("bad.parquet", b"PAR1" + bytes(99), "dataset://logs/bad.parquet"),
        ("bad.zst", b"\x28\xb5\x2f\xfd" + b"\xff" * 99, "dataset://logs/bad.zst"),
        ("noise", bytes(range(256)), "not text"),
    ]:
        assert why in preview(site, name, content, 400)["error"]["message"]


def test_a_preview_leaves_out_named_outputs_and_needs_no_extension(site):
    job = table_job(site, output_format="parquet")
    site.mrhost.write(site.data / "logs/out/errors-m-00000.jsonl", '{"why": 1}\n')
    site.mrhost.write(site.data / "logs/out/part-0", site.result(job, name="part-m-00001.parquet"))
    shown = preview(site, "out")
    assert shown["rows"] == CELLS
    assert shown["flags"] == {"input-format": "parquet", "include": "part-*"}
