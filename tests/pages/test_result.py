"""Previews and downloads, of a result and in a dataset."""

import zipfile

from pages.steps import button, finished, link, rows, sign_in, state
from playwright.sync_api import expect

SCHEMA = "land:text,word:text,count:int"
TEXT = f'land,word,count\nde,"a,\nb",{2**53 + 1}\nfr,d,1\n'
CELLS = ["a,\nb", str(2**53 + 1), "de", "d", "1", "fr"]


def partitioned(server, **flags):
    table = dict(input_format="csv", input_schema=SCHEMA, output_schema=SCHEMA, output_rows=True)
    flags |= dict(table, reducers=0, partition_output_by="land")
    return finished(server, "sales", TEXT, guest=None, **flags)


def download(page, name):
    with page.expect_download() as started:
        link(page, name).click()
    return started.value


def test_a_result_is_previewed_downloaded_whole_and_used(page, server):
    job = partitioned(server, output_format="parquet")
    sign_in(page, server, f"/jobs/{job}")
    cells = rows(page, "Records").locator("td")
    expect(cells).to_have_text(CELLS)
    expect(page.get_by_role("tabpanel")).to_contain_text("3 files")
    names = zipfile.ZipFile(download(page, "Download all as zip").path()).namelist()
    assert f"{job}/land=fr/part-m-00000.parquet" in names and len(names) == 3

    button(page, "land=fr/part-m-00000.parquet").click()
    expect(cells).to_have_text(CELLS[3:])
    expect(page.get_by_role("heading", name="land=fr")).to_be_focused()
    button(page, "Show the whole result").click()
    expect(cells).to_have_text(CELLS)

    link(page, "Use as input").click()
    expect(page.get_by_label("--input-format", exact=True)).to_have_value("parquet")
    button(page, "Submit job").click()
    expect(state(page)).to_have_text("succeeded")


def test_a_result_in_a_dataset(page, server):
    flags = dict(output_format="csv", compress="zstd", output="dataset://reports/sales")
    sign_in(page, server, f"/jobs/{partitioned(server, **flags)}")
    cells = rows(page, "Records").locator("td")
    expect(cells).to_have_text(CELLS)
    assert download(page, "Download all as zip").suggested_filename == "sales.zip"
    link(page, "dataset://reports/sales").click()
    link(page, "land=fr/").click()
    expect(cells).to_have_text(CELLS[3:])
    link(page, "part-m-00000.csv.zst").click()
    stored = server.folder / "reports/sales/land=fr/part-m-00000.csv.zst"
    assert download(page, "Download").path().read_bytes() == stored.read_bytes()
    expect(cells).to_have_text(CELLS[3:])

    stored.write_bytes(b"\x28\xb5\x2f\xfd" + b"\xff" * 99)
    page.reload()
    expect(page.get_by_role("region", name="Preview")).to_contain_text("No preview")
