"""Runs a package's own tests, as a Streaming script inside the sandbox.

SUITE says what to unpack from which side file, and how to start pytest. The first DONE tests
are left out, so that a run can go on after one that trapped. Results go to standard error, since
a task that fails has no output.
"""

import importlib
import json
import os
import sys
import tarfile
from pathlib import Path

import pytest

LOG = sys.stderr


def say(*words):
    print("suite:", json.dumps(words), file=LOG, flush=True)


def reason(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    text = crash.message if crash else str(report.longrepr).strip().splitlines()[-1]
    return text.partition("\n")[0][:200]


class Reporter:
    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        del items[: int(os.environ["DONE"])]
        for item in items:
            if "capfd" in getattr(item, "fixturenames", ()):
                item.add_marker(pytest.mark.skip("WASI cannot duplicate a descriptor"))

    def pytest_collectreport(self, report):
        if report.failed:
            say("uncollected", report.nodeid, reason(report))

    def pytest_runtest_logstart(self, nodeid):
        say("started", nodeid[:200], "")

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            say(report.outcome, report.nodeid[:200], reason(report) if report.failed else "")


if __name__ == "__main__":
    settings = json.loads(os.environ["SUITE"])
    if settings["archive"]:
        with tarfile.open(settings["archive"]) as archive:
            for member in archive:
                name = Path(member.name.partition("/")[2])
                path = settings["folder"] / name
                if member.isfile() and any(map(name.is_relative_to, settings["unpack"])):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(archive.extractfile(member).read())
    importlib.invalidate_caches()
    # The tests check the word size as their package does, but are not compiled with it.
    sys.maxsize = 2**31 - 1
    os.chdir(settings["folder"])
    sys.path.append(os.getcwd())
    options = "-p no:cacheprovider -p no:faulthandler --capture=sys --assert=plain --tb=line -q"
    options += (
        " --continue-on-collection-errors --basetemp=/tmp/pytest -c /tmp/none.ini --rootdir=."
    )
    Path("/tmp/none.ini").write_text("[pytest]\n")
    sys.stdin.read()
    sys.stdout = sys.stderr
    status = pytest.main([*options.split(), *settings["arguments"]], [Reporter()])
    say("finished", str(int(status)), "")
