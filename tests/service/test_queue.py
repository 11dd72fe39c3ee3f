"""The queue is fair between tenants, and admits jobs by their cores and memory."""

import pytest
from server import wait_until
from service.site import QUICK

BOS = {"input": "dataset://private"}


def test_a_flood_does_not_keep_another_tenant_waiting(serve):
    site = serve(cores=1, ana="max-running = 4")
    _, gate = site.held_job()
    flood = [site.submit(QUICK) for _ in range(10)]
    late = site.submit(BOS, who="bo")
    gate.open()
    starts = [site.wait(it, "operator")["started"] for it in [late, *flood]]
    assert starts == sorted(starts)


def test_a_tenant_runs_no_more_than_its_max_running(serve):
    site = serve(cores=4, top="[limits]\nthreads = 1\nmax-memory = '1G'", ana="max-running = 2")
    (_, gate), _ = site.held_job(), site.held_job()
    third = site.submit(QUICK)
    site.finished(BOS, who="bo")
    assert site.job(third)["state"] == "queued"
    gate.open()
    assert site.wait(third)["state"] == "succeeded"


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ({"threads": 1, "max-memory": "1G"}, {"threads": 3, "max-memory": "1G"}),
        ({"threads": 1, "max-memory": "1G"}, {"threads": 1, "max-memory": "3500M"}),
    ],
)
def test_a_job_waits_until_it_fits_and_is_not_passed(serve, small, large):
    site = serve(cores=3, top="[limits]\nthreads = 3\nmax-memory = '4G'", ana="max-running = 9")
    held, gate = site.held_job(**small)
    site.finished({**BOS, **small}, who="bo")
    wait_until(lambda: site.get("/v1/queue", "operator")["used_cores"] == 1)
    waiting = site.submit({**BOS, **large}, who="bo")
    behind = site.submit({**QUICK, **small})
    gate.open()
    jobs = [site.wait(it, "operator") for it in [held, waiting]]
    assert jobs[0]["ended"] <= jobs[1]["started"]
    assert site.wait(behind)["started"] >= jobs[0]["ended"]
