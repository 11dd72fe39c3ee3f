"""A job.py on a server: as a module that its submitter has made, and as source."""

import hashlib
import re

import pytest
from languages.package_index import Index
from server import Server
from support import example

JOB = """\
from helper import split
from mrhost import Job
class Words(Job):
    def map(self, offset, line):
        for word in split(line):
            yield word, 10 // len(word)
class Total(Job):
    def map(self, word, count):
        yield "all", count
    def reduce(self, word, counts):
        yield word, sum(counts)
steps = [Words, Total]
"""


def test_a_submitted_python_file_gives_runs_bytes_and_traceback(mrhost):
    mrhost.write("job.py", JOB)
    mrhost.write("helper.py", "def split(line):\n    return line.split(',')\n")
    job = ["--mapper", "job.py:Words", "--reducer", "sum", "--input", "-"]
    ran = mrhost.run(*job, stdin=b"a,bb,a\n")
    failed = mrhost.run(*job, stdin=b"a,,b\n", code=1)
    # It has no Python, pip or cache of packages. Only the compiled code is shared, to save time.
    server = Server(mrhost, env={"PATH": "", "XDG_CACHE_HOME": str(mrhost.folder / "unused")})
    (server.state / "compiled").mkdir(parents=True)
    (server.state / "compiled/ana").symlink_to(mrhost.cache_dir)
    with server:
        assert server.cli("submit", *job, stdin=b"a,bb,a\n").stdout == ran.stdout
        stderr = server.cli("submit", *job, stdin=b"a,,b\n", code=1).stderr
        whole = server.cli("submit", "--mapper", "job.py", "--input", "-", stdin=b"a,bb,a\n")
    assert whole.stdout == b"all\t25\n"
    assert re.search(r" [1-9]\d*% of the records ran as compiled Python", whole.stderr)
    assert ran.stdout == b"a\t20\nbb\t5\n" and "ZeroDivisionError" in stderr
    # Only the server has the whole of standard input at the start, and so counts its lines.
    remote = stderr.partition("error: ")[2]
    assert remote.replace("  line:   1\n", "") == failed.stderr.partition("error: ")[2]
    assert not (mrhost.folder / "unused").exists()


def script(text, *requirements):
    block = f"# /// script\n# dependencies = {list(requirements)}\n# ///\n" if requirements else ""
    return f"{block}{text}\n".encode()


def from_source(server, files, mapper="job.py", who="ana"):
    """Gives what the job prints, or else its failure."""
    flags = {"mapper": mapper, "input": "in.txt", "reducers": 0, "output": "-"}
    job = server.wait(server.submit(flags, {"in.txt": b"a,bb\n", **files}, who), who)
    return job["failure"] or server.cli("jobs", "fetch", job["id"], who=who).stdout.strip()


def has_compiled(server, who):
    return any((server.state / "compiled" / who).glob("*"))


@pytest.fixture
def server(mrhost):
    mrhost.write("server/code/job.py", "import lib\nprint(lib.WORD)")
    mrhost.write("server/code/lib/__init__.py", "WORD = 'shared'")
    config = (
        "python = true\ndatasets.code = 'code'\n[tenants.ana]\ndatasets = ['code']\n[tenants.bo]"
    )
    with Server(mrhost, config).share_compiled_python() as server:
        yield server


def test_an_edit_stores_little_and_no_tenant_compiles_the_servers_base(mrhost, server):
    # Once this has run, the server has its base.
    assert from_source(server, {"job.py": b"print(0)"}) == b"0"
    stored = []
    for edit, module in enumerate(["job.py", "job.py", "job.wasm"]):
        mrhost.write("job.py", f"print({edit})")
        mrhost("build", "job.py")
        pin = hashlib.sha256((mrhost.folder / "job.wasm").read_bytes()).hexdigest()
        ran = server.cli("submit", module, "-", "--mapper-sha256", pin, stdin=b"a\n", who="bo")
        assert ran.stdout.split() == [b"%d" % edit]
        stored.append(server.get("/v1/usage", "bo")["items"][0]["stored_bytes"])
    assert stored[2] - stored[1] < 200_000 and stored[1] - stored[0] < 200_000 < stored[0]
    assert not has_compiled(server, "ana") and not has_compiled(server, "bo")

    # The base that bo has sent is not ana's to use, even by its hash.
    uploads = (it.read_bytes() for it in (server.state / "uploads/bo").iterdir())
    own = next(it for it in uploads if b"mrhost:base" in it[:30])
    assert "cannot open the module" in from_source(server, {"job.py": own})["message"]

    # A module that is data too arrives whole.
    size = (mrhost.folder / "job.wasm").stat().st_size
    server.cli("submit", "job.wasm", "-", "--file", "./job.wasm", stdin=b"a\n")
    assert size in [it.stat().st_size for it in (server.state / "uploads/ana").iterdir()]


def test_a_tenants_own_code_is_compiled_for_it_alone(server):
    assert from_source(server, {"job.py": b"print(0)"}) == b"0"
    for who in ["ana", "bo"]:
        flags = {"mapper": "wc.wasm", "input": "in.txt"}
        # The custom section makes code that no other test has put in the shared cache.
        files = {"wc.wasm": example("wc").read_bytes() + b"\0\4\3own", "in.txt": b"a\n"}
        events = server.events(server.submit(flags, files, who), who)
        assert "compile" in [it["name"] for it in events if it["type"] == "phase"]
        assert has_compiled(server, who)


def test_source_runs_with_the_modules_beside_it(mrhost, server):
    helper = b"def split(line):\n    return line.split(',')\n"
    for folder in ["", "/", "../a/"]:
        files = {f"{folder}job.py": JOB.encode(), f"{folder}helper.py": helper}
        assert from_source(server, files, f"{folder}job.py:Words") == b"a\t10\nbb\t5"
    assert from_source(server, {}, "dataset://code/job.py") == b"shared"
    dynamic = {"job.py": b"print(__import__('a').A)", "a.py": b"A = 7"}
    assert from_source(server, dynamic) == b"7"
    made = mrhost.folder / "made"
    for source, named in [(f"open({str(made)!r}, 'w')", "Error"), ("def", "SyntaxError")]:
        assert named in str(from_source(server, {"job.py": source.encode()}))
    assert not made.exists()


def test_source_gets_only_the_operators_packages(mrhost):
    index = Index(mrhost, "offered")
    index.wheel("1.2")
    index.named("-not").wheel("1.2")
    # The server has no other index, so the tools must be in the cache before it starts.
    index.run("offered")
    env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index.folder)}
    config = "python-packages = [['absent'], ['offered']]\n[tenants.ana]"
    with Server(mrhost, config, env=env).share_compiled_python() as server:
        assert server.get("/v1/session")["python_packages"] == [["absent"], ["offered"]]
        uses = "import made\nprint(made.VERSION)"
        assert from_source(server, {"job.py": script(uses, "Offered>=1.1")}) == b"1.2"
        listed = {"job.py": script(uses), "requirements.txt": b"offered"}
        assert from_source(server, listed) == b"1.2"
        for wanted in ["offered-not", "offered>=2", "absent"]:
            failure = from_source(server, {"job.py": script(uses, wanted)})
            assert failure["kind"] == "usage" and "offered 1.2" in str(failure)
        assert "asks for" in from_source(server, {"job.py": script("", "a @ file:a")})["message"]
    log = server.log.read_text()
    assert "cannot prepare Python with absent" in log and "offered-not" not in log


def test_a_server_that_cannot_prepare_python_tells_only_its_operator_why(mrhost):
    env = {"PATH": "", "XDG_CACHE_HOME": str(mrhost.folder / "empty")}
    with Server(mrhost, "python = true\n[tenants.ana]", env=env) as server:
        failure = from_source(server, {"job.py": b"pass"})
        assert "could not prepare Python" in failure["message"] and "python3" not in str(failure)
        assert from_source(server, {}, "identity") == b"0\ta,bb"
    assert "python3" in server.log.read_text()
