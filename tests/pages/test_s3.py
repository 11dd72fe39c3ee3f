"""Datasets on S3, in the pages."""

import os
import uuid
import zipfile

import pytest
from cluster import seaweed
from pages.steps import button, link, rows, sign_in, state
from playwright.sync_api import expect
from server import Server

CONFIG = """
[datasets]
shop = {{ path = "{path}", writable = true }}
[tenants.ana]
datasets = ["shop"]
"""


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The server gets SeaweedFS's address and keys, and none of the developer's own settings."""
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"]:
        monkeypatch.setenv(name, os.devnull)
    for name, value in seaweed.variables(s3_server.port).items():
        monkeypatch.setenv(name, value)
    return seaweed.Prefix(s3_server, uuid.uuid4().hex)


@pytest.fixture
def server(mrhost, s3):
    with Server(mrhost, CONFIG.format(path=s3.path("shop"))) as server:
        yield server


def test_a_dataset_on_s3_is_browsed_read_and_written(page, server, s3):
    s3.write({"shop/2026/march sales.txt": b"fig\n", "shop/readme.txt": b"plum\n"})
    sign_in(page, server, "/datasets")
    link(page, "shop").click()
    expect(rows(page, "Files")).to_contain_text(["2026/", "readme.txt"])
    link(page, "2026/").click()
    link(page, "Use as input: march sales.txt").click()
    page.get_by_label("Output", exact=True).fill("dataset://shop/copy")
    button(page, "Submit job").click()
    expect(state(page)).to_have_text("succeeded")
    assert s3.prefix not in page.content()
    link(page, "dataset://shop/copy").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("copy")
    expect(rows(page, "Files")).to_contain_text(["part-r-00000"])
    expect(rows(page, "Records").locator("td")).to_have_text(["0", "fig"])
    with page.expect_download() as download:
        link(page, "Download as zip").click()
    assert zipfile.ZipFile(download.value.path()).read("copy/part-r-00000") == b"0\tfig\n"
    assert s3.read("shop/copy")["part-r-00000"] == b"0\tfig\n"
