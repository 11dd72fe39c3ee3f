"""The jobs that must give the same bytes wherever they run, and ways to look at a run."""

import json
import random
import time
from contextlib import contextmanager
from functools import cache
from itertools import cycle

import pytest
from cluster.seaweed import KEY, SECRET
from support import ROOT, example

THREE_PARTS = ("--reducers", 3)
PATIENCE = 240  # Seconds after which a wait is taken for a hang.
HISTOGRAM = """\
from mrhost import Job
class Histogram(Job):
    def map(self, word, count):
        yield count, word
    def reduce(self, count, words):
        words = list(words)
        yield count, (len(words), words[0], words[-1])
"""
PYTHON_STEPS = """\
[[step]]
mapper = "count.py"
reducers = 3

[[step]]
mapper = "histogram.py"
reducers = 2
"""


class Folder:
    """Local files, with the methods of `seaweed.Prefix`."""

    def __init__(self, root):
        self.root = root

    def path(self, name):
        return f"{self.root}/{name}"

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content)

    def read(self, folder):
        start = self.root / folder
        files = (path for path in start.rglob("*") if path.is_file())
        return {str(path.relative_to(start)): path.read_bytes() for path in files}

    def leftovers(self):
        """The temporary folders beside the outputs."""
        return [path.name for path in self.root.glob(".*")]


@cache
def texts():
    """Six files of 500 KB, with common words and rare ones."""
    rng = random.Random(1)

    def line():
        return " ".join(f"w{int(rng.paretovariate(0.15)) % 100_000}" for _ in range(10)) + "\n"

    return {f"text/{n}.txt": "".join(line() for _ in range(10_000)).encode() for n in range(6)}


def module(store, name):
    store.write({f"{name}.wasm": example(name).read_bytes()})
    return store.path(f"{name}.wasm")


def job_file(mrhost, store, name, *modules):
    """An example's job file, with its data and modules in `store`."""
    text = (ROOT / "examples" / name / "job.toml").read_text()
    for each in modules:
        text = text.replace(f"../../target/examples/{each}.wasm", module(store, each))
    return mrhost.write(f"{name}.toml", text.replace("../data/", store.path("")))


def word_count(mrhost, store):
    store.write(texts())
    flags = ["--max-split-size", "300K", *THREE_PARTS]
    return ["--mapper", module(store, "wc"), "--input", store.path("text"), *flags]


def sort(mrhost, store):
    """Keys repeat across splits, so the bytes also show the order of a key's values."""
    rng = random.Random(2)
    lines = (b"%05x\t%060d\n" % (rng.randrange(50_000), n) for n in range(120_000))
    store.write({"records": b"".join(lines)})
    source = ["--input", store.path("records"), "--input-format", "key-value"]
    return [*source, "--max-split-size", "1M", "--total-order", *THREE_PARTS]


def join(mrhost, store):
    files = {"shop/customers.csv": "id,name,country\n", "shop/orders.csv": "id,customer,amount\n"}
    files["shop/customers.csv"] += "".join(f'{n},"Zoë, {n}",C{n % 40}\n' for n in range(30_000))
    # Customer 7 has a third of the orders, and those from 30,000 on do not exist.
    orders = (f"{n},{n * 7919 % 31_000 if n % 3 else 7},{n % 999}.50\n" for n in range(60_000))
    files["shop/orders.csv"] += "".join(orders)
    store.write({name: text.encode() for name, text in files.items()})
    return ["--job", job_file(mrhost, store, "join", "join"), *THREE_PARTS]


def partitioned_rows(store):
    """Two files with different columns, below folders that give two more."""
    null = "__HIVE_DEFAULT_PARTITION__"
    store.write({"t/_day=1/land=de%2Fat/0": b"a\n1\n", f"t/_day=2/land={null}/0": b"b,a\nx,2\n"})
    return ["--input", store.path("t"), "--input-format", "csv", "--reducers", 0]


def tf_idf(mrhost, store):
    store.write(texts())
    modules = ["tf-idf-count", "tf-idf-score", "tf-idf-top"]
    path = job_file(mrhost, store, "tf-idf", *modules)
    # The step after it needs one reducer.
    path.write_text(path.read_text().replace('name = "count"', 'name = "count"\nreducers = 3'))
    return ["--job", path]


def python_pipeline(mrhost, store):
    """Counts words, and then how many words have each count."""
    store.write({name: text[:50_000] for name, text in texts().items()})
    mrhost.write("count.py", (ROOT / "examples/wc-python/job.py").read_bytes())
    mrhost.write("histogram.py", HISTOGRAM)
    return ["--job", mrhost.write("job.toml", PYTHON_STEPS), "--input", store.path("text")]


def scatter(hdfs, folder, contents):
    """Writes a file for each of `contents`, with one replica, on each DataNode in turn."""
    for number, (content, host) in enumerate(zip(contents, cycle(hdfs.hadoop.hosts))):
        hdfs.write({f"{folder}/{number:02}": content}, hosts=[host])
    return hdfs.path(folder)


def run_locally(mrhost, *job):
    """The files and the report of a job that the local runner writes to a local folder."""
    report = mrhost.report(*job, "--output", "expected")
    files = Folder(mrhost.folder).read("expected")
    assert files["_SUCCESS"] == b"" and any(files.values())
    return files, report


def assert_same(files, expected):
    """Names the files that differ, where pytest would take minutes to compare their bytes."""
    assert sorted(files) == sorted(expected)
    assert [name for name in files if files[name] != expected[name]] == []


def reading(store, inputs, path="in"):
    store.write(inputs)
    return ["--input", store.path(path)]


def same_output(mrhost, files, store, make):
    """Runs the job that `make(store)` gives on files and in `store`, and gives their one output."""
    expected, _ = run_locally(mrhost, *make(files))
    mrhost.run(*make(store), "--output", store.path("out"))
    # Some outputs name their inputs.
    there, here = store.path("").encode(), files.path("").encode()
    output = {name: content.replace(there, here) for name, content in store.read("out").items()}
    assert_same(output, expected)
    assert store.leftovers() == []
    return output


def assert_no_credentials(mrhost, stderr, *others):
    """Neither the log nor a report has the tests' keys, or any of `others`."""
    reports = [path.read_text() for path in mrhost.folder.glob("report.*")]
    assert reports
    for text in [stderr, *reports]:
        assert [word for word in (KEY, SECRET, *others) if word in text] == [], text


def error_of(stderr):
    """The error, without the log before it."""
    assert "error: " in stderr, stderr
    return stderr[stderr.index("error: ") :]


def wait_until(condition):
    """Gives the first true result of `condition`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


class Running:
    """A job that has been started with `--report report.json`."""

    def __init__(self, process, folder):
        self.process, self.folder = process, folder

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    def wait_for(self, condition):
        """Gives the first true result of `condition`, which must come while the job runs."""

        def check():
            assert self.process.poll() is None, f"the job ended too soon:\n{self.stderr}"
            return condition()

        return wait_until(check)

    def finish(self, code=0):
        """Checks the exit code, and gives the report."""
        assert self.process.wait(PATIENCE) == code, self.stderr
        assert "mrhost panicked" not in self.stderr, self.stderr
        return json.loads((self.folder / "report.json").read_text())


@contextmanager
def running(mrhost, *args, **options):
    with (
        open(mrhost.folder / "stderr", "wb") as stderr,
        open(mrhost.folder / "stdout", "wb") as stdout,
        mrhost.start(
            "run", "--report", "report.json", *args, stdout=stdout, stderr=stderr, **options
        ) as process,
    ):
        try:
            yield Running(process, mrhost.folder)
        finally:
            process.kill()


def long(cases):
    """Leaves these cases of a matrix to `scripts/test --long`."""
    return [pytest.param(*case, marks=pytest.mark.long) for case in cases]
