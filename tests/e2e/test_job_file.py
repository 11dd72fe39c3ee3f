"""Job files of one step: settings, paths, mistakes and named inputs."""

import pytest
from e2e.checks import error, printed
from support import example, parts

PROBE = f'"{example("probe")}"'
TOTALS = 'input = "in.tsv"\ninput-format = "key-value"\nreducer = "sum"\n'
JOIN = f"""
reducer = {PROBE}
config = {{ roles = "mapper,reducer", value = "text" }}
[[input]]
name = "small"
path = "z.tsv"
input-format = "key-value"
[[input]]
name = "large"
path = ["b.txt", "a.txt"]
mapper = {PROBE}
"""


def job(mrhost, text, folder="."):
    mrhost.write(f"{folder}/in.tsv", "b\t1\na\t2\nb\t3\n")
    mrhost.write(f"{folder}/job.toml", text)
    return ["--job", f"{folder}/job.toml"]


@pytest.fixture
def join(mrhost):
    mrhost.write("z.tsv", "k\tsmall\nj\tlone\n")
    mrhost.write("b.txt", "k|b2\nk|b1\n")
    mrhost.write("a.txt", "k|a\n")
    return job(mrhost, JOIN)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), ["b\t4", "a\t2"]),
        (("--reducer", "max"), ["b\t3", "a\t2"]),
        (("--sort-by", 1), ["a\t2", "b\t4"]),
        (("--input", "other.tsv"), ["c\t9"]),
        (("--reducers", 0), ["b\t1", "a\t2", "b\t3"]),
        (("-D", "mapreduce.job.reduces=0"), ["b\t1", "a\t2", "b\t3"]),
    ],
    ids=str,
)
def test_flags_override_the_file(mrhost, flags, expected):
    mrhost.write("other.tsv", "c\t9\n")
    assert printed(mrhost, *job(mrhost, TOTALS + 'sort-by = ["1:desc"]'), *flags) == expected


def test_a_flag_turns_off_a_switch(mrhost):
    flags = job(mrhost, TOTALS + 'output = "out"\noverwrite = true')
    mrhost.run(*flags)
    mrhost.run(*flags)
    assert "--overwrite" in mrhost.run(*flags, "--overwrite=false", code=None).stderr


@pytest.mark.parametrize("folder", ["jobs", "jobs [old]"])
def test_the_files_paths_start_at_its_folder_and_a_flags_do_not(mrhost, folder):
    mrhost.write(f"{folder}/code.wasm", example("probe").read_bytes())
    mrhost.write(f"{folder}/side.txt", "beside")
    text = """
    input = "*.tsv"
    mapper = "code.wasm"
    file = "side.txt"
    output = "out"
    report = "run.json"
    config = { act = "read-file", arg = "side.txt", at = "mapper.setup" }
    """
    flags = job(mrhost, text, folder)
    mrhost.run(*flags)
    assert b"allowed: beside" in parts(mrhost.folder / folder / "out")["part-r-00000"]
    assert (mrhost.folder / folder / "run.json").exists()
    mrhost.run(*flags, "--output", "here")
    assert parts(mrhost.folder / "here") == parts(mrhost.folder / folder / "out")


def test_config_takes_any_scalar_and_defines_add_to_it(mrhost):
    text = f"""
    input = "in.tsv"
    mapper = {PROBE}
    reducers = 0
    [config]
    act = "say-config"
    at = "mapper.setup"
    w.dotted = true
    x = 1_000
    y = 0.5
    z = "file"
    """
    said = printed(mrhost, *job(mrhost, text), "-D", "z=flag")[0]
    assert said.endswith('("w.dotted", "true"), ("x", "1000"), ("y", "0.5"), ("z", "flag")]')


def test_a_file_saved_on_windows(mrhost):
    def saved(text):
        return job(mrhost, "\ufeff" + text.replace("\n", "\r\n"))

    assert printed(mrhost, *saved(TOTALS)) == ["a\t2", "b\t4"]
    assert "line 4" in error(mrhost, *saved(TOTALS + "colour = 1\n"), code=2)


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ("reducers = ", "line"),
        ('input = "again"', "duplicate"),
        ("reducers = -1", "reducers"),
        ("reducers = [1, 2]", "reducers"),
        ('sort_by = "1"', "sort-by"),
        ('pattern = "x"', "[config]"),
        ('job = "other.toml"', "job file"),
        ('config = { "mapreduce.job.queuename" = "x" }', "mapreduce.job.queuename"),
        ('step = "one"', "[[step]]"),
        ('mapper = "absent.wasm"', "absent.wasm"),
        (f"partitioner = {PROBE}", "no partitioner"),
        ('file = "absent.txt"', "absent.txt"),
        ('input-format = "fixed-length"', "record-length"),
        ('output-format = "db"', "db"),
        ('sort-by = "2"\ngroup-by = "1"', "group-by"),
        ('reducer = "sum"\nreducers = 0', "map-only"),
    ],
    ids=lambda text: text[:16],
)
def test_a_mistake_is_reported_with_its_line_before_any_work(mrhost, mistake, named):
    flags = job(mrhost, f'input = "in.tsv"\n# A comment.\n{mistake}\n')
    report = mrhost.report(*flags, "--output", "out", code=None)
    assert (report["status"], report["tasks"]) == ("failed", [])
    lines = range(3, 4 + mistake.count("\n"))
    assert any(f"job.toml, line {line}:" in report["failure"]["message"] for line in lines)
    assert named in report["failure"]["text"]
    assert not (mrhost.folder / "out").exists()


def test_a_mistake_counts_even_if_a_flag_overrides_it(mrhost):
    flags = job(mrhost, TOTALS + 'reducers = "many"')
    assert "line 4" in error(mrhost, *flags, "--reducers", 1, code=2)


def test_a_missing_job_file_is_named(mrhost):
    assert "absent.toml" in error(mrhost, "--job", "absent.toml", code=2)


@pytest.mark.parametrize("flags", [(), ("--block-size", 4, "--threads", 3)], ids=str)
def test_inputs_have_their_own_format_and_mapper_and_keep_their_order(mrhost, join, flags):
    assert printed(mrhost, *join, *flags) == ["j: lone", "k: small,b2,b1,a"]


def test_a_flag_replaces_an_input_by_name(mrhost, join):
    mrhost.write("day=1.txt", "k|new\n")
    flags = ["--input", "large=day=1.txt", "--input", "large=a.txt"]
    assert printed(mrhost, *join, *flags) == ["j: lone", "k: small,new,a"]
    for vague in ["a.txt", "lareg=a.txt"]:
        message = error(mrhost, *join, "--input", vague, code=2)
        assert "NAME=PATH" in message
        assert "large" in message


def test_limit_counts_each_input_apart(mrhost, join):
    assert printed(mrhost, *join, "--limit", 1) == ["k: small,b2"]


def test_inputs_must_map_to_the_same_types(mrhost, join):
    mrhost.write("b.txt", "k|1\n")
    mrhost.write("a.txt", "")
    assert "text" in error(mrhost, *join, "-D", "value=int")


def test_a_streaming_mapper_learns_its_inputs_name(mrhost):
    text = f'mapper = "{example("probe-command")}"\n[[input]]\nname = "left"\npath = "in.tsv"'
    assert "mrhost_input_name=left\t" in printed(
        mrhost, *job(mrhost, text), "-D", "map=environment"
    )


@pytest.mark.parametrize(
    ("second", "named"),
    [
        ('name = "b"', "no path"),
        ('name = "a"\npath = "in.tsv"', "also named"),
        ('name = "../b"\npath = "in.tsv"', "name"),
        ('reducer = "sum"\npath = "in.tsv"', "reducer"),
        ('path = "absent.txt"', "absent.txt"),
    ],
)
def test_a_mistake_in_an_input(mrhost, second, named):
    text = f'[[input]]\nname = "a"\npath = "in.tsv"\n[[input]]\n{second}'
    message = mrhost.run(*job(mrhost, text), code=None).stderr
    assert named in message
    assert "line 4" in message or "line 5" in message
