"""Puts the mrhost binary into the wheel. pyproject.toml names this file as hatchling's hook."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BinaryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        binary = os.environ.get("MRHOST_BINARY") or compile_binary(self.root)
        if not Path(binary).is_absolute() or not Path(binary).is_file():
            sys.exit(f"error: MRHOST_BINARY must be the absolute path of a file, not {binary}")
        build_data["shared_scripts"] = {binary: "mrhost"}
        build_data["pure_python"] = False
        # The binary does not link Python, so only the platform matters.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["tag"] = f"py3-none-{platform}"


def compile_binary(root: str) -> str:
    """Gives the binary's path, which depends on the user's settings for Cargo."""
    if not shutil.which("cargo"):
        sys.exit(
            "error: building mrhost from source needs Rust: install it from https://rustup.rs, "
            "or install a wheel that scripts/build-wheel has made"
        )
    command = [
        "cargo",
        "build",
        "--release",
        "--locked",
        "--message-format=json-render-diagnostics",
    ]
    built = subprocess.run(command, cwd=root, stdout=subprocess.PIPE, text=True)
    if built.returncode != 0:
        sys.exit("error: cargo could not build mrhost")
    messages = map(json.loads, built.stdout.splitlines())
    [binary] = [str(message["executable"]) for message in messages if message.get("executable")]
    return binary
