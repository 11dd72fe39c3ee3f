"""The commands `with-hadoop` and `hadoop-cluster`."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from cluster.hadoop.control import BIN, VARIABLE, running, surrounding
from cluster.hadoop.java import HadoopError
from support import ROOT

STOPS = [signal.SIGTERM, signal.SIGHUP]


def setting(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def with_hadoop(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "with-hadoop",
        description="Starts HDFS and YARN on loopback addresses, runs a command, and stops them.",
    )
    parser.add_argument("--no-yarn", action="store_true", help="start HDFS alone")
    parser.add_argument("--ha", action="store_true", help="two NameNodes in a name service")
    parser.add_argument("--kerberos", action="store_true", help="require Kerberos; get a ticket")
    parser.add_argument(
        "-D",
        dest="settings",
        metavar="NAME=VALUE",
        type=setting,
        action="append",
        default=[],
        help="a Hadoop setting for the servers and their clients",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help="a program and its arguments")
    args = parser.parse_args(words)
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    path = f"{BIN}:{os.environ['PATH']}"
    if not command:
        parser.error("give a command to run, such as bash")
    if not shutil.which(command[0], path=path):
        parser.error(f"no such command: {command[0]}")

    for number in STOPS:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    if code := subprocess.call([ROOT / "tests/setup/hadoop-cluster"], stdout=sys.stderr):
        return code
    print("with-hadoop: starting", file=sys.stderr)
    with running(args.ha, args.kerberos, dict(args.settings)) as hadoop:
        if not args.no_yarn:
            hadoop.start("yarn")
        print(f"with-hadoop: {hadoop.url} is up, with files in {hadoop.folder}", file=sys.stderr)
        # Another cluster's user or tokens would be wrong here.
        others = ("HADOOP_", "YARN_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(others)}
        env |= {**hadoop.spark_variables, **hadoop.variables, "PATH": path}
        return wait_for(subprocess.Popen(command, env=env))


def wait_for(process: subprocess.Popen[bytes]) -> int:
    """Gives the exit code as a shell does. The process decides what a signal means."""
    # The terminal sends Ctrl-C to the process too, and it must not get two.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in STOPS:
        signal.signal(number, lambda number, _: process.send_signal(number))
    code = process.wait()
    return code if code >= 0 else 128 - code


def hadoop_cluster(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "hadoop-cluster", description="Controls with-hadoop's cluster."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("status", help="print each server's process id")
    for name, purpose in [("kill", "kill servers"), ("start", "start servers that do not run")]:
        command = commands.add_parser(name, help=purpose)
        command.add_argument("servers", nargs="+", help="nn1, nn2, yarn or a DataNode's host")
    command = commands.add_parser("fail-over", help="make the standby NameNode the active one")
    command.add_argument("--kill", action="store_true", help="kill the active one first")
    command = commands.add_parser("put", help="copy a file into HDFS")
    command.add_argument("file", type=Path)
    command.add_argument("path")
    command.add_argument("--block-size", help="a multiple of 512, such as 4096 or 1m")
    command.add_argument("--replication", type=int)
    command.add_argument("--host", action="append", default=[], help="a host for every block")
    command = commands.add_parser("splits", help="print FileInputFormat's splits as JSON Lines")
    command.add_argument("paths", nargs="+")
    command.add_argument("--combine", action="store_true", help="use CombineFileInputFormat")
    sizes = ["max_size", "min_size", "min_size_per_node", "min_size_per_rack"]
    for size in sizes:
        command.add_argument(f"--{size.replace('_', '-')}", type=int, metavar="BYTES")
    command = commands.add_parser("token", help="fetch a delegation token into a file")
    command.add_argument("file", type=Path)
    args = parser.parse_args(words)

    if not (hadoop := surrounding()):
        raise HadoopError(f"{VARIABLE} is not set: run this under with-hadoop")
    with closing(hadoop):
        match args.command:
            case "status":
                for name, pid in hadoop.status().items():
                    print(name, pid or "stopped")
            case "kill":
                hadoop.kill(*args.servers)
            case "start":
                hadoop.start(*args.servers)
            case "fail-over":
                print(hadoop.fail_over(args.kill), "is active")
            case "put":
                content = args.file.read_bytes()
                hadoop.write(args.path, content, args.block_size, args.replication, args.host)
            case "splits":
                limits = {size: getattr(args, size) for size in sizes}
                for split in hadoop.splits(*args.paths, combine=args.combine, **limits):
                    print(json.dumps(split, sort_keys=True))
            case "token":
                hadoop.save_token(args.file)
    return 0


def main(name: str, *words: str) -> int:
    try:
        return {"with-hadoop": with_hadoop, "hadoop-cluster": hadoop_cluster}[name](list(words))
    except (HadoopError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
