"""How `new` and `build` treat folders and missing tools. tests/install builds what `new` makes."""

import pytest


def test_new_refuses_a_folder_that_has_files(mrhost):
    mrhost.write("wc/job.py", "mine")
    assert "wc is not empty" in mrhost("new", "wc", "--lang", "python", code=2).stderr
    assert [path.read_text() for path in (mrhost.folder / "wc").iterdir()] == ["mine"]


def test_new_takes_a_fresh_repository(mrhost):
    mrhost.write("My Job/.git/HEAD", "")
    steps = mrhost("new", "My Job", "--lang", "js").stderr
    assert "cd 'My Job'" in steps
    assert "mrhost run my-job.wasm data" in steps


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "p is not a folder"),
        (["notes.txt"], "p holds none of"),
        (["job.py", "package.json"], "--lang"),
        (["package.json"], "neither job.js nor job.ts"),
    ],
)
def test_build_says_why_it_sees_no_project(mrhost, files, message):
    for name in files:
        mrhost.write(f"p/{name}", "")
    assert message in mrhost("build", "p", code=2).stderr


@pytest.mark.parametrize(
    ("language", "remedy"),
    [
        ("rust", "rustup"),
        ("c", "wasi-sdk"),
        ("python", "python3-pip"),
        ("js", "Node.js"),
        ("go", "go.dev"),
    ],
)
def test_build_says_how_to_get_a_missing_toolchain(mrhost, language, remedy):
    mrhost("new", "wc", "--lang", language)
    nothing = str(mrhost.folder / "nothing")
    env = {"PATH": nothing, "WASI_SDK_PATH": nothing, "XDG_CACHE_HOME": nothing}
    assert remedy in mrhost("build", "wc", code=1, env=env).stderr.partition("help:")[2]
