"""The form that submits a job."""

import pytest
from pages.steps import button, choose, file, job_count, link, rows, sign_in, state
from playwright.sync_api import expect
from support import example


@pytest.mark.also_in_firefox
def test_a_job_of_uploads_and_a_dataset(page, server):
    sign_in(page, server, "/submit")
    choose(page, "Choose file for mapper", example("wc"))
    choose(page, "Choose files for inputs", file("a.txt", b"fig\n"), file("a.txt", b"kiwi\n"))
    page.get_by_label("Inputs", exact=True).fill("dataset://logs/2026/*")
    page.get_by_label("Name", exact=True).fill("fruit")
    page.get_by_label("Find a flag").fill("seed")
    page.get_by_label("--seed", exact=True).fill("7")
    button(page, "Submit job").click()
    expect(state(page)).to_have_text("succeeded")
    counts = ["fig", "3", "kiwi", "1", "pear", "1"]
    expect(rows(page, "Records").locator("td")).to_have_text(counts)
    job = server.get(f"/v1/jobs/{page.url.rpartition('/')[2]}")
    assert (job["name"], job["flags"]["seed"]) == ("fruit", ["7"])

    link(page, "Use as input").click()
    expect(page.get_by_label("--input-format", exact=True)).to_have_value("key-value")
    page.get_by_label("Output", exact=True).fill("dataset://reports/copy")
    button(page, "Submit job").click()
    link(page, "dataset://reports/copy").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("copy")
    expect(rows(page, "Files")).to_contain_text(["part-r-00000"])
    copy = server.folder / "reports/copy/part-r-00000"
    assert copy.read_text() == "fig\t3\nkiwi\t1\npear\t1\n"


def test_a_python_file_with_a_module_of_its_own(page, server):
    server.kill()
    server.configure("python = true\n[tenants.ana]")
    server.share_compiled_python().start()
    sign_in(page, server, "/submit")
    expect(page.locator("#mapper-help")).to_contain_text("A .py file")
    script = b"import loud\nprint(loud.shout(input()), 1, sep='\\t')\n"
    choose(page, "Choose file for mapper", file("job.py", script))
    choose(page, "Choose files for side files", file("loud.py", b"shout = str.upper\n"))
    choose(page, "Choose files for inputs", file("a.txt", b"fig\n"))
    button(page, "Submit job").click()
    page.wait_for_url("**/jobs/*")
    server.wait(page.url.rpartition("/")[2])
    expect(rows(page, "Records").locator("td")).to_have_text(["FIG", "1"])


def test_a_refusal_says_why_and_keeps_the_form(page, server):
    sign_in(page, server, "/submit")

    def refused(why):
        button(page, "Submit job").click()
        expect(page.get_by_role("alert").last).to_contain_text(why)

    refused("no input")
    choose(page, "Choose files for inputs", file("large.txt", bytes((4 << 20) + 1)))
    refused("4 MiB")
    button(page, "Remove large.txt").click()
    page.get_by_label("Inputs", exact=True).fill("dataset://logs")
    choose(page, "Choose file for mapper", file("job.py", b"pass\n"))
    refused("Python source")
    button(page, "Remove job.py").click()
    page.get_by_label("--timeout", exact=True).fill("9h")
    refused("--timeout")
    assert job_count(server) == 0

    # The server takes the job, but its answer is lost.
    page.get_by_label("--timeout", exact=True).fill("9m")
    page.route("**/v1/jobs?*", lambda route: (route.fetch(), route.abort()), times=1)
    refused("cannot be reached")
    button(page, "Submit job").click()
    expect(state(page)).to_have_text("succeeded")
    assert job_count(server) == 1
