"""What the suites for HDFS share."""

import json
import shutil
import socket
from contextlib import contextmanager
from xml.etree import ElementTree

from cluster.jobs import error_of, running

# The job locks its output at once, and then lasts until its standard input is closed.
# Without a format, the job would wait for the first bytes before it locks its output.
FROM_STDIN = ("--input", "-", "--input-format", "text", "--spread")
# The test cluster has no HTTPS, even under Kerberos.
ALLOW_HTTP = {"MRHOST_HDFS_ALLOW_HTTP": "true"}


def configured(mrhost, hadoop, settings):
    """Variables that name a copy of the cluster's configuration, with other `settings`."""
    folder = shutil.copytree(hadoop.conf, mrhost.folder / "conf", dirs_exist_ok=True)
    tree = ElementTree.parse(folder / "hdfs-site.xml")
    for name, value in settings.items():
        entry = ElementTree.SubElement(tree.getroot(), "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    tree.write(folder / "hdfs-site.xml")
    return {"HADOOP_CONF_DIR": str(folder)}


def failure(mrhost, *args, code=1, **options):
    return error_of(mrhost.run(*args, code=code, **options).stderr)


def splits(mrhost, *args, **options):
    outcome = mrhost("splits", "--json", *args, **options)
    assert outcome.stderr == ""
    return json.loads(outcome.stdout)


def as_hadoops(splits):
    """Splits of one range each, in the form of `Hadoop.splits`."""
    return [{**split["files"][0], "hosts": split["hosts"]} for split in splits]


def job_folder(hdfs):
    """The folder of the job that has locked `out`, if one has."""
    root = f"{hdfs.root}/.out.mrhost-tmp"
    return next((f"{root}/{name}" for name in hdfs.hadoop.names(root) if name != "lock"), None)


@contextmanager
def waiting_job(mrhost, hdfs, *flags):
    """A job that has locked `out`, and waits for its input."""
    with running(mrhost, *FROM_STDIN, "--output", hdfs.path("out"), *flags) as run:
        run.wait_for(lambda: (folder := job_folder(hdfs)) and hdfs.hadoop.names(folder))
        yield run


def feed(run, content):
    run.process.stdin.write(content)
    run.process.stdin.close()


@contextmanager
def unserved_port(is_listening):
    """A socket of the test's own, which refuses connections or never answers them."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_listening:
            server.listen()
        yield server, f"127.0.0.1:{server.getsockname()[1]}"
