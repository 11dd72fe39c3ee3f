"""An output on S3 is whole or has no _SUCCESS, whatever the server, the job or another job does."""

import signal
import socket
import ssl
import subprocess
from contextlib import contextmanager

import pytest
from cluster.jobs import (
    assert_no_credentials,
    assert_same,
    error_of,
    run_locally,
    running,
    word_count,
)
from cluster.proxy import Fault, Reply, relaying
from cluster.seaweed import BUCKET, variables
from e2e.checks import MAP_ONLY, source
from guests.probes import probe

WRITES = ("put", "begin", "upload", "complete")


def failure(mrhost, *job, code=1, secrets=(), **options):
    """The error of a job that must fail, and show no credentials."""
    reports = ["--report", "report.json", "--report", "report.html"]
    stderr = mrhost.run(*job, *reports, code=code, **options).stderr
    assert_no_credentials(mrhost, stderr, *secrets)
    return error_of(stderr)


@pytest.fixture
def job(mrhost, s3):
    return word_count(mrhost, s3)


@pytest.fixture(params=["--input", "--output"])
def touching(request, mrhost):
    """Makes a job that has `path` as its input, or else as its output."""
    if request.param == "--input":
        return lambda path: ["--input", path, "--output", "out"]
    return lambda path: [*source(mrhost), "--output", path]


@contextmanager
def half_done_job(mrhost, s3, proxy):
    """A job that has uploaded the file of one task, and whose next task never ends."""
    s3.write({"slow/1": b"quick\n", "slow/2": b"!spin\n"})
    job = [*probe(), "--input", s3.path("slow"), *MAP_ONLY, "--threads", 2]
    with running(mrhost, *job, "--output", s3.path("out")) as run:
        run.wait_for(lambda: proxy.seen("upload"))
        yield run


@pytest.mark.parametrize(
    ("wrong", "named"), [("key", "AWS_ACCESS_KEY_ID"), ("secret", "AWS_SECRET_ACCESS_KEY")]
)
def test_wrong_credentials_name_their_variable(mrhost, server, s3, touching, wrong, named):
    path = s3.path("out")
    env = variables(server.port, **{wrong: "MISTYPEDQ7ZK4XW"})
    message = failure(mrhost, *touching(path), env=env, secrets=["MISTYPEDQ7ZK4XW"])
    assert path in message and named in message
    assert s3.read("out") == {} and not (mrhost.folder / "out").exists()


@pytest.mark.usefixtures("s3")
def test_a_missing_bucket_is_named_and_not_made(mrhost, server, touching):
    message = failure(mrhost, *touching("s3://absent/data"))
    assert "s3://absent" in message and "bucket" in message.lower()
    assert [bucket["Name"] for bucket in server.client.list_buckets()["Buckets"]] == [BUCKET]
    assert not (mrhost.folder / "out").exists()


def test_a_server_that_is_not_there_is_named(mrhost, s3, touching):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        message = failure(mrhost, *touching(s3.path("data")), env=variables(port))
    assert s3.path("data") in message
    assert f"127.0.0.1:{port}" in message or "AWS_ENDPOINT_URL" in message


def test_https_works_only_with_a_trusted_certificate(mrhost, server, s3):
    certificate, key = mrhost.folder / "server.crt", mrhost.folder / "server.key"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=s3"]
    make += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    s3.write({"in": b"a\n"})
    job = ["--input", s3.path("in"), "--output", s3.path("out")]
    with relaying(server.port, tls) as proxy:
        env = {"AWS_ENDPOINT_URL": f"https://127.0.0.1:{proxy.port}"}
        assert "certificate" in failure(mrhost, *job, env=env)
        assert proxy.requests == []
        mrhost.run(*job, env={**env, "SSL_CERT_FILE": str(certificate)})
    assert s3.read("out") == {"_SUCCESS": b"", "part-r-00000": b"0\ta\n"}


def test_a_server_that_never_answers_meets_the_timeout(mrhost, s3):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        env = {**variables(mute.getsockname()[1]), "AWS_TIMEOUT": "200ms"}
        message = failure(mrhost, "--input", s3.path("data"), env=env)
    assert s3.path("data") in message and "time" in message.lower()


@pytest.mark.parametrize(
    ("action", "name", "named"),
    [
        ("get", "3.txt", "text/"),
        ("begin", "part-r-00001", "out"),
        ("upload", "part-r-00001", "out"),
        ("complete", "part-r-00001", "out"),
        ("put", "_SUCCESS", "out"),
    ],
)
def test_a_server_that_stops_leaves_no_success(mrhost, s3, proxy, job, action, name, named):
    proxy.fail(Fault.STOP, action, name)
    assert s3.path(named) in failure(mrhost, *job, "--output", s3.path("out"))
    assert proxy.stopped and "_SUCCESS" not in s3.read("out")


@pytest.mark.parametrize(("action", "name"), [("complete", "part-r-00001"), ("put", "_SUCCESS")])
def test_a_commit_that_fails_removes_its_files(mrhost, s3, proxy, job, action, name):
    proxy.fail(Fault.BUSY, action, name)
    assert s3.path("out") in failure(mrhost, *job, "--output", s3.path("out"))
    assert list(s3.read("out")) == [] and s3.leftovers() == []


def test_a_marker_that_cannot_be_removed_keeps_its_files(mrhost, s3, proxy, job):
    expected, _ = run_locally(mrhost, *job)

    def rule(request):
        if (request.action, request.name) == ("put", "_SUCCESS"):
            return Fault.LOSE_REPLY
        is_first_delete = request.action == "delete" and not proxy.seen("delete")
        is_unanswered = (request.action, request.name) == ("head", "_SUCCESS")
        return Fault.BUSY if is_first_delete or is_unanswered else None

    proxy.rule = rule
    outcome = mrhost.run(*job, "--output", s3.path("out"), env={"AWS_MAX_ATTEMPTS": "1"}, code=1)
    assert "may have _SUCCESS" in outcome.stderr
    assert_same(s3.read("out"), expected)


@pytest.mark.parametrize("fault", [Fault.BUSY, Fault.HANG_UP])
def test_any_request_may_fail_once(mrhost, s3, proxy, job, fault):
    expected, _ = run_locally(mrhost, *job)
    proxy.rule = lambda request: None if request in proxy.failed else fault
    mrhost.run(*job, "--output", s3.path("out"), env={"AWS_MAX_ATTEMPTS": "4"})
    assert {request.action for request in proxy.failed} >= {"list", "get", *WRITES}
    assert_same(s3.read("out"), expected)


@pytest.mark.parametrize(
    ("fault", "action", "name", "times"),
    [
        (Fault.CUT_REPLY, "get", "3.txt", 3),
        (Fault.CUT_REPLY, "get", "wc.wasm", 1),
        (Fault.LOSE_REPLY, "put", "_LOCK", 1),
        (Fault.LOSE_REPLY, "upload", "part-r-00001", 1),
        (Fault.LOSE_REPLY, "complete", "part-r-00001", 1),
        (Fault.LOSE_REPLY, "put", "_SUCCESS", 1),
        (Fault.BUSY, "upload", "part-r-00001", 3),
    ],
)
def test_a_passing_fault_changes_nothing(mrhost, s3, proxy, job, fault, action, name, times):
    expected, _ = run_locally(mrhost, *job)
    proxy.fail(fault, action, name, times)
    mrhost.run(*job, "--output", s3.path("out"), env={"AWS_MAX_ATTEMPTS": str(times + 1)})
    assert len(proxy.failed) == times
    assert_same(s3.read("out"), expected)
    assert s3.leftovers() == []


@pytest.mark.parametrize(
    ("action", "name"), [("put", "_LOCK"), ("complete", "part-r-00001"), ("put", "_SUCCESS")]
)
@pytest.mark.parametrize("attempts", ["1", "3"])
def test_after_a_lost_reply_the_server_is_asked(mrhost, s3, proxy, job, action, name, attempts):
    expected, _ = run_locally(mrhost, *job)

    def rule(request):
        if (request.action, request.name) == (action, name):
            is_repeat = action == "complete" and proxy.failed
            return Reply.error(404, "NoSuchUpload") if is_repeat else Fault.LOSE_REPLY

    proxy.rule = rule
    outcome = mrhost.run(*job, "--output", s3.path("out"), env={"AWS_MAX_ATTEMPTS": attempts})
    assert proxy.failed and "warning" not in outcome.stderr
    assert_same(s3.read("out"), expected)


def test_a_lock_whose_reply_never_came_is_removed(mrhost, s3, proxy):
    def rule(request):
        if request.name == "_LOCK" and len(proxy.failed) < 2:
            return Fault.LOSE_REPLY

    proxy.rule = rule
    failure(mrhost, *source(mrhost), "--output", s3.path("out"), env={"AWS_MAX_ATTEMPTS": "1"})
    assert s3.read("out") == {}


def test_what_cannot_be_tidied_is_named(mrhost, s3, proxy):
    denied = Reply.error(403, "AccessDenied")
    proxy.rule = lambda request: denied if request.action in ("delete", "abort") else None
    stderr = mrhost.run(*source(mrhost), "--output", s3.path("good"), "--quiet").stderr
    assert f"warning: {s3.path('good/_LOCK')}" in stderr
    s3.write({"in/1": b"a\n", "in/2": b"!fail\n"})
    job = [*probe(), "--input", s3.path("in"), *MAP_ONLY, "--threads", 1]
    stderr = mrhost.run(*job, "--output", s3.path("bad"), code=1).stderr
    assert f"incomplete uploads may be left in {s3.path('bad')}" in stderr and s3.leftovers()


@pytest.mark.parametrize("action", ["head", "list", "get", *WRITES])
def test_the_timeout_ends_a_wait_for_a_server_that_has_stalled(mrhost, s3, proxy, action):
    s3.write({"in": b"a\n"})
    proxy.rule = lambda request: Fault.STALL if proxy.failed or request.action == action else None
    job = ["--input", s3.path("in"), "--output", s3.path("out"), "--timeout", "2s"]
    assert "--timeout" in failure(mrhost, *job, timeout=9)
    assert "_SUCCESS" not in s3.read("out")


def test_an_object_that_is_replaced_between_splits_is_an_error(mrhost, s3, proxy):
    s3.write({"in": b"a\n" * 1000})

    def replace_for_the_second_split(request):
        if request.range and not request.range.startswith("bytes=0-"):
            s3.write({"in": b"b\n" * 1000})

    proxy.rule = replace_for_the_second_split
    job = ["--input", s3.path("in"), "--block-size", 1000, "--threads", 1]
    assert f"{s3.path('in')} changed" in failure(mrhost, *job)
    assert all(request.if_match for request in proxy.seen("get"))


def test_a_request_has_only_so_many_tries(mrhost, s3, proxy, job):
    proxy.fail(Fault.BUSY, "upload", "part-r-00001")
    message = failure(mrhost, *job, "--output", s3.path("out"), env={"AWS_MAX_ATTEMPTS": "3"})
    assert s3.path("out/part-r-00001") in message and "SlowDown" in message
    assert len(proxy.failed) == 3
    assert s3.read("out") == {} and s3.leftovers() == []


@pytest.mark.parametrize("content", [b"a\n", b"a\nb\nc\nd\n"])
def test_an_object_that_changes_size_is_an_error(mrhost, s3, proxy, content):
    s3.write({"in/file": b"a\nb\n"})
    proxy.rule = lambda request: s3.write({"in/file": content}) if request.range else None
    job = ["--input", s3.path("in"), "--output", s3.path("out")]
    assert s3.path("in/file") in failure(mrhost, *job)
    assert s3.read("out") == {}


def test_an_object_that_is_replaced_as_it_is_read_is_an_error(mrhost, s3, proxy):
    s3.write({"in/file": b"a\n" * 300_000})

    def replace_after_the_first_range(request):
        if request.range and not request.range.startswith("bytes=0-"):
            s3.write({"in/file": b"b\n" * 300_000})

    proxy.rule = replace_after_the_first_range
    assert f"{s3.path('in/file')} changed" in failure(mrhost, "--input", s3.path("in"))


def test_the_lock_is_first_files_show_after_all_tasks_and_success_is_last(mrhost, s3, proxy, job):
    mrhost.run(*job, "--output", s3.path("out"))
    writes = [(request.action, request.name) for request in proxy.seen(*WRITES)]
    assert writes[0] == ("put", "_LOCK") and writes[-1] == ("put", "_SUCCESS")
    assert sorted(writes[-4:-1]) == [("complete", f"part-r-0000{n}") for n in range(3)]
    assert {action for action, _ in writes[1:-4]} == {"begin", "upload"}


@pytest.mark.parametrize("name", ["_SUCCESS", "notes.txt", "deep/.hidden", "_temporary/1/x"])
def test_a_prefix_that_is_not_empty_is_refused(mrhost, s3, name):
    s3.write({f"out/{name}": b"kept"})
    assert s3.path("out") in failure(mrhost, *source(mrhost), "--output", s3.path("out"), code=2)
    assert s3.read("out") == {name: b"kept"}


def test_a_neighbour_with_a_longer_name_is_no_obstacle(mrhost, s3):
    s3.write({"out-2/kept": b"kept", "output": b"kept"})
    mrhost.run(*source(mrhost, ["a"]), "--output", s3.path("out"))
    assert s3.read("out") == {"_SUCCESS": b"", "part-r-00000": b"0\ta\n"}
    assert s3.read("out-2") == {"kept": b"kept"}


@pytest.mark.parametrize("before", [{}, {"_SUCCESS": b"", "part-r-00000": b"old\n"}])
def test_overwrite_is_refused(mrhost, s3, before):
    s3.write({f"out/{name}": content for name, content in before.items()})
    job = [*source(mrhost), "--output", s3.path("out"), "--overwrite"]
    assert "--overwrite" in failure(mrhost, *job, code=2)
    assert s3.read("out") == before


def test_a_second_job_is_refused_and_does_not_disturb_the_first(mrhost, s3, proxy):
    with half_done_job(mrhost, s3, proxy) as run:
        held, uploads = s3.read("out"), s3.leftovers()
        assert list(held) == ["_LOCK"] and uploads
        outcome = mrhost.run(*source(mrhost), "--output", s3.path("out"), code=2)
        assert "another job" in outcome.stderr and "_LOCK" in outcome.stderr
        assert s3.read("out") == held and set(s3.leftovers()) >= set(uploads)
        assert run.process.poll() is None


def test_of_many_jobs_aimed_at_one_prefix_exactly_one_succeeds(mrhost, s3):
    for index in range(6):
        mrhost.write(f"{index}.txt", f"{index}\n")
    jobs = [mrhost.start("run", f"--input={n}.txt", "--output", s3.path("out")) for n in range(6)]
    for job in jobs:
        job.communicate(timeout=60)
    codes = [job.returncode for job in jobs]
    assert sorted(codes) == [0] + [2] * 5
    assert s3.read("out") == {"_SUCCESS": b"", "part-r-00000": b"0\t%d\n" % codes.index(0)}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing(mrhost, s3, proxy, number):
    with half_done_job(mrhost, s3, proxy) as run:
        run.process.send_signal(number)
        assert run.finish(130)["status"] == "interrupted"
    assert s3.read("out") == {} and s3.leftovers() == []


def test_a_killed_job_leaves_only_its_lock(mrhost, s3, proxy):
    with half_done_job(mrhost, s3, proxy) as run:
        run.process.kill()
    assert list(s3.read("out")) == ["_LOCK"]
    s3.client.delete_object(Bucket=BUCKET, Key=f"{s3.prefix}/out/_LOCK")
    mrhost.run(*source(mrhost, ["a"]), "--output", s3.path("out"))
    assert s3.read("out") == {"_SUCCESS": b"", "part-r-00000": b"0\ta\n"}


def test_a_guests_failure_leaves_nothing(mrhost, s3, proxy):
    s3.write({"in/1": b"a\n", "in/2": b"b\n!fail\n"})
    job = [*probe(), "--input", s3.path("in"), *MAP_ONLY, "--threads", 1]
    message = failure(mrhost, *job, "--output", s3.path("out"))
    assert f"{s3.path('in/2')}, byte 2" in message and "refused on purpose" in message
    assert proxy.seen("upload")
    assert s3.read("out") == {} and s3.leftovers() == []
