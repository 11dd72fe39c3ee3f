"""Jobs on a server add to the tables in its datasets."""

import pytest
from e2e.daily import BY_DAY, DELTA, PARQUET, REPLACE, days, pairs
from service.site import NEWS
from service.test_restart import commit_unheard

TABLE = "dataset://reports/t"


@pytest.mark.parametrize("kind", [PARQUET, DELTA], ids=["parquet", "delta"])
def test_days_are_added_and_replaced(site, kind):
    steps = [(["--append", *kind, *BY_DAY], [(1, 1), (2, 2)]), ([REPLACE], [(2, 3), (3, 4)])]
    for flags, new in [*steps, (["--append"], [(3, 5)])]:
        site.cli("submit", *days(site.mrhost, *new, output=TABLE), *flags)
    assert pairs(site.data / "reports/t") == [(1, 1), (2, 3), (3, 4), (3, 5)]
    refused = site.cli("submit", *days(site.mrhost, (1, "x"), output=TABLE), "--append", code=1)
    assert "column id is integer" in refused.stderr


def test_a_result_that_is_downloaded_can_be_a_new_table_only(site):
    flags = [*days(site.mrhost, (1, 1)), *DELTA, *BY_DAY]
    site.cli("submit", *flags)
    for mode in ["--append", "--overwrite"]:
        site.cli("submit", *flags, mode, code=2)
    assert pairs(site.mrhost.folder / "t") == [(1, 1)]
    site.refusal({"input": "dataset://logs", "append": True})


def test_an_append_that_the_server_never_heard_of_is_not_repeated(site):
    job = commit_unheard(site, {"output": TABLE, "append": True})
    site.start()
    assert (site.wait(job)["state"], site.job(job)["attempts"]) == ("succeeded", 1)
    assert [file.read_bytes() for file in (site.data / "reports/t").glob("part-*")] == [NEWS]
