"""--where on an object store and on Spark."""

from urllib.parse import parse_qs, urlsplit

from cluster.seaweed import BUCKET
from cluster.spark import THREADS
from e2e.checks import MAP_ONLY, printed
from support import parts

TABLE = {
    f"t/year={year}/month={month:02}/a.csv": f"n,odd\n{year}{month:02},{month % 2}\n".encode()
    for year in [2025, 2026]
    for month in range(1, 13)
}
JOB = ["--columns", "n", "--where", "year = 2026 and month between 3 and 4", *MAP_ONLY]


def test_other_partitions_are_not_listed(mrhost, s3, proxy):
    s3.write(TABLE)
    for marker in ["t/", "t/year=2026/", "t/year=2027_$folder$"]:
        s3.client.put_object(Bucket=BUCKET, Key=f"{s3.prefix}/{marker}", Body=b"")
    assert printed(mrhost, "--input", s3.path("t"), *JOB) == ["6\t202603", "6\t202604"]
    queries = [parse_qs(urlsplit(request.target).query) for request in proxy.seen("list")]
    whole = [query["prefix"][0] for query in queries if "delimiter" not in query]
    assert queries and not any(
        "t/year=2025/".startswith(prefix.removeprefix(f"{s3.prefix}/")) for prefix in whole
    )
    assert f"{s3.prefix}/t/year=2026/" not in whole
    named = " ".join(request.target for request in proxy.requests)
    assert "year%3D2025" not in named and "month%3D05" not in named
    # A filter on no folder's column still finds every file.
    odd = printed(mrhost, "--input", s3.path("t/"), "--where", "odd = 1", *MAP_ONLY)
    assert len(odd) == 12


def test_executors_apply_the_filter(mrhost, spark, files):
    files.write(TABLE)
    job = ["--input", files.path("t"), *JOB, "--where", "odd = 0", "--output", "out"]
    spark.run(THREADS, *job)
    assert list(parts(mrhost.folder / "out").values()) == [b"", b"6\t202604\n"]
