"""What Azure and Google add to the object stores: their addresses, credentials and refusals."""

import base64
import json
import random
import subprocess

import pytest
from cluster import azurite, gcs
from cluster.hdfs import unserved_port
from cluster.jobs import assert_same, error_of, long, run_locally, same_output, word_count
from cluster.spark import TWO_EXECUTORS
from e2e.checks import MAP_ONLY, printed
from guests.probes import probe
from server import wait_until

CLOUDS = pytest.mark.parametrize("store", ["azure", "google"], indirect=True)
SECRETS = ["AZURE_STORAGE_ACCOUNT_KEY", "GOOGLE_BEARER_TOKEN"]


def copy(mrhost, store, code=0, **options):
    """Runs a job that reads, lists, locks, writes and deletes, and gives its messages."""
    store.write({"in/a": b"a\n"})
    job = ["--input", store.path("in"), "--output", store.path("out")]
    stderr = mrhost.run(*job, code=code, **options).stderr
    assert store.read("out") == ({} if code else {"_SUCCESS": b"", "part-r-00000": b"0\ta\n"})
    return stderr


@pytest.fixture
def service_account(mrhost, google, monkeypatch):
    """A file with a key takes the place of the token. It gives a line of that key."""
    key = subprocess.check_output(["openssl", "genrsa", "2048"], text=True)
    account = {"type": "service_account", "private_key_id": "1", "client_email": gcs.EMAIL}
    file = mrhost.write("account.json", json.dumps({**account, "private_key": key}))
    monkeypatch.delenv("GOOGLE_BEARER_TOKEN")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(file))
    return key.splitlines()[5]


@CLOUDS
def test_a_jailed_job_gives_the_bytes_of_local_files(mrhost, files, store):
    same_output(mrhost, files, store, lambda store: [*word_count(mrhost, store), "--jail"])


@CLOUDS
def test_a_glob_matches_the_name_that_it_starts_with(mrhost, store):
    store.write({name: name.encode() for name in ["a", "ab", "abc", "ac"]})
    assert printed(mrhost, "--input", store.path("ab*")) == ["0\tab", "0\tabc"]


@CLOUDS
def test_a_file_of_several_parts_is_written_whole(mrhost, store):
    content = b"".join(
        b"%s\n" % random.Random(n).randbytes(500_000).hex().encode() for n in range(11)
    )
    mrhost.write("in", content)
    flags = ["--output-rows", *MAP_ONLY, "--s3-part-size", "5M", "--output", store.path("out")]
    mrhost.run("--input", "in", *flags)
    assert_same(store.read("out"), {"_SUCCESS": b"", "part-m-00000": content})


@CLOUDS
def test_a_failed_job_leaves_nothing(mrhost, store):
    store.write({"in/1": b"a\n", "in/2": b"!fail\n"})
    job = [*probe(), "--input", store.path("in"), *MAP_ONLY, "--threads", 1]
    mrhost.run(*job, "--output", store.path("out"), code=1)
    assert store.read("out") == {} and store.leftovers() == []


@CLOUDS
def test_an_output_is_locked_while_its_job_runs(mrhost, store):
    output = ["--output", store.path("out")]
    mrhost.write("in", "a\n")
    with mrhost.start("run", *probe(act="spin"), "--input", "in", *output) as first:
        try:
            wait_until(lambda: "_LOCK" in store.read("out"))
            assert "another job is writing" in mrhost.run("--input", "in", *output, code=2).stderr
        finally:
            first.terminate()
    assert store.read("out") == {}
    copy(mrhost, store)
    assert "already exists" in mrhost.run("--input", "in", *output, code=2).stderr


@CLOUDS
def test_a_wrong_secret_is_named_and_not_shown(mrhost, store):
    wrong = base64.b64encode(b"not-the-secret-of-the-tests").decode()
    message = error_of(copy(mrhost, store, 1, env=dict.fromkeys(SECRETS, wrong)))
    assert store.path("") in message and "help:   check " in message and wrong not in message


@CLOUDS
def test_without_credentials_nothing_is_asked(mrhost, store, monkeypatch):
    for name in SECRETS:
        monkeypatch.delenv(name, raising=False)
    # Should the library look for the machine's identity after all, it is sent to a closed port.
    with unserved_port(is_listening=False) as (_, address):
        env = {"GCE_METADATA_ROOT": address, "GCE_METADATA_IP": address, "HOME": "."}
        env["AZURE_MSI_ENDPOINT"] = f"http://{address}"
        assert "there are no credentials for" in copy(mrhost, store, 2, env=env)


def test_a_service_accounts_file(mrhost, google, service_account):
    copy(mrhost, google)


@pytest.mark.parametrize("scheme", ["abfss", "abfs"])
def test_an_address_may_name_the_account(mrhost, azure, monkeypatch, scheme):
    azure.root = f"{scheme}://{azurite.CONTAINER}@{azurite.ACCOUNT}.dfs.core.windows.net"
    other = azure.path("in").replace(azurite.ACCOUNT, "other")
    assert "belongs to the account" in mrhost.run("--input", other, code=2).stderr
    monkeypatch.delenv("AZURE_STORAGE_ACCOUNT_NAME")
    copy(mrhost, azure)
    assert printed(mrhost, "--input", azure.path("*/?")) == ["0\ta"]
    assert "no storage account is named" in mrhost.run("--input", "az://tests/a", code=2).stderr


def test_a_connection_string(mrhost, azure_server, azure, monkeypatch):
    for name in ["ACCOUNT_NAME", "ACCOUNT_KEY", "ENDPOINT"]:
        monkeypatch.delenv(f"AZURE_STORAGE_{name}")
    parts = f"AccountName={azurite.ACCOUNT};AccountKey={azurite.KEY}"
    text = f"DefaultEndpointsProtocol=http;{parts};BlobEndpoint={azure_server.endpoint};"
    copy(mrhost, azure, env={"AZURE_STORAGE_CONNECTION_STRING": text})


def test_a_shared_access_signature(mrhost, azure_server, azure, monkeypatch):
    monkeypatch.delenv("AZURE_STORAGE_ACCOUNT_KEY")
    env = {"AZURE_STORAGE_SAS_TOKEN": (signature := azure_server.signature("rl"))}
    message = copy(mrhost, azure, 1, env=env)
    assert "AuthorizationPermissionMismatch" in message
    assert signature.partition("sig=")[2][:8] not in message and "sig=" not in message
    assert printed(mrhost, "--input", azure.path("in"), env=env) == ["0\ta"]
    copy(mrhost, azure, env={"AZURE_STORAGE_SAS_TOKEN": azure_server.signature("rcwdl")})


@pytest.mark.parametrize(
    "path", ["az://me:hunter2@host/a", "abfss://a@b@c/d", "gs://a:hunter2@b/c"]
)
def test_a_malformed_address_is_not_shown(mrhost, azure, google, path):
    stderr = mrhost.run("--input", path, code=2).stderr
    assert "plain name of a bucket" in stderr and "hunter2" not in stderr


@pytest.mark.parametrize("store", long([("azure",), ("google",)]), indirect=True)
def test_sparks_tasks_get_the_credentials_in_secret(mrhost, spark, store, service_account):
    job = word_count(mrhost, store)
    expected, _ = run_locally(mrhost, *job)
    _, stderr = spark.run(TWO_EXECUTORS, *job, "--output", store.path("out"))
    assert_same(store.read("out"), expected)
    assert azurite.KEY not in stderr and service_account not in stderr
    assert spark.logs_with(azurite.KEY, service_account) == []
