"""What a form needs: refusals that name their flag, and an earlier job's submission."""

from service.site import NEWS, QUICK
from support import example


def checked(site, flags, files=(), **options):
    body = {"flags": flags, "files": list(files)}
    return site.request("POST", "/v1/jobs?check=true", body, **options).json


def test_a_checked_submission_is_refused_at_its_flag(site):
    files, failed = site.upload({"a.txt": b"a\n"}), site.submit({"input": "dataset://logs/absent"})
    site.wait(failed)
    site.mrhost.write(site.data / "reports/taken/part-r-00000", "")
    for flag, value, why in [
        ("input", "dataset://logz", "no dataset logz"),
        ("input", "dataset://logs/2027.txt", "does not exist"),
        ("input", "left=dataset://logs/2027.txt", "does not exist"),
        ("input", "dataset://logs/2027*", "matches no files"),
        ("input", f"job://{failed}", "no result"),
        ("file", "dataset://logs", "is a folder"),
        ("mapper", "a.txt", "neither a .py"),
        ("reducer", QUICK["input"], "neither a .py"),
        ("reducer", "summ", "not among the job's files"),
        ("output", "dataset://reports/taken", "already exists"),
        ("output", "dataset://logs/out", "read-only"),
        ("reducers", "many", "many"),
        ("timeout", "9h", "ceiling"),
    ]:
        refusal = checked(site, {**QUICK, flag: value}, files)["error"]
        assert refusal["flag"] == flag and why in refusal["message"], refusal
    assert site.jobs() == [failed]


def test_a_checked_submission_can_be_repeated_after_it_has_written(site):
    flags = {"input": "dataset://logs/2026-*", "mapper": "wc", "output": "dataset://reports/out"}
    files, headers = site.upload({"wc": example("wc")}), {"Idempotency-Key": "one"}
    job = checked(site, flags, files, headers=headers, status=201)["id"]
    assert site.wait(job)["state"] == "succeeded"
    assert checked(site, flags, files, headers=headers, status=200)["id"] == job
    checked(site, {**flags, "overwrite": True}, files, status=201)


def test_a_submission_is_given_back_until_its_job_is_removed(site):
    job = site.finished({"input": "a"}, {"a": b"old news\n"}, name="first")
    submission = site.get(f"/v1/jobs/{job}/submission")
    again = site.request("POST", "/v1/jobs", submission, status=201).json["id"]
    assert (site.wait(again)["name"], site.result(again)) == ("first", NEWS)
    site.cli("jobs", "remove", job)
    site.request("GET", f"/v1/jobs/{job}/submission", status=409)
    for rest in ["archive", "preview"]:
        site.request("GET", f"/v1/jobs/{job}/{rest}", status=404)
