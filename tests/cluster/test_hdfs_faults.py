"""A DataNode dies, a NameNode fails over, and a cluster asks for Kerberos."""

import signal
from contextlib import contextmanager
from functools import cache

import pytest
from cluster.hdfs import as_hadoops, configured, failure, job_folder, splits
from cluster.jobs import assert_same, run_locally, running, word_count

pytestmark = pytest.mark.long


@cache
def records():
    return b"".join(b"%07d\t%055d\n" % (n, n) for n in range(400_000))


@contextmanager
def stopped_halfway(mrhost, hdfs, *flags):
    """Stops a task that is copying `in` to `out`, and checks the copy once it has gone on."""
    hdfs.hadoop.dfs("-Ddfs.blocksize=1m", "-put", mrhost.write("in", records()), hdfs.path("in"))
    # Every new block then goes to all three DataNodes.
    env = configured(mrhost, hdfs.hadoop, {"dfs.blocksize": "256k", "dfs.replication": 3})
    job = ["--input", hdfs.path("in"), "--input-format", "key-value", "--no-split", "--reducers", 0]

    def is_being_written():
        folder = job_folder(hdfs)
        names = hdfs.hadoop.names(folder) if folder else []
        return any(hdfs.hadoop.blocks(f"{folder}/{name}") for name in names if name != "new")

    with running(mrhost, *job, *flags, "--output", hdfs.path("out"), env=env) as run:
        run.wait_for(is_being_written)
        run.process.send_signal(signal.SIGSTOP)
        assert is_being_written()
        attempts = []
        yield attempts
        run.process.send_signal(signal.SIGCONT)
        attempts += [task["attempts"] for task in run.finish()["tasks"]]
    assert_same(hdfs.read("out"), {"_SUCCESS": b"", "part-m-00000": records()})
    assert hdfs.hadoop.blocks(hdfs.path("out/part-m-00000"))[0]["length"] == 256 * 1024
    assert hdfs.leftovers() == []


@pytest.mark.parametrize(
    ("hadoop", "flags"),
    [("plain", []), ("plain", ["--jail"]), ("kerberos", [])],
    indirect=["hadoop"],
)
def test_a_datanode_that_dies_costs_a_retry(mrhost, hadoop_alone, hdfs, flags):
    with stopped_halfway(mrhost, hdfs, *flags) as attempts:
        hadoop_alone.kill(hadoop_alone.hosts[1])
    assert attempts[0] > 1


def test_a_block_with_no_live_replica_fails_the_job(mrhost, hadoop_alone, hdfs):
    hdfs.write({"in": b"a\n"}, hosts=hadoop_alone.hosts[:1])
    hadoop_alone.kill(hadoop_alone.hosts[0])
    message = failure(mrhost, "--input", hdfs.path("in"), "--output", hdfs.path("out"))
    assert f"{hdfs.path('in')}: no DataNode gave one of its blocks" in message
    assert hdfs.hadoop.names(hdfs.root) == ["in"]


@pytest.mark.parametrize("hadoop", ["ha"], indirect=True)
@pytest.mark.parametrize("kill", [False, True])
def test_a_job_outlasts_a_failover(mrhost, hadoop_alone, hdfs, kill):
    with stopped_halfway(mrhost, hdfs):
        hadoop_alone.fail_over(kill=kill)
    found = as_hadoops(splits(mrhost, "--input", hdfs.path("in")))
    assert found == hadoop_alone.splits(hdfs.path("in"))


@pytest.mark.parametrize("hadoop", ["kerberos", "ha+kerberos"], indirect=True)
def test_a_ticket_or_a_token_lets_a_job_in(mrhost, files, hadoop, hdfs):
    expected, _ = run_locally(mrhost, *word_count(mrhost, files))
    job, source = word_count(mrhost, hdfs), ["--input", hdfs.path("text")]
    no_ticket = {"KRB5CCNAME": f"FILE:{mrhost.folder}/none"}
    assert "run kinit" in failure(mrhost, *source, env=no_ticket)
    token = {"HADOOP_TOKEN_FILE_LOCATION": str(hadoop.save_token(mrhost.folder / "token"))}
    for name, env in [("by-ticket", {}), ("by-token", no_ticket | token)]:
        mrhost.run(*job, "--jail", "--output", hdfs.path(name), env=env)
        assert_same(hdfs.read(name), expected)
        assert as_hadoops(splits(mrhost, *source, env=env)) == hadoop.splits(hdfs.path("text"))
