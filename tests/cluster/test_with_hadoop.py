"""The test cluster is what the other tests take it for."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from cluster.hadoop.java import HadoopError
from cluster.jobs import PATIENCE, wait_until
from cluster.spark import is_alive
from support import TOOLS

WITH_HADOOP = Path(__file__).with_name("with-hadoop")
LINES = b"fifteen letters\n" * 256  # 4096 bytes


def call(*command, code=0, **env):
    done = subprocess.run(
        command, env={**os.environ, **env}, capture_output=True, text=True, timeout=2 * PATIENCE
    )
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


def test_blocks_lie_where_they_are_put(hadoop, hdfs):
    for host in hadoop.hosts:
        hdfs.write({host: LINES}, block_size=2048, hosts=[host])
        topology = [block["topology"] for block in hadoop.blocks(hdfs.path(host))]
        assert [[path.split(":")[0] for path in paths] for paths in topology] == [
            [f"{hadoop.racks[host]}/{host}"]
        ] * 2

    splits = hadoop.splits(hdfs.path(""))
    assert [(split["path"], split["start"], split["hosts"]) for split in splits] == [
        (hdfs.path(host), start, [host]) for host in hadoop.hosts for start in [0, 2048]
    ]
    by_node = hadoop.splits(hdfs.path(""), combine=True, max_size=4096)
    assert sorted((split["hosts"], len(split["parts"])) for split in by_node) == [
        ([host], 2) for host in hadoop.hosts
    ]


def test_the_commands_reach_the_cluster(hdfs, tmp_path):
    (tmp_path / "lines").write_bytes(LINES)
    layout = ["--block-size", "1k", "--replication", "3"]
    call("hadoop-cluster", "put", tmp_path / "lines", hdfs.path("in/lines"), *layout)
    assert hdfs.read("in") == {"lines": LINES}
    assert call("hdfs", "dfs", "-stat", "%o %r", hdfs.path("in/lines")) == "1024 3\n"
    splits = call("hadoop-cluster", "splits", hdfs.path("in"), "--min-size", "2048").splitlines()
    assert [json.loads(split)["length"] for split in splits] == [2048, 2048]
    assert "there are nn1" in call("hadoop-cluster", "kill", "nn3", code=1)
    assert "--ha" in call("hadoop-cluster", "fail-over", code=1)


@pytest.mark.long
def test_a_killed_datanode_comes_back_with_its_blocks(hadoop_alone, hdfs):
    host = hadoop_alone.hosts[2]
    hdfs.write({"in/lines": LINES}, hosts=[host])
    process = psutil.Process(hadoop_alone.status()[host])
    hadoop_alone.kill(host)
    assert not is_alive(process)
    with pytest.raises(HadoopError, match="BlockMissingException"):
        hdfs.read("in")
    hadoop_alone.start(host)
    assert hdfs.read("in") == {"lines": LINES}


@pytest.mark.long
@pytest.mark.parametrize("hadoop", ["ha", "ha+kerberos"], indirect=True)
def test_the_standby_namenode_takes_over(hadoop_alone, hdfs):
    for kill in [False, True]:
        hdfs.write({f"in/{kill}": LINES})
        active = hadoop_alone.fail_over(kill)
        (former,) = {"nn1", "nn2"} - {active}
        assert (hadoop_alone.status()[former] is None) == kill
        assert call("hdfs", "haadmin", "-getServiceState", active) == "active\n"
    hdfs.write({"in/last": LINES})
    assert hdfs.read("in") == dict.fromkeys(["False", "True", "last"], LINES)


@pytest.mark.long
@pytest.mark.parametrize("hadoop", ["kerberos"], indirect=True)
def test_kerberos_wants_a_ticket_or_a_token(hadoop, hdfs, tmp_path):
    hdfs.write({"lines": LINES})
    cat, no_ticket = ["hdfs", "dfs", "-cat", hdfs.path("lines")], f"FILE:{tmp_path}/none"
    assert call(*cat) == LINES.decode()
    assert "TOKEN, KERBEROS" in call(*cat, KRB5CCNAME=no_ticket, code=1)
    token = hadoop.save_token(tmp_path / "token")
    assert call(*cat, KRB5CCNAME=no_ticket, HADOOP_TOKEN_FILE_LOCATION=token) == LINES.decode()


@pytest.mark.long
@pytest.mark.parametrize("hadoop", ["plain", "kerberos"], indirect=True)
def test_spark_on_yarn_reads_each_block_on_its_host(yarn, hadoop_alone, hdfs, tmp_path):
    for host in yarn.hosts:
        hdfs.write({host: f"{host}\n".encode()}, hosts=[host])
    (tmp_path / "job.py").write_text(
        "import os, sys, pyspark\n"
        "with pyspark.SparkContext() as spark:\n"
        "    lines = spark.textFile(sys.argv[1], 1)\n"
        "    print(sorted(lines.map(lambda line: (line, os.environ['NM_HOST'])).collect()))\n"
    )
    waits = ["minRegisteredResourcesRatio=1", "maxRegisteredResourcesWaitingTime=200s"]
    flags = [word for wait in waits for word in ("--conf", f"spark.scheduler.{wait}")]
    submit = [TOOLS / "spark/bin/spark-submit", "--master", "yarn", *flags, tmp_path / "job.py"]
    printed = call(*submit, hdfs.path(""), **yarn.spark_variables, PYSPARK_PYTHON=sys.executable)
    assert printed == f"{[(host, host) for host in yarn.hosts]}\n"
    last = yarn.applications()[-1]
    assert (last["user"], last["final_status"]) == (yarn.user, "SUCCEEDED")
    assert last["id"] in call("yarn", "application", "-list", "-appStates", "ALL")


@pytest.mark.long
def test_an_application_waits_in_the_full_queue(yarn, tmp_path):
    (tmp_path / "job.py").write_text("import pyspark\npyspark.SparkContext()\n")
    flags = ["--master", "yarn", "--queue", "full", "--name", tmp_path]
    with subprocess.Popen(
        [TOOLS / "spark/bin/spark-submit", *flags, tmp_path / "job.py"],
        env={**os.environ, **yarn.spark_variables, "PYSPARK_PYTHON": sys.executable},
        stderr=subprocess.PIPE,
        text=True,
    ) as submit:
        # Spark reports a state when it changes, and otherwise after 30 polls.
        reports = (line for line in submit.stderr if "Application report" in line)
        first, second = next(reports), next(reports)
        (ours,) = [each for each in yarn.applications() if each["name"] == str(tmp_path)]
        call("yarn", "application", "-kill", ours["id"])
        submit.communicate(timeout=PATIENCE)
    assert "ACCEPTED" in first and "ACCEPTED" in second
    assert (ours["queue"], ours["state"]) == ("root.full", "ACCEPTED")


@contextmanager
def started(*words):
    """Runs with-hadoop, and checks afterwards that it left no process or file."""
    script = "echo $HADOOP_CONF_DIR; read code; exit $code"
    with subprocess.Popen(
        [WITH_HADOOP, *words, "sh", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background jobs ignore SIGINT, and so do their children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        conf = Path(process.stdout.readline().strip())
        assert (conf / "core-site.xml").exists()
        family = psutil.Process(process.pid).children(recursive=True)
        assert sum(member.name() == "java" for member in family) >= 4
        yield process, conf
    wait_until(lambda: not any(map(is_alive, family)))
    assert not conf.parent.exists()


@pytest.mark.long
def test_with_hadoop_gives_its_settings_and_the_exit_code():
    with started("-D", "dfs.blocksize=3m") as (process, conf):
        getconf = [WITH_HADOOP.parent / "hadoop/bin/hdfs", "getconf", "-confKey", "dfs.blocksize"]
        assert call(*getconf, MRHOST_TEST_HADOOP=conf.parent) == "3m\n"
        process.communicate("7\n", PATIENCE)
        assert process.returncode == 7


@pytest.mark.long
@pytest.mark.parametrize(
    ("send", "number", "code"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 143),
        (os.kill, signal.SIGKILL, -9),
    ],
)
def test_a_signal_stops_everything(send, number, code):
    with started("--no-yarn") as (process, _):
        send(process.pid, number)
        assert process.wait(PATIENCE) == code


@pytest.mark.long
def test_a_server_that_cannot_start_gives_its_log():
    stderr = call(WITH_HADOOP, "-D", "dfs.namenode.handler.count=many", "true", code=1)
    assert "nn1 did not start" in stderr and '"many"' in stderr


def test_a_wrong_command_is_refused_before_anything_starts():
    assert "no such command: hdsf" in call(WITH_HADOOP, "hdsf", code=2)
    assert "give a command" in call(WITH_HADOOP, "--ha", code=2)
