"""Compiles the Java classes in this folder against Apache Hadoop, and runs them."""

import base64
import subprocess
from pathlib import Path

from javac import compiled
from support import TOOLS

HERE = Path(__file__).resolve().parent
JARS = TOOLS / "hadoop-3.5.0"


class HadoopError(Exception):
    """A class threw an exception."""


def classes() -> Path:
    assert JARS.exists(), f"{JARS} is missing: run tests/setup/hadoop"
    return compiled(HERE, JARS)


def command(main_class: str, *args: object, options: tuple[str, ...] = ()) -> list[str]:
    """The command that runs a class in a JVM of its own."""
    log = f"-Dlog4j2.configurationFile={HERE / 'log4j2.properties'}"
    return ["java", *options, log, "-cp", f"{classes()}:{JARS}/*", main_class, *map(str, args)]


class Hadoop:
    """One JVM that runs class after class. They fail by throwing, never by `System.exit`."""

    def __init__(self) -> None:
        quick_start = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
        self._process = subprocess.Popen(
            command("Runner", options=quick_start), stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __call__(self, main_class: str, *args: object) -> bytes:
        """Runs `main_class` and gives what it printed. Paths must be absolute."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        words = "\0".join([main_class, *map(str, args)])
        requests.write(base64.b64encode(words.encode()) + b"\n")
        requests.flush()
        status, _, encoded = replies.readline().partition(b" ")
        printed = base64.b64decode(encoded)
        if status != b"ok":
            raise HadoopError(printed.decode(errors="replace") or "the JVM exited")
        return printed

    def close(self) -> None:
        self._process.communicate()
