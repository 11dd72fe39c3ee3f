"""A Python file is spread without a flag, and is built and run in the jail under one."""

import gzip

from support import parts

JOB = """
from mrhost import Job

class Lines(Job):
    def map_setup(self):
        self.lines = 0

    def map(self, offset, line):
        self.lines += 1
        return ()

    def map_cleanup(self):
        yield "lines", self.lines
"""


def test_one_gzip_file_is_many_tasks(mrhost):
    mrhost.write("job.py", JOB)
    mrhost.write("in.gz", gzip.compress(b"".join(b"%099d\n" % n for n in range(50_000))))
    job = ["--mapper", "job.py", "--input", "in.gz", "--reducers", 0]
    mrhost.run(*job, "--output", "out")
    written = list(parts(mrhost.folder / "out").values())
    assert len(written) > 3 and sum(int(it.split()[1]) for it in written) == 50_000
    assert mrhost.run(*job, "--jail", "--max-memory", "400M").stdout == b"".join(written)
    assert mrhost.run(*job, "--spread=false").stdout == b"lines\t50000\n"


def test_packages_are_imported_for_the_snapshot_in_the_jail(mrhost):
    # Requirements that no other test has, so that this run builds them.
    header = '# /// script\n# dependencies = ["six>=1.15.1"]\n# ///\nimport six\n'
    mrhost.write("job.py", header + JOB)
    job = ["--mapper", "job.py", "--input", "-", "--jail"]
    assert mrhost.run(*job, stdin=b"a\nb\n").stdout == b"lines\t2\n"
