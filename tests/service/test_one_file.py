"""`mrhost submit` writes the one file that `mrhost run` does."""

import pytest


@pytest.fixture
def job(mrhost):
    mrhost.write("in/a.csv", "n\n1\nx\n"), mrhost.write("in/b.csv", "n\n2\n")
    flags = ["--input-schema", "n:int", "--output-rows", "--skip-bad-records", 1]
    return ["identity", "in", "--reducers", 0, *flags]


def test_the_parts_are_joined_on_this_machine(mrhost, site, job):
    for extension in "parquet", "tsv.gz", "json":
        ran, submitted = f"ran.{extension}", f"submitted.{extension}"
        mrhost.run(*job, "-o", ran)
        site.cli("submit", *job, "-o", submitted)
        for name in "{}", "_{}.skipped":
            found = (mrhost.folder / name.format(submitted)).read_bytes()
            assert found == (mrhost.folder / name.format(ran)).read_bytes()
    assert "already exists" in site.cli("submit", *job, "-o", ran, code=2).stderr


def test_a_copy_needs_no_flag(mrhost, site):
    mrhost.write("in/a.csv", "n\n1\n2\n"), mrhost.write("in/b.csv", "n\n3\n")
    site.cli("submit", "identity", "in", "-o", "copy.jsonl")
    assert (mrhost.folder / "copy.jsonl").read_text() == '{"n":1}\n{"n":2}\n{"n":3}\n'


def test_a_dataset_takes_one_file(site, job):
    site.cli("submit", *job, "-o", "dataset://reports/2026/n.csv")
    folder = site.data / "reports/2026"
    assert sorted(path.name for path in folder.iterdir()) == ["_n.csv.skipped", "n.csv"]
    assert (folder / "n.csv").read_bytes() == b"n\r\n1\r\n2\r\n"
