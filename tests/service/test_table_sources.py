"""Delta and Iceberg tables, from a dataset and as uploads."""

import shutil

import pyarrow.parquet as pq
from e2e.lakes import AS_ROWS, commit, sales, write_both

IDS = ["submit", "--columns", "id", *AS_ROWS]


def test_a_table_in_a_dataset_or_uploaded(mrhost, site):
    for name, left in write_both(mrhost.folder).items():
        shutil.copytree(mrhost.folder / name, site.data / "logs" / name)
        for path in name, f"dataset://logs/{name}":
            assert sorted(map(int, site.cli(*IDS, "--input", path).stdout.split())) == left


def test_a_log_does_not_lead_out_of_its_dataset(mrhost, site):
    write_both(mrhost.folder)
    table, secret = site.data / "logs/t", site.data / "private/secret.parquet"
    shutil.copytree(mrhost.folder / "delta", table)
    pq.write_table(sales([777]), secret)
    (table / "link.parquet").symlink_to(secret)
    paths = ["../../private/secret.parquet", "dataset://private/secret.parquet", "link.parquet"]
    for path in [*paths, secret.as_uri()]:
        commit(table, 2, {"add": {"path": path}})
        refused = site.cli(*IDS, "--input", "dataset://logs/t", code=1)
        assert refused.stdout == b"" and (
            "outside its" in refused.stderr or "out of" in refused.stderr
        )
    allowed = ["--input", "dataset://logs/t", "--allow-table-path", "dataset://private"]
    assert "allow-table-path" in site.cli(*IDS, *allowed, code=2).stderr
