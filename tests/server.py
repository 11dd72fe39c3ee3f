"""Starts `mrhost serve` on loopback, and speaks to it."""

import hashlib
import http.client
import json
import re
import signal
import ssl
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from ports import free_ports


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def wait_until(condition, seconds=120):
    """Gives the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value


def make_certificate(folder):
    """Writes cert.pem and key.pem for 127.0.0.1."""
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    make += " -keyout key.pem -out cert.pem"
    subprocess.run(make.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"


class Server:
    """Its file is server/server.toml in the test's folder. A restart keeps its port and state."""

    def __init__(self, mrhost, config="[tenants.ana]\n[tenants.bo]\n", env=None, wrapper=()):
        self.mrhost, self.port = mrhost, next(free_ports())
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder = mrhost.folder / "server"
        self.state, self.log = self.folder / "state", self.folder / "log"
        self.options, self.tokens, self.process = dict(env=env, wrapper=wrapper), {}, None
        self.certificate = None
        self.configure(config)

    def configure(self, config):
        head = f'listen = "127.0.0.1:{self.port}"\nstate = "state"\n'
        # Preparing Python takes seconds, so only a file that has a key for it gets it.
        if not re.search("(?m)^python", config):
            head += "python = false\n"
        self.config = self.mrhost.write("server/server.toml", head + config)

    def use_tls(self):
        """Makes the next start serve HTTPS, with a certificate that `request` trusts."""
        self.certificate = make_certificate(self.folder)
        self.url = f"https://127.0.0.1:{self.port}"
        tls = "tls = { certificate = 'cert.pem', key = 'key.pem' }\n"
        self.config.write_text(tls + self.config.read_text())
        return self

    def connect(self):
        if not self.certificate:
            return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        trust = ssl.create_default_context(cafile=self.certificate)
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=120, context=trust)

    def share_compiled_python(self):
        """Spares the server the compiling of its interpreter."""
        self.mrhost.cache_dir.mkdir(0o700, exist_ok=True)
        (self.state / "python").mkdir(parents=True)
        (self.state / "python/compiled").symlink_to(self.mrhost.cache_dir)
        return self

    def start(self, **popen):
        with self.log.open("ab") as log:
            streams = dict(stdin=subprocess.DEVNULL, stderr=log)
            self.process = self.mrhost.start(
                "serve", "--config", self.config, **streams, **self.options, **popen
            )
        with self.process.stdout as greeting:
            assert re.match(b"listening on ", greeting.readline()), self.log.read_text()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        # The second signal stops the jobs that still run.
        while self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
            time.sleep(0.05)
        assert "panicked" not in self.log.read_text(), self.log.read_text()

    def new_token(self, *args):
        return (
            self.mrhost("token", "create", *args, "--config", self.config).stdout.decode().strip()
        )

    def token(self, who):
        """A tenant's, or that of "operator"."""
        if who not in self.tokens:
            self.tokens[who] = self.new_token("--operator" if who == "operator" else who)
        return self.tokens[who]

    def env(self, who="ana"):
        return {"MRHOST_SERVER": self.url, "MRHOST_TOKEN": self.token(who)}

    def cli(self, *args, who="ana", **options):
        """Runs a client's command."""
        return self.mrhost(*args, env=self.env(who), **options)

    def request(self, method, path, body=None, who="ana", headers=None, status=None):
        """A dict as the body is sent as JSON. `who` may be None."""
        sent = {"Authorization": f"Bearer {self.token(who)}"} if who else {}
        if isinstance(body, dict):
            body, sent["Content-Type"] = json.dumps(body), "application/json"
        connection = self.connect()
        try:
            connection.request(method, path, body, {**sent, **(headers or {})})
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read())
        finally:
            connection.close()
        assert status in (None, answer.status), (answer.status, answer.body)
        return answer

    def get(self, path, who="ana"):
        return self.request("GET", path, who=who, status=200).json

    def upload(self, files, who="ana"):
        """From names to bytes or paths. Gives a submission's `files`."""
        entries = []
        for name, content in files.items():
            content = content.read_bytes() if isinstance(content, Path) else content
            sha256 = hashlib.sha256(content).hexdigest()
            self.request("PUT", f"/v1/uploads/{sha256}", content, who, status=200)
            entries.append({"path": name, "sha256": sha256})
        return entries

    def submit(self, flags, files=None, who="ana", **more):
        """Gives the job's id."""
        body = {"flags": flags, "files": self.upload(files or {}, who), **more}
        return self.request("POST", "/v1/jobs", body, who, status=201).json["id"]

    def events(self, job, who="ana"):
        """All of them, once the job has ended."""
        body = self.request("GET", f"/v1/jobs/{job}/events", who=who, status=200).body
        return [json.loads(it[6:]) for it in body.split(b"\n") if it.startswith(b"data: ")]

    def wait(self, job, who="ana"):
        """The job, once it has ended."""
        return self.events(job, who)[-1]["job"]
