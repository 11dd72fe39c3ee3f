"""Follows docs/guide.md: saves its files, runs its commands and compares their output."""

import os
import re
import subprocess
import sys

from support import BINARY, ROOT

BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```$", re.M | re.S)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)


def test_every_command_prints_what_the_guide_shows(mrhost, driving):
    folders = BINARY.parent, os.path.dirname(sys.executable), os.environ["PATH"]
    path = os.pathsep.join(map(str, folders))
    env = {**os.environ, "PATH": path, "MRHOST_CACHE_DIR": str(mrhost.cache_dir), "LC_ALL": "C"}
    guide, commands = (ROOT / "docs/guide.md").read_text(), 0
    for language, name, text in BLOCK.findall(guide):
        if language != "console":
            mrhost.write(name, text)
            continue
        for command, shown in COMMAND.findall(text):
            done = subprocess.run(
                ["bash", "-c", command], cwd=mrhost.folder, env=env, capture_output=True, text=True
            )
            assert done.stdout == shown, f"{command}\n{done.stderr}"
            # A command that is meant to fail shows its error.
            assert done.returncode == 0 or "error:" in shown, f"{command}\n{done.stderr}"
            commands += 1
    assert commands == guide.count("\n$ ")
