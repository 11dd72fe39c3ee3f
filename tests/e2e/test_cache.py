"""Compiled code is native code, so the cache trusts only what this user's host wrote."""

import pytest
from e2e.checks import MAP_ONLY, printed, source
from guests import wat
from support import Mrhost


@pytest.fixture
def mrhost(tmp_path):
    """The binary with an empty cache."""
    return Mrhost(tmp_path, tmp_path / "cache")


def job(mrhost, word="hello"):
    """A job that prints `word`, from a module whose path and size do not change."""
    mrhost.write("guest.wasm", bytes(wat.printer(f"{word}\t1\n")))
    return ["--mapper", "guest.wasm", *source(mrhost), *MAP_ONLY]


def entries(folder):
    """The files of compiled code, with what would change if one were written again."""
    stats = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    return {path: stat.st_ino for path, stat in stats.items() if stat.st_size > 1000}


def test_a_second_run_reuses_the_entry(mrhost):
    assert printed(mrhost, *job(mrhost)) == ["hello\t1"]
    first = entries(mrhost.cache_dir)
    assert len(first) == 1
    assert mrhost.cache_dir.stat().st_mode & 0o777 == 0o700
    # No compiler could start in this time.
    assert printed(mrhost, *job(mrhost), "--compile-timeout", "1ns") == ["hello\t1"]
    assert entries(mrhost.cache_dir) == first


def test_entries_are_keyed_by_content(mrhost):
    assert printed(mrhost, *job(mrhost, "hello")) == ["hello\t1"]
    assert printed(mrhost, *job(mrhost, "howdy")) == ["howdy\t1"]
    assert len(entries(mrhost.cache_dir)) == 2


DAMAGE = {
    "emptied": lambda code: b"",
    "truncated": lambda code: code[: len(code) // 2],
    "overwritten": lambda code: b"\xcc" * len(code),
    "one-byte-changed": lambda code: code.replace(b"hello", b"jello"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_compiled_again(mrhost, damage):
    mrhost.run(*job(mrhost))
    [entry] = entries(mrhost.cache_dir)
    code = entry.read_bytes()
    damaged = DAMAGE[damage](code)
    assert damaged != code
    entry.unlink()
    entry.write_bytes(damaged)
    assert printed(mrhost, *job(mrhost)) == ["hello\t1"]
    assert entry.read_bytes() != damaged


def test_a_folder_that_others_can_write_to_is_not_trusted(mrhost):
    mrhost.run(*job(mrhost))
    mrhost.cache_dir.chmod(0o777)
    outcome = mrhost.run(*job(mrhost), "--compile-timeout", "1ns", code=None)
    assert outcome.code != 0, "the entry was used"
    assert str(mrhost.cache_dir) in mrhost.run(*job(mrhost), code=None).stderr


def test_a_job_runs_where_no_cache_can_be_made(mrhost):
    env = {"MRHOST_CACHE_DIR": str(mrhost.write("a-file", "") / "cache")}
    assert printed(mrhost, *job(mrhost), env=env) == ["hello\t1"]


def test_compiled_code_is_refused_as_a_module(mrhost):
    mrhost.run(*job(mrhost))
    [entry] = entries(mrhost.cache_dir)
    code = entry.read_bytes()
    mrhost.write("native.wasm", code[code.index(b"\x7fELF") :])
    outcome = mrhost.run("--mapper", "native.wasm", *source(mrhost), code=None)
    assert outcome.code in (1, 2)
    assert outcome.stdout == b""
    assert "native.wasm" in outcome.stderr


def test_jobs_may_fill_the_cache_at_once(mrhost):
    args = job(mrhost)
    processes = [mrhost.start("run", *args) for _ in range(4)]
    assert [process.communicate()[0] for process in processes] == [b"hello\t1\n"] * 4
    assert len(entries(mrhost.cache_dir)) == 1


def test_the_cache_follows_xdg(mrhost):
    env = {"XDG_CACHE_HOME": str(mrhost.folder / "xdg")}
    mrhost.run(*job(mrhost), env=env, wrapper=["env", "-u", "MRHOST_CACHE_DIR"])
    assert len(entries(mrhost.folder / "xdg/mrhost")) == 1


def test_a_relative_xdg_folder_is_ignored(mrhost):
    env = {"XDG_CACHE_HOME": "xdg", "HOME": str(mrhost.folder / "home")}
    mrhost.run(*job(mrhost), env=env, wrapper=["env", "-u", "MRHOST_CACHE_DIR"])
    assert len(entries(mrhost.folder / "home/.cache/mrhost")) == 1
    assert not (mrhost.folder / "xdg").exists()
