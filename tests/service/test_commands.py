"""`mrhost jobs`, `usage` and `audit`."""

import json

from e2e.checks import assert_harmless
from service.site import NEWS, QUICK, words
from support import parts


def listed(site, *args, **options):
    return json.loads(site.cli(*args, "--json", **options).stdout)


def test_a_detached_job_is_shown_awaited_fetched_and_removed(mrhost, site):
    gate = site.gate()
    printed = site.cli("submit", "--detach", "--name", "nightly", *words(gate.flags)).stdout
    (job,) = site.jobs()
    assert printed == f"{job}\n".encode()
    gate.wait_for_job()
    assert listed(site, "jobs", "show", job)["state"] == "running"
    assert "jobs wait" in site.cli("jobs", "fetch", job, code=1).stderr
    assert "cancel" in site.cli("jobs", "remove", job, code=1).stderr
    with site.start_cli("jobs", "wait", job) as waiting:
        gate.open()
        assert waiting.wait(60) == 0
    shown = site.cli("jobs", "show", f"job://{job}").stdout.decode()
    assert all(it in shown for it in ["nightly", "succeeded", "--input", "MAP_INPUT_RECORDS"])
    assert site.cli("jobs", "fetch", job).stdout == NEWS
    site.cli("jobs", "fetch", job, "out")
    assert parts(mrhost.folder / "out") == {"part-r-00000": NEWS}
    assert "--overwrite" in site.cli("jobs", "fetch", job, "out", code=None).stderr
    site.cli("jobs", "fetch", job, "out", "--overwrite")
    site.cli("jobs", "remove", job)
    assert "removed" in site.cli("jobs", "fetch", job, code=1).stderr
    assert list((site.state / "jobs").iterdir()) == []


def test_a_failed_job_has_its_log_and_its_record(site):
    job = site.submit_probe(act="fail", on="b", log="calls")
    assert "refused on purpose" in site.cli("jobs", "wait", job, code=1).stderr
    for flags in [[], ["--follow"]]:
        assert site.cli("jobs", "logs", job, *flags).stdout.count(b"<map b>") >= 1
    details = listed(site, "jobs", "show", job)["failure"]["details"]
    assert any(it["label"] == "record" and "b" in it["text"] for it in details)
    assert "refused on purpose" in site.cli("jobs", "fetch", job, code=1).stderr


def test_cancelling_a_running_a_queued_and_an_ended_job(site):
    ended = site.finished()
    running, _ = site.held_job(output="dataset://reports/out")
    queued = site.submit(QUICK)
    for job in [queued, running]:
        site.cli("jobs", "cancel", job)
        assert "cancelled" in site.cli("jobs", "wait", job, code=130).stderr
    assert [site.job(it)["attempts"] for it in [queued, running]] == [0, 1]
    assert list((site.data / "reports").iterdir()) == []
    assert "already succeeded" in site.cli("jobs", "cancel", ended).stderr
    assert site.result(ended) == NEWS
    site.finished()


def test_the_list_has_filters(site):
    first = site.finished(name="Daily 100%")
    failed = site.wait(site.submit({"input": "dataset://logs/absent"}, name="weekly"))["id"]
    last = site.finished(name="daily_2")
    middle = site.job(failed)["submitted"]
    for flags, expected in [
        ([], [last, failed, first]),
        (["--limit", 1], [last]),
        (["--state", "failed"], [failed]),
        (["--name", "DAILY"], [last, first]),
        (["--name", "%"], [first]),
        (["--since", middle], [last, failed]),
        (["--until", middle], [first]),
        (["--since", "1d", "--until", "2020-01-01"], []),
    ]:
        assert [it["id"] for it in listed(site, "jobs", "list", *flags)] == expected
    assert "--since" in site.cli("jobs", "list", "--since", "lately", code=2).stderr
    head, *rows = site.cli("jobs", "list").stdout.decode().splitlines()
    assert head.startswith("ID ") and [it.split()[0] for it in rows] == [last, failed, first]


def test_usage_and_the_audit_log_tell_who_did_what(site):
    job = site.finished({"input": "a"}, {"a": b"x" * 5000}, name="mine")
    site.wait(site.submit({"input": "dataset://logs/absent"}))
    site.refusal({**QUICK, "temp-dir": "x"})
    site.cli("jobs", "remove", job, who="operator")
    ana, bo = listed(site, "usage", who="operator")
    assert (ana["tenant"], ana["jobs"], ana["failed"], bo["jobs"]) == ("ana", 2, 1, 0)
    assert ana["cpu_seconds"] > 0 and ana["bytes_read"] >= 5000 <= ana["bytes_written"]
    assert listed(site, "usage") == [ana]
    assert listed(site, "usage", "--since", "2999-01-01")[0]["jobs"] == 0
    assert b"ana " in site.cli("usage").stdout

    own, operators = (site.token(it).split("_")[1] for it in ["ana", "operator"])
    entries = listed(site, "audit", "--tenant", "ana", who="operator")[::-1]
    assert [(it["action"], it["token"]) for it in entries] == [
        ("create-token", None),
        ("upload", own),
        ("submit", own),
        ("succeeded", None),
        ("submit", own),
        ("failed", None),
        ("refuse", own),
        ("remove", operators),
    ]
    assert entries[2]["subject"] == f"{job} mine" and "--temp-dir" in entries[6]["subject"]
    assert "operator" in site.cli("audit", code=2).stderr


def test_a_tenants_text_is_harmless_on_the_operators_terminal(site):
    text = "a\x1b[2J\x07\x9b\u202e\nforged row"
    jobs = [site.submit({"input": f"dataset://logs/{text}", "define": f"x={text}"}, name=text)]
    jobs += [site.submit_probe(act=f"escapes-in-{it}") for it in ["log", "panic", "counter"]]
    site.refusal({text: text})
    commands = [["jobs", it, job] for job in jobs for it in ["wait", "show", "logs"]]
    commands += [["jobs", "list"], ["audit"]]
    for command in [*commands, ["jobs", "list", "--json"], ["jobs", "show", jobs[0], "--json"]]:
        outcome = site.cli(*command, who="operator", code=None)
        shown = outcome.stdout.decode() + outcome.stderr
        assert_harmless(shown)
        assert "\nforged row" not in shown
    assert listed(site, "jobs", "show", jobs[0])["name"] == text
    assert_harmless(site.log.read_text())
    assert "\nforged row" not in site.log.read_text()
