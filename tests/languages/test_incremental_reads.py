"""`--incremental` must see just what a job reads of its task, in every SDK."""

import textwrap
from pathlib import Path

import pytest

JOBS = Path(__file__).parent / "jobs"
NUMPY = '# /// script\n# dependencies = ["numpy"]\n# ///\n'
MODULES = "import os, random, secrets, tempfile, uuid\n"


def rerun(mrhost, *flags):
    """Adds a file that sorts first and renames another. Gives the number of reused tasks, of 2,
    and the lines, once they are seen to be those of a fresh run."""
    flags = (*flags, "--input", "in")
    mrhost.write("in/b", "b\n")
    mrhost.write("in/c", "c\n")
    mrhost.run(*flags, "--incremental", "kept", timeout=900)
    mrhost.write("in/a", "a\n")
    (mrhost.folder / "in/c").rename(mrhost.folder / "in/d")
    report = mrhost.report(*flags, "--incremental", "kept", "--output", "out")
    output = (mrhost.folder / "out/part-r-00000").read_bytes()
    assert output == mrhost.run(*flags, "--spread", "--seed", report["seed"]).stdout
    answers = [line.split("\t")[1] for line in output.decode().splitlines()]
    return report["incremental"]["reused_tasks"], answers


@pytest.mark.parametrize("language", ["python", "rust", "go", "js", "c"])
@pytest.mark.parametrize(
    ("read", "reused", "answers"),
    [
        ("round", 2, ["1", "1", "1"]),
        ("index", 0, ["0", "1", "2"]),
        ("count", 0, ["3", "3", "3"]),
        ("path", 1, ["in/a", "in/b", "in/d"]),
        ("random", 0, None),
    ],
)
def test_a_task_depends_on_what_it_reads(mrhost, job, language, read, reused, answers):
    if language == "c":
        mapper = job("c-reads")
    else:
        module = JOBS / "python-steps/job.py" if language == "python" else job(f"{language}-steps")
        mapper = f"{module}:Reads"
    found = rerun(mrhost, "--mapper", mapper, "-D", f"read={read}")
    assert found == (reused, answers or found[1])
    assert answers or len(set(found[1])) == 3


def python_job(mrhost, top, answer, members=""):
    methods = f"def map(self, offset, line):\n yield line, str({answer})\n{members}"
    source = f"{top}\nfrom mrhost import Job\nclass J(Job):\n{textwrap.indent(methods, ' ')}"
    mrhost.write("job.py", source)
    return "--mapper", "job.py"


def script(mrhost, top, answer):
    loop = f"for line in sys.stdin:\n print(line.strip(), {answer}, sep='\\t')\n"
    mrhost.write("job.py", f"{top}\nimport sys\n{loop}")
    return "--mapper", "job.py"


@pytest.mark.parametrize("program", [python_job, script])
@pytest.mark.parametrize(
    ("top", "answer"),
    [
        (MODULES, "random.Random(1).random(), os.environ.get('mapreduce_task_ismap')"),
        (MODULES, "random.seed(1) or random.random(), 0"),
        (NUMPY + "import numpy.random", "numpy.random.default_rng(1).random(), 0"),
    ],
    ids=["imports", "own seed", "numpy"],
)
def test_python_that_draws_nothing_is_reused(mrhost, program, top, answer):
    reused, answers = rerun(mrhost, *program(mrhost, top, f"({answer})"))
    assert (reused, len(set(answers))) == (2, 1)


@pytest.mark.parametrize(
    ("program", "top", "answer"),
    [
        (python_job, "from random import random\nrandom()", "random()"),
        (python_job, "from random import gauss\ngauss()", "gauss()"),
        (python_job, "import random\nclass A: draw = random.random", "A().draw()"),
        (python_job, MODULES, "random.getstate()[1][1]"),
        (python_job, MODULES, "uuid.uuid4()"),
        (script, MODULES, "random.randrange(10**9)"),
        (python_job, NUMPY + "from numpy.random import normal\nnormal()", "normal()"),
        (python_job, NUMPY + "import numpy.random as r", "r.get_state()[1][1]"),
        (python_job, NUMPY + "import copy, numpy", "copy.copy(numpy.random.mtrand._rand).rand()"),
        (python_job, NUMPY + "import numpy.random as r", "r.get_bit_generator().random_raw()"),
        (script, NUMPY + "import numpy", "numpy.random.permutation(20).tolist()"),
    ],
    ids=lambda value: value.split("\n")[-1] if isinstance(value, str) else None,
)
def test_python_that_draws_gets_other_numbers_in_each_task(mrhost, program, top, answer):
    reused, answers = rerun(mrhost, *program(mrhost, top, answer))
    assert (reused, len(set(answers))) == (0, 3)


def test_numpy_still_follows_a_scripts_seed(mrhost):
    flags = script(mrhost, NUMPY + "import numpy\nnumpy.random.seed(0)", "numpy.random.rand()")
    output = mrhost.run(*flags, "--input", "-", stdin=b"a\n", timeout=900).stdout
    assert output == b"a\t0.5488135039273248\n"


@pytest.mark.parametrize(
    ("answer", "reused", "last"),
    [
        ("os.environ['mapreduce_task_partition']", 0, "2"),
        ("os.getenv('mapreduce_job_maps')", 0, "3"),
        ("os.environb[b'mapreduce_map_input_file'].decode()", 1, "in/d"),
        ("os.environ.copy()['mapreduce_task_id']", 0, "task_local_0001_m_000002"),
        ("'000002' in repr(os.environ)", 0, "True"),
        ("'mapreduce_task_id' in list(os.environ)", 2, "True"),
    ],
)
def test_a_script_depends_on_the_variables_that_it_looks_at(mrhost, answer, reused, last):
    found, answers = rerun(mrhost, *script(mrhost, "import os", answer))
    assert (found, answers[-1]) == (reused, last)


@pytest.mark.parametrize(("record", "reused"), [("file.read(1)", 2), ("file.name", 1)])
def test_a_python_reader_depends_on_its_path_only_if_it_asks(mrhost, record, reused):
    reader = f"def read(self, file):\n yield 0, {record}\n"
    assert rerun(mrhost, *python_job(mrhost, "", "line", reader))[0] == reused
