"""Hostile text, a phone's width and the keyboard."""

import re

import pytest
from pages.steps import button, endless, finished, link, open_tab, rows, sign_in, state
from playwright.sync_api import expect

MARKUP = "\"'><img src=x onerror=alert(1) class=planted>"
LONG = "w" * 150


@pytest.mark.also_in_firefox
def test_hostile_text_stays_text(page, server):
    server.mrhost.write(f"server/logs/{MARKUP}", "a\n")
    lines = f"{MARKUP}\nleft\u202eright\n!print\n!count\n"
    good = finished(server, MARKUP, lines, define=f"arg={MARKUP}")
    bad = finished(server, "bad", f"{MARKUP}\n", define="act=fail")
    server.tokens["both"] = server.new_token("ana", "--operator")
    sign_in(page, server, who="both")

    def shows(place, text=MARKUP):
        expect(place).to_contain_text(text)
        expect(page.locator(".planted")).to_have_count(0)

    page.goto(f"/#/jobs/{good}")
    shows(page.get_by_role("heading", level=1))
    for tab in ["Counters", "Log", "Flags", "Result"]:
        shows(open_tab(page, tab))
    shows(page.get_by_role("tabpanel"), r"left\u{202e}right")
    page.goto(f"/#/jobs/{bad}")
    shows(page.get_by_role("region", name="Failure"))
    for path, table in [("jobs", "Jobs"), ("datasets/logs", "Files"), ("audit", "Audit log")]:
        page.goto(f"/#/{path}")
        shows(page.get_by_role("table", name=table))
    page.goto(f"/#/submit?input={MARKUP}")
    shows(page.locator("form"))
    button(page, "Submit job").click()
    shows(page.get_by_role("alert"))


def test_every_page_fits_a_phone(page, server):
    server.mrhost.write(f"server/logs/{LONG}", "a\n")
    good = finished(server, LONG, f"{LONG}\n!print\n!count\n", define=f"arg={LONG[:100]}")
    bad = finished(server, "bad", f"{LONG}\n", define="act=panic")
    server.tokens["both"] = server.new_token("ana", "--operator")
    page.set_viewport_size({"width": 360, "height": 640})
    sign_in(page, server, "/usage", who="both")
    # A card cuts off what is too wide for it, so the page's own width would not show that.
    too_wide = """[...document.querySelectorAll("html, nav, .card, .scroll")]
        .filter((it) => it.scrollWidth > it.clientWidth + 1 && !it.closest(".preview"))
        .map((it) => it.innerText.slice(0, 80))"""
    tabs = ["result", "tasks", "counters", "log", "flags"]
    paths = ["jobs", f"jobs/{bad}", *(f"jobs/{good}?tab={tab}" for tab in tabs)]
    paths += [f"submit?edit={good}", f"datasets/logs?path={LONG}"]
    for path in [*paths, "submit", "datasets", "datasets/logs", "queue", "usage", "audit"]:
        # So that what follows waits for the new page.
        page.locator("main").evaluate("it => it.remove()")
        page.goto(f"/#/{path}")
        expect(page.locator("main .card").first).to_be_visible()
        expect(page.get_by_role("status", name="Loading")).to_have_count(0)
        assert page.evaluate(too_wide) == [], path


def test_the_keyboard_alone_finds_reads_and_cancels_a_job(page, server):
    finished(server, "other", "a\n", guest=None)
    endless(server)
    sign_in(page, server)
    keys = page.keyboard

    def tab_to(target, key="Tab"):
        for _ in range(10):
            keys.press(key)
            if target.evaluate("it => it === document.activeElement"):
                return
        raise AssertionError(f"{key} does not reach {target}")

    expect(rows(page, "Jobs")).to_have_count(2)
    keys.type("/endl")
    expect(rows(page, "Jobs")).to_have_count(1)
    tab_to(link(page, "endless"))
    keys.press("Enter")
    expect(page.get_by_role("heading", name="endless")).to_be_focused()
    expect(state(page)).to_have_text("running")

    tab_to(page.get_by_role("tab", name="Tasks"))
    keys.press("ArrowRight")
    keys.press("ArrowRight")
    expect(page.get_by_role("tabpanel")).to_contain_text("printed hello")
    expect(page).to_have_url(re.compile("tab=log"))

    tab_to(button(page, "Cancel"), "Shift+Tab")
    keys.press("Enter")
    expect(button(page, "Keep it")).to_be_focused()
    keys.press("Escape")
    expect(button(page, "Cancel")).to_be_focused()
    keys.press("Enter")
    tab_to(button(page, "Cancel the job"))
    keys.press("Enter")
    expect(state(page)).to_have_text("cancelled")
    expect(page.get_by_role("heading", name="endless")).to_be_focused()
