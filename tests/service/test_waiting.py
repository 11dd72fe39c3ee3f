"""A queued job says why it waits, and where in line."""

import json

import pytest
from server import wait_until
from service.site import QUICK

BOS = {"input": "dataset://private"}
LIMITS = "[limits]\nthreads = 3\nmax-memory = '4G'"
SMALL = {"threads": 1, "max-memory": "1G"}


def why(site, job):
    waiting = site.job(job)["waiting"]
    return waiting and (waiting["place"], waiting["cause"])


def test_jobs_behind_max_running_know_their_places(site):
    running, gate = site.held_job()
    first, second = site.submit(QUICK), site.submit(QUICK)
    expected = [None, (1, "max-running"), (2, "max-running")]
    assert [why(site, it) for it in [running, first, second]] == expected
    listed = site.get("/v1/jobs?state=queued")["items"]
    assert site.get("/v1/queue", "operator")["waiting"] == listed[::-1]
    assert [it["waiting"]["place"] for it in listed] == [2, 1]
    shown = " ".join(site.cli("jobs", "show", second).stdout.decode().split())
    assert "place in line 2" in shown and "max-running is 1" in shown

    site.cli("jobs", "cancel", first)
    stream = site.request("GET", f"/v1/jobs/{second}/events?follow=false").body
    event = json.loads(stream.partition(b"data: ")[2])
    assert (event["type"], event["place"], event["cause"]) == ("waiting", 1, "max-running")
    gate.open()
    assert site.wait(second)["waiting"] is None


@pytest.mark.parametrize(
    ("more", "cause", "words"),
    [
        ({"threads": 3}, "cores", "needs 3 (--threads), and the server has 2 free"),
        ({"max-memory": "3584M"}, "memory", "needs 3.5G (--max-memory), and the server has 3G"),
    ],
)
def test_a_job_that_does_not_fit_and_one_behind_it(serve, more, cause, words):
    site = serve(cores=3, top=LIMITS, ana="max-running = 9")
    site.held_job(**SMALL)
    large = site.submit({**BOS, **SMALL, **more}, who="bo")
    behind = site.submit({**QUICK, **SMALL})
    assert [why(site, large), why(site, behind)] == [(1, cause), (1, "larger-job")]
    assert words in site.job(large)["waiting"]["message"]


def test_a_server_that_stops_says_so(site):
    site.held_job()
    job = site.submit(QUICK)
    site.process.terminate()
    wait_until(lambda: why(site, job) == (1, "stopping"))
