"""Signing in and out, and the states that every page has."""

import pytest
from pages.steps import button, finished, link, rows, sign_in, state
from playwright.sync_api import expect


@pytest.mark.also_in_firefox
def test_signing_in_and_out(page, server):
    job = finished(server, "words", "a\n", guest=None)
    page.goto(f"/#/jobs/{job}")
    expect(page.get_by_label("Token")).to_be_focused()
    for wrong, why in [("mrh_wrong", "unknown"), ("two wörds", "not a token")]:
        page.get_by_label("Token").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(why)

    sign_in(page, server, f"/jobs/{job}")
    expect(state(page)).to_have_text("succeeded")
    readable = page.evaluate("[document.cookie, Object.keys(localStorage), sessionStorage.length]")
    assert readable == ["", ["mrhost-csrf"], 0]
    assert server.token("ana") not in page.evaluate("Object.values(localStorage)")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("words")

    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_tabs_share_a_session(page, server):
    job = finished(server, "words", "a\n", guest=None)
    sign_in(page, server)
    tab = page.context.new_page()
    tab.goto(f"/#/jobs/{job}")
    expect(state(tab)).to_have_text("succeeded")
    button(page, "Sign out").click()
    expect(tab.get_by_label("Token")).to_be_visible()
    sign_in(page, server)
    with tab.expect_download() as download:
        link(tab, "Report").click()
    assert "MAP_INPUT_RECORDS" in download.value.path().read_text()


@pytest.mark.parametrize("is_asleep", [False, True])
def test_a_tab_takes_the_identity_that_another_signs_in_with(page, server, is_asleep):
    finished(server, "of ana", "a\n", guest=None)
    if is_asleep:
        page.add_init_script('addEventListener("storage", (it) => it.stopImmediatePropagation())')
    sign_in(page, server, "/datasets")
    tab = page.context.new_page()
    tab.goto("/")
    button(tab, "Sign out").click()
    sign_in(tab, server, who="bo")
    link(page, "Jobs").click()
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    expect(page.locator(".account span")).to_have_text("bo")


def test_a_refused_download_says_why(page, server):
    job = finished(server, "words", "a\n", guest=None)
    sign_in(page, server, f"/jobs/{job}?tab=tasks")
    expect(rows(page, "Tasks")).to_have_count(2)
    server.cli("jobs", "remove", job)
    link(page, "Report").click()
    expect(page.get_by_role("alert")).to_contain_text("has no report")
    server.mrhost("token", "revoke", server.token("ana"), "--config", server.config)
    link(page, "Report").click()
    expect(page.get_by_text("Your session has ended")).to_be_visible()


def test_the_cookie_alone_does_not_sign_in(page, server):
    sign_in(page, server)
    page.evaluate("localStorage.clear()")
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()
    assert [cookie["name"] for cookie in page.context.cookies()] == ["mrhost-session"]


def test_a_revoked_token_is_signed_out(page, server):
    sign_in(page, server)
    server.mrhost("token", "revoke", server.token("ana"), "--config", server.config)
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    expect(page.get_by_label("Token")).to_be_visible()


def test_what_is_empty_missing_or_forbidden_says_so(page, server):
    others = finished(server, "secret", "a\n", guest=None)
    sign_in(page, server, who="bo")
    sections = page.get_by_role("navigation").get_by_role("link")
    expect(sections).to_have_text(["Jobs", "Submit", "Datasets", "Usage"])
    for path, text in {
        "/jobs": "No jobs yet",
        "/jobs?state=failed": "No jobs match",
        f"/jobs/{others}": "There is no such job",
        "/datasets": "No datasets",
        "/datasets/logs": "you have no dataset logs",
        "/audit": "needs an operator's token",
        "/nowhere": "There is no such page",
        "/jobs/%ff": "There is no such page",
    }.items():
        page.goto(f"/#{path}")
        expect(page.get_by_role("main")).to_contain_text(text)


def test_a_list_loads_fails_and_is_tried_again(page, server):
    sign_in(page, server)
    held = []
    page.route("**/v1/datasets", lambda route: held.append(route))
    with page.expect_request("**/v1/datasets"):
        link(page, "Datasets").click()
    expect(page.get_by_role("status", name="Loading")).to_be_visible()
    expect(page.get_by_text("No datasets")).to_have_count(0)
    while not held:
        page.wait_for_timeout(10)
    held[0].fulfill(status=502, body="<h1>Bad Gateway</h1>")
    expect(page.get_by_role("alert")).to_contain_text("502")
    page.unroute("**/v1/datasets")

    server.kill()
    button(page, "Try again").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    server.start()
    button(page, "Try again").click()
    expect(rows(page, "Datasets")).to_have_count(2)
    expect(page.get_by_role("alert")).to_have_count(0)
