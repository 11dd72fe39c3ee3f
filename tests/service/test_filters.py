"""A tenant may filter rows, but may not query a database."""

from service.site import QUICK


def test_a_submitted_job_is_filtered(mrhost, site):
    for day in [1, 2]:
        mrhost.write(f"t/day={day}/a.csv", "n\n1\n2\n")
    job = ["--input", "t", "--where", "day = 2 and n > 1", "--reducers", 0]
    assert site.cli("submit", *job).stdout == mrhost.run(*job).stdout == b"4\t2\t2\n"


def test_no_tenant_can_query(mrhost, site):
    # The address is the server's own, in case a connection were made.
    for url in [f"postgres://me:secret@127.0.0.1:{site.port}/a", "sqlite://state/server.db"]:
        assert "names a database" in site.refusal({**QUICK, "input": url})["message"]
        stderr = site.cli("submit", "--input", url, code=2).stderr
        assert "names a database" in stderr and "secret" not in stderr
    refusal = site.refusal({**QUICK, "query": "SELECT 1"})
    assert "is not for a job on a server" in refusal["message"]
