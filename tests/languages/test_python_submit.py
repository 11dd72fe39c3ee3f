"""A job.py becomes a module on the submitter's side."""

from server import Server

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
    assert ran.stdout == b"a\t20\nbb\t5\n" and "ZeroDivisionError" in stderr
    assert stderr.partition("error: ")[2] == failed.stderr.partition("error: ")[2]
    assert not (mrhost.folder / "unused").exists()
