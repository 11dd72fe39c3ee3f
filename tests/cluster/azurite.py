"""An Azurite server of the tests' own, on loopback."""

import base64
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from azure.core.exceptions import AzureError
from azure.storage.blob import ContainerClient, generate_container_sas
from ports import free_ports
from support import TOOLS

BIN = TOOLS / "azurite/bin"
ACCOUNT, CONTAINER = "thetests", "tests"
KEY = base64.b64encode(b"hunter2-of-the-tests-in-azure").decode()


class Azurite:
    def __init__(self, port):
        self.endpoint = f"http://127.0.0.1:{port}/{ACCOUNT}"
        credential = {"account_name": ACCOUNT, "account_key": KEY}
        self.client = ContainerClient(
            self.endpoint, CONTAINER, credential, retry_total=0, use_env_settings=False
        )
        self.variables = {
            "AZURE_STORAGE_ACCOUNT_NAME": ACCOUNT,
            "AZURE_STORAGE_ACCOUNT_KEY": KEY,
            "AZURE_STORAGE_ENDPOINT": self.endpoint,
            "AZURE_MAX_ATTEMPTS": "2",
        }

    def signature(self, permissions):
        """A shared access signature for the container."""
        expiry = datetime.now(UTC) + timedelta(days=1)
        return generate_container_sas(
            ACCOUNT, CONTAINER, account_key=KEY, permission=permissions, expiry=expiry
        )

    def make_container(self):
        """Whether the server is ready, and now has the container."""
        try:
            self.client.create_container()
        except AzureError:
            return False
        return True


class Prefix:
    """One test's part of the container, with the methods of `seaweed.Prefix`."""

    def __init__(self, server, prefix, root=f"az://{CONTAINER}"):
        self.client, self.prefix, self.root = server.client, prefix, root

    def path(self, name):
        return f"{self.root}/{self.prefix}/{name}"

    def write(self, files):
        def put(name):
            self.client.upload_blob(f"{self.prefix}/{name}", files[name], overwrite=True)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(put, files))

    def read(self, folder):
        start = f"{self.prefix}/{folder}/"
        return {
            name.removeprefix(start): self.client.download_blob(name).readall()
            for name in self.client.list_blob_names(name_starts_with=start)
        }

    def leftovers(self):
        """Azure has no call to abort an upload. It drops the blocks itself, after a week."""
        return []


@contextmanager
def serving():
    assert (BIN / "azurite-blob").exists(), "Azurite is missing: run tests/setup/azurite"
    port = next(iter(free_ports()))
    command = [BIN / "node", BIN / "azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", port]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    env = {**os.environ, "AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with (
            log.open("wb") as file,
            subprocess.Popen(
                map(str, command), cwd=folder, env=env, stdout=file, stderr=file
            ) as process,
        ):
            try:
                server, deadline = Azurite(port), time.monotonic() + 120
                while not server.make_container():
                    assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.1)
                yield server
            finally:
                process.kill()
