"""Another tenant is a stranger, even with an id or a hash in hand."""

from service.contract import OPERATIONS
from service.site import NEWS
from support import example

ABSENT = "0" * 16


def test_anothers_job_is_as_one_that_never_was(site):
    ended, (running, _) = site.finished(), site.held_job()
    routes = [it for it in sorted(OPERATIONS) if "{id}" in it[1]] + [("GET", "/v1/jobs?after={id}")]

    def told(job):
        paths = [(method, it.format(id=job, name="part-r-00000")) for method, it in routes]
        answers = [site.request(*it, who="bo", status=404).body.decode() for it in paths]
        for name in ["input", "file", "mapper"]:
            flags = {"input": "dataset://private", name: f"job://{job}/part-r-00000"}
            answers.append(str(site.refusal(flags, 404, "bo")))
        commands = ["show", "logs", "wait", "cancel", "fetch", "remove"]
        commands = [*(["jobs", it, job] for it in commands), ["submit", "--input", f"job://{job}"]]
        answers += [site.cli(*it, who="bo", code=1).stderr for it in commands]
        return [it.replace(job, "ID") for it in answers]

    assert told(ended) == told(running) == told(ABSENT)
    assert site.jobs(who="bo") == site.jobs("tenant=ana", "bo") == []
    assert [it["tenant"] for it in site.get("/v1/usage?tenant=ana", "bo")["items"]] == ["bo"]
    assert (site.result(ended), site.job(running)["state"]) == (NEWS, "running")


def test_anothers_upload_is_not_had_by_its_hash(site):
    (module,) = site.upload({"wc.wasm": example("wc")})
    site.request("GET", f"/v1/uploads/{module['sha256']}", who="bo", status=404)
    flags = {"mapper": "wc.wasm", "input": "dataset://private"}
    assert site.refusal(flags, 409, "bo", files=[module])["missing"] == [module["sha256"]]
    site.request("PUT", f"/v1/uploads/{module['sha256']}", b"", "bo", status=400)
    site.request("PUT", f"/v1/uploads/{module['sha256']}", b"poison", "bo", status=400)
    job = site.wait(
        site.submit({**flags, "input": "dataset://logs"}, files={"wc.wasm": example("wc")})
    )
    assert job["state"] == "succeeded"


def test_anothers_dataset_is_as_one_that_never_was(site):
    def told(name):
        listing = site.request("GET", f"/v1/datasets/{name}/files", status=404).body.decode()
        client = site.cli("submit", "--input", f"dataset://{name}", code=1).stderr
        refusal = str(site.refusal({"input": f"dataset://{name}"}, 404))
        return [it.replace(name, "NAME") for it in [listing, client, refusal]]

    assert told("private") == told("unheard-of")
    assert [it["name"] for it in site.get("/v1/datasets", "bo")["items"]] == ["gates", "private"]
    site.refusal({"input": "dataset://private", "output": "dataset://reports/x"}, 404, "bo")
