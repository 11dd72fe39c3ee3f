"""A PostgreSQL server of the tests' own, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from support import TOOLS

PROGRAMS = (TOOLS / "postgres-bin").resolve()
PASSWORD = "hunter2-Zq9"
# The server refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None

# The name of each role says which connections it may use.
RULES = """
local     all admin            trust
hostssl   all tls_only    all  scram-sha-256
hostnossl all plain_only  all  scram-sha-256
hostssl   all certified   all  cert
host      all loader      all  scram-sha-256
host      all inserter    all  scram-sha-256
host      all odd         all  scram-sha-256
"""
CERTIFICATES = {
    "authority": [],
    "stranger": [],
    "self-signed": ["-addext", "subjectAltName=IP:127.0.0.1"],
    "server": ["-CA", "authority.crt", "-addext", "subjectAltName=IP:127.0.0.1"],
    "certified": ["-CA", "authority.crt"],
}


def into(url: str, table: str = "t") -> list[str]:
    """The flags that load a table."""
    return ["--output-format", "db", "--db", url, "--table", table]


class Postgres:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder, self.port = folder, port

    def run(self, *command: object, user: str | None = USER) -> str:
        words = [str(word) for word in command]
        env = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        done = subprocess.run(
            words, cwd=self.folder, user=user, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def sql(self, statement: str, database: str = "postgres") -> str:
        target = ["-h", self.folder, "-p", self.port, "-U", "admin", database]
        return self.run(PROGRAMS / "psql", "-XAtq", "-c", statement, *target, user=None)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        lines = self.sql(f"SELECT row_to_json(q) FROM ({query}) q").splitlines()
        return [tuple(json.loads(line).values()) for line in lines]

    def url(self, query: str = "", user: str = "loader", host: str = "127.0.0.1") -> str:
        return f"postgres://{user}:{PASSWORD}@{host}:{self.port}/postgres?{query}"

    def control(self, action: str, certificate: str | None = "server") -> None:
        """Starts, restarts or stops the server. With no certificate it has no TLS."""
        files = self.folder / str(certificate)
        options = (
            f"-h 127.0.0.1 -p {self.port} -k {self.folder} -F --ssl={certificate is not None} "
            f"--ssl_cert_file={files}.crt --ssl_key_file={files}.key "
            f"--ssl_ca_file={self.folder}/authority.crt"
        )
        self.run(PROGRAMS / "pg_ctl", action, "-w", "-D", "data", "-l", "log", "-o", options)

    def make_certificates(self) -> None:
        for name, options in CERTIFICATES.items():
            if "-CA" in options:
                options = [*options, "-CAkey", "authority.key"]
                options += ["-addext", "basicConstraints=critical,CA:FALSE"]
            key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
            files = ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}"]
            self.run("openssl", "req", "-x509", *key, *files, *options)


@contextmanager
def serving() -> Iterator[Postgres]:
    assert PROGRAMS.exists(), f"{PROGRAMS} is missing: run tests/setup/postgres"
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        server = Postgres(Path(folder), port)
        server.make_certificates()
        server.run(PROGRAMS / "initdb", "-N", "-U", "admin", "-E", "UTF8", "--no-locale", "data")
        (server.folder / "data/pg_hba.conf").write_text(RULES)
        server.control("start")
        try:
            for role in ["loader", "tls_only", "plain_only", "certified", "inserter"]:
                server.sql(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
            server.sql("GRANT loader TO tls_only, plain_only, certified")
            yield server
        finally:
            server.control("stop")
