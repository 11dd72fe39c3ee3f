"""A server with two tenants and their datasets, whose every answer is checked."""

import os
from contextlib import contextmanager, suppress
from pathlib import Path

from server import Server, wait_until
from service.contract import check_answer, route_of
from support import example

CREDENTIAL = "hunter2-of-the-server"
CONFIG = """\
cores = {cores}
memory = "4G"
{top}
[datasets]
logs = "data/logs"
gates = "data/gates"
private = "data/private"
reports = {{ path = "data/reports", writable = true }}

[tenants.ana]
datasets = ["logs", "gates", "reports"]
{ana}
[tenants.bo]
datasets = ["gates", "private"]
{bo}
"""
DATA = {
    "logs/2025-12.txt": "old news\n",
    "logs/2026-01.txt": "to be or\n",
    "logs/2026-02.txt": "not to be\n",
    "private/salaries.txt": "classified\n",
}
# It needs no module and no upload, and gives NEWS.
QUICK = {"input": "dataset://logs/2025-12.txt"}
NEWS = b"0\told news\n"
COUNTS = b"be\t2\nnot\t1\nor\t1\nto\t2\n"


def config(top="", ana="", bo="", cores=2):
    """Each text is added to its part of the file."""
    return CONFIG.format(top=top, ana=ana, bo=bo, cores=cores)


def words(flags):
    """A submission's flags as a command line."""
    lists = {name: it if isinstance(it, list) else [it] for name, it in flags.items()}
    return [f"--{name}={value}" for name, values in lists.items() for value in values]


class Gate:
    """A job with `flags` runs, without using the CPU, until the gate is opened."""

    def __init__(self, site, name):
        self.path, self.writers = site.data / "gates" / name, []
        # The job waits for the end of its side file, which is a pipe.
        os.mkfifo(self.path)
        self.flags = {"input": "dataset://gates/in.txt", "file": f"dataset://gates/{name}"}

    def has_job(self):
        with suppress(OSError):
            self.writers.append(os.open(self.path, os.O_WRONLY | os.O_NONBLOCK))
            return True
        return False

    def wait_for_job(self):
        wait_until(self.has_job)

    def open(self):
        self.wait_for_job()
        self.close_writers()

    def close_writers(self):
        while self.writers:
            os.close(self.writers.pop())


class Site(Server):
    def __init__(self, mrhost, text, **options):
        super().__init__(mrhost, text, **options)
        # No test here should reach S3. If one did, the request would stay on its own port.
        keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": CREDENTIAL}
        self.options["env"] = {**keys, "AWS_ENDPOINT_URL": self.url, "AWS_MAX_ATTEMPTS": "1"}
        self.data, self.gates, self.succeeded = self.folder / "data", [], set()
        for name, content in {**DATA, "gates/in.txt": "old news\n"}.items():
            mrhost.write(self.data / name, content)
        (self.data / "reports").mkdir()

    def share_compiled_code(self, *tenants):
        """Spares each test the compiling of its modules."""
        self.mrhost.cache_dir.mkdir(0o700, exist_ok=True)
        (self.state / "compiled").mkdir(parents=True)
        for tenant in tenants:
            (self.state / "compiled" / tenant).symlink_to(self.mrhost.cache_dir)

    def assert_discreet(self, text):
        assert str(self.folder) not in text and CREDENTIAL not in text, text

    def request(self, method, path, *args, **options):
        answer = super().request(method, path, *args, **options)
        check_answer(method, path, answer)
        self.assert_discreet(answer.body.decode(errors="replace"))
        if answer.status < 400:
            self.succeeded.add((method, route_of(path)))
        return answer

    def env(self, who="ana"):
        return {**self.options["env"], **super().env(who)}

    def cli(self, *args, **options):
        outcome = super().cli(*args, **options)
        self.assert_discreet(outcome.stderr + outcome.stdout.decode(errors="replace"))
        return outcome

    @contextmanager
    def start_cli(self, *args, who="ana"):
        with self.mrhost.start(*args, env=self.env(who)) as client:
            try:
                yield client
            finally:
                client.kill()

    def gate(self):
        self.gates.append(Gate(self, f"gate-{len(self.gates)}"))
        return self.gates[-1]

    def held_job(self, who="ana", **flags):
        """A job that has started, and the gate that it waits at."""
        gate = self.gate()
        job = self.submit({**gate.flags, **flags}, who=who)
        gate.wait_for_job()
        return job, gate

    def submit_probe(self, who="ana", flags=None, **settings):
        defines = [f"{name}={value}" for name, value in settings.items()]
        flags = {"mapper": "probe.wasm", "input": "in.txt", "define": defines, **(flags or {})}
        return self.submit(flags, {"probe.wasm": example("probe"), "in.txt": b"a\nb\n"}, who)

    def finished(self, flags=QUICK, files=None, who="ana", **more):
        """The id of a job that has succeeded."""
        job = self.wait(self.submit(flags, files, who, **more), who)
        assert job["state"] == "succeeded", job
        return job["id"]

    def refusal(self, flags, status=400, who="ana", **more):
        body = {"flags": flags, **more}
        return self.request("POST", "/v1/jobs", body, who, status=status).json["error"]

    def job(self, job):
        return self.get(f"/v1/jobs/{job}", "operator")

    def jobs(self, query="", who="ana"):
        return [it["id"] for it in self.get(f"/v1/jobs?{query}", who)["items"]]

    def result(self, job, who="ana", name="part-r-00000"):
        return self.request("GET", f"/v1/jobs/{job}/files/{name}", who=who, status=200).body

    def metrics(self, who):
        """By name and labels, without `mrhost_`."""
        lines = self.request("GET", "/metrics", who=who, status=200).body.decode().splitlines()
        samples = (it.removeprefix("mrhost_").split(" ") for it in lines if it[0] != "#")
        return {name: float(value) for name, value in samples}

    def audited(self, action):
        entries = self.get("/v1/audit?limit=1000", "operator")["items"]
        return [it for it in entries if it["action"] == action]


def process_status(pid):
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return {name: value.strip() for name, _, value in (it.partition(":") for it in lines)}
    return {}


def has_ended(pid):
    return process_status(pid).get("State", "Z").startswith("Z")


def children(parent):
    pids = (int(it) for it in os.listdir("/proc") if it.isdigit())
    return [it for it in pids if process_status(it).get("PPid") == str(parent)]
