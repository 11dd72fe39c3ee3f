"""A submission is hostile data: it sets only a submitter's flags, and names only its own files."""

import json
import re

import pytest
from service.site import NEWS, QUICK, words
from support import ROOT, example

REFERENCE = (ROOT / "docs/flags.md").read_text()
MARKED = set(re.findall(r"(?m)^\| `--([\w-]+).*\| operator \|", REFERENCE))
REPLACED = {"output", "overwrite", "append", "overwrite-partitions", "incremental"}
# Each with a value that `run` would take.
OPERATORS = {
    **dict.fromkeys(sorted({"job", *MARKED} - REPLACED), "made"),
    "resume": "true",
    "db": "sqlite://made",
    "runner": "spark",
    "master": "local",
    "jail": "false",
    "s3-part-size": "8M",
}
# `submit` acts on these itself.
LOCAL = {"temp-dir", "report", "job", "jail"}


@pytest.fixture
def secret(mrhost):
    """In the server's working folder, and in no dataset."""
    return mrhost.write("secret.txt", "classified\n")


def placed(name, value):
    """The setting in each place where a submission can have it."""
    table = {"settings": [{"name": name, "value": value}]}
    yield {"flags": {**QUICK, name: value}}
    for job_file in [table, {"steps": [table]}, {"inputs": [table]}]:
        yield {"flags": QUICK if name != "input" else {}, "job_file": job_file}
    yield {"flags": {}, "job_file": {"steps": [{"inputs": [table]}]}}


def outcome(site, submission):
    """All that a tenant learns from a submission, and whether it has succeeded."""
    answer = site.request("POST", "/v1/jobs", submission)
    if answer.status != 201:
        assert answer.status < 500
        return answer.body.decode(), False
    job = answer.json["id"]
    events = site.events(job)
    files = site.get(f"/v1/jobs/{job}/files")["items"]
    told = [site.result(job, name=it["name"]) for it in files]
    told.append(site.request("GET", f"/v1/jobs/{job}/report").body)
    text = json.dumps(events) + b"".join(told).decode(errors="replace")
    return text, events[-1]["job"]["state"] == "succeeded"


def assert_fails(site, submission):
    text, has_succeeded = outcome(site, submission)
    assert not has_succeeded and "classified" not in text, (submission, text)


def test_the_operators_flags_are_refused_wherever_they_stand(mrhost, site):
    assert {"temp-dir", "profile", "spark-arg"} < set(OPERATORS)
    assert not set(OPERATORS) & {it["name"] for it in site.get("/v1/flags")["items"]}
    for name, value in OPERATORS.items():
        for submission in placed(name, value):
            refusal = site.request("POST", "/v1/jobs", submission, status=400).json["error"]
            assert f"{name} is not for a job on a server" in refusal["message"]
        if name not in LOCAL:
            flag = "--resume" if name == "resume" else f"--{name}={value}"
            assert f"--{name}" in site.cli("submit", *words(QUICK), flag, code=2).stderr
    for name in ["--input", "input=x", "Temp_Dir", ""]:
        assert "not a setting" in site.refusal({**QUICK, name: "x"})["message"]
    assert site.jobs() == [] and not (mrhost.folder / "made").exists()


def test_a_hadoop_property_is_checked_as_its_flag(mrhost, site):
    for define in [
        f"mapreduce.output.fileoutputformat.outputdir={mrhost.folder}/made",
        "mapreduce.jdbc.output.table.name=made",
        "mapreduce.input.linerecordreader.line.maxlength=1000000000",
    ]:
        for submission in placed("define", define):
            refusal = site.request("POST", "/v1/jobs", submission, status=400).json["error"]
            assert define.partition("=")[0] in refusal["message"]


def test_no_path_reaches_the_hosts_files(site, secret):
    folder, files = secret.parent, site.upload({"mine": b"x\n"})
    paths = [str(secret), "secret.txt", "*.txt", f"{folder}/*", f"{{{secret},x}}", "", "/", "-"]
    paths += [f"{scheme}://{secret}" for scheme in ["file", "upload", "step", "job", "dataset"]]
    paths += [f"{'../' * depth}secret.tx?" for depth in range(5, 9)]
    for path in paths:
        for name in ["input", "file", "mapper"]:
            flags = {"input": "mine", name: path}
            assert_fails(site, {"flags": flags, "files": files})
    for submission in placed("input", str(secret)):
        assert_fails(site, submission)
    named = {"inputs": [{"name": "a", "settings": [{"name": "input", "value": QUICK["input"]}]}]}
    assert_fails(site, {"flags": {"input": f"a={secret}"}, "job_file": named})


def test_no_flag_takes_a_host_path_for_its_value(site, secret):
    for flag in site.get("/v1/flags")["items"]:
        text, _ = outcome(site, {"flags": {**QUICK, flag["name"]: str(secret)}})
        assert "classified" not in text
    assert secret.read_text() == "classified\n"


def test_a_refusal_does_not_tell_which_files_the_host_has(mrhost, site):
    mrhost.write("present", "")
    for name in ["mapper", "reducer", "file", "input"]:
        told = [str(site.refusal({**QUICK, name: it})) for it in ["present", "missing"]]
        assert told[0].replace("present", "missing") == told[1]


def test_an_uploads_name_leads_nowhere(mrhost, site, secret):
    for name in [str(secret), "../" * 6 + "planted", f"{mrhost.folder}/planted", "a/../../b"]:
        assert site.result(site.finished({"input": name}, {name: b"old news\n"})) == NEWS
    assert secret.read_text() == "classified\n" and not list(mrhost.folder.rglob("planted"))
    (file,) = site.upload({"a": b""})
    for files in [
        [{**file, "path": "a\0"}],
        [{**file, "path": "a" * 256}],
        [file, {**file, "path": "a/b"}],
        [{"path": "a", "sha256": "../../server.db"}],
    ]:
        assert "the file a" in site.refusal(QUICK, files=files)["message"]


def test_links_dots_and_globs_stay_inside_a_dataset(site, secret):
    logs = site.data / "logs"
    (logs / "file-link").symlink_to(secret)
    (logs / "folder-link").symlink_to("../private")
    (logs / "dangling").symlink_to(site.folder / "absent")
    (logs / "inner-link").symlink_to("2025-12.txt")
    ways = ["file-link", "folder-link", "folder-link/salaries.txt", "folder-link/*", "f*", "*/*"]
    ways += ["dangling", "../private", "a/../../private", ".?/private/*", "{..,x}/private/*"]
    ways += [".[.]/private", "%2e%2e/private", "\\.\\./private/*", str(secret), ""]
    for way in ways:
        assert_fails(site, {"flags": {"input": f"dataset://logs/{way}"}})
        assert_fails(site, {"flags": {**QUICK, "file": f"dataset://logs/{way}"}})
        refused = site.cli("submit", "--input", f"dataset://logs/{way}", code=None)
        assert refused.code and refused.stdout == b""
    for name in ["private", "*", "logs*", "logs/../private", "../data/private", ""]:
        assert_fails(site, {"flags": {"input": f"dataset://{name}"}})
    assert site.cli("submit", "--input", "dataset://logs/inner-link").stdout == NEWS

    names = [it["name"] for it in site.get("/v1/datasets/logs/files")["items"]]
    assert names == ["2025-12.txt", "2026-01.txt", "2026-02.txt", "inner-link"]
    for path in ["..", "../private", "folder-link", "file-link", "%00", "x" * 300]:
        site.request("GET", f"/v1/datasets/logs/files?path={path}", status=404)


def test_a_result_is_no_way_into_the_state_folder(site):
    job = site.finished()
    for way in ["..", "../events", "{..,x}/events", "../../../server.db"]:
        assert_fails(site, {"flags": {"input": f"job://{job}/{way}"}})
    for name in ["*", "..", f"{job[:-1]}?"]:
        site.refusal({"input": f"job://{name}"}, 404)
    for way in ["../events", "..%2fevents", "%2e%2e/events", "%2fetc%2fpasswd", ".", "%00"]:
        site.request("GET", f"/v1/jobs/{job}/files/{way}", status=404)


def test_output_goes_only_inside_a_writable_dataset(mrhost, site):
    (site.data / "reports/link").symlink_to(site.data / "private")
    (site.data / "reports/dangling").symlink_to(site.data / "made")
    outputs = [f"{mrhost.folder}/made", "made", f"job://{site.finished()}/made", "upload://made"]
    outputs += [f"dataset://{it}" for it in ["logs/made", "private/made", "reports", "reports/"]]
    inside = ["../made", "link/made", "link", "dangling", "dangling/made", "./.", ".made"]
    outputs += [f"dataset://reports/{it}" for it in inside]
    before = sorted(site.data.rglob("*"))
    for output in outputs:
        assert_fails(site, {"flags": {**QUICK, "output": output, "overwrite": True}})
    stderr = site.cli("submit", *words(QUICK), "--output", "dataset://logs/made", code=2).stderr
    assert "read-only" in stderr
    assert sorted(site.data.rglob("*")) == before and not (mrhost.folder / "made").exists()


def test_incremental_uses_the_tenants_own_folder_whatever_it_names(mrhost, site):
    def reused(who, folder):
        flags = {"input": "dataset://gates/in.txt", "mapper": "wc.wasm", "incremental": folder}
        job = site.finished(flags, {"wc.wasm": example("wc")}, who)
        return site.get(f"/v1/jobs/{job}/report", who)["incremental"]["reused_tasks"]

    assert [reused("ana", it) for it in ["made", f"{mrhost.folder}/made"]] == [0, 1]
    assert reused("bo", "server/state/incremental/ana") == 0
    assert not (mrhost.folder / "made").exists()


def test_no_store_is_reached_with_the_servers_credentials(site):
    # The address is the server's own, in case a request were made.
    for path in [f"{it}://127.0.0.1:{site.port}/a" for it in ["hdfs", "webhdfs", "http"]]:
        for name in ["input", "file", "mapper", "output"]:
            site.refusal({**QUICK, name: path})
    for name in ["input", "file", "mapper", "output"]:
        assert "dataset" in site.refusal({**QUICK, name: "s3://bucket/a"})["help"]
    assert "dataset" in site.cli("submit", "--input", "s3://bucket/a", code=2).stderr


def test_a_server_without_python_takes_no_source(mrhost, site):
    source = f"open({str(mrhost.folder / 'made')!r}, 'w')\n".encode()
    refusal = site.refusal({**QUICK, "mapper": "job.py"}, files=site.upload({"job.py": source}))
    assert "Python source" in refusal["message"] and "mrhost" not in refusal["help"]
    (site.data / "logs/job.py").write_bytes(source)
    failure = site.wait(site.submit({**QUICK, "mapper": "dataset://logs/job.py"}))["failure"]
    assert "Python source" in failure["message"]
    site.finished({**QUICK, "mapper": "job.py"}, {"job.py": example("wc")})
    assert not (mrhost.folder / "made").exists()
