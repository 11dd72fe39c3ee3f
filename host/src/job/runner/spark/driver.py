"""Runs mrhost's tasks on Spark. It moves their specs and blocks, and looks inside neither.

mrhost submits this file with a folder of two named pipes. Each line of `commands` is the path of a
stage to run, and the end of that pipe stops Spark. `link.rs` and `pipe.rs` are the other ends.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import queue
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from typing import IO, Any

from pyspark import AccumulatorParam, SparkConf, SparkContext, SparkFiles, TaskContext

OUTCOME, RETRY = -1, -2
FRAME, FRAME_BYTES = "<iI", 8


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
    scratch = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or tempfile.gettempdir()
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


def run_stage(spark: Any, stage: dict[str, Any], outcomes: Any, shuffled: Any) -> Any:
    """Gives what the stage has shuffled, if it has."""
    for path in stage.pop("files"):
        spark.addFile(path)
    tasks, partitions = stage.pop("tasks"), stage["partitions"]
    spark.setJobDescription(stage["title"])

    def work(index: int, inputs: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
        return run_task(stage, outcomes, index, inputs)

    if stage["kind"] == "reduce":
        reduced = shuffled.values().mapPartitionsWithIndex(work)
        spark.runJob(reduced, list, list(range(partitions)))
        return None
    mapped = spark.parallelize(tasks, max(len(tasks), 1)).map(str.encode)
    mapped = mapped.mapPartitionsWithIndex(work)
    if not partitions:
        spark.runJob(mapped, list, list(range(len(tasks))))
        return None
    # Asking for one more partition, which is empty, runs the mappers and no reducer.
    shuffled = mapped.partitionBy(partitions + 1, int)
    spark.runJob(shuffled, list, [partitions])
    return shuffled


def open_pipe(path: str, flags: int) -> int:
    """Does not wait for mrhost, which may have ended."""
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def serve(commands: IO[str], replies: Replies) -> None:
    settings = SparkConf().setIfMissing("spark.app.name", "mrhost")
    # Outcomes would count against this, although none of them is kept.
    spark = SparkContext(conf=settings.setIfMissing("spark.driver.maxResultSize", "0"))
    stages: queue.Queue[str] = queue.Queue()

    def listen() -> None:
        for line in commands:
            stages.put(line.rstrip("\n"))
        stages.put("")
        spark.cancelAllJobs()

    threading.Thread(target=listen, daemon=True).start()
    outcomes, shuffled = spark.accumulator(replies, Outcomes()), None
    try:
        # Until a task has run, Spark may know of no executor, and so not of its cores.
        spark.setJobDescription("waiting for executors")
        spark.parallelize([]).count()
        replies.send("done", spark.defaultParallelism)
        for path in iter(stages.get, ""):
            with open(path, encoding="utf-8") as file:
                stage = json.load(file)
            names = stage["variables"] if stage["needs_credentials"] else []
            stage["shared"] = {name: os.environ.get(name) for name in names}
            shuffled = run_stage(spark, stage, outcomes, shuffled)
            replies.send("done", spark.defaultParallelism)
    except Exception as error:
        replies.send("failed", json.dumps(str(error)))
    finally:
        spark.stop()


if __name__ == "__main__":
    folder = sys.argv[1]
    with (
        open(f"{folder}/commands", encoding="utf-8", opener=open_pipe) as from_mrhost,
        open(f"{folder}/replies", "w", encoding="utf-8", opener=open_pipe) as to_mrhost,
    ):
        serve(from_mrhost, Replies(to_mrhost))
