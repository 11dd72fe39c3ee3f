"""A module's steps, named jobs and --incremental on the server."""

from itertools import pairwise

import pytest
from guests.probes import steps_probe
from support import example

KEPT = ["--input", "dataset://logs/big", "--reducers", 0, "--incremental", "anything"]


@pytest.fixture(autouse=True)
def module(mrhost):
    mrhost.write("steps.wasm", example("probe-steps").read_bytes())
    mrhost.write("in.txt", "a 8\nb 20\n")


def kept_bytes(site):
    files = (site.state / "incremental").rglob("*")
    return sum(path.stat().st_size for path in files if path.is_file())


def test_a_submitted_module_runs_its_steps_or_one_named_job(site):
    loop = {"halve": 1, "driver.rounds": 2}
    use = {"driver.input": "step://input", "driver.file": "step://Loop", "add": "file:Loop"}
    job = [*steps_probe("Loop", "Use", Loop=loop, Use=use), "--input", "in.txt"]
    assert site.cli("submit", *job).stdout == b"a\t15\nb\t27\n"
    assert site.cli("submit", "--mapper", "steps.wasm:Loop", *job[2:]).stdout == b"a\t2\nb\t5\n"
    endless = [*steps_probe(), "--input", "in.txt", "--rounds", 100_000, "--max-cpu", "1s"]
    assert "--max-cpu" in site.cli("submit", *endless, code=1).stderr


def test_the_events_have_the_plan_and_each_step_and_round(site):
    loop = {"halve": 1, "driver.repeat-while": "loop:left"}
    defines = steps_probe("Loop", "Use", Loop=loop)[3::2]
    files = {"steps.wasm": example("probe-steps"), "in.txt": b"a 4\n"}
    flags = {"mapper": "steps.wasm", "input": "in.txt", "define": defines}
    events = site.events(site.submit(flags, files))
    plan, *runs = (it for it in events if it["type"] in ["plan", "step"])
    assert plan["steps"] == [
        {"name": "Loop", "rounds": 100, "repeat_while": "loop:left"},
        {"name": "Use", "rounds": None, "repeat_while": None},
    ]
    ended = [it for it in runs if it["seconds"] is not None]
    left = [(it["name"], it["round"], it["counters"]["loop"]["left"]) for it in ended]
    assert left == [("Loop", 1, 1), ("Loop", 2, 1), ("Loop", 3, 0), ("Use", None, 0)]
    assert all(a["start"] + a["seconds"] <= b["start"] for a, b in pairwise(ended))


def test_each_tenant_has_its_own_folder_whatever_it_names(mrhost, site):
    job = ["submit", "--mapper", "steps.wasm", "--input", "in.txt", "--incremental"]
    assert "reused 0 of 1" in site.cli(*job, mrhost.folder / "mine").stderr
    assert "reused 1 of 1" in site.cli(*job, "../bo").stderr
    assert "reused 0 of 1" in site.cli(*job, "../ana", who="bo").stderr
    assert sorted(path.name for path in (site.state / "incremental").iterdir()) == ["ana", "bo"]
    assert not (mrhost.folder / "mine").exists()


def test_kept_output_takes_only_what_is_left_of_the_quota(serve):
    site = serve(ana="max-stored = '1M'")
    (site.data / "logs/big").write_bytes((b"x" * 99 + b"\n") * 5000)
    job = ["submit", *KEPT, "--output-format", "null"]
    site.cli(*job)
    assert "reused 1 of 1" in site.cli(*job).stderr
    assert kept_bytes(site) > 500_000
    site.upload({"a": b"y" * 700_000})
    assert kept_bytes(site) < 300_000
    assert "was not kept" in site.cli(*job).stderr
    assert kept_bytes(site) < 300_000
