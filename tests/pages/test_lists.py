"""Finding jobs, browsing datasets, and the operator's pages."""

import re
from datetime import datetime, timedelta, timezone

from pages.steps import button, cancel, endless, finished, link, rows, sign_in, submit
from playwright.sync_api import expect


def names(page):
    return rows(page, "Jobs").get_by_role("link")


def test_finding_jobs_by_name_state_and_time(page, server):
    finished(server, "March report", "a\n", guest=None)
    finished(server, "march import", "!fail\n")
    april = finished(server, "april", "a\n", guest=None)
    sign_in(page, server)
    expect(names(page)).to_have_text(["april", "march import", "March report"])
    expect(rows(page, "Jobs").nth(1)).to_contain_text("failed")

    page.get_by_label("Search by name").fill("MARCH")
    expect(names(page)).to_have_text(["march import", "March report"])
    page.get_by_label("State").select_option("succeeded")
    expect(names(page)).to_have_text(["March report"])
    link(page, "March report").click()
    link(page, "← Jobs").click()
    expect(names(page)).to_have_text(["March report"])
    page.reload()
    expect(page.get_by_label("Search by name")).to_have_value("MARCH")

    # The fields are in the browser's zone, which is nine hours from UTC.
    soon = f"{datetime.now(timezone(timedelta(hours=9))) + timedelta(hours=1):%Y-%m-%dT%H:%M}"
    page.get_by_label("Submitted").select_option("between")
    page.get_by_label("From").fill(soon)
    expect(page.get_by_text("No jobs match")).to_be_visible()
    page.get_by_label("From").fill("")
    page.get_by_label("Before").fill(soon)
    expect(names(page)).to_have_text(["March report"])
    page.get_by_label("Search by name").fill("june")
    link(page, "Clear the filters").click()
    expect(names(page)).to_have_count(3)
    page.get_by_label("Search by name").fill(f"job://{april}")
    expect(names(page)).to_have_text(["april"])
    page.get_by_label("Search by name").fill("import ")
    expect(names(page)).to_have_text(["march import"])
    page.get_by_label("Search by name").fill(april[4:12])
    expect(names(page)).to_have_text(["april"])


def test_a_long_list_has_pages_and_keeps_up(page, server):
    endless(server)
    jobs = [submit(server, f"job {number}", "a\n", guest=None) for number in range(51)]
    sign_in(page, server)
    expect(names(page)).to_have_count(50)
    button(page, "Next").click()
    expect(names(page)).to_have_text(["job 0", "endless"])
    link(page, "job 0").focus()
    cancel(server, jobs[0])
    expect(rows(page, "Jobs").first).to_contain_text("cancelled")
    expect(link(page, "job 0")).to_be_focused()
    for go_back in [link(page, "← Jobs").click, page.go_back]:
        link(page, "job 0").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("job 0")
        go_back()
        expect(names(page)).to_have_text(["job 0", "endless"])
        expect(link(page, "job 0")).to_be_focused()
    page.reload()
    expect(page.get_by_text("Page 2")).to_be_visible()
    button(page, "Previous").click()
    expect(names(page).first).to_have_text("job 50")


def test_a_selected_id_stays_selected_while_its_row_changes(page, server):
    job = endless(server)
    sign_in(page, server)
    expect(rows(page, "Jobs")).to_contain_text(["running"])
    page.get_by_text(job).select_text()
    submit(server, "newer", "a\n", guest=None)
    cancel(server, job)
    expect(rows(page, "Jobs")).to_contain_text(["newer", "cancelled"])
    assert page.evaluate("String(getSelection())") == job


def test_browsing_a_dataset(page, server):
    sign_in(page, server, "/datasets")
    expect(rows(page, "Datasets")).to_contain_text(["Read only", "Read and write"])
    link(page, "logs").click()
    expect(rows(page, "Files")).to_contain_text(["2026/", "readme.txt"])
    link(page, "2026/").click()
    expect(rows(page, "Files")).to_have_text([re.compile("march.txt.*13 B")])
    link(page, "Use as input: march.txt").click()
    expect(button(page, "Remove dataset://logs/2026/march.txt")).to_be_visible()
    page.goto("/#/datasets/reports")
    expect(page.get_by_text("This folder is empty")).to_be_visible()


def test_the_operator_sees_the_queue_usage_and_audit_log(page, server):
    finished(server, "of bo", "a\n", guest=None, who="bo")
    endless(server)
    waiting = submit(server, "waiting", "a\n", guest=None)
    sign_in(page, server, who="operator")
    expect(names(page)).to_have_text(["waiting", "endless", "of bo"])
    expect(link(page, "Submit")).to_have_count(0)

    link(page, "Queue").click()
    expect(rows(page, "Tenants").locator("td")).to_have_text(
        ["ana", "1 of 1", "1 of 1,000", "bo", "0 of 1", "0 of 1,000"]
    )
    expect(page.get_by_role("meter", name="Cores")).to_have_attribute("aria-valuenow", "50")
    expect(rows(page, "Waiting jobs")).to_have_text([re.compile("ana.*waiting.*max-running is 1")])
    link(page, "1 of 1,000").click()
    expect(names(page)).to_have_text(["waiting"])

    link(page, "Usage").click()
    expect(rows(page, "Usage").locator("td:nth-child(2)")).to_have_text(["0", "1"])

    server.request("POST", f"/v1/jobs/{waiting}/cancel", who="operator")
    link(page, "Audit").click()
    expect(rows(page, "Audit log").first).to_contain_text(re.compile(f"cancelled.*{waiting}"))
    expect(link(page, waiting).first).to_have_attribute("href", f"#/jobs/{waiting}")
    page.get_by_role("searchbox").fill("bo")
    actions = rows(page, "Audit log").locator("td:nth-child(4)")
    expect(actions).to_have_text(["succeeded", "submit", "upload", "create-token"])
    page.get_by_role("searchbox").fill(waiting)
    expect(actions).to_have_text(["cancelled", "cancel", "submit"])
    page.get_by_label("Action").select_option("cancel")
    expect(rows(page, "Audit log")).to_have_text([re.compile("ana.*an operator")])
    link(page, waiting).click()
    expect(page.get_by_text("The job was cancelled by an operator.")).to_be_visible()


def test_a_tenant_sees_what_takes_its_room_and_frees_it(page, server):
    server.upload({"a": bytes(300 << 10)})
    sign_in(page, server, "/usage")
    expect(page.get_by_role("main")).to_contain_text(re.compile("Uploads300 KiB.*Kept map output0"))
    button(page, "Free 300 KiB").click()
    button(page, "Free the room").click()
    expect(page.get_by_text("now stores 0 B")).to_be_visible()
    expect(page.get_by_role("main")).to_contain_text("Uploads0 B")
