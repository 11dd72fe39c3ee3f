"""Five tenants' jobs, some misbehaving, on a server that is killed at random moments."""

import http.client
import os
import random
import signal
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass

import pytest
from server import wait_until
from service.site import Site, children
from support import example

TENANTS = [f"t{it}" for it in range(5)]
CONFIG = """\
cores = 3
memory = "6G"
[datasets]
reports = { path = "data/reports", writable = true }
[limits]
max-memory = "1G"
guest-memory = "32M"
max-disk = "4M"
max-log = "20K"
""" + "".join(f"[tenants.{it}]\ndatasets = ['reports']\nmax-running = 2\n" for it in TENANTS)
# What each does wrong, with words of the failure that it must end in.
MISDEEDS = {
    "fail": "refused on purpose",
    "panic": "exploded on purpose",
    "recurse": "stack",
    "spin": "--task-timeout",
    "flood-log": "--task-timeout",
    "hoard-memory": "--guest-memory",
    "flood-output": "--max-disk",
    "flood-counters": "--max-counters",
}


@dataclass
class Plan:
    name: str
    tenant: str
    # A misdeed, or where a good job's result goes: "kept", "dataset" or "client".
    kind: str

    @property
    def text(self):
        return f"{self.name} {self.tenant} {self.name}\n".encode()

    @property
    def counts(self):
        return f"{self.name}\t2\n{self.tenant}\t1\n".encode()

    def flags(self):
        if self.kind in MISDEEDS:
            flags = {"mapper": "probe.wasm", "define": f"act={self.kind}", "reducers": 0}
            is_endless = MISDEEDS[self.kind] == "--task-timeout"
            return {**flags, "input": "in.txt", **({"task-timeout": "200ms"} if is_endless else {})}
        # Without --overwrite, a second commit would fail the job.
        output = {"output": f"dataset://reports/{self.name}"} if self.kind == "dataset" else {}
        return {"mapper": "wc.wasm", "input": "in.txt", **output}


def persist(request):
    """Repeats `request` until a server has answered it."""

    def attempt():
        with suppress(OSError, http.client.HTTPException):
            return [request()]

    return wait_until(attempt, 600)[0]


def submit_all(site, tenant, plans):
    """Gives the id of each job that the raw API has accepted, by name."""
    files = {f"{it}.wasm": example(it) for it in ["wc", "probe"]}
    modules, accepted = persist(lambda: site.upload(files, tenant)), {}

    def post(plan):
        files = modules + site.upload({"in.txt": plan.text}, tenant)
        body = {"name": plan.name, "flags": plan.flags(), "files": files}
        answer = site.request("POST", "/v1/jobs", body, tenant, {"Idempotency-Key": plan.name})
        assert answer.status in (200, 201), answer.body
        return answer.json["id"]

    for plan in plans:
        if plan.kind == "client":
            job = ["--name", plan.name, "--mapper", example("wc"), "--input", "-"]
            done = site.cli("submit", *job, who=tenant, stdin=plan.text, code=None, timeout=900)
            # A client that has never reached the server takes its address for a wrong one.
            while "error: cannot reach" in done.stderr:
                done = site.cli("submit", *job, who=tenant, stdin=plan.text, code=None, timeout=900)
            assert (done.code, done.stdout) == (0, plan.counts), done.stderr
        else:
            accepted[plan.name] = persist(lambda plan=plan: post(plan))
    return accepted


def has_failed(future):
    return future.done() and future.exception()


def kill(site, with_its_jobs):
    if with_its_jobs:
        # Stopped, it reaps no job, so each number stays that job's.
        site.process.send_signal(signal.SIGSTOP)
        for job in children(site.process.pid):
            with suppress(ProcessLookupError):
                os.killpg(job, signal.SIGKILL)
    site.kill()


def check(site, plan, job):
    if plan.kind in MISDEEDS:
        assert job["state"] == "failed" and MISDEEDS[plan.kind] in str(job["failure"]), job
        return
    assert job["state"] == "succeeded", job
    if plan.kind == "dataset":
        assert (site.data / "reports" / plan.name / "part-r-00000").read_bytes() == plan.counts
    elif plan.kind == "kept":
        assert site.result(job["id"], plan.tenant) == plan.counts


@pytest.mark.parametrize("count", [50, pytest.param(1000, marks=pytest.mark.long)])
def test_nothing_is_lost_or_doubled(mrhost, count):
    rng = random.Random(count)
    good = ["kept"] * 4 + ["dataset"] * 4 + ["client"]
    plans = [
        Plan(f"job-{it}", TENANTS[it % 5], rng.choice([*MISDEEDS] if it % 6 == 0 else good))
        for it in range(count)
    ]
    site = Site(mrhost, CONFIG)
    site.share_compiled_code(*TENANTS)
    for who in [*TENANTS, "operator"]:
        site.token(who)

    def ended():
        return sum(it["jobs"] for it in site.get("/v1/usage", "operator")["items"])

    kills = 0
    with site, ThreadPoolExecutor(5) as pool:
        shares = {it: [plan for plan in plans if plan.tenant == it] for it in TENANTS}
        tenants = [pool.submit(submit_all, site, *it) for it in shares.items()]
        while (before := ended()) < count and not any(map(has_failed, tenants)):
            # Counted in jobs, so that a slow machine gets on too.
            goal = min(count, before + rng.randrange(12))
            wait_until(lambda goal=goal: ended() >= goal or any(map(has_failed, tenants)), 300)
            time.sleep(rng.random() / 10)
            kill(site, with_its_jobs=rng.random() < 0.5)
            site.start()
            kills += 1
        accepted = {name: job for it in tenants for name, job in it.result().items()}

        page = site.get("/v1/jobs?limit=1000", "operator")
        jobs = {it["name"]: it for it in page["items"]}
        assert (len(page["items"]), len(jobs), page["next"], ended()) == (count, count, None, count)
        for plan in plans:
            job = site.job(jobs[plan.name]["id"])
            assert (job["id"], job["tenant"]) == (accepted.get(plan.name, job["id"]), plan.tenant)
            check(site, plan, job)
    written = sorted(it.name for it in plans if it.kind == "dataset")
    assert sorted(it.name for it in (site.data / "reports").glob("job-*")) == written
    with closing(sqlite3.connect(site.state / "server.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        ends = "SELECT subject FROM audit WHERE action IN ('succeeded', 'failed', 'cancelled')"
        assert Counter(it for (it,) in database.execute(ends)) == {
            it["id"]: 1 for it in jobs.values()
        }
    restarted = sum(it["attempts"] > 1 for it in jobs.values())
    print(f"{kills} kills, and {restarted} jobs that started again")
    assert restarted > 0
