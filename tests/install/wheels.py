"""Installs the wheel as a user without Rust would."""

import os
import shutil
import sys
import venv

from support import BINARY
from toolchains import call

PREBUILT = {"MRHOST_BINARY": str(BINARY)}


def without_rust():
    """A PATH with none of the folders that hold Cargo or rustc."""
    folders = os.environ["PATH"].split(os.pathsep)
    has_rust = [f for f in folders if any(shutil.which(t, path=f) for t in ["cargo", "rustc"])]
    return {"PATH": os.pathsep.join(folder for folder in folders if folder not in has_rust)}


def pip_install(folder, source, env):
    """Installs into a new environment, and gives its folder of programs."""
    venv.create(folder / "venv")
    python = folder / "venv/bin/python"
    call(sys.executable, "-m", "pip", "--python", python, "install", source, cwd=folder, env=env)
    return python.parent
