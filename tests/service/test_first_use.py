"""`mrhost serve` with no configuration, and the commands that it prints."""

import os
import subprocess
from contextlib import contextmanager

from service.site import COUNTS
from support import BINARY, TOOLS


@contextmanager
def serving(mrhost):
    """Gives the commands in its greeting."""
    for flags in [[], ["--listen", "127.0.0.1:0"]]:
        with mrhost.start("serve", *flags, text=True) as server:
            try:
                if first := server.stdout.readline():
                    commands = []
                    for line in server.stdout:
                        if line.startswith("  "):
                            commands.append(line)
                        if "mrhost submit" in line:
                            break
                    assert flags or first == "listening on http://127.0.0.1:8700\n"
                    yield "".join(commands)
                    return
                assert not flags and "in use" in server.stderr.read()
            finally:
                server.terminate()


def test_the_printed_commands_count_words_after_each_start(mrhost):
    (mrhost.folder / "elsewhere").mkdir()
    env = {
        **os.environ,
        "PATH": f"{BINARY.parent}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(TOOLS),
        "MRHOST_CACHE_DIR": str(mrhost.cache_dir),
    }
    for shows_token in [True, False]:
        with serving(mrhost) as commands:
            assert ("MRHOST_TOKEN=mrh_" in commands) == shows_token
            shell = ["sh", "-ec", commands]
            done = subprocess.run(
                shell, cwd=mrhost.folder / "elsewhere", env=env, stdout=subprocess.PIPE
            )
            assert (done.returncode, done.stdout) == (0, COUNTS)
    assert (mrhost.folder / "mrhost-server").stat().st_mode & 0o777 == 0o700


def test_a_client_says_what_it_lacks(mrhost):
    assert "MRHOST_TOKEN" in mrhost("jobs", "list", env={"MRHOST_TOKEN": ""}, code=2).stderr
    env = {"MRHOST_TOKEN": "mrh_x", "MRHOST_SERVER": "127.0.0.1"}
    assert "http://" in mrhost("jobs", "list", env=env, code=2).stderr
