"""Builds and installs the wheel once, when a test first asks for it."""

import pytest
from install.wheels import PREBUILT, pip_install, without_rust
from support import ROOT
from toolchains import call, once, run_folder


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    def make(folder):
        printed = call(ROOT / "scripts/build-wheel", "wheels", cwd=folder, env=PREBUILT)
        [wheel] = (folder / "wheels").iterdir()
        assert printed.splitlines()[-1] == f"wheels/{wheel.name}"
        assert "-py3-none-" in wheel.name and not wheel.name.endswith("-any.whl")
        pip_install(folder, wheel, without_rust())

    return once(run_folder(tmp_path_factory) / "wheel", make) / "venv/bin"
