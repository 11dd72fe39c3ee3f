"""What the Rust and C SDKs and toolchains do beyond the conformance job."""

import json
import random
import re
from collections import Counter

import pytest
from support import BINARY, ROOT, example
from toolchains import SHARED_CARGO, call, code_in

SYSTEM_CLANG = {"WASI_SDK_PATH": ""}


def build(mrhost, project, **env):
    call(BINARY, "build", project, "-o", "job.wasm", cwd=mrhost.folder, env=env)
    return ("--mapper", "job.wasm", "--input", "in.txt")


def c_mapper(mrhost, body):
    includes = '#include <assert.h>\n#include "mrhost.h"\n'
    function = f"static void map(mr_row key, mr_row value) {{ (void)key; {body} }}\n"
    job = "const mr_job mrhost_job = {.mapper = {.map = map}};\n"
    mrhost.write("p/job.c", includes + function + job)
    return build(mrhost, "p")


@pytest.fixture
def counted(mrhost):
    """Writes in.txt, with words and gaps that outgrow a vector, and gives its word count."""
    rng = random.Random(4)
    bytes_ = rng.choices(b"ab \t\n\f\v\0\x89\xa0", k=200_000)
    text = b"".join(bytes([byte]) * rng.choice([1] * 20 + [15, 63, 64, 130]) for byte in bytes_)
    mrhost.write("in.txt", text)
    counts = Counter(re.findall(rb"[^ \t\n\f]+", text))
    return b"".join(b"%s\t%d\n" % pair for pair in sorted(counts.items()))


@pytest.mark.parametrize("env", [{}, SYSTEM_CLANG], ids=["wasi-sdk", "system clang"])
def test_c_word_count(mrhost, counted, env):
    assert mrhost.run(*build(mrhost, ROOT / "examples/wc-c", **env)).stdout == counted


def test_go_word_count(mrhost, counted):
    assert mrhost.run(*build(mrhost, ROOT / "examples/wc-go")).stdout == counted


def test_go_word_count_by_streaming(mrhost, counted):
    program, target = mrhost.folder / "wc.wasm", {"GOOS": "wasip1", "GOARCH": "wasm"}
    source = ROOT / "examples/streaming-go"
    call("go", "build", "-trimpath", "-buildvcs=false", "-o", program, cwd=source, env=target)
    job = ("--mapper", program, "--reducer", program, "--input", "in.txt")
    assert mrhost.run(*job).stdout == counted


def test_the_systems_libc_prints_and_opens_side_files(mrhost):
    job = build(mrhost, ROOT / "tests/languages/jobs/c", **SYSTEM_CLANG)
    mrhost.write("in.txt", "side\n")
    mrhost.write("side.txt", "shared")
    assert "mapper cleanup" in mrhost.run(*job, "--file", "side.txt", "--output", "out").stderr
    assert (mrhost.folder / "out/side-m-00000").read_text() == "shared\n"


@pytest.mark.parametrize("language", ["rust", "c"])
def test_batches_are_freed(mrhost, language):
    job = example("conformance")
    if language == "c":
        build(mrhost, ROOT / "tests/languages/jobs/c")
        job = "job.wasm"
    mrhost.write("in.txt", f"{'w' * 1000} 1\n" * 30_000)
    flags = ("--combiner", "none", "--guest-memory", "8M", "--no-split")
    assert b"w\t30000\t" in mrhost.run("--mapper", job, "--input", "in.txt", *flags).stdout


@pytest.mark.parametrize(
    ("body", "facts"),
    [
        ("mr_get_float(value, 0);", ["reads field 0 as float, but was given text"]),
        ('(void)value; mr_fail("caf\\xc3\\xa9 \\xff\\xed\\xa0\\x80");', ["café", "xff", "xed"]),
        ('assert(!mr_equals(mr_get_text(value, 0), "b"));', ["byte 2", "Assertion failed"]),
        (
            "if (mr_get_integer(key, 0)) mr_write(MR(0.5), MR_NOTHING);"
            "else mr_write(MR(mr_get_text(value, 0)), MR_NOTHING);",
            ["float", "text"],
        ),
    ],
)
def test_a_c_failure_is_explained(mrhost, body, facts):
    mrhost.write("in.txt", "a\nb\n")
    error = mrhost.run(*c_mapper(mrhost, body), code=1).stderr.partition("error:")[2]
    assert [fact for fact in facts if fact not in error] == []


def test_a_compilers_error_is_shown(mrhost):
    mrhost.write("p/job.c", "int main( {")
    stderr = mrhost("build", "p", code=1, env=SYSTEM_CLANG).stderr
    assert "job.c:1:" in stderr
    assert "the build failed" in stderr


def test_the_c_pages_job_and_its_test(mrhost):
    mrhost("new", "p", "--lang", "c")
    for name, code in zip(["job.c", "test.c"], code_in("c.md", "c")[::2], strict=True):
        mrhost.write(f"p/{name}", code)
    call("make", "test", cwd=mrhost.folder / "p")
    mrhost.write("in.txt", "a to be\n")
    assert mrhost.run(*build(mrhost, "p")).stdout == b"1\t1\n2\t2\n"


def test_the_c_pages_reader(mrhost):
    mrhost.write("p/job.c", code_in("c.md", "c")[1])
    mrhost.write("in.txt", ">b\nGATTACA\n>a\n")
    assert mrhost.run(*build(mrhost, "p"), "--max-split-size", 1).stdout == b"a\nb\n"


def test_c_reads_the_scalars_of_a_row_that_has_nested_fields(mrhost):
    mrhost.write("in.txt", '{"a": [{"b": ["x"]}], "n": 3}\n')
    body = "mr_write(MR(value.count, mr_get_float(value, 1)), MR(mr_get_field(value, 2)));"
    job = (*c_mapper(mrhost, body), "--input-format", "jsonl", "--input-schema")
    schema = "a:list<struct<b:list<text>>>,n:int,"
    assert mrhost.run(*job, schema + "c:date?").stdout == b"3\t3.0\n"
    mrhost.write("in.txt", '{"a": [], "n": 3, "c": []}\n')
    assert "but was given list" in mrhost.run(*job, schema + "c:list<int>", code=1).stderr


def test_rust_reads_a_row_of_one_column_as_that_column(mrhost):
    mrhost.write("in.csv", "size,name\n1,to be\n2,be\n3,\n")
    job = ("--mapper", example("wc"), "--input", "in.csv", "--input-format", "csv")
    assert mrhost.run(*job, "--input-schema", "name:text").stdout == b"be\t2\nto\t1\n"
    error = mrhost.run(*job, "--input-schema", "name:text?", code=1).stderr
    assert "the field name is null, but the job does not read it as an Option" in error


def test_the_rust_pages_table(mrhost):
    mrhost("new", "p", "--lang", "rust")
    mrhost.write("p/src/lib.rs", code_in("rust.md", "rust")[1])
    mrhost.write("in.txt", "day,owner,path,size\n,ada,a/b/c,5\n2024-03-01,bo,d,5000\n")
    job = (*build(mrhost, "p", **SHARED_CARGO), "--input-format", "csv", "--input-schema")
    rows = mrhost.run(*job, "size:int,path:text,day:date?", "--output-format", "jsonl").stdout
    assert [json.loads(row) for row in rows.splitlines()] == [
        {"file name": "c", "folders": ["a", "b"], "day": None, "large": False},
        {"file name": "d", "folders": [], "day": "2024-03-01", "large": True},
    ]
    error = mrhost.run(*job, "size:text,path:text,day:date?", code=1).stderr
    assert "as (integer, text, date?), but was given (size: text, path: text, day: date?)" in error


def test_the_rust_pages_job_and_a_panic(mrhost):
    mrhost("new", "p", "--lang", "rust")
    code = code_in("rust.md", "rust")[0]
    write = "context.write(user, price.parse()?);"
    mrhost.write(
        "p/src/lib.rs", code.replace(write, f'assert!(user != "eve", "no {{user}}");{write}')
    )
    call(
        "cargo", "test", cwd=mrhost.folder / "p", env={**SHARED_CARGO, "MRHOST_BINARY": str(BINARY)}
    )
    job = build(mrhost, "p", **SHARED_CARGO)

    mrhost.write("in.txt", "ada,2\nada,0.5\n")
    assert mrhost.run(*job).stdout == b"ada\t2.5\n"
    mrhost.write("in.txt", "ada,2\nbo,lots\n")
    assert 'cannot parse "lots"' in mrhost.run(*job, code=1).stderr
    mrhost.write("in.txt", "ada,2\neve,1\n")
    error = mrhost.run(*job, code=1).stderr.partition("error:")[2]
    assert re.search(r"byte 6.*panicked at src/lib.rs:\d+:\d+: no eve", error, re.S)


@pytest.mark.parametrize(
    ("language", "program", "answer", "remedy"),
    [
        ("rust", "rustc", "/no/such/folder", "rustup target add wasm32-wasip2"),
        ("c", "clang", "crt1-reactor.o", "apt install"),
        ("c", "clang", "/", "it comes with Rust"),
        ("c", "unrelated", "", "apt install"),
    ],
)
def test_half_a_toolchain_gets_the_command_for_the_rest(mrhost, language, program, answer, remedy):
    mrhost("new", "p", "--lang", language)
    mock = mrhost.write(f"bin/{program}", f"#!/bin/sh\necho {answer}\n")
    mock.chmod(0o755)
    env = {"PATH": str(mock.parent), **SYSTEM_CLANG}
    assert remedy in mrhost("build", "p", code=1, env=env).stderr.partition("help:")[2]
