"""What a job's page says of its progress, its steps, its bad records and its cancellation."""

import re
import signal

from pages.steps import button, cancel, endless, finished, rows, sign_in, state, submit
from playwright.sync_api import expect
from support import example

TRACEBACK = """\
from mrhost import Job


def deep(n):
    return deep(n - 1) if n else int("pear")


class Deep(Job):
    def map(self, offset, line):
        yield line, deep(20) if "rotten" in line else 1
"""


def test_progress_is_that_of_the_records_that_are_done(page, server):
    lines = ["x" * 15 + "\n"] * 300
    lines[100] = "!spin-on-status\n"
    sign_in(page, server, f"/jobs/{submit(server, 'slow', ''.join(lines))}")
    expect(page.get_by_text(re.compile("^3[23]%$"))).to_be_visible()
    expect(page.get_by_role("tab", name="Steps")).to_be_hidden()


def test_steps_and_rounds_are_shown_live_with_those_to_come(page, server):
    def step(name, **settings):
        listed = [{"name": flag, "value": value} for flag, value in settings.items()]
        return {"name": name, "settings": listed}

    steps = [
        step("halve", mapper="steps.wasm", define="halve=1", input="in.txt", rounds="3"),
        step("stuck", mapper="probe.wasm", define="act=spin", input="in.txt"),
        step("last", input="step://halve"),
    ]
    steps[2]["settings"].append({"name": "file", "value": "step://stuck"})
    files = {"steps.wasm": example("probe-steps"), "probe.wasm": example("probe")}
    job = server.submit({}, {**files, "in.txt": b"a 2\nb 20\n"}, job_file={"steps": steps})
    sign_in(page, server, f"/jobs/{job}")
    expected = ["halve.*3 of 3 rounds.*loop:left 4.*succeeded", "stuck.*running", "last.*to come"]
    expect(rows(page, "Steps")).to_have_text([re.compile(it) for it in expected])
    rounds = ["round 3.*left 1.*s", "round 2.*left 1", "round 1.*left 2"]
    expect(rows(page, "Rounds")).to_have_text([re.compile(it) for it in rounds])

    page.get_by_text("loop:left 4").first.click()
    cancel(server, job)
    expect(rows(page, "Steps")).to_contain_text(["succeeded", "cancelled", "not run"])
    expect(page.get_by_text("MAP_INPUT_RECORDS 6")).to_be_visible()


def test_skipped_records_are_a_warning(page, server):
    job = finished(server, "skips", "a\n!fail\n!fail\n", skip_bad_records=5)
    sign_in(page, server, f"/jobs/{job}")
    expect(page.get_by_text("warning: 2 bad records were set aside")).to_be_visible()


def test_a_failure_starts_with_its_exception_and_has_the_whole_record(page, server):
    server.kill()
    server.configure("python = true\n[tenants.ana]")
    server.share_compiled_python().start()
    record = "x" * 277 + " rotten"
    files = {"job.py": TRACEBACK.encode(), "in.txt": f"good\n{record}\n".encode()}
    job = server.wait(server.submit({"mapper": "job.py", "input": "in.txt"}, files))["id"]
    page.set_viewport_size({"width": 360, "height": 640})
    sign_in(page, server, f"/jobs/{job}")
    details = page.get_by_role("region", name="Failure").locator("dd")
    expected = ["^ValueError: .*'pear'$", "^2$", f"^{record}$", "--skip-bad-records", "in deep"]
    expect(details).to_have_text([re.compile(it) for it in expected])
    expect(details.first).to_be_in_viewport(ratio=1)


def ask_to_cancel(page, server):
    job = endless(server)
    sign_in(page, server, f"/jobs/{job}")
    expect(page.get_by_text("still here")).to_be_visible()
    button(page, "Cancel").click()
    return page.get_by_role("status", name="Cancellation")


def test_a_cancellation_waits_for_a_server_that_is_down(page, server):
    said = ask_to_cancel(page, server)
    server.kill()
    button(page, "Cancel the job").click()
    expect(said).to_contain_text("the job may still run")
    server.start()
    expect(said).to_have_text("The job was cancelled.")
    expect(page.locator(".notice:visible")).to_have_count(1)


def test_a_server_that_hangs_is_said_to(page, server):
    # This spares the test most of the page's patience.
    page.add_init_script(
        "const real = AbortSignal.timeout; AbortSignal.timeout = (ms) => real(window.brief ?? ms)"
    )
    said = ask_to_cancel(page, server)
    server.process.send_signal(signal.SIGSTOP)
    try:
        page.evaluate("window.brief = 100")
        button(page, "Cancel the job").click()
        expect(said).to_contain_text("has not answered")
        page.evaluate("delete window.brief")
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(state(page)).to_have_text("cancelled")


def test_a_cancellation_that_comes_too_late_says_so(page, server):
    first, job = endless(server), submit(server, "quick", "a\n", guest=None)
    sign_in(page, server, f"/jobs/{job}")
    button(page, "Cancel").click()
    cancel(server, first)
    server.wait(job)
    button(page, "Cancel the job").click()
    expect(page.get_by_text("The job succeeded before it could be cancelled.")).to_be_visible()
