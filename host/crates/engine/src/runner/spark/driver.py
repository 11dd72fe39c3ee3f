"""Runs mrhost's tasks on Spark. It moves their specs and blocks, and looks inside neither.

mrhost submits this file with a folder of two named pipes. Each line of `commands` is the path of an
order: a stage to run, or blocks to fetch. The end of that pipe stops Spark. `link.rs` and `pipe.rs`
are the other ends.

It must run on Python 3.8 and Spark 3.5.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import queue
import secrets
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from typing import IO, Any

from pyspark import RDD, AccumulatorParam, SparkConf, SparkContext, SparkFiles, TaskContext
from pyspark.serializers import UTF8Deserializer
from pyspark.version import __version__ as SPARK_VERSION

OUTCOME, RETRY = -1, -2
FRAME, FRAME_BYTES = "<iI", 8
YARN_POLL_SECONDS = 1
# mrhost puts this before the name of each variable that holds a key.
SECRET = "MRHOST_SECRET_"


class Replies:
    """As the accumulator's value on the driver, it passes on each outcome as its task ends."""

    def __init__(self, pipe: IO[str]) -> None:
        self.pipe, self.lock = pipe, threading.Lock()

    def send(self, kind: str, text: str) -> None:
        with self.lock, contextlib.suppress(BrokenPipeError):
            print(kind, text, file=self.pipe, flush=True)

    def extend(self, outcomes: list[str]) -> None:
        for outcome in outcomes:
            self.send("outcome", outcome)


class Outcomes(AccumulatorParam):  # type: ignore[misc]
    def zero(self, value: Any) -> list[str]:
        return []

    def addInPlace(self, value1: Any, value2: list[str]) -> Any:
        value1.extend(value2)
        return value1


def environment(shared: dict[str, str | None]) -> dict[str, str]:
    # A task has one spill file. Taking turns could fall in step with Spark's turns of executors.
    folders = os.environ.get("SPARK_LOCAL_DIRS") or tempfile.gettempdir()
    scratch = secrets.choice(folders.split(","))
    variables = {"MRHOST_CACHE_DIR": SparkFiles.get("mrhost-compiled"), **os.environ}
    merged = {**variables, **shared, "TMPDIR": scratch}
    return {name: value for name, value in merged.items() if value is not None}


def run_task(
    stage: dict[str, Any], outcomes: Any, index: int, inputs: Iterable[bytes]
) -> Iterator[tuple[int, bytes]]:
    attempt = TaskContext.get().attemptNumber()
    command = [SparkFiles.get("mrhost"), "--spark-task", stage["kind"], str(index), str(attempt)]
    variables = {**environment(stage["shared"]), "MRHOST_STAGE_SPEC": SparkFiles.get(stage["spec"])}
    pipe = subprocess.PIPE
    # The task ends when its input is closed, even by the death of this process.
    with tempfile.TemporaryFile() as log:
        task = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=variables)
        assert task.stdin and task.stdout
        try:
            with contextlib.suppress(BrokenPipeError):
                for payload in inputs:
                    task.stdin.write(struct.pack(FRAME, index, len(payload)) + payload)
                task.stdin.write(struct.pack(FRAME, OUTCOME, 0))
                task.stdin.flush()
            while len(head := task.stdout.read(FRAME_BYTES)) == FRAME_BYTES:
                tag, length = struct.unpack(FRAME, head)
                if len(payload := task.stdout.read(length)) < length:
                    break
                if tag == OUTCOME:
                    outcomes.add([payload.decode()])
                    return
                if tag == RETRY:
                    raise RuntimeError(f"mrhost-failure={base64.b64encode(payload).decode()}")
                yield tag, payload
        finally:
            for stream in (task.stdout, task.stdin):
                with contextlib.suppress(BrokenPipeError):
                    stream.close()
            task.wait()
        log.seek(0)
        said = log.read(2000).decode(errors="replace")
        raise RuntimeError(f"mrhost ended with status {task.returncode} on an executor: {said}")


def map_tasks(spark: Any, path: str) -> Any:
    """An RDD with a partition for each [spec, preferred hosts] in a JSON file.

    The JVM parses the file, so the number of calls to it does not grow with the tasks.
    """
    jvm = spark._jvm
    jackson = jvm.com.fasterxml.jackson
    parser = jackson.databind.ObjectMapper()
    parser.registerModule(jackson.module.scala.DefaultScalaModule())
    limits = jackson.core.StreamReadConstraints.builder().maxStringLength(2**31 - 1)
    parser.getFactory().setStreamReadConstraints(limits.build())
    items, text = "scala.collection.immutable.List", "java.lang.String"
    shape = f"{items}<scala.Tuple2<{text},{items}<{text}>>>"
    reader = parser.readerFor(parser.getTypeFactory().constructFromCanonical(shape))
    tasks = reader.readValue(jvm.java.io.File(path))
    any_class = getattr(getattr(jvm.scala.reflect, "ClassTag$"), "MODULE$").AnyRef()
    placed = spark._jsc.sc().makeRDD(tasks, any_class)
    return RDD(placed.toJavaRDD(), spark, UTF8Deserializer(use_unicode=False))


def run_stage(spark: Any, stage: dict[str, Any], outcomes: Any, shuffled: Any) -> Any:
    """Gives what the stage has shuffled, if it has."""
    for path in stage.pop("files"):
        spark.addFile(path)
    count, partitions = stage["count"], stage["partitions"]

    def work(index: int, inputs: Iterable[bytes]) -> Iterable[tuple[int, bytes]]:
        return run_task(stage, outcomes, index, inputs) if index < count else []

    inputs = shuffled.values() if stage["kind"] == "reduce" else map_tasks(spark, stage["tasks"])
    blocks = inputs.mapPartitionsWithIndex(work)
    if not partitions:
        spark.runJob(blocks, list, list(range(count)))
        return None
    # Asking for one more partition, which is empty, runs this stage and none after it.
    shuffled = blocks.partitionBy(partitions + 1, int)
    spark.runJob(shuffled, list, [partitions])
    return shuffled


def fetch(spark: Any, order: dict[str, Any], shuffled: Any) -> None:
    """Writes the blocks whose labels are in a range to a file, in order and without the labels."""
    first, last = bytes(order["first"]), bytes(order["last"])

    def select(blocks: Iterable[tuple[int, bytes]]) -> Iterable[bytes]:
        return (block for _, block in blocks if first <= block[: len(first)] <= last)

    with open(order["file"], "wb") as file:
        for block in sorted(spark.runJob(shuffled, select, order["partitions"])):
            file.write(block[len(first) :])


def open_pipe(path: str, flags: int) -> int:
    """Does not wait for mrhost, which may have ended."""
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def read_settings() -> Any:
    # Until the JVM is there, a SparkConf has nothing of what spark-submit was given.
    SparkContext._ensure_initialized()
    settings = SparkConf()
    # spark-submit names an application after its file, if nobody else has.
    if settings.get("spark.app.name") == os.path.basename(__file__):
        settings.setAppName("mrhost")
    # On YARN, Spark gets the job's tokens for these.
    if file_systems := os.environ.get("MRHOST_HDFS_FILE_SYSTEMS"):
        settings.setIfMissing("spark.kerberos.access.hadoopFileSystems", file_systems)
    # Outcomes would count against this, although none of them is kept.
    return settings.setIfMissing("spark.driver.maxResultSize", "0")


def exposes_keys(settings: Any) -> bool:
    """Whether tasks cross a network without encryption, and the user has not accepted that."""

    def is_on(name: str) -> bool:
        return bool(settings.get(f"spark.{name}", "").strip().lower() == "true")

    if settings.get("spark.master").partition("[")[0] == "local" or is_on(
        "mrhost.allowUnencryptedKeys"
    ):
        return False
    has_tls = is_on("ssl.rpc.enabled") and not SPARK_VERSION.startswith("3.")
    has_cipher = is_on("network.crypto.enabled") or is_on("authenticate.enableSaslEncryption")
    return not (has_tls or (has_cipher and is_on("authenticate")))


def store_variable(name: str) -> str | None:
    return os.environ.get(SECRET + name, os.environ.get(name))


def watch_yarn(
    settings: Any, tag: str, replies: Replies, started: threading.Event, ended: threading.Event
) -> None:
    """Tells how the application with `tag` fares until it runs, and removes it if mrhost ends."""
    jvm = SparkContext._jvm
    yarn = jvm.org.apache.hadoop.yarn
    hadoop = yarn.conf.YarnConfiguration()
    for name, value in settings.getAll():
        if name.startswith("spark.hadoop."):
            hadoop.set(name[len("spark.hadoop.") :], value)
    client = yarn.client.api.YarnClient.createYarnClient()
    client.init(hadoop)
    client.start()
    tags = jvm.java.util.Collections.singleton(tag)
    application, is_last = None, False
    with contextlib.closing(client):
        while not is_last:
            # Once mrhost has ended there are only seconds to find the application.
            if ended.wait(YARN_POLL_SECONDS):
                time.sleep(0.1)
            is_last = started.is_set()
            if application is None:
                found = client.getApplications(None, None, tags)
                if found.isEmpty():
                    continue
                application = found.get(0).getApplicationId()
            report = client.getApplicationReport(application)
            status = {
                "id": application.toString(),
                "state": report.getYarnApplicationState().toString(),
                "queue": report.getQueue(),
                "diagnostics": report.getDiagnostics() or "",
            }
            replies.send("yarn", json.dumps(status))
            if ended.is_set() and not is_last:
                client.killApplication(application)
                replies.send("dequeued", "")
                return


def start_on_yarn(settings: Any, replies: Replies, ended: threading.Event) -> Any:
    """Spark gives no id while its application waits, and would leave it in the queue."""
    tag, started = f"mrhost-{secrets.token_hex(8)}", threading.Event()
    tags = filter(None, [settings.get("spark.yarn.tags", ""), tag])
    settings.set("spark.yarn.tags", ",".join(tags))
    arguments = (settings, tag, replies, started, ended)
    watcher = threading.Thread(target=watch_yarn, args=arguments, daemon=True)
    replies.send("submitting", tag)
    watcher.start()
    try:
        return SparkContext(conf=settings)
    finally:
        replies.send("dequeued", "")
        started.set()


def serve(commands: IO[str], replies: Replies) -> None:
    orders: queue.Queue[str] = queue.Queue()
    ended = threading.Event()

    def listen() -> None:
        for line in commands:
            orders.put(line.rstrip("\n"))
        orders.put("")
        ended.set()

    def cancel() -> None:
        ended.wait()
        spark.cancelAllJobs()

    threading.Thread(target=listen, daemon=True).start()
    settings = read_settings()
    is_on_yarn = settings.get("spark.master") == "yarn"
    if exposes_keys(settings):
        # With the application itself, Spark would send YARN the keys in its own environment.
        if is_on_yarn and any(name.startswith(SECRET) for name in os.environ):
            replies.send("exposed", "")
            return
        replies.send("unencrypted", "")
    spark = start_on_yarn(settings, replies, ended) if is_on_yarn else SparkContext(conf=settings)
    threading.Thread(target=cancel, daemon=True).start()
    outcomes, shuffled = spark.accumulator(replies, Outcomes()), None
    try:
        # Until a task has run, Spark may know of no executor, and so not of its cores.
        spark.setJobDescription("waiting for executors")
        if not ended.is_set():
            spark.parallelize([]).count()
        replies.send("done", spark.defaultParallelism)
        for path in iter(orders.get, ""):
            with open(path, encoding="utf-8") as file:
                order = json.load(file)
            spark.setJobDescription(order["title"])
            if order["kind"] == "fetch":
                fetch(spark, order, shuffled)
            else:
                names = order["variables"] if order["needs_credentials"] else []
                order["shared"] = {name: store_variable(name) for name in names}
                shuffled = run_stage(spark, order, outcomes, shuffled)
            replies.send("done", spark.defaultParallelism)
    except Exception as error:
        replies.send("failed", json.dumps(str(error)))
    finally:
        spark.stop()


def main(folder: str) -> None:
    with open(f"{folder}/replies", "w", encoding="utf-8", opener=open_pipe) as replies:
        # Closing it would wait for the thread that reads it.
        commands = open(f"{folder}/commands", encoding="utf-8", opener=open_pipe)  # noqa: SIM115
        serve(commands, Replies(replies))


if __name__ == "__main__":
    main(sys.argv[1])
