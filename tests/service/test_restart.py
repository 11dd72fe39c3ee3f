"""After kill -9 or SIGTERM, no accepted job is lost and none commits twice."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest
from server import wait_until
from service.site import NEWS, QUICK, children, config, has_ended, words

IN_DATASET = {"output": "dataset://reports/out", "overwrite": True}


def commit_unheard(site, output=IN_DATASET):
    """A job that commits to a dataset, and whose server is killed before it hears of that."""
    job, gate = site.held_job(**output)
    (process,) = children(site.process.pid)
    site.process.send_signal(signal.SIGSTOP)
    gate.open()
    wait_until(lambda: has_ended(process))
    site.kill()
    return job


@pytest.mark.parametrize("with_its_jobs", [False, True])
def test_queued_jobs_run_and_running_ones_start_again(site, with_its_jobs):
    ended = site.finished()
    # The output of this job must not be taken for the next one's.
    site.finished({"input": "dataset://logs/2026-01.txt", **IN_DATASET})
    running, gate = site.held_job(**IN_DATASET)
    queued = site.submit({"input": "a"}, {"a": b"old news"})
    cancelled = site.submit(QUICK)
    site.cli("jobs", "cancel", cancelled)
    (process,) = children(site.process.pid)
    if with_its_jobs:
        os.kill(process, signal.SIGSTOP)
    site.kill()
    if with_its_jobs:
        os.killpg(process, signal.SIGKILL)
    wait_until(lambda: has_ended(process))
    site.start()
    gate.open()
    jobs = [site.wait(it) for it in [ended, running, queued, cancelled]]
    assert [it["state"] for it in jobs] == ["succeeded"] * 3 + ["cancelled"]
    assert [it["attempts"] for it in jobs] == [1, 2, 1, 0]
    assert site.result(ended) == site.result(queued) == NEWS
    assert (site.data / "reports/out/part-r-00000").read_bytes() == NEWS
    assert os.listdir(site.data / "reports") == ["out"]


def test_a_waiting_client_outlasts_the_server(site):
    gate = site.gate()
    with site.start_cli("submit", *words(gate.flags)) as client:
        gate.wait_for_job()
        site.kill()
        site.start()
        gate.open()
        stdout, stderr = client.communicate(timeout=120)
    assert (client.returncode, stdout, len(site.jobs())) == (0, NEWS, 1)
    assert b"starts the job again" in stderr


def test_a_commit_that_no_server_heard_of_is_not_repeated(site):
    job = commit_unheard(site)
    committed = (site.data / "reports/out/_SUCCESS").stat()
    site.start()
    ended = site.job(job)
    assert (ended["state"], ended["attempts"]) == ("succeeded", 1)
    assert ended["counters"]["mrhost"]["MAP_INPUT_RECORDS"] == 1
    assert (site.data / "reports/out/_SUCCESS").stat() == committed


def test_a_commit_that_cannot_be_checked_is_not_repeated_and_stops_no_other_job(site):
    job = commit_unheard(site)
    (site.data / "reports/out").rename(site.data / "private/out")
    (site.data / "reports/out").symlink_to("../private/out")
    site.start()
    ended = site.job(job)
    assert (ended["state"], ended["attempts"]) == ("failed", 1)
    assert "_SUCCESS" in ended["failure"]["help"]
    site.finished()


def test_a_queued_job_is_held_to_the_new_configuration(site):
    _, gate = site.held_job()
    job = site.submit({**QUICK, "timeout": "1h"})
    site.kill()
    site.configure(config(ana="limits = { timeout = '10m' }"))
    site.start()
    gate.open()
    assert "--timeout" in site.wait(job)["error"]


def test_sigterm_lets_running_jobs_finish_and_keeps_the_queue(site):
    gate = site.gate()
    with site.start_cli("submit", *words(gate.flags)) as client:
        gate.wait_for_job()
        queued = site.submit(QUICK)
        # As a service manager may do.
        for pid in [site.process.pid, *children(site.process.pid)]:
            os.kill(pid, signal.SIGTERM)
        wait_until(lambda: site.request("GET", "/healthz").status == 503)
        assert site.refusal(QUICK, 503)["code"] == "unavailable"
        gate.open()
        assert site.process.wait(120) == 0
        site.start()
        assert (client.communicate(timeout=120)[0], client.returncode) == (NEWS, 0)
    assert site.wait(queued)["state"] == "succeeded"
    assert [site.job(it)["attempts"] for it in site.jobs()] == [1, 1]


def test_a_job_that_outlasts_the_drain_starts_again(serve):
    site = serve(top="drain-timeout = '100ms'")
    job, gate = site.held_job()
    site.process.terminate()
    assert site.process.wait(120) == 0
    site.start()
    gate.open()
    assert (site.wait(job)["attempts"], site.result(job)) == (2, NEWS)


def test_a_copy_of_the_state_folder_is_a_backup(site):
    job = site.finished({"input": "a"}, {"a": b"old news"})
    site.process.terminate()
    site.process.wait()
    shutil.copytree(site.state, site.folder / "restored", symlinks=True)
    shutil.rmtree(site.state)
    site.config.write_text(site.config.read_text().replace('"state"', '"restored"'))
    site.start()
    again = site.request("POST", f"/v1/jobs/{job}/rerun", status=201).json["id"]
    site.wait(again)
    assert site.result(job) == site.result(again) == NEWS


def test_a_newer_stored_format_is_refused_and_left_alone(mrhost, site):
    site.kill()
    with closing(sqlite3.connect(site.state / "server.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("PRAGMA user_version = 99")
    before = (site.state / "server.db").read_bytes()
    for command in [["serve"], ["token", "list"]]:
        assert "format 99" in mrhost(*command, "--config", site.config, code=1).stderr
    assert (site.state / "server.db").read_bytes() == before


def test_a_job_that_starts_again_keeps_its_time_and_seed(site):
    job, gate = site.held_job()
    (process,) = children(site.process.pid)
    site.kill()
    wait_until(lambda: has_ended(process))
    (start,) = site.folder.glob(f"**/{job}/start-1.json")
    drawn = json.loads(start.read_text())
    site.start()
    gate.open()
    ended = site.wait(job)
    assert (ended["attempts"], ended["now"], ended["seed"]) == (2, drawn["now"], drawn["seed"])
