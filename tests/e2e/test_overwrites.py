"""Nothing that a job writes replaces what it reads, and the exit code agrees with the commit."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from e2e.checks import source
from support import example

KEPT = b"kept\n"


@pytest.fixture
def kept(mrhost):
    """d/a.txt, which must be unchanged when the test ends."""
    path = mrhost.write("d/a.txt", KEPT)
    mrhost.write("d/b.txt", "b\n")
    (mrhost.folder / "soft").symlink_to("d/a.txt")
    (mrhost.folder / "links").mkdir()
    (mrhost.folder / "links/a").symlink_to("../d/a.txt")
    os.link(path, mrhost.folder / "hard")
    mrhost.write("job.toml", 'input = "d"\n')
    yield path
    assert path.read_bytes() == KEPT


READS = [
    "--input d",
    "--input d/*.txt",
    "--input d/a.txt",
    "--input links",
    "--input d/b.txt --file d/a.txt",
    "--input d/b.txt --mapper d/a.txt",
    "--job job.toml",
]


@pytest.mark.parametrize("reads", READS)
@pytest.mark.parametrize("report", ["d/a.txt", "soft", "hard", "links/../d/a.txt"])
def test_a_report_on_a_file_that_is_read_is_refused(mrhost, kept, reads, report):
    outcome = mrhost.run(*reads.split(), "--report", report, "--output", "out", code=2)
    assert f"--report {report} would replace" in outcome.stderr
    assert not (mrhost.folder / "out").exists()


@pytest.mark.parametrize("reads", READS)
@pytest.mark.parametrize("mistake", ["--reducers many", "--resume --table t", "--input absent"])
def test_nor_is_it_written_after_another_mistake(mrhost, kept, reads, mistake):
    first = ["--input", "absent"] if "absent" in mistake and "--job" not in reads else []
    job = [*first, *reads.split(), *([] if "absent" in mistake else mistake.split())]
    outcome = mrhost.run(*job, "--report", "d/a.txt", code=None)
    assert outcome.code != 0 and "--report d/a.txt" in outcome.stderr


def test_a_broken_job_file_may_name_anything_but_an_earlier_report(mrhost, kept):
    assert mrhost.report("--job", "job.toml")["status"] == "succeeded"
    mrhost.write("job.toml", 'input = "d"\nreducers = \n')
    assert "no report" in mrhost.run("--job", "job.toml", "--report", "d/a.txt", code=2).stderr
    assert mrhost.report("--job", "job.toml", code=2)["status"] == "failed"


def test_standard_input_counts_as_read(mrhost, kept):
    with kept.open() as file, mrhost.start("run", "--input=-", "--report=soft", stdin=file) as job:
        assert job.wait() == 2


def test_a_module_and_the_job_file_count_as_read(mrhost):
    module = shutil.copy(example("wc"), mrhost.folder / "wc.wasm")
    job = mrhost.write("job.toml", f'mapper = "wc.wasm"\ninput = "{source(mrhost)[1]}"\n')
    before = [path.read_bytes() for path in (module, job)]
    for report in ["wc.wasm", "job.toml"]:
        mrhost.run("--job", "job.toml", "--report", report, code=2)
        mrhost.run("--job", "job.toml", "--report", report, "--threads", 0, code=2)
    assert [path.read_bytes() for path in (module, job)] == before


def test_a_report_beside_the_input_is_fine_if_it_is_left_out(mrhost, kept):
    job = ["--input", "d", "--include", "*.txt", "--report", "d/report.json"]
    for more, status in [([], "succeeded"), ([], "succeeded"), (["--reducers", "x"], "failed")]:
        mrhost.run(*job, *more, code=None)
        assert json.loads((mrhost.folder / "d/report.json").read_text())["status"] == status


def test_a_database_is_neither_an_input_nor_a_report(mrhost, kept):
    database = ["--db", "sqlite://d/rows.db", "--table", "t"]
    mrhost.run("--input", "d/b.txt", *database)
    assert "--db" in mrhost.run("--input", "d", *database, code=2).stderr
    mrhost.run("--input", "d/b.txt", *database, "--report", "d/rows.db", code=2)
    with closing(sqlite3.connect(mrhost.folder / "d/rows.db")) as connection:
        assert connection.execute("select count(*) from t").fetchone() == (1,)


def test_kept_steps_are_not_replaced_by_the_job_that_reads_them(mrhost):
    mrhost.write("job.toml", "[[step]]\n[[step]]\n")
    mrhost.run("--job", "job.toml", *source(mrhost))
    part = ".mrhost-steps/job.toml.steps/step-1/part-r-00000"
    before = (mrhost.folder / part).read_bytes()
    assert "--steps-dir" in mrhost.run("--job", "job.toml", "--input", part, code=2).stderr
    assert (mrhost.folder / part).read_bytes() == before


@pytest.mark.parametrize(
    "report", ["/dev/full", "absent/r.json", ".", "in.txt/r", "out", "out/part-r-00000"]
)
def test_a_report_that_cannot_be_written_is_refused_before_any_work(mrhost, report):
    stderr = mrhost.run(*source(mrhost), "--output", "out", "--report", report, code=2).stderr
    assert f"--report {report}" in stderr
    assert not (mrhost.folder / "out").is_dir()


def test_a_report_that_fails_after_the_commit_is_a_warning(mrhost):
    (mrhost.folder / "reports").mkdir()
    os.mkfifo(mrhost.folder / "pipe")
    reports = ["--report", "reports/r.json", "--report", "second.json"]
    with mrhost.start("run", "--input", "pipe", "--output", "out", *reports) as job:
        with (mrhost.folder / "pipe").open("w") as pipe:
            (mrhost.folder / "reports").rmdir()
            pipe.write("a\n")
        stderr = job.communicate()[1].decode()
    assert job.returncode == 0 and "warning" in stderr and "reports/r.json" in stderr
    assert (mrhost.folder / "out/_SUCCESS").exists() and (mrhost.folder / "second.json").exists()


@pytest.mark.parametrize("name", ["helper.py", "requirements.txt", "package/data.json"])
@pytest.mark.parametrize("more", [[], ["--reducers", "many"]])
def test_the_files_beside_a_python_job_count_as_read(mrhost, name, more):
    mrhost.write("job.py", "import helper, package\n")
    mrhost.write("package/__init__.py", "")
    path = mrhost.write(name, "# kept\n")
    outcome = mrhost.run("--mapper", "job.py", *source(mrhost), "--report", name, *more, code=2)
    assert f"--report {name} would replace" in outcome.stderr and path.read_text() == "# kept\n"
