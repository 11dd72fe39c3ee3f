"""The form's refusals, what it keeps, and its uploads."""

import re

from pages.steps import button, choose, file, finished, job_count, link, rows, sign_in, state
from playwright.sync_api import expect
from support import example


def control(page, label):
    return page.get_by_label(label, exact=True)


def field(page, label):
    return page.locator(".field").filter(has=control(page, label))


def test_a_mistake_is_refused_at_its_field(page, server):
    sign_in(page, server, "/submit")
    choose(page, "Choose file for mapper", file("words.txt", b"fig\n"))
    expect(field(page, "Mapper").get_by_role("alert")).to_contain_text("neither a .py")
    button(page, "Remove words.txt").click()
    for label, wrong, why, right in [
        ("Inputs", "dataset://logz", "no dataset logz", ""),
        ("Inputs", "dataset://logs/2027", "does not exist", "dataset://logs"),
        ("Mapper", "dataset://logs/readme.txt", "neither a .py", ""),
    ]:
        control(page, label).fill(wrong)
        button(page, "Submit job").click()
        expect(field(page, label).get_by_role("alert")).to_contain_text(why)
        expect(control(page, label)).to_be_focused()
        control(page, label).fill(right)
        expect(page.get_by_role("alert")).to_have_count(0)

    control(page, "Find a flag").fill("csv-")
    delimiter = field(page, "--csv-delimiter")
    expect(delimiter.locator(".help code")).to_have_text([";", "\\t", "||"])
    examples = [it for it in page.locator(".help").all_text_contents() if "such as" in it]
    assert [it for it in examples if re.search("such as ['\"]", it)] == []
    control(page, "--csv-delimiter").fill("';'")
    expect(delimiter.get_by_role("status")).to_contain_text("quotes")
    control(page, "--csv-delimiter").fill("")
    control(page, "--csv-skip-rows").fill("many")
    control(page, "Find a flag").fill("seed")
    button(page, "Submit job").click()
    expect(control(page, "--csv-skip-rows")).to_be_focused()
    assert job_count(server) == 0


def test_values_survive_datasets_a_new_sign_in_and_a_failure(page, server):
    sign_in(page, server, "/submit")
    choose(page, "Choose file for mapper", example("wc"))
    control(page, "Name").fill("fruit")
    control(page, "--input-format").fill("parquet")
    link(page, "Datasets").click()
    link(page, "logs").click()
    link(page, "Use as input: readme.txt").click()
    control(page, "--reducers").fill("2")

    button(page, "Sign out").click()
    sign_in(page, server, page.url.partition("#")[2], who="bo")
    expect(control(page, "Name")).to_have_value("")
    button(page, "Sign out").click()
    sign_in(page, server, page.url.partition("#")[2])
    button(page, "Submit job").click()
    expect(state(page)).to_have_text("failed")
    page.go_back()
    control(page, "--input-format").fill("")
    button(page, "Submit job").click()
    expect(rows(page, "Records").locator("td")).to_have_text(["plum", "1"])
    job = server.get(f"/v1/jobs/{page.url.rpartition('/')[2]}")
    assert (job["name"], job["flags"]["reducers"]) == ("fruit", ["2"])

    link(page, "Submit").click()
    button(page, "Clear").click()
    expect(control(page, "Name")).to_have_value("")
    expect(page.locator(".chip")).to_have_count(0)


def test_an_earlier_job_is_edited_and_a_changed_file_replaces_the_old(page, server):
    job = finished(server, "words", "fig\n", guest="wc", define="note=two\nlines")
    sign_in(page, server, f"/jobs/{job}")
    link(page, "Edit and run again").click()
    expect(control(page, "Mapper")).to_have_value("job.wasm")
    choose(page, "Choose files for inputs", file("a.txt", b"pear\n"))
    choose(page, "Choose files for inputs", file("a.txt", b"kiwi\n"))
    expect(field(page, "Inputs").get_by_role("status")).to_contain_text("Replaced a.txt")
    button(page, "Submit job").click()
    expect(rows(page, "Records").locator("td")).to_have_text(["fig", "1", "kiwi", "1"])
    assert server.get(f"/v1/jobs/{page.url.rpartition('/')[2]}")["flags"]["define"] == [
        "note=two\nlines"
    ]

    for upload in (server.state / "uploads/ana").iterdir():
        if upload.read_bytes() in (b"fig\n", b"kiwi\n"):
            upload.unlink()
    link(page, "Edit and run again").click()
    button(page, "Remove in").click()
    button(page, "Submit job").click()
    expect(field(page, "Inputs").get_by_role("alert")).to_contain_text("no longer has a.txt")
    choose(page, "Choose files for inputs", file("a.txt", b"plum\n"))
    button(page, "Submit job").click()
    expect(rows(page, "Records").locator("td")).to_have_text(["plum", "1"])


def test_an_upload_shows_progress_can_be_cancelled_and_asks_before_leaving(page, server):
    sign_in(page, server, "/submit")
    choose(page, "Choose files for inputs", file("a.txt", b"fig pear\n" * 400_000))
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")

    def throttle(rate):
        limits = dict(offline=False, latency=0, downloadThroughput=-1, uploadThroughput=rate)
        network.send("Network.emulateNetworkConditions", limits)

    def start():
        button(page, "Submit job").click()
        expect(page.get_by_text(re.compile(r"a.txt: [1-9].* of 3.4 MiB"))).to_be_visible()

    throttle(40_000)
    start()
    assert 0 < control(page, "Upload").evaluate("it => it.value") < 1
    link(page, "Jobs").click()
    button(page, "Stay").click()
    expect(page).to_have_url(re.compile("#/submit$"))
    button(page, "Cancel").click()
    expect(page.get_by_text("No job was submitted")).to_be_visible()
    expect(button(page, "Submit job")).to_be_focused()

    start()
    link(page, "Datasets").click()
    button(page, "Leave").click()
    expect(rows(page, "Datasets")).to_have_count(2)
    assert job_count(server) == 0

    throttle(-1)
    link(page, "Submit").click()
    button(page, "Submit job").click()
    expect(state(page)).to_be_visible()
    assert job_count(server) == 1
