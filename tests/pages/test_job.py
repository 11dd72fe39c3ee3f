"""The page of one job."""

import re

import pytest
from pages.steps import (
    button,
    cancel,
    endless,
    finished,
    job_count,
    link,
    open_tab,
    rows,
    sign_in,
    state,
    submit,
)
from playwright.sync_api import expect


@pytest.mark.also_in_firefox
def test_watching_a_job_and_cancelling_it(page, server):
    job = endless(server)
    sign_in(page, server, f"/jobs/{job}")
    expect(state(page)).to_have_text("running")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_text("still here")).to_be_visible()
    expect(rows(page, "Tasks")).to_have_text([re.compile("in/0.txt.*succeeded")])
    open_tab(page, "Counters")
    expect(rows(page, "Counters").first).to_have_text("probe mapped 2", use_inner_text=True)
    expect(open_tab(page, "Log")).to_contain_text("printed hello")

    button(page, "Cancel").click()
    button(page, "Keep it").click()
    assert server.get(f"/v1/jobs/{job}")["state"] == "running"
    button(page, "Cancel").click()
    button(page, "Cancel the job").click()
    expect(state(page)).to_have_text("cancelled")
    expect(page.get_by_role("progressbar")).to_be_hidden()


@pytest.mark.also_in_firefox
def test_a_queued_job_is_followed_through_a_restart_to_its_result(page, server):
    first = endless(server)
    job = submit(server, "words", "fig pear\nfig\n", guest="wc")
    sign_in(page, server, f"/jobs/{job}")
    expect(page.get_by_text("Waiting in the queue")).to_be_visible()
    expect(page.get_by_text("First in line")).to_be_visible()
    expect(page.get_by_text("max-running is 1")).to_be_visible()
    server.kill()
    expect(page.get_by_text("The connection was lost")).to_be_visible()
    server.start()
    expect(page.get_by_text("The connection was lost")).to_be_hidden()
    cancel(server, first)
    expect(state(page)).to_have_text("succeeded")
    expect(rows(page, "Records").locator("td")).to_have_text(["fig", "2", "pear", "1"])

    with page.expect_download() as download:
        link(page, "Download part-r-00000").click()
    assert download.value.suggested_filename == "part-r-00000"
    assert download.value.path().read_bytes() == b"fig\t2\npear\t1\n"
    with page.expect_download() as download:
        link(page, "Report").click()
    assert "MAP_INPUT_RECORDS" in download.value.path().read_text()


def test_a_failure_shows_its_record_and_can_be_rerun_or_removed(page, server):
    job = finished(server, "broken", "good\nrotten pear\n", define=["act=panic", "on=rotten"])
    sign_in(page, server, f"/jobs/{job}")
    for fact in ["exploded on purpose", "rotten pear", "in/0.txt"]:
        expect(page.get_by_role("region", name="Failure")).to_contain_text(fact)
    expect(rows(page, "Tasks")).to_contain_text(["failed"])
    expect(open_tab(page, "Flags")).to_contain_text("on=rotten")

    button(page, "Rerun").evaluate("button => (button.click(), button.click())")
    expect(page).not_to_have_url(re.compile(job))
    expect(state(page)).to_have_text("failed")
    assert job_count(server) == 2

    button(page, "Remove").click()
    button(page, "Remove the files").click()
    expect(open_tab(page, "Log")).to_contain_text("The log was removed")
    assert [it["removed"] for it in server.get("/v1/jobs")["items"]] == [True, False]


def test_a_long_log_has_pages_and_a_search(page, server):
    job = finished(server, "chatty", "!log-lines\n", define="arg=1200")
    sign_in(page, server, f"/jobs/{job}")
    expect(page.get_by_role("tab", name="Log")).to_contain_text("1,200")
    lines = open_tab(page, "Log").locator("[data-line]")
    expect(lines.last).to_contain_text("1199")
    expect(lines.last).to_be_in_viewport()
    expect(lines).to_have_count(500)
    button(page, "Previous").click()
    expect(lines.last).to_contain_text("699")
    page.get_by_label("Search the log").fill("1111")
    expect(lines).to_have_text([re.compile("1111")])
