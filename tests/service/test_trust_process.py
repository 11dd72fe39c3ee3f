"""A job's process may be taken over: it is jailed, and what it leaves is checked."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from e2e.checks import source
from e2e.test_jail import LANDLOCK_CREATE_RULESET, WITHOUT_CALL
from guests.probes import probe
from server import wait_until
from service.site import NEWS, QUICK, Site, children, config, has_ended, process_status, words

WITHOUT_JAIL = [sys.executable, "-c", WITHOUT_CALL, LANDLOCK_CREATE_RULESET]


def open_files(pid):
    """Each one's path, and whether it is open for writing."""
    links = list(Path(f"/proc/{pid}/fd").iterdir())
    return [(os.readlink(it), bool(it.lstat().st_mode & 0o200)) for it in links]


def spinning_worker(site):
    """The process that runs a guest which has begun to print."""
    job = site.submit_probe(act="trickle", log="calls")
    wait_until(lambda: b"<map" in site.request("GET", f"/v1/jobs/{job}/events?follow=false").body)
    (parent,) = children(site.process.pid)
    (worker,) = children(parent)
    return job, worker


def test_a_guest_runs_jailed_and_holds_nothing_of_the_server(mrhost):
    with Site(mrhost, config()) as site:
        job, worker = spinning_worker(site)
        status = process_status(worker)
        assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapEff"], 16)) == ("2", "1", 0)
        assert Path(f"/proc/{worker}/environ").read_bytes() == b""
        work = str(site.state / "jobs" / job / "work")
        for path, is_writable in open_files(worker):
            assert "server.db" not in path
            assert not is_writable or not path.startswith("/") or path.startswith((work, "/dev/"))
        # No tenant runs code that another's job has compiled.
        assert [it.name for it in (site.state / "compiled").iterdir()] == ["ana"]
        assert list((site.state / "compiled/ana").glob("*.cwasm"))
        site.cli("jobs", "cancel", job)
        wait_until(lambda: has_ended(worker))


def test_a_guest_reaches_no_file_variable_or_port(mrhost, site):
    for act, arg in [
        ("read-file", mrhost.write("secret.txt", "classified")),
        ("list-folder", ".."),
        ("read-variable", "AWS_SECRET_ACCESS_KEY"),
        ("read-variable", "MRHOST_MOUNTS"),
        ("connect", site.port),
    ]:
        job = [*probe(act=act, arg=arg), *source(mrhost, ["a"])]
        assert b"denied: " in site.cli("submit", *job).stdout


def test_without_a_jail_the_server_starts_only_if_the_file_accepts_that(mrhost):
    site = Site(mrhost, config(), wrapper=WITHOUT_JAIL)
    stderr = mrhost("serve", "--config", site.config, wrapper=WITHOUT_JAIL, code=2).stderr
    assert "Landlock" in stderr and "allow-unjailed" in stderr
    site.configure(config(top="allow-unjailed = true"))
    with site:
        assert site.cli("submit", *words(QUICK)).stdout == NEWS
    assert "without the jail" in site.log.read_text()


def test_a_link_in_a_result_is_never_followed(mrhost, site):
    secret = mrhost.write("secret.txt", "classified\n")
    job = site.finished()
    folder = site.state / "jobs" / job
    for name in ["files/part-r-00000", "report.json"]:
        (folder / name).unlink()
        (folder / name).symlink_to(secret)
    (folder / "files/up").symlink_to(mrhost.folder)
    for rest in ["files/part-r-00000", "files/up/secret.txt", "report"]:
        site.request("GET", f"/v1/jobs/{job}/{rest}", status=404)
    assert site.cli("jobs", "fetch", job, code=1).stdout == b""
    assert site.cli("submit", "--input", f"job://{job}", code=1).stdout == b""


def test_a_job_that_leaves_more_than_plain_files_is_not_committed(mrhost, site):
    job, gate = site.held_job(output="-")
    (site.state / "jobs" / job / "files/link").symlink_to(mrhost.write("secret.txt", ""))
    gate.open()
    wait_until(lambda: site.job(job)["attempts"] == 2)
    gate.open()
    assert site.wait(job)["state"] == "succeeded"
    assert [it["name"] for it in site.get(f"/v1/jobs/{job}/files")["items"]] == ["stdout"]


def test_a_job_whose_process_always_dies_fails_alone(site):
    job, gate = site.held_job()
    for attempt in [1, 2, 3]:
        wait_until(lambda attempt=attempt: site.job(job)["attempts"] == attempt)
        gate.wait_for_job()
        (process,) = children(site.process.pid)
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)
    ended = site.wait(job)
    assert (ended["state"], ended["attempts"]) == ("failed", 3)
    assert "ended early" in site.log.read_text()
    site.finished()


def test_failures_name_no_host_path_or_credential(site):
    """`Site` looks for both in every answer."""
    (site.data / "logs/bad.gz").write_bytes(b"\x1f\x8bnot gzip")
    (site.data / "logs/loop").symlink_to("loop")
    (site.data / "reports/file").write_text("")
    steps = {"steps": [{}, {"settings": [{"name": "mapper", "value": QUICK["input"]}]}]}
    for flags, named, *more in [
        ({"input": "dataset://logs/absent"}, "dataset://logs/absent"),
        ({"input": "dataset://logs/bad.gz"}, "dataset://logs/bad.gz"),
        ({"input": "dataset://logs/loop"}, "dataset://logs/loop"),
        ({**QUICK, "input-format": "parquet"}, QUICK["input"]),
        ({**QUICK, "file": "dataset://logs"}, "dataset://logs"),
        ({**QUICK, "output": "dataset://reports/file/out"}, "dataset://reports/file"),
        ({**QUICK, "max-disk": 1}, "--max-disk"),
        ({**QUICK, "max-files": 1, "reducers": 5}, "--max-files"),
        (QUICK, QUICK["input"], steps),
    ]:
        job = site.submit(flags, job_file=(more or [None])[0])
        assert named in site.cli("jobs", "wait", job, code=None).stderr
        assert site.wait(job)["state"] == "failed"
        for kind in ["json", "html"]:
            site.request("GET", f"/v1/jobs/{job}/report?format={kind}", status=200)
    job = site.finished(job_file={"steps": [{}, {}]})
    site.request("GET", f"/v1/jobs/{job}/report", status=200)


def test_a_tenants_own_text_is_not_taken_for_a_host_path(mrhost):
    """The dataset `own` is at a path that the tenant's data may well hold."""
    folder = mrhost.write("data/in.csv", "n\n1\n").parent
    site = Site(mrhost, f"[datasets]\nown = '{folder}'\n[tenants.ana]\ndatasets = ['own']")
    site.share_compiled_code("ana")
    texts = [f"{folder}base", f"{folder}/a", "https://a.example/upload://b"]
    with site:
        for text in texts:
            mrhost.write("data/in.csv", f"n\n{text}\n")
            job = ["submit", "--input", "dataset://own/in.csv"]
            stderr = site.cli(*job, "--input-schema", "n:int", code=1).stderr
            assert f'"{text}"' in stderr and stderr.count("dataset://own") == 1
        said = " ".join(texts)
        stderr = site.cli(*job, *probe(act="print", arg=said)).stderr
        assert f"printed {said}" in stderr
        stderr = site.cli("submit", "--input", "dataset://own/absent", code=None).stderr
        assert "dataset://own/absent" in stderr and str(folder) not in stderr
