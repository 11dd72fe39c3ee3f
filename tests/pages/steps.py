"""What the tests of the pages do again and again."""

from playwright.sync_api import expect
from support import example


def sign_in(page, server, path="/jobs", who="ana"):
    page.goto(f"/#{path}")
    page.get_by_label("Token").fill(server.token(who))
    page.keyboard.press("Enter")
    expect(button(page, "Sign out")).to_be_visible()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def state(page):
    return page.get_by_role("status", name="State")


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")


def choose(page, label, *files):
    with page.expect_file_chooser() as chooser:
        button(page, label).click()
    chooser.value.set_files(files)


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def submit(server, name, *inputs, guest="probe", who="ana", **flags):
    """A job with one file, and so one task, for each of `inputs`."""
    files = {f"in/{number}.txt": text.encode() for number, text in enumerate(inputs)}
    flags = {"input": "in", **{flag.replace("_", "-"): it for flag, it in flags.items()}}
    if guest:
        flags["mapper"], files["job.wasm"] = "job.wasm", example(guest)
    return server.submit(flags, files, who, name=name)


def finished(server, *args, who="ana", **options):
    job = submit(server, *args, who=who, **options)
    server.wait(job, who)
    return job


def endless(server, name="endless"):
    """One of its tasks prints and ends, and the other runs until it is cancelled."""
    return submit(server, name, "first\n!print\n", "!spin-on-status\n", define="arg=hello")


def cancel(server, job):
    server.request("POST", f"/v1/jobs/{job}/cancel", status=200)


def job_count(server):
    return len(server.get("/v1/jobs")["items"])
