"""The quota of disk, the removal of old files, and a disk that is full."""

import hashlib
import os
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
from server import wait_until
from service.site import NEWS, QUICK, Site, config, words
from support import example

K = 1024


def lines(size, mark=b"x"):
    return (mark * 99 + b"\n") * (size // 100)


def stored(site):
    return site.get("/v1/usage")["items"][0]["stored_bytes"]


def restart(site, setting):
    site.kill()
    site.configure(config(top=setting))
    site.start()


def put(site, content, status):
    path = f"/v1/uploads/{hashlib.sha256(content).hexdigest()}"
    return site.request("PUT", path, content, status=status).json


def test_uploads_and_results_share_max_stored(serve):
    site = serve(ana="max-stored = '1M'")
    (site.data / "logs/big").write_bytes(lines(400 * K))
    big = {"input": "dataset://logs/big"}
    site.upload({"a": lines(300 * K)})
    first = site.finished(big)
    assert "max-stored" in put(site, lines(400 * K, b"y"), 429)["error"]["message"]
    assert "max-stored" in site.cli("submit", *words(big), code=1).stderr
    assert 700 * K < stored(site) <= 1024 * K
    site.upload({"a": lines(2048 * K)}, "bo")
    site.cli("jobs", "remove", first)
    site.finished(big)


def test_an_idle_upload_makes_way_for_a_result(serve):
    site = serve(ana="max-stored = '1M'")
    (site.data / "logs/big").write_bytes(lines(400 * K))
    (idle,) = site.upload({"a": lines(900 * K)})
    with closing(sqlite3.connect(site.state / "server.db")) as database, database:
        database.execute("UPDATE uploads SET used = used - 3600000")
    site.finished({"input": "dataset://logs/big"})
    site.request("GET", f"/v1/uploads/{idle['sha256']}", status=404)


def test_queued_jobs_cannot_fill_the_disk_with_logs(serve):
    site = serve(ana="max-stored = '1M'")
    _, gate = site.held_job()
    # Each leaves a log of 400K.
    (site.data / "logs/many").write_text("x\n" * 400)
    flags = {"input": "dataset://logs/many"}
    jobs = [site.submit_probe(flags=flags, act="print", arg="x" * 1000) for _ in range(5)]
    gate.open()
    error = wait_until(lambda: site.job(jobs[-1])["error"])
    assert "did not start" in error and "max-stored" in error
    assert stored(site) < 1600 * K


def test_old_results_and_uploads_are_removed(site):
    old = site.finished({"input": "a"}, {"a": b"gone"})
    restart(site, "keep-results = '1ms'")
    wait_until(lambda: site.job(old)["removed"] and stored(site) == 0)
    assert os.listdir(site.state / "jobs") == os.listdir(site.state / "uploads/ana") == []
    assert "removed" in site.cli("jobs", "fetch", old, code=1).stderr
    site.refusal({"input": f"job://{old}"}, 409)
    restart(site, "keep-history = '1ms'")
    wait_until(lambda: site.jobs() == site.audited("submit") == [])
    assert site.get("/v1/usage")["items"][0]["jobs"] == 1


def test_what_a_queued_job_needs_is_kept_past_its_time(site):
    needed, unneeded = site.finished(), site.finished()
    _, gate = site.held_job()
    flags = {"input": [f"job://{needed}", "a"], "input-format": "key-value"}
    job = site.submit({**flags, "output": "dataset://reports/out"}, {"a": b"1\tkept"})
    site.request("DELETE", f"/v1/jobs/{needed}/files", status=409)
    restart(site, "keep-results = '1ms'")
    wait_until(lambda: site.job(unneeded)["removed"])
    gate.open()
    assert site.wait(job)["state"] == "succeeded"
    assert (site.data / "reports/out/part-r-00000").read_bytes() == NEWS + b"1\tkept\n"
    wait_until(lambda: site.job(needed)["removed"] and stored(site) == 0)


class SmallDisk:
    """A file system of 32 MB at `path`, for the commands that start with `wrapper`."""

    def __init__(self, path, holder):
        self.wrapper = ["nsenter", f"--target={holder}", "-U", "-m", "--preserve-credentials"]
        self.filler = Path(f"/proc/{holder}/root{path}/filler")

    def fill(self):
        with suppress(OSError), self.filler.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        assert os.statvfs(self.filler).f_bavail == 0

    def free(self):
        self.filler.unlink()


@pytest.fixture
def cramped(mrhost):
    """A server whose state is on a small disk, and that disk."""
    site = Site(mrhost, config())
    site.state.mkdir()
    mount = 'mount -t tmpfs -o size=32m tmpfs "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, site.state]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline(), "this test needs user namespaces"
        disk = SmallDisk(site.state, holder.pid)
        site.options["wrapper"] = disk.wrapper
        for who, argument in [("ana", "ana"), ("operator", "--operator")]:
            made = mrhost("token", "create", argument, "--config", site.config, **site.options)
            site.tokens[who] = made.stdout.decode().strip()
        with site:
            yield site, disk


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_full_disk_loses_no_accepted_job(cramped, is_killed):
    site, disk = cramped
    ended = site.finished()
    running, gate = site.held_job()
    queued = site.submit(QUICK)
    disk.fill()
    site.request("GET", "/healthz", status=503)
    assert site.job(queued)["waiting"]["cause"] == "disk-full"
    assert site.refusal(QUICK, 507)["code"] == put(site, b"x", 507)["error"]["code"] == "disk-full"
    assert "disk is full" in site.cli("submit", *words(QUICK), code=1).stderr
    gate.open()
    wait_until(lambda: "No space left" in site.log.read_text())
    assert site.result(ended) == NEWS
    if is_killed:
        site.kill()
    disk.free()
    if is_killed:
        site.start()
    gate.open()
    assert [site.wait(it)["state"] for it in [running, queued]] == ["succeeded"] * 2
    assert site.result(running) == site.result(queued) == NEWS
    assert site.jobs() == [queued, running, ended]
    site.request("GET", "/healthz", status=200)


def test_a_job_that_fills_the_disk_fails_and_the_next_runs(cramped):
    site, _ = cramped
    job = site.wait(site.submit_probe(flags={"reducers": 0}, act="flood-output"))
    assert job["state"] == "failed" and "No space left" in str(job["failure"])
    site.finished()


def test_a_record_that_quotes_a_full_disk_is_no_reason_to_run_again(site):
    flags = {"mapper": "probe.wasm", "input": "in", "guest-memory": "16M"}
    files = {
        "probe.wasm": example("probe").read_bytes(),
        "in": b"No space left on device (os error 28)",
    }
    job = site.wait(site.submit({**flags, "define": "act=hoard-memory"}, files))
    assert (job["state"], job["attempts"]) == ("failed", 1)
    assert "No space left" in str(job["failure"])
