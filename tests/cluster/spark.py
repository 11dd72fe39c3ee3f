"""Runs jobs on Apache Spark, on loopback, and watches their processes and Spark's event log."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil
from cluster.jobs import running, wait_until
from e2e.test_jail import status
from ports import free_ports
from support import TOOLS

RELEASE = TOOLS / "spark"
OLDEST_RELEASE = TOOLS / "spark-oldest"
# A master and two workers inside the driver, and two executor processes of one core each.
TWO_EXECUTORS = "local-cluster[2,1,1024]"
# Two threads of the driver, with the four attempts that a cluster gives a task.
THREADS = "local[2,4]"

LOCALITY = ["DATA_LOCAL_MAPS", "RACK_LOCAL_MAPS", "OTHER_LOCAL_MAPS"]

QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.mrhost.allowUnencryptedKeys": "true",
    "spark.master.rest.enabled": "false",
    "spark.eventLog.enabled": "true",
    "spark.eventLog.compress": "false",
    "spark.eventLog.rolling.enabled": "false",
    # No task starts until both executors are there.
    "spark.cores.max": 2,
    "spark.scheduler.minRegisteredResourcesRatio": 1,
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
    # As between machines, a dead executor's map output is lost. Spark learns that at once.
    "spark.shuffle.readHostLocalDisk": "false",
    "spark.shuffle.io.maxRetries": 0,
}


def make_home(home, release=RELEASE):
    """Makes a SPARK_HOME, since workers write there, and gives the variables that use it."""
    assert release.exists(), f"{release} is missing: run tests/setup/spark"
    (home / "local").mkdir(parents=True)
    for name in ["RELEASE", "bin", "jars", "python"]:
        (home / name).symlink_to(release / name)
    return {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(home / "local"),
        "PYSPARK_PYTHON": sys.executable,
    }


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def jailed_parents(root):
    """The first argument of each process below `root` that has a jailed, bare worker."""
    found = []
    for process in psutil.Process(root).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            is_worker = process.cmdline()[1:] == ["--worker"] and not process.environ()
            if is_worker and status(process.pid).get("Seccomp") == "2":
                found.append(process.parent().cmdline()[1])
    return found


def note_jailed_readers(proxy, name):
    """Gives a list that gains the `jailed_parents` at each read of the object `name`."""
    seen = []

    def rule(request):
        if (request.action, request.name) == ("get", name):
            seen.append(jailed_parents(os.getpid()))

    proxy.rule = rule
    return seen


@dataclass(frozen=True)
class Task:
    """A process `mrhost --spark-task PHASE INDEX ATTEMPT`."""

    process: psutil.Process
    phase: str
    index: str

    def freeze(self):
        """Stops the process, and says whether that was before its end."""
        with suppress(psutil.NoSuchProcess):
            self.process.suspend()
            wait_until(lambda: self.process.status() in ("stopped", "zombie"))
        return is_alive(self.process)

    def thaw(self):
        with suppress(psutil.NoSuchProcess):
            self.process.resume()

    def kill_executor(self):
        """Kills the executor that runs the task, and gives its id."""
        parents = self.process.parents()
        executor = next(parent for parent in parents if "--executor-id" in parent.cmdline())
        words = executor.cmdline()
        executor.kill()
        return words[words.index("--executor-id") + 1]


class Family:
    """The descendants of processes that a test started. They are remembered if orphaned."""

    def __init__(self, *started):
        self.roots = [psutil.Process(process.pid) for process in started]
        self.known = set()

    def members(self):
        found = []
        for root in self.roots:
            with suppress(psutil.NoSuchProcess):
                found += root.children(recursive=True)
        self.known.update(found)
        return found

    def tasks(self, phase=None):
        tasks = []
        for process in self.members():
            with suppress(psutil.NoSuchProcess):
                match process.cmdline():
                    case [_, "--spark-task", its_phase, index, _] if phase in (None, its_phase):
                        tasks.append(Task(process, its_phase, index))
        return tasks

    def freeze_a_task(self, phase):
        return next((task for task in self.tasks(phase) if task.freeze()), None)

    def survivors(self):
        return [process for process in self.known if is_alive(process)]

    def kill(self):
        self.members()
        for process in self.survivors():
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Spark:
    """Submits one job."""

    def __init__(self, mrhost, release=RELEASE):
        self.mrhost = mrhost
        self.variables = make_home(mrhost.folder / "spark", release)
        self.event_folder = mrhost.folder / "spark/events"
        self.event_folder.mkdir()

    @contextmanager
    def running(self, master, *job, settings=None, arguments=(), **options):
        """Gives the running job and the family of its processes."""
        # A killed JVM leaves its temporary files behind.
        java = f"{QUICK_START} -Djava.io.tmpdir={self.mrhost.folder}/spark/local"
        settings = {
            **SETTINGS,
            "spark.driver.extraJavaOptions": java,
            "spark.executor.extraJavaOptions": java,
            "spark.eventLog.dir": self.event_folder,
            **(settings or {}),
        }
        given = [f"{name}={value}" for name, value in settings.items() if value is not None]
        passed = [word for setting in given for word in ("--conf", setting)]
        args = [*job, "--runner", "spark", "--master", master, "--", *passed, *arguments]
        with running(self.mrhost, *args, env=self.variables, **options) as run:
            family = Family(run.process)
            try:
                yield run, family
            finally:
                family.kill()

    def run(self, master, *job, code=0, **options):
        """Gives the job's report and its standard error."""
        with self.running(master, *job, **options) as (run, _):
            return run.finish(code), run.stderr

    def running_on_yarn(self, yarn, *job, settings=None, **options):
        """As `running`, with an executor on each of the cluster's hosts."""
        settings = {**yarn.spark_settings, **(settings or {})}
        return self.running("yarn", *job, settings=settings, **options)

    def logs_with(self, *words):
        """The event logs and executors' logs that have any of `words`."""
        logs = [*self.event_folder.iterdir(), *self.mrhost.folder.glob("spark/work/*/*/std*")]
        return [log for log in logs if any(word.encode() in log.read_bytes() for word in words)]

    def events(self, kind):
        (log,) = self.event_folder.glob("[!.]*")
        events = map(json.loads, log.read_text().splitlines())
        return [event for event in events if event["Event"] == f"SparkListener{kind}"]

    def settings(self):
        """Those that the application had."""
        return self.events("EnvironmentUpdate")[0]["Spark Properties"]

    def tasks_of(self, title):
        """The Task Info of each attempt that succeeded in the first stage of such a job."""
        jobs = self.events("JobStart")
        named = [job for job in jobs if job["Properties"]["spark.job.description"].endswith(title)]
        stages = {min(job["Stage IDs"]) for job in named}
        ended = (event for event in self.events("TaskEnd") if event["Stage ID"] in stages)
        return [it["Task Info"] for it in ended if it["Task End Reason"]["Reason"] == "Success"]


@contextmanager
def standalone(home, variables):
    """A master and two workers. Gives its URL and the family of the workers.

    Spark never speculates on the host of the first attempt, so each worker has its own address.
    """
    env = {**os.environ, **variables, **make_home(home)}
    env["SPARK_DAEMON_JAVA_OPTS"] = f"{QUICK_START} -Dspark.master.rest.enabled=false"
    port = next(free_ports())
    url = f"spark://127.0.0.1:{port}"
    daemons = []

    def start(role, host, *args):
        command = [home / "bin/spark-class", f"org.apache.spark.deploy.{role}", "--host", host]
        with open(home / "log", "ab") as log:
            daemon = subprocess.Popen(
                [*command, "--webui-port", "0", *args],
                env={**env, "SPARK_LOCAL_IP": host},
                stdout=log,
                stderr=log,
            )
        daemons.append(daemon)
        return daemon

    def is_listening():
        assert daemons[0].poll() is None, (home / "log").read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    family = Family()
    try:
        start("master.Master", "127.0.0.1", "--port", str(port))
        wait_until(is_listening)
        size = ["--cores", "1", "--memory", "1g"]
        workers = [
            start("worker.Worker", host, *size, "--work-dir", home / host, url)
            for host in ["127.0.0.2", "127.0.0.3"]
        ]
        family = Family(*workers)
        yield url, family
    finally:
        family.kill()
        for daemon in daemons:
            daemon.kill()
            daemon.wait()


def counters(report):
    """The counters of the job and of each step, but for those that depend on the runner."""

    def steady(groups):
        varying = {"COMBINE_INPUT_RECORDS", "COMBINE_OUTPUT_RECORDS", "SPILLED_RECORDS"}
        varying.update(LOCALITY)
        if groups["mrhost"].get("COMBINE_INPUT_RECORDS"):
            varying.add("REDUCE_INPUT_RECORDS")  # It is what the combiner left.
        return {
            (group, name): total
            for group, totals in groups.items()
            for name, total in totals.items()
            if name not in varying
        }

    return [steady(part["counters"]) for part in [report, *report["steps"]]]
