"""The check that scripts/lint runs on the host's folders finds what it is meant to."""

import subprocess

import pytest
from support import ROOT


@pytest.mark.parametrize(
    ("name", "code", "fault"),
    [
        ("input/a.rs", "use crate::store::{Store, local};\nuse super::b;", None),
        ("input/a.rs", "use crate::output::Committer;", "crate::output"),
        ("store/a.rs", "use crate::{support::{error, flag}, job::Job};", "crate::job"),
        ("store/s3/mod.rs", "fn f() { super::super::input::list(); }", "crate::input"),
        ("support/a.rs", "use crate::Job;", "crate::Job"),
        ("job/a.rs", "use wasmtime::Engine;", "wasmtime"),
        ("loose.rs", "", "folders"),
    ],
)
def test_a_fault_is_named(mrhost, name, code, fault):
    mrhost.write(name, code)
    command = [ROOT / "scripts/check_layers.py", mrhost.folder]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert checked.returncode == bool(fault) and (fault or "") in checked.stdout
