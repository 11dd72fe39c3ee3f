"""A Python file, with a module beside it, in S3 and on Spark."""

import pytest
from cluster.spark import THREADS

JOB = """\
from mrhost import Job
from text.words import split
class Words(Job):
    def map(self, offset, line):
        return ((word, 1) for word in split(line))
"""
REDUCER = """\
import collections, sys
for word, count in collections.Counter(line.split()[0] for line in sys.stdin).items():
    print(word, count, sep="\\t")
"""


@pytest.fixture
def job(s3):
    s3.write({"code/job.py": JOB.encode(), "code/reducer.py": REDUCER.encode()})
    s3.write({"code/text/words.py": b"def split(line): return line.lower().split()"})
    s3.write({"in/a.txt": b"B a\nb\n"})
    job = ["--mapper", s3.path("code/job.py"), "--reducer", s3.path("code/reducer.py")]
    return [*job, "--input", s3.path("in")]


def test_python_files_run_from_s3(mrhost, job):
    assert mrhost.run(*job).stdout == b"a\t1\nb\t2\n"


def test_python_files_run_on_spark(spark, s3, job):
    spark.run(THREADS, *job, "--output", s3.path("out"))
    assert s3.read("out")["part-r-00000"] == b"a\t1\nb\t2\n"
