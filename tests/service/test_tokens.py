"""`mrhost token`, and what a token is good for."""

import json

from server import wait_until
from service.site import QUICK, config


def token_command(site, *args, **options):
    return site.mrhost("token", *args, "--config", site.config, **options)


def status(site, token):
    headers = {"Authorization": f"Bearer {token}"}
    return site.request("GET", "/v1/jobs", who=None, headers=headers).status


def test_a_token_is_printed_once_and_stored_hashed(site):
    token = site.token("ana")
    site.finished()
    _, name, secret = token.split("_")
    (row,) = json.loads(token_command(site, "list", "--json").stdout)
    assert (row["id"], row["tenant"], row["operator"], row["expires"]) == (name, "ana", False, None)
    session = site.request("POST", "/v1/session").headers["Set-Cookie"].split(";")[0].split("=")[1]
    kept = [it.read_bytes() for it in site.folder.rglob("*") if it.is_file()]
    kept.append(token_command(site, "list").stdout)
    assert any(name.encode() in it for it in kept)
    assert not any(secret.encode() in it or session.encode() in it for it in kept)
    assert status(site, token[:-1]) == status(site, name) == status(site, session) == 401


def test_a_token_expires(site):
    lasting, brief = (site.new_token("ana", "--expires", it) for it in ["1h", "300ms"])
    wait_until(lambda: status(site, brief) == 401)
    assert status(site, lasting) == 200
    assert "--expires" in token_command(site, "create", "ana", "--expires", "x", code=2).stderr


def test_revoking_ends_a_tokens_requests_sessions_and_streams(site):
    job, _ = site.held_job()
    other, token = site.new_token("ana"), site.token("ana")
    cookie = {"Cookie": site.request("POST", "/v1/session").headers["Set-Cookie"].split(";")[0]}
    with site.start_cli("jobs", "wait", job) as watching:
        wait_until(lambda: site.metrics("operator")['requests_total{tenant="ana"}'] >= 3)
        token_command(site, "revoke", token.split("_")[1])
        assert b"revoked" in watching.communicate(timeout=60)[1]
    assert (status(site, token), status(site, other)) == (401, 200)
    site.request("GET", "/v1/jobs", who=None, headers=cookie, status=401)
    token_command(site, "revoke", other)
    assert status(site, other) == 401
    assert len(site.audited("revoke-token")) == 2
    assert "no such token" in token_command(site, "revoke", "0000", code=1).stderr


def test_a_token_needs_its_tenant(site):
    assert "[tenants.cy]" in token_command(site, "create", "cy", code=2).stderr
    token = site.token("bo")
    site.kill()
    site.configure(config().replace("tenants.bo", "tenants.cy"))
    site.start()
    assert status(site, token) == 401


def test_an_operator_sees_every_tenant_and_submits_for_none(site):
    anas, bos = site.finished(), site.held_job("bo")[0]
    assert site.jobs(who="operator") == [bos, anas]
    assert site.jobs("tenant=ana", "operator") == [anas]
    assert site.result(anas, "operator") == site.result(anas)
    tenants = site.get("/v1/queue", "operator")["tenants"]
    assert [(it["name"], it["running"]) for it in tenants][1:] == [("bo", 1)]
    site.cli("jobs", "cancel", bos, who="operator")
    assert site.wait(bos, "bo")["state"] == "cancelled"
    site.refusal(QUICK, 403, "operator")
    for path in ["/v1/queue", "/v1/audit"]:
        site.request("GET", path, status=403)
