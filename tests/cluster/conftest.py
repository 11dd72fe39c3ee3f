"""Fixtures for the suites that use S3 and Spark. Every server is the tests' own, on loopback."""

import os
import uuid

import pytest

pytest.register_assert_rewrite("cluster.jobs", "cluster.spark")

from cluster import seaweed  # noqa: E402
from cluster.jobs import Folder  # noqa: E402
from cluster.proxy import relaying  # noqa: E402
from cluster.spark import Spark  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def own_settings():
    """Keeps the developer's own accounts, clusters and proxies out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            ours = name.startswith(("AWS_", "SPARK_", "PYSPARK_", "HADOOP_", "YARN_"))
            if ours or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name in ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"]:
            patch.setenv(name, os.devnull)
        yield


@pytest.fixture(scope="session")
def server():
    with seaweed.serving() as server:
        yield server


@pytest.fixture
def s3(server, monkeypatch):
    """A prefix of the test's own. mrhost gets the server's address and keys."""
    for name, value in seaweed.variables(server.port).items():
        monkeypatch.setenv(name, value)
    return seaweed.Prefix(server, uuid.uuid4().hex)


@pytest.fixture
def proxy(server, s3, monkeypatch):
    """Stands between mrhost and the server. The `s3` fixture still goes straight there."""
    with relaying(server.port) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.port}")
        yield proxy


@pytest.fixture
def files(tmp_path):
    return Folder(tmp_path / "files")


@pytest.fixture
def store(request):
    """The fixture that the parameter names: `files` or `s3`."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def spark(mrhost):
    return Spark(mrhost)
