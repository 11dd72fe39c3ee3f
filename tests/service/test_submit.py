"""`mrhost submit` gives the bytes, errors and exit codes of `mrhost run`."""

import gzip
import json
import os
import pty
import re
import select
import shutil
import signal

from e2e.checks import MAP_ONLY, source
from guests.probes import command, probe
from server import wait_until
from service.site import COUNTS, NEWS, QUICK, words
from support import ROOT, example

TEXT = ROOT / "examples/data/text"


def tree(folder):
    files = (it for it in folder.rglob("*") if it.is_file())
    return {str(it.relative_to(folder)): it.read_bytes() for it in files}


def steady(stderr):
    """Without the job's time."""
    return re.sub(r"\b[\d.]+ ?m?s\b", "TIME", stderr)


def assert_same(site, *job, code=0, **options):
    """Gives what both have printed."""
    job = [*job, "--threads", 1]
    ran = site.mrhost.run(*job, code=code, **options)
    submitted = site.cli("submit", *job, code=code, **options)
    assert (submitted.code, submitted.stdout) == (ran.code, ran.stdout)
    assert steady(submitted.stderr) == steady(ran.stderr)
    return ran.stdout


def assert_same_folder(site, *job):
    site.mrhost.run(*job, "--output", "ran", "--overwrite")
    site.cli("submit", *job, "--output", "submitted", "--overwrite")
    files = tree(site.mrhost.folder / "ran")
    assert tree(site.mrhost.folder / "submitted") == files
    assert "_SUCCESS" in files and any(files.values())
    return files


def test_printed_output_logs_and_counters(mrhost, site):
    assert assert_same(site, "--mapper", example("wc"), "--input", TEXT, "--reducers", 3)
    assert assert_same(site, *probe(act="print", arg="hello"), *source(mrhost), *MAP_ONLY)
    assert assert_same(site, *command(map="words", reduce="sum"), *source(mrhost))
    stdin = b"to be or not to be"
    assert assert_same(site, "--mapper", example("wc"), "--input", "-", stdin=stdin) == COUNTS
    stdin = gzip.compress(stdin)
    assert assert_same(site, "--mapper", example("wc"), "--input", "-", stdin=stdin) == COUNTS
    assert assert_same(site, "--input", mrhost.write("empty.txt", "")) == b""


def test_output_folders(mrhost, site):
    count = ["--mapper", example("wc"), "--input", TEXT]
    assert len(assert_same_folder(site, *count, "--reducers", 3, "--compress", "gzip")) == 4
    assert_same_folder(site, *count, "--output-format", "parquet")
    assert_same_folder(site, *probe(act="write-named", arg="aside"), *source(mrhost), *MAP_ONLY)
    mrhost.write("t.csv", "land,n\nde/at 100%,1\nfr?#é,2\n")
    table = ["--input", "t.csv", "--input-format", "csv", "--input-schema", "auto", *MAP_ONLY]
    table += ["--output-format", "csv", "--partition-output-by", "land"]
    assert sum("/" in it for it in assert_same_folder(site, *table)) == 2


def test_job_files_with_steps_and_named_inputs(mrhost, site):
    assert assert_same(site, "--job", ROOT / "examples/tf-idf/job.toml")
    orders = mrhost.write("orders.csv", "id,customer,amount\n1,1,9.50\n")
    join = ["--job", ROOT / "examples/join/job.toml"]
    assert assert_same(site, *join, "--input", f"orders={orders}") != assert_same(site, *join)
    steps = "[[step]]\nname = 'a'\nrounds = 2\n[[step]]\nfile = 'step://a'\n"
    steps += f"input = 'orders.csv'\nmapper = '{example('probe')}'\n"
    looping = ["--job", mrhost.write("loop.toml", f"input = 'orders.csv'\n{steps}")]
    assert b"allowed: " in assert_same(site, *looping, "-D", "act=read-file", "-D", "arg=a")
    mrhost.write("job/job.toml", f"input = '{TEXT}'\noutput = 'out'\nreducers = 2\n")
    site.cli("submit", "--job", "job/job.toml")
    assert len(tree(mrhost.folder / "job/out")) == 3


def test_guests_see_the_submitters_side_files_and_paths(mrhost, site):
    mrhost.write("beside/side.txt", "from the side")
    job = [*probe(act="read-file", arg="side.txt"), *source(mrhost), "--file", "beside/side.txt"]
    assert b"from the side" in assert_same(site, *job)
    for name in ["in/a.txt", "in/same as a.txt", "in/deep/b.log", "in/_hidden", "in/.hidden"]:
        mrhost.write(name, "x\n")
    mrhost.write("in/c.txt.gz", gzip.compress(b"y\n"))
    paths = [*probe(act="say-path"), *MAP_ONLY]
    for path in ["in", "./in/", "in/*.txt", f"../{mrhost.folder.name}/in/*", mrhost.folder / "in"]:
        assert b"same as a.txt" in assert_same(site, *paths, "--input", path)
    assert b"b.log" not in assert_same(site, *paths, "--input", "in", "--exclude", "*.log")
    nothing = site.cli("submit", "--input", "in/deep", "--exclude", "*.log", code=1)
    assert "--exclude leaves no file" in nothing.stderr
    shutil.copy(example("wc"), mrhost.folder / "counter")
    (mrhost.folder / "client").mkdir()
    for name in ["counter", "in"]:
        (mrhost.folder / name).rename(mrhost.folder / "client" / name)
    inside = dict(wrapper=["env", "-C", "client"])
    assert assert_same(site, "--mapper", "counter", "--input", "in/a.txt", **inside) == b"x\t1\n"


def test_errors_and_exit_codes(mrhost, site):
    lines = source(mrhost)
    mrhost.write("bad.wasm", "not a module")
    mrhost.write("bad.gz", gzip.compress(b"abc\n" * 1000)[:-9])
    mrhost.write("taken/mine.txt", "")
    mrhost.write("bad.toml", "input = 'in.txt'\nreducers = 'many'\n")
    for code, *job in [
        (1, *probe(act="fail", on="b"), *lines),
        (1, *probe(act="panic", at="reduce"), *lines),
        (1, *probe(act="escapes-in-failure"), *lines),
        (1, *probe(act="spin"), *lines, "--task-timeout", "200ms"),
        (1, *probe(act="hoard-memory"), *lines, "--guest-memory", "16M"),
        (1, "--mapper", "bad.wasm", *lines),
        (1, "--mapper", "absent.wasm", *lines),
        (1, "--input", "bad.gz"),
        (1, "--input", "absent.txt"),
        (1, "--input", "absent-*"),
        (None, *lines, "--output", "taken"),
        (2, *lines, "--reducers", "many"),
        (2, "--job", "bad.toml"),
    ]:
        assert assert_same(site, *job, code=code) == b""
    site.cli("submit", *probe(act="fail"), *lines, "--output", "out", code=1)
    assert not (mrhost.folder / "out").exists()


def test_reports(mrhost, site):
    job = ["--mapper", example("wc"), "--input", TEXT, "--threads", 1]
    ran = mrhost.report(*job)
    site.cli("submit", *job, "--report", "submitted.json", "--report", "submitted.html")
    submitted = json.loads((mrhost.folder / "submitted.json").read_text())
    assert (submitted["counters"], submitted["modules"][0]["path"]) == (
        ran["counters"],
        ran["modules"][0]["path"],
    )
    assert [it["input"] for it in submitted["tasks"]] == [it["input"] for it in ran["tasks"]]
    assert "railway.txt" in (mrhost.folder / "submitted.html").read_text()


def test_datasets_and_earlier_results(mrhost, site):
    count = ["submit", "--mapper", example("wc")]
    assert site.cli(*count, "--input", "dataset://logs/2026-*").stdout == COUNTS
    assert site.cli(*count, "--input", "dataset://logs", "--exclude", "2025*").stdout == COUNTS
    shutil.copy(example("wc"), site.data / "logs/_wc.wasm")
    in_dataset = ["--mapper", "dataset://logs/_wc.wasm", "--input", "dataset://logs/2026-*"]
    first = site.cli("submit", "--detach", *in_dataset).stdout.decode().strip()
    site.cli("jobs", "wait", first)
    again = ["submit", "--input-format", "key-value", "--input"]
    assert site.cli(*again, f"job://{first}").stdout == COUNTS
    assert site.cli(*again, f"job://{first}/part-*").stdout == COUNTS
    side = [*probe(act="read-file", arg="part-r-00000"), *source(mrhost, ["a"]), *MAP_ONLY]
    assert COUNTS in site.cli("submit", *side, "--file", f"job://{first}/part-r-00000").stdout
    failed = site.wait(site.submit_probe(act="fail"))["id"]
    assert "failed" in site.cli(*again, f"job://{failed}", code=1).stderr


def test_a_writable_dataset_is_an_output(site):
    job = ["submit", *words(QUICK), "--output", "dataset://reports/2026/march"]
    assert site.cli(*job).stdout == b""
    assert tree(site.data / "reports") == {
        "2026/march/_SUCCESS": b"",
        "2026/march/part-r-00000": NEWS,
    }
    refused = site.cli(*job, code=None)
    assert refused.code and "dataset://reports/2026/march" in refused.stderr
    (site.data / "reports/2026/march").chmod(0o710)
    site.cli(*job, "--overwrite", "--reducers", 2)
    assert (site.data / "reports/2026/march").stat().st_mode & 0o777 == 0o710
    assert len(tree(site.data / "reports")) == 3
    assert site.cli("jobs", "fetch", site.jobs()[0]).stdout == NEWS


def test_ctrl_c_cancels_the_job(site):
    gate = site.gate()
    with site.start_cli("submit", *words(gate.flags)) as client:
        gate.wait_for_job()
        (job,) = site.jobs()
        # The client has the job's id once it asks for its events.
        wait_until(lambda: site.metrics("operator")['requests_total{tenant="ana"}'] >= 3)
        client.send_signal(signal.SIGINT)
        assert client.wait(60) in (130, -signal.SIGINT)
    wait_until(lambda: site.job(job)["state"] == "cancelled")


def test_a_terminal_shows_the_jobs_phase_and_its_guests_status(mrhost, site):
    screen, terminal = pty.openpty()
    job = [*probe(act="spin-on-status"), *source(mrhost)]
    env = {**site.env(), "TERM": "xterm"}
    with mrhost.start("submit", *job, env=env, stderr=terminal) as client:
        os.close(terminal)
        try:
            shown = b""
            while b"still here" not in shown:
                assert select.select([screen], [], [], 120)[0], shown
                shown += os.read(screen, 4096)
        finally:
            client.kill()
            os.close(screen)
    assert b"map" in shown and f"{site.url}/#/jobs/{site.jobs()[0]}".encode() in shown
