"""Fixtures for the suites that use object stores, Hadoop and Spark. Every server is on loopback."""

import fcntl
import os
import uuid
from contextlib import ExitStack, closing
from functools import cache

import pytest

pytest.register_assert_rewrite("cluster.jobs", "cluster.spark")

from cluster import azurite, gcs, seaweed  # noqa: E402
from cluster.hadoop import control  # noqa: E402
from cluster.jobs import Folder  # noqa: E402
from cluster.proxy import relaying  # noqa: E402
from cluster.spark import Spark  # noqa: E402

CLOUDS = ("AWS_", "AZURE_", "IDENTITY_", "GOOGLE_", "GCE_", "SERVICE_ACCOUNT")
SETTINGS = (*CLOUDS, "SPARK_", "PYSPARK_", "HADOOP_", "YARN_", "KRB5")


@pytest.fixture(scope="module", autouse=True)
def own_settings():
    """Keeps the developer's own accounts, clusters and proxies out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(SETTINGS) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name in ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"]:
            patch.setenv(name, os.devnull)
        yield


@pytest.fixture(scope="session")
def server(s3_server):
    return s3_server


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


@pytest.fixture(scope="session")
def azure_server():
    with azurite.serving() as server:
        yield server


@pytest.fixture
def azure(azure_server, monkeypatch):
    """A prefix of the test's own. mrhost gets the server's address and key."""
    for name, value in azure_server.variables.items():
        monkeypatch.setenv(name, value)
    return azurite.Prefix(azure_server, uuid.uuid4().hex)


@pytest.fixture
def google(server, monkeypatch):
    """A prefix of the test's own. mrhost gets the stand-in's address and a token."""
    with relaying(server.port, handler=gcs.Handler) as front:
        monkeypatch.setenv("GOOGLE_BASE_URL", f"http://127.0.0.1:{front.port}")
        monkeypatch.setenv("GOOGLE_BEARER_TOKEN", gcs.TOKEN)
        monkeypatch.setenv("GOOGLE_MAX_ATTEMPTS", "2")
        yield gcs.Prefix(server, uuid.uuid4().hex)


@pytest.fixture(scope="session")
def clusters():
    """Gives a cluster of each kind: the one of a `with-hadoop` around pytest, or a new one."""
    around = control.surrounding()
    with ExitStack() as stack:

        @cache
        def cluster(ha, kerberos):
            if around and (around.ha, around.kerberos) == (ha, kerberos):
                return stack.enter_context(closing(around))
            return stack.enter_context(control.running(ha, kerberos))

        yield cluster


@pytest.fixture
def hadoop(request, clusters, monkeypatch):
    """A cluster, which mrhost finds. An indirect parameter asks for "ha", "kerberos" or both."""
    kinds = set(getattr(request, "param", "plain").split("+"))
    assert kinds <= {"plain", "ha", "kerberos"}
    hadoop = clusters("ha" in kinds, "kerberos" in kinds)
    for name, value in hadoop.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(control.BIN), prepend=":")
    # Test processes may share the cluster.
    is_alone = "hadoop_alone" in request.fixturenames
    with open(hadoop.folder / "tests.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        yield hadoop


@pytest.fixture
def hadoop_alone(hadoop):
    """The cluster while no other test uses it. Servers that the test kills are started again."""
    running = [name for name, pid in hadoop.status().items() if pid]
    yield hadoop
    hadoop.start(*running)


@pytest.fixture
def yarn(hadoop):
    """The cluster, with YARN started."""
    hadoop.start("yarn")
    return hadoop


@pytest.fixture
def hdfs(hadoop):
    """A folder of the test's own."""
    root = f"/user/{hadoop.user}/{uuid.uuid4().hex}"
    hadoop.dfs("-mkdir", root)
    return control.Prefix(hadoop, root)


@pytest.fixture
def default_hdfs(hdfs):
    """The same folder, as `hdfs:///PATH`."""
    hdfs.url = "hdfs://"
    return hdfs


@pytest.fixture
def files(tmp_path):
    return Folder(tmp_path / "files")


@pytest.fixture
def store(request):
    """The fixture that the parameter names: `files`, `s3`, `azure`, `google` or `hdfs`."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def spark(mrhost):
    return Spark(mrhost)
