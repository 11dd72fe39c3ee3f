"""What keeps text from becoming code in a browser. tests/pages has the pages themselves."""

import re

from service.contract import OPERATIONS
from service.site import QUICK

MARKUP = "<script>alert(1)</script>"


def sign_in(site):
    answer = site.request("POST", "/v1/session", status=200)
    cookie, *attributes = answer.headers["Set-Cookie"].split("; ")
    return {"Cookie": cookie}, answer.json, attributes


def test_every_answer_has_a_strict_content_policy(site):
    job = site.finished()
    paths = ["/", "/pages/main.js", "/pages/icon.svg", "/absent", "/v1/jobs", "/v1/queue"]
    paths += [f"/v1/jobs/{job}/{it}" for it in ["events", "files/part-r-00000", "report"]]
    for path in paths:
        headers = site.request("GET", path, headers={"Origin": "http://other.invalid"}).headers
        policy = dict(it.split(" ", 1) for it in headers["Content-Security-Policy"].split("; "))
        assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
        assert set(policy.values()) <= {"'none'", "'self'", "'script'"}
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "Access-Control-Allow-Origin" not in headers


def test_results_and_reports_are_attachments_with_guests_text_escaped(site):
    job = site.wait(site.submit_probe(act="say", arg=MARKUP))["id"]
    answer = site.request("GET", f"/v1/jobs/{job}/files/part-r-00000")
    assert MARKUP.encode() in answer.body
    assert answer.headers["Content-Type"] == "application/octet-stream"
    assert answer.headers["Content-Disposition"].startswith("attachment;")
    job = site.wait(site.submit_probe(act="count", arg=MARKUP))["id"]
    answer = site.request("GET", f"/v1/jobs/{job}/report?format=html")
    assert b"alert(1)" in answer.body and MARKUP.encode() not in answer.body
    assert answer.headers["Content-Disposition"].startswith("attachment;")


def test_a_cookie_alone_gives_nothing(site):
    job, _ = site.held_job()
    (cookie, session, attributes), (_, other, _) = sign_in(site), sign_in(site)
    assert {"HttpOnly", "SameSite=Strict"} <= set(attributes)
    before = site.get("/v1/audit", "operator")
    secret = cookie["Cookie"].partition("=")[2]
    wrong = ["", other["csrf"], session["link_key"], secret[-64:]]
    for method, route in sorted(OPERATIONS - {("GET", "/healthz"), ("GET", "/v1/openapi.json")}):
        path, body = re.sub(r"\{\w+\}", job, route), None if method == "GET" else {"flags": QUICK}
        for more in [{}, *({"X-CSRF-Token": value} for value in wrong)]:
            site.request(method, path, body, None, {**cookie, **more}, 403)
    assert site.get("/v1/audit", "operator") == before

    csrf = {"X-CSRF-Token": session["csrf"]}
    site.request("GET", "/v1/session", who=None, headers=csrf, status=401)
    page = cookie | csrf
    assert site.request("GET", "/v1/session", who=None, headers=page).json["csrf"] is None
    site.request("POST", f"/v1/jobs/{job}/cancel", who=None, headers=page, status=200)
    assert site.wait(job)["state"] == "cancelled"
    site.request("POST", "/v1/session", who=None, headers=page, status=403)
    site.request("DELETE", "/v1/session", who=None, headers=page, status=204)
    site.request("GET", "/v1/jobs", who=None, headers=cookie, status=401)


def test_a_links_key_needs_the_cookie_and_only_downloads(site):
    job = f"/v1/jobs/{site.finished()}"
    (cookie, session, _), (_, other, _) = sign_in(site), sign_in(site)
    query = f"?link_key={session['link_key']}"
    paths = [f"{job}/{it}" for it in ["events", "report", "archive", "files/part-r-00000"]]
    for path in [*paths, "/v1/datasets/logs/archive", "/v1/datasets/logs/files/2025-12.txt"]:
        site.request("GET", path + query, None, None, cookie, 200)
        site.request("GET", path + query, None, None, {}, 401)
        site.request("GET", f"{path}?link_key={other['link_key']}", None, None, cookie, 403)
    for method, path in [("GET", "/v1/session"), ("GET", job), ("DELETE", f"{job}/files")]:
        site.request(method, path + query, None, None, cookie, 403)


def test_the_cookie_is_secure_where_there_is_tls(serve):
    assert "Secure" in sign_in(serve(top="behind-tls-proxy = true"))[2]
