"""Compiles the Java classes in this folder, and starts JVMs that have them and Hadoop."""

import json
import os
import socket
import subprocess
import threading
from pathlib import Path
from typing import Any

from javac import QUICK_START, compiled
from support import TOOLS

HERE = Path(__file__).resolve().parent
JARS = TOOLS / "hadoop-cluster-3.5.0"


class HadoopError(Exception):
    """Hadoop refused a call, or a server did not start."""


def classes() -> Path:
    if not JARS.exists():
        raise HadoopError(f"{JARS} is missing: run tests/setup/hadoop-cluster")
    return compiled(HERE, JARS)


def write_options(folder: Path) -> None:
    """Writes the options of all the cluster's JVMs, for `java @FILE`."""
    # With a hosts file of its own, a JVM asks no name server who 127.0.0.2 is.
    (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    (folder / "tmp").mkdir()
    class_path = [folder / "conf", classes(), *sorted(JARS.glob("*.jar"))]
    options = [
        *QUICK_START,
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:-BytecodeVerificationRemote",
        "-Xms32m",
        "-Xmx768m",
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        "--add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED",
        "-Djava.net.preferIPv4Stack=true",
        f"-Djdk.net.hosts.file={folder}/hosts",
        f"-Djava.io.tmpdir={folder}/tmp",
        f"-Djava.security.krb5.conf={folder}/kerberos/krb5.conf",
        f"-Dlog4j.configuration={(HERE / 'log4j.properties').as_uri()}",
        "-Dlog.level=WARN",
        f"--class-path={':'.join(map(str, class_path))}",
    ]
    (folder / "java-options").write_text("".join(f'"{option}"\n' for option in options))


def start(folder: Path, log: str, *words: str, **variables: str) -> subprocess.Popen[bytes]:
    """Starts a JVM that has none of the caller's Hadoop settings or credentials."""
    ignored = ("HADOOP_", "YARN_", "KRB5")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    with open(folder / f"logs/{log}.log", "ab") as file:
        return subprocess.Popen(
            ["java", f"@{folder}/java-options", *words],
            env={**env, "LC_ALL": "C.UTF-8", **variables},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=file,
        )


class Client:
    """Client.java, with the Kerberos ticket of `user` if the cluster has one."""

    def __init__(self, folder: Path, user: str) -> None:
        self._log = folder / "logs/client.log"
        self._lock = threading.Lock()
        cache = f"FILE:{folder}/kerberos/{user}.ccache"
        self._process = start(folder, "client", "Client", KRB5CCNAME=cache)

    def __call__(self, call: str, **request: object) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        with self._lock:
            requests.write(json.dumps({"call": call, **request}, default=str).encode() + b"\n")
            requests.flush()
            line = replies.readline()
        if not line:
            raise HadoopError(f"Hadoop's client has exited:\n{self._log.read_text()[-4000:]}")
        reply = json.loads(line)
        if "error" in reply:
            raise HadoopError(reply["error"])
        return reply["result"]

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
