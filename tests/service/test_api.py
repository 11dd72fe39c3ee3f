"""The routes as the OpenAPI document has them. `Site` holds each answer to its schema."""

import hashlib
import re

from service.contract import DOCUMENT, OPERATIONS, check_schema
from service.site import NEWS, QUICK
from support import ROOT

PUBLIC = {("GET", "/healthz"), ("GET", "/v1/openapi.json")}


def filled(route):
    return re.sub(r"\{\w+\}", "x", route)


def test_the_document_has_every_route_of_the_router():
    router = (ROOT / "host/crates/server/src/http/mod.rs").read_text()
    routes = {it.replace("*", "") for it in re.findall(r'\.route\(\s*"([^"]+)"', router)}
    assert {it for it in routes if not re.match("/$|/pages/", it)} == set(DOCUMENT["paths"])


def test_every_operation_answers_as_documented(site):
    job = site.submit_probe(act="print")
    kinds = {it["type"] for it in site.events(job)}
    assert kinds >= {"start", "phase", "log", "tasks", "end"}
    assert site.get("/v1/openapi.json", None) == DOCUMENT
    assert site.request("GET", "/healthz", who=None).body == b"ok\n"
    (file,) = site.upload({"a": b"abc"})
    assert site.get(f"/v1/uploads/{file['sha256']}")["bytes"] == 3
    table = {"steps": [{"name": "a", "settings": [{"name": "reducers", "value": "2"}]}]}
    submission = {"name": "n", "flags": {"input": ["a"]}, "job_file": table, "files": [file]}
    check_schema(submission, "Submission")
    second = site.request("POST", "/v1/jobs", submission, status=201).json["id"]
    assert site.wait(second)["state"] == "succeeded"
    again = site.request("POST", f"/v1/jobs/{job}/rerun", status=201).json["id"]
    assert site.wait(again)["flags"] == site.job(job)["flags"]
    assert site.result(again) == site.result(job) == b"a\nb\n"
    for path in ["/metrics", "/v1/session", "/v1/flags", "/v1/jobs", "/v1/usage", "/v1/queue"]:
        site.request("GET", path, who="operator")
    for path in ["/v1/audit", "/v1/datasets", "/v1/datasets/logs/files"]:
        site.request("GET", path, who="operator")
    for method, rest in [("GET", "report"), ("GET", "files"), ("POST", "cancel")]:
        site.request(method, f"/v1/jobs/{job}/{rest}")
    for rest in ["archive", "preview", "submission"]:
        site.request("GET", f"/v1/jobs/{job}/{rest}")
    for rest in ["archive", "preview", "files/2025-12.txt"]:
        site.request("GET", f"/v1/datasets/logs/{rest}")
    assert site.request("DELETE", f"/v1/jobs/{job}/files").json["removed"]
    site.request("POST", "/v1/usage/free")
    site.request("POST", "/v1/session")
    site.request("DELETE", "/v1/session")
    assert site.succeeded == OPERATIONS


def test_a_proxys_login_is_no_token_and_is_not_challenged(site):
    login = {"Authorization": f"Basic {site.token('ana')}"}
    answer = site.request("GET", "/v1/jobs", who=None, headers=login, status=403)
    assert answer.json["error"]["code"] == "unauthorized"
    assert "WWW-Authenticate" not in answer.headers
    both = {**login, "X-Mrhost-Token": site.token("ana")}
    site.request("GET", "/v1/jobs", who=None, headers=both, status=200)


def test_every_other_request_is_refused_in_the_one_form(site):
    for method, route in sorted(OPERATIONS - PUBLIC):
        for value in [None, "Bearer mrh_0000_wrong", f"Token {site.token('ana')}", "Bearer"]:
            headers = {"Authorization": value} if value else {}
            answer = site.request(method, filled(route), who=None, headers=headers, status=401)
            assert answer.headers["WWW-Authenticate"] == "Bearer"
    for route in DOCUMENT["paths"]:
        for method in ["GET", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"]:
            if (method, route) not in OPERATIONS:
                assert site.request(method, filled(route), status=405).headers["Allow"]
    for path in ["/v1", "/v2/jobs", "/v1/jobs/absent", "/pages/absent", "/pages/..%2f..%2fmod.rs"]:
        site.request("GET", path, status=404)
    for query in ["limit=0", "limit=1001", "limit=-1", "state=done", "since=today"]:
        answer = site.request("GET", f"/v1/jobs?{query}", status=400)
        assert query.partition("=")[0] in answer.json["error"]["message"]
    site.request("GET", "/v1/jobs/%ff", status=400)
    for body in [b"", b"[]", b"\xff", b'{"flags": {}, "tenant": "bo"}', b'{"flags":' + b"[" * 9999]:
        site.request("POST", "/v1/jobs", body, status=400)
    for value in [None, {"a": "b"}, [["a"]]]:
        assert "input" in site.refusal({"input": value})["message"]
    assert site.jobs() == []


def test_lists_come_in_pages_that_miss_and_repeat_nothing(site):
    def pages(path, key, who="ana"):
        found, after = [], ""
        while True:
            page = site.get(f"{path}?limit=2{after}", who)
            assert 1 <= len(page["items"]) <= 2
            found += [it[key] for it in page["items"]]
            if page["next"] is None:
                return found
            after = f"&after={page['next']}"

    jobs = [site.finished({**QUICK, "reducers": 4}) for _ in range(4)]
    assert pages("/v1/jobs", "id") == jobs[::-1]
    names = ["_SUCCESS", *(f"part-r-0000{it}" for it in range(4))]
    assert pages(f"/v1/jobs/{jobs[0]}/files", "name") == names
    assert pages("/v1/datasets", "name") == ["gates", "logs", "reports"]
    assert pages("/v1/datasets/logs/files", "bytes") == [9, 9, 10]
    assert pages("/v1/audit", "id", "operator") == list(range(10, 0, -1))


def test_a_stream_goes_on_from_any_event(site):
    path = f"/v1/jobs/{site.wait(site.submit_probe(act='print'))['id']}/events"
    whole = site.request("GET", path).body
    marks = list(re.finditer(rb"id: (\d+)\ndata: .*\n\n", whole))
    assert len(marks) > 3
    for mark in marks:
        rest = site.request("GET", path, headers={"Last-Event-ID": mark[1]}).body
        assert rest.partition(b"\n\n")[2] == whole[mark.end() :]
    site.request("GET", path, headers={"Last-Event-ID": "x"}, status=400)
    running, _ = site.held_job()
    so_far = site.request("GET", f"/v1/jobs/{running}/events?follow=false").body
    assert b'"start"' in so_far and b'"end"' not in so_far


def test_a_download_takes_a_range(site):
    path = f"/v1/jobs/{site.finished()}/files/part-r-00000"
    for wanted, status, body in [("2-4", 206, NEWS[2:5]), ("2-", 206, NEWS[2:]), ("x", 200, NEWS)]:
        headers = {"Range": f"bytes={wanted}"}
        assert site.request("GET", path, headers=headers, status=status).body == body
    site.request("GET", path, headers={"Range": "bytes=99-"}, status=416)


def test_an_upload_must_have_its_hash(site):
    sha256 = hashlib.sha256(b"right").hexdigest()
    site.request("PUT", f"/v1/uploads/{sha256}", b"wrong", status=400)
    site.request("PUT", "/v1/uploads/..%2fserver.db", b"right", status=400)
    site.request("GET", f"/v1/uploads/{sha256}", status=404)
    refusal = site.refusal({"input": "a"}, 409, files=[{"path": "a", "sha256": sha256}])
    assert (refusal["code"], refusal["missing"]) == ("missing-uploads", [sha256])


def test_metrics_count_jobs_and_show_a_tenant_only_its_own(site):
    site.finished()
    site.wait(site.submit({"input": "dataset://logs/absent"}))
    site.held_job()
    site.submit(QUICK)
    site.request("GET", "/v1/jobs", who=None)
    own, whole = site.metrics("ana"), site.metrics("operator")
    names = ["jobs_ended_total", "jobs_failed_total", "jobs_running", "jobs_queued"]
    assert [own[f'{it}{{tenant="ana"}}'] for it in names] == [2, 1, 1, 1]
    assert all(it.endswith('{tenant="ana"}') for it in own)
    assert all(it.endswith('{tenant="bo"}') for it in site.metrics("bo"))
    assert (whole["used_cores"], whole["unauthorized_total"]) == (1, 1)
    assert whole['jobs_ended_total{tenant="bo"}'] == 0
    text = site.request("GET", "/metrics").body.decode()
    typed = re.findall(r"(?m)^# TYPE mrhost_(\w+) (?:counter|gauge)$", text)
    assert typed == [it.partition("{")[0] for it in own]
