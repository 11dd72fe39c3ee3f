"""An installed binary, far from the checkout, makes, builds and runs a job in each language."""

import os
import random
import re
import shutil
import sys
import tarfile

import pytest
from install.snapshots import snapshot
from peers.hadoop import Hadoop
from support import ROOT, parts
from toolchains import SHARED_CARGO, call, once, run_folder

LANGUAGES = ["rust", "c", "go", "js", "python"]
UNIT_TESTS = {"python": [sys.executable, "-m", "pytest"]}


def install(folder, *source):
    """Shares the checkout's compiled dependencies, but not the place of its finished binary."""
    settings = [f"build.build-dir='{ROOT / 'target'}'", ROOT / "scripts/unoptimized.toml"]
    flags = [word for setting in settings for word in ("--config", setting)]
    places = ["--root", folder, "--target-dir", folder / "target"]
    command = ["cargo", "install", "--locked", "--verbose", "--color", "never"]
    log = call(*command, *source, *places, *flags, cwd=folder)
    compiled = re.findall(r"^ +Compiling (\S+)", log, re.MULTILINE)
    assert {name.partition("-")[0] for name in compiled} == {"mrhost"}
    assert "wasm32" not in log


def install_from_git(folder):
    repository = snapshot("git")
    install(folder, "--git", repository.as_uri(), "mrhost")
    shutil.rmtree(repository)


def install_from_crate(folder):
    """Installs from a workspace in which each crate has only the files that it packages."""
    repository = snapshot("crate")
    crates = {f"mrhost-{path.name}": path for path in repository.glob("host/crates/*")}
    crates = {"mrhost": repository / "host", **crates}
    flags = ["--locked", "--no-verify", "--exclude-lockfile", "--target-dir", folder / "target"]
    call("cargo", "package", *(f"--package={name}" for name in crates), *flags, cwd=repository)
    shutil.rmtree(repository / "host")
    for name, place in crates.items():
        [crate] = (folder / "target/package").glob(f"{name}-[0-9]*.crate")
        with tarfile.open(crate) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
        place.parent.mkdir(exist_ok=True)
        shutil.move(folder / crate.stem, place)
        (place / "Cargo.toml.orig").replace(place / "Cargo.toml")
    install(folder, "--path", repository / "host")
    shutil.rmtree(repository)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    def binary(source):
        make = {"git": install_from_git, "crate": install_from_crate}[source]
        return once(run_folder(tmp_path_factory) / f"from-{source}", make) / "bin/mrhost"

    return binary


@pytest.fixture(scope="session")
def counted(tmp_path_factory):
    """A folder with awkward text as `in`, and Hadoop's word count of it as `out`."""

    def make(folder):
        generator = random.Random(5)
        words = [b"a", b"The", b"the", b"caf\xc3\xa9", "😀".encode(), b"%41", b"\\", b"x" * 300]
        gaps = [*" \t\n\r\f", "\r\n", "  ", "\v", "\x1c", "\x85", "\xa0", "\u2003", "\u2028", ""]
        pieces = (generator.choice(words) + generator.choice(gaps).encode() for _ in range(20_000))
        (folder / "in").write_bytes(b"\xef\xbb\xbf" + b"".join(pieces))
        hadoop = Hadoop()
        try:
            hadoop("Jobs", "word-count", folder / "in", folder / "out")
        finally:
            hadoop.close()

    return once(run_folder(tmp_path_factory) / "counted", make)


@pytest.mark.parametrize(
    ("source", "language"), [*(("crate", language) for language in LANGUAGES), ("git", "js")]
)
def test_new_build_and_run_give_hadoops_word_count(installed, counted, tmp_path, source, language):
    mrhost = installed(source)
    fresh = {"XDG_CACHE_HOME": str(tmp_path / "a new cache"), **SHARED_CARGO}
    steps = call(mrhost, "new", "word count", "--lang", language, cwd=tmp_path)
    project = tmp_path / "word count"
    *_, run, test = (line.split() for line in steps.splitlines())

    # A Python project needs no build to run, but can have one.
    assert ("mrhost build" in steps) == (language != "python")
    call(mrhost, "build", cwd=project, env=fresh)
    assert "each\t2\n" in call(mrhost, *run[1:], cwd=project, env=fresh)
    on_path = {"PATH": f"{mrhost.parent}{os.pathsep}{os.environ['PATH']}"}
    call(*UNIT_TESTS.get(language, test), cwd=project, env={**SHARED_CARGO, **on_path})

    flags = ["--input", counted / "in", "--output", "out"]
    call(mrhost, "run", "--mapper", "word-count.wasm", *flags, cwd=project, env=fresh)
    assert parts(project / "out") == parts(counted / "out") != {}


@pytest.mark.parametrize("language", LANGUAGES)
def test_both_binaries_make_the_same_project(installed, tmp_path, language):
    def project(source):
        folder = tmp_path / source / "wc"
        call(installed(source), "new", folder, "--lang", language, cwd=tmp_path)
        files = (path for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(folder): path.read_bytes() for path in files}

    assert project("git") == project("crate") != {}
