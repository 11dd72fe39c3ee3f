"""`mrhost inspect` describes a module without running it."""

import hashlib
import json

import pytest
from e2e.checks import assert_harmless
from guests import wat
from support import example


def inspect(mrhost, path, code=0):
    return json.loads(mrhost("inspect", path, "--json", code=code, timeout=60).stdout)


def test_a_component(mrhost):
    found = inspect(mrhost, example("probe"))
    assert set(found) == {"sha256", "kind", "roles", "imports", "runnable", "problem"}
    assert found["sha256"] == hashlib.sha256(example("probe").read_bytes()).hexdigest()
    assert (found["kind"], found["runnable"], found["problem"]) == ("component", True, None)
    assert set(found["roles"]) == {"driver", "mapper", "combiner", "partitioner", "reducer"}
    assert "mrhost:job/context@1.0.0" in found["imports"]
    assert any(name.startswith("wasi:sockets/") for name in found["imports"])


def test_the_text_form_has_the_same_facts(mrhost):
    text = mrhost("inspect", example("probe")).stdout.decode()
    found = inspect(mrhost, example("probe"))
    for fact in [found["sha256"], *found["roles"], "wasi:sockets"]:
        assert fact in text


def test_commands(mrhost):
    for path in [example("probe-command"), mrhost.write("cat.wasm", bytes(wat.CAT))]:
        found = inspect(mrhost, path)
        assert (found["kind"], found["runnable"]) == ("command", True)
        assert {"mapper", "reducer"} <= set(found["roles"])


def test_nothing_runs(mrhost):
    found = inspect(mrhost, mrhost.write("guest.wasm", bytes(wat.mapper(start=wat.SPIN))))
    assert (found["roles"], found["imports"], found["runnable"]) == (["mapper"], [], True)


def test_an_unknown_import_is_the_problem(mrhost):
    module = wat.command(imports='(import "env" "launch\\1b[2J" (func))')
    path = mrhost.write("guest.wasm", bytes(module))
    found = inspect(mrhost, path, code=None)
    assert not found["runnable"]
    assert "launch" in found["problem"]
    outcome = mrhost("inspect", path, code=None)
    assert b"launch" in outcome.stdout
    assert_harmless(outcome.stdout.decode() + outcome.stderr)


@pytest.mark.parametrize("name", ["notes.txt", "missing.wasm", "folder"])
def test_what_is_no_module_is_an_error(mrhost, name):
    mrhost.write("notes.txt", "hello")
    mrhost.write("folder/file", "")
    outcome = mrhost("inspect", name, code=None)
    assert outcome.code in (1, 2)
    assert name in outcome.stderr
