"""The audit log says who did what, and can be searched."""

import hashlib
import json

from service.site import QUICK


def found(site, query):
    entries = site.get(f"/v1/audit?{query}", "operator")["items"]
    return [(it["action"], it["actor"]) for it in entries]


def test_an_operators_cancellation_is_not_the_tenants(site):
    running, _ = site.held_job()
    queued, own = site.submit(QUICK), site.submit(QUICK)
    site.cli("jobs", "cancel", own)
    for job in [queued, running]:
        site.cli("jobs", "cancel", job, who="operator")
        assert site.wait(job)["error"] == "the job was cancelled by an operator"
    assert site.job(own)["error"] == "the job was cancelled"

    history = [("cancelled", "the server"), ("cancel", "an operator"), ("submit", "ana")]
    assert found(site, f"search=job://{running[:8].upper()}%20") == history
    assert found(site, "action=cancel") == [history[1], history[1], ("cancel", "ana")]
    token = site.token("operator").split("_")[1]
    made = ("create-operator-token", "mrhost token")
    assert found(site, f"search={token}") == [history[1], history[1], made]
    assert found(site, f"search={token}&tenant=bo") == []
    listed = site.cli("audit", "--search", own, "--action", "cancel", "--json", who="operator")
    assert [it["actor"] for it in json.loads(listed.stdout)] == ["ana"]


def test_refused_uploads_are_recorded(serve):
    site = serve(ana="max-upload = '1K'", bo="max-stored = '8K'")
    content = bytes(10_240)
    path = f"/v1/uploads/{hashlib.sha256(content).hexdigest()}"
    site.request("GET", f"{path}?bytes=10", status=404)
    assert site.audited("refuse-upload") == []
    site.request("PUT", path, content, status=413)
    site.request("GET", f"{path}?bytes={len(content)}", who="bo", status=429)
    of_bo, of_ana = site.audited("refuse-upload")
    assert of_ana["actor"] == "ana" and "has 10K" in of_ana["subject"]
    assert of_bo["actor"] == "bo" and "max-stored" in of_bo["subject"]


def test_jobs_are_found_by_a_part_of_their_id_or_with_blanks_around(site):
    job, _ = site.finished(name="March report"), site.finished(name="other")
    for text in ["march%20report%20", job[3:12], f"%20job://{job}"]:
        assert site.jobs(f"name={text}&state=succeeded") == [job]
        assert site.jobs(f"name={text}", "bo") == []
