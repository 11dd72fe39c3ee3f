"""`mrhost serve` with no configuration, and the commands that it prints."""

import os
import re
import subprocess
from contextlib import contextmanager

from server import Server
from service.site import COUNTS
from support import BINARY, TOOLS


@contextmanager
def serving(mrhost, **env):
    """Gives the commands in its greeting."""
    for flags in [[], ["--listen", "127.0.0.1:0"]]:
        with mrhost.start("serve", *flags, env=env, text=True) as server:
            try:
                if first := server.stdout.readline():
                    commands = []
                    for line in server.stdout:
                        if line.startswith("  "):
                            commands.append(line)
                        if "wc.py" in line:
                            break
                    assert flags or first == "listening on http://127.0.0.1:8700\n"
                    yield commands
                    return
                assert not flags and "in use" in server.stderr.read()
            finally:
                server.terminate()


def shell(mrhost, commands, cache):
    (mrhost.folder / "elsewhere").mkdir(exist_ok=True)
    env = {
        **os.environ,
        "PATH": f"{BINARY.parent}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(cache),
        "MRHOST_CACHE_DIR": str(mrhost.cache_dir),
    }
    words = ["sh", "-ec", "".join(commands)]
    return subprocess.check_output(words, cwd=mrhost.folder / "elsewhere", env=env)


def test_the_first_command_needs_no_download_after_each_start(mrhost):
    cache = mrhost.folder / "cache"
    for shows_token in [True, False]:
        with serving(mrhost, XDG_CACHE_HOME=str(cache), PIP_NO_INDEX="1") as commands:
            assert ("MRHOST_TOKEN=mrh_" in commands[0]) == shows_token
            assert shell(mrhost, commands[:-1], cache) == b"fig\t4\npear\t2\n"
    assert not (cache / "mrhost/python").exists()
    assert (mrhost.folder / "mrhost-server").stat().st_mode & 0o777 == 0o700


def test_the_second_command_counts_words_and_so_does_its_source(mrhost):
    api = Server(mrhost)
    api.state = mrhost.folder / "mrhost-server"
    api.share_compiled_python()
    (api.state / "compiled").mkdir()
    (api.state / "compiled/default").symlink_to(mrhost.cache_dir)
    with serving(mrhost) as (export, _, python):
        assert shell(mrhost, [export, python], TOOLS) == COUNTS
        port, api.tokens["ana"] = re.search(r":(\d+) MRHOST_TOKEN=(\S+)", export).groups()
        api.port = int(port)
        files = {name: api.state / "example" / name for name in ["wc.py", "words.txt"]}
        job = api.wait(api.submit({"mapper": "wc.py", "input": "words.txt"}, files))
        assert api.request("GET", f"/v1/jobs/{job['id']}/files/part-r-00000").body == COUNTS


def test_a_client_says_what_it_lacks(mrhost):
    assert "MRHOST_TOKEN" in mrhost("jobs", "list", env={"MRHOST_TOKEN": ""}, code=2).stderr
    env = {"MRHOST_TOKEN": "mrh_x", "MRHOST_SERVER": "127.0.0.1"}
    assert "http://" in mrhost("jobs", "list", env=env, code=2).stderr
