"""A Python file, with a module beside it, on S3, on HDFS and on Spark."""

from functools import partial

import pytest
from cluster.jobs import long, python_pipeline, same_output
from cluster.spark import THREADS
from languages import html_pages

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
def job(store):
    store.write({"code/job.py": JOB.encode(), "code/reducer.py": REDUCER.encode()})
    store.write({"code/text/words.py": b"def split(line): return line.lower().split()"})
    store.write({"in/a.txt": b"B a\nb\n"})
    job = ["--mapper", store.path("code/job.py"), "--reducer", store.path("code/reducer.py")]
    return [*job, "--input", store.path("in")]


@pytest.mark.parametrize("store", ["s3", "hdfs"], indirect=True)
def test_python_files_run_from_a_store(mrhost, job):
    assert mrhost.run(*job).stdout == b"a\t1\nb\t2\n"


@pytest.mark.parametrize("store", ["s3", *long([("default_hdfs",)])], indirect=True)
def test_python_files_run_on_spark(spark, store, job):
    spark.run(THREADS, *job, "--output", store.path("out"))
    assert store.read("out")["part-r-00000"] == b"a\t1\nb\t2\n"


def test_a_pipeline_on_hdfs_gives_the_bytes_of_local_files(mrhost, files, hdfs):
    assert len(same_output(mrhost, files, hdfs, partial(python_pipeline, mrhost))) == 3


def test_the_html_example_equals_a_native_script_on_spark(spark, s3):
    s3.write({f"in/{name}": content for name, content in html_pages.pages().items()})
    spark.run(THREADS, *html_pages.JOB, "--input", s3.path("in"), "--output", s3.path("out"))
    output = s3.read("out")
    html_pages.assert_native(b"".join(output[name] for name in output if name.startswith("part-")))
