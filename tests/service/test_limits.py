"""Ceilings, quotas, rates and the sizes of requests."""

import socket
from contextlib import ExitStack

from e2e.checks import source
from guests.probes import probe
from server import wait_until
from service.site import NEWS, QUICK, words


def begin(site, stack, text=""):
    """A connection that has sent `text`, and then says no more."""
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", site.port), 60))
    connection.sendall(text.encode())
    return connection


def head(site, line, length=0):
    token = f"Authorization: Bearer {site.token('ana')}"
    return f"{line} HTTP/1.1\r\nHost: a\r\n{token}\r\nContent-Length: {length}\r\n\r\n"


def test_every_limit_has_a_ceiling_that_is_named_when_it_is_passed(site):
    ceilings = site.get("/v1/session")["limits"]
    kinds = {it["name"]: it["value"] for it in site.get("/v1/flags")["items"]}
    limits = {it for it in kinds if it.startswith("max-") or it.endswith(("timeout", "-memory"))}
    assert limits - set(ceilings) == {"max-split-size", "max-output", "max-rounds"}
    for name, most in ceilings.items():
        over = f"{most} 1s" if kinds[name] == "TIME" else most.replace(most[0], most[0] + "0", 1)
        assert f"--{name}" in site.refusal({**QUICK, name: over})["message"]
        site.refusal({**QUICK, name: [over, most]})
        in_step = {"steps": [{"settings": [{"name": name, "value": over}]}]}
        assert name in site.refusal(QUICK, job_file=in_step)["message"]
    site.finished({**QUICK, **ceilings})


def test_a_job_that_names_no_limit_gets_its_tenants_ceiling(mrhost, serve):
    shared = "[limits]\ntask-timeout = '300ms'\nmax-disk = '1M'\ntimeout = '2h'"
    site = serve(top=shared, ana="limits = { max-disk = '2M', timeout = '10m' }")
    stderr = site.cli("submit", *words(QUICK), "--timeout", "11m", code=2).stderr
    assert "--timeout" in stderr and "10m" in stderr
    site.cli("submit", "--input", "dataset://private", "--timeout", "11m", who="bo")
    for act, who, flags, *named in [
        ("spin", "ana", [], "--task-timeout", "300ms"),
        ("spin", "ana", ["--task-timeout", "100ms"], "--task-timeout", "100ms"),
        ("flood-output", "ana", ["--output", "out"], "--max-disk", "2M"),
        ("flood-output", "bo", [], "--max-disk", "1M"),
    ]:
        job = [*probe(act=act), *source(mrhost), "--reducers", 0, *flags]
        stderr = site.cli("submit", *job, who=who, code=1).stderr
        assert all(it in stderr for it in named), stderr


def test_a_full_queue_refuses_only_its_own_tenant(serve):
    site = serve(ana="max-queued = 2")
    _, gate = site.held_job()
    queued = [site.submit(QUICK) for _ in range(2)]
    assert site.refusal(QUICK, 429)["code"] == "quota"
    assert "max-queued" in site.cli("submit", *words(QUICK), code=1).stderr
    site.finished({"input": "dataset://private"}, who="bo")
    gate.open()
    assert [site.wait(it)["state"] for it in queued] == ["succeeded"] * 2
    site.finished()


def test_a_rate_slows_its_own_tenant_and_the_client_waits_it_out(serve):
    site = serve(ana="max-rate = 2")
    refused = wait_until(lambda: (it := site.request("GET", "/v1/jobs")).status == 429 and it)
    assert "max-rate" in refused.json["error"]["message"] and refused.headers["Retry-After"]
    assert site.jobs(who="bo") == []
    assert site.cli("submit", *words(QUICK)).stdout == NEWS


def test_a_submission_has_a_size(site):
    site.request("POST", "/v1/jobs", b" " * (2 << 20) + b"{}", status=413)
    many = [{"path": f"{it}"} for it in range(10_001)]
    for flags, more, named in [
        ({"define": [f"a{it}=1" for it in range(4001)]}, {}, "4000 settings"),
        ({"define": "a=" + "x" * (256 << 10)}, {}, "bytes of settings"),
        ({"input": "dataset://logs/" + "a/" * 1024}, {}, "bytes in a path"),
        ({"include": ["*"] * 101}, {}, "100 globs"),
        ({"input": [f"job://{it}" for it in range(301)]}, {}, "300 jobs"),
        ({}, {"job_file": {"steps": [{}] * 300}}, "300 steps"),
        ({}, {"files": many}, "10000 files"),
        ({}, {"name": "x" * 201}, "200 characters"),
    ]:
        assert named in site.refusal({**QUICK, **flags}, **more)["message"]
    site.request("POST", "/v1/jobs", {"flags": QUICK}, "ana", {"Idempotency-Key": "k" * 101}, 400)


def test_an_upload_is_refused_by_its_length_before_its_bytes(mrhost, serve):
    site = serve(ana="max-upload = '1M'")
    put = f"PUT /v1/uploads/{'0' * 64}"
    with ExitStack() as stack:
        assert b" 413 " in begin(site, stack, head(site, put, 1 << 40)).recv(100)
        chunked = head(site, put).replace("Content-Length: 0", "Transfer-Encoding: chunked")
        assert b" 411 " in begin(site, stack, chunked).recv(100)
    mrhost.write("big.txt", bytes(20 << 20))
    stderr = site.cli("submit", "--input", "big.txt", code=1).stderr
    assert "big.txt" in stderr and "max-upload" in stderr
    site.upload({"fits": bytes(1 << 20)})


def test_slow_requests_use_up_only_their_own_tenants_share(serve):
    site = serve(ana="max-connections = 20")
    job, _ = site.held_job()

    def wait_for_requests(count):
        wait_until(lambda: site.metrics("operator")['requests_total{tenant="ana"}'] >= count)

    with ExitStack() as stack:
        for number in range(16):
            begin(site, stack, head(site, f"PUT /v1/uploads/{number:064}", 100))
        wait_until(lambda: len(list((site.state / "temporary").iterdir())) == 16)
        refused = site.request("PUT", f"/v1/uploads/{'f' * 64}", b"", status=429)
        assert "16 uploads" in refused.json["error"]["message"]
        for line in ["POST /v1/jobs", f"GET /v1/jobs/{job}/events"] * 3:
            begin(site, stack, head(site, line, 100 * line.startswith("POST")))
        wait_for_requests(1 + 16 + 1 + 6)
        refused = site.request("GET", "/v1/jobs", status=429)
        assert "max-connections" in refused.json["error"]["message"]
        assert site.cli("submit", "--input", "-", stdin=b"old news", who="bo").stdout == NEWS
    wait_until(lambda: not list((site.state / "temporary").iterdir()))
    wait_until(lambda: site.request("GET", "/v1/jobs").status == 200)


def test_silent_connections_cannot_use_up_the_servers_files(site):
    site.kill()
    site.options["wrapper"] = ["prlimit", "--nofile=256"]
    site.start()
    gate = site.gate()
    with ExitStack() as stack:
        watcher = begin(site, stack, head(site, f"GET /v1/jobs/{site.submit(gate.flags)}/events"))
        stream = stack.enter_context(watcher.makefile("rb"))
        assert b" 200 " in stream.readline()
        silent = [begin(site, stack, "GET / HTTP/1.1\r\nHo" * (it % 2)) for it in range(400)]
        assert silent[0].recv(1) == b""
        site.finished({"input": "dataset://private"}, who="bo")
        gate.open()
        assert any(b'"state":"succeeded"' in it for it in stream)
