"""What takes a tenant's room, how it is freed, and what its attempts cost."""

import hashlib
import json
import os
import signal

import pytest
from server import wait_until
from service.site import children

K = 1024


def usage(site, who="ana"):
    return site.get("/v1/usage", who)["items"][0]


def test_usage_says_what_takes_the_room_and_frees_it(serve):
    site = serve(ana="max-stored = '1M'")
    site.finished({"input": "dataset://logs", "incremental": "x"})
    site.upload({"idle": b"a" * 700 * K})
    site.upload({"other": b"a"}, "bo")
    _, gate = site.held_job()
    queued = site.submit({"input": "needed"}, {"needed": b"b\n"})
    before = usage(site)
    assert (before["upload_bytes"], before["idle_upload_bytes"]) == (704 * K, 700 * K)
    assert before["result_bytes"] == before["stored_bytes"] - 704 * K > 0
    assert before["incremental_bytes"] > 0

    more = b"c" * 400 * K
    path = f"/v1/uploads/{hashlib.sha256(more).hexdigest()}"
    refusal = site.request("PUT", path, more, status=429).json["error"]
    assert "needs 400K" in refusal["message"] and "uploads 704K" in refusal["message"]
    assert "mrhost usage --free, frees 700K" in refusal["help"]
    for name in ["ana", "../ana"]:
        site.request("POST", f"/v1/usage/free?tenant={name}", who="bo", status=404)
    (after,) = json.loads(site.cli("usage", "--free", "--json").stdout)
    assert (after["upload_bytes"], after["incremental_bytes"]) == (4 * K, 0)
    site.request("PUT", path, more, status=200)
    gate.open()
    assert site.wait(queued)["state"] == "succeeded"

    assert usage(site, "bo")["upload_bytes"] == 4 * K
    assert "--tenant" in site.cli("usage", "--free", who="operator", code=2).stderr
    site.cli("usage", "--free", "--tenant", "bo", who="operator")
    assert usage(site, "bo")["upload_bytes"] == 0
    freed = [(it["tenant"], it["actor"]) for it in site.audited("free")]
    assert freed == [("bo", "an operator"), ("ana", "ana")]


def test_the_uploads_of_a_removed_job_give_way_at_once(serve):
    site = serve(ana="max-stored = '1M'")
    job = site.finished({"input": "a", "output-format": "null"}, {"a": b"a" * 700 * K})
    site.cli("jobs", "remove", job)
    site.upload({"b": b"b" * 700 * K})


def stop(site):
    site.__exit__()


def kill_everything(site):
    """As a power loss would, this leaves no process to report what it has used."""
    (process,) = children(site.process.pid)
    site.process.send_signal(signal.SIGSTOP)
    os.killpg(process, signal.SIGKILL)
    site.kill()


@pytest.mark.parametrize("interrupt", [stop, lambda site: site.kill(), kill_everything])
def test_an_attempt_that_a_restart_interrupts_counts(site, interrupt):
    job = site.submit_probe(act="spin")
    note = site.state / "jobs" / job / "work/usage-1.json"
    wait_until(lambda: note.exists() and json.loads(note.read_text())["cpu_seconds"] > 0.3)
    interrupt(site)
    site.start()
    first = usage(site)
    assert first["cpu_seconds"] == site.job(job)["cpu_seconds"] > 0.3
    assert first["jobs"] == 0
    wait_until(note.exists)
    site.cli("jobs", "cancel", job)
    assert site.wait(job)["cpu_seconds"] == usage(site)["cpu_seconds"] > first["cpu_seconds"]
    assert usage(site)["jobs"] == 1
