"""Puts nginx before a job server, on loopback, with the settings that docs/server.md gives."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ports import free_ports
from server import make_certificate, wait_until
from support import ROOT, TOOLS

NAME, PASSWORD = "guest", "open sesame@1"
CONFIG = """\
daemon off;
master_process off;
pid nginx.pid;
error_log error.log;
events {{}}
http {{
    log_format brief '$status $upstream_status $request_method $uri';
    access_log access.log brief;
    {temporary}
    server {{
        listen 127.0.0.1:{port} ssl http2;
        ssl_certificate cert.pem;
        ssl_certificate_key key.pem;
        {login}
        {location}
    }}
}}
"""
MANUAL = ROOT / "docs/server.md"


@dataclass
class Nginx:
    folder: Path
    port: int

    @property
    def url(self):
        return f"https://127.0.0.1:{self.port}"

    def is_listening(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def challenges(self):
        """The requests for which nginx itself has asked for the login."""
        lines = (self.folder / "access.log").read_text().splitlines()
        return [it.removeprefix("401 - ") for it in lines if it.startswith("401 - ")]


@contextmanager
def nginx(server, has_login=False):
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin:{TOOLS}/nginx/usr/sbin")
    assert program, "nginx is missing: run tests/setup/nginx"
    proxy = Nginx(server.mrhost.folder / "nginx", next(free_ports()))
    proxy.folder.mkdir()
    make_certificate(proxy.folder)
    (proxy.folder / "logins").write_text(f"{NAME}:{{PLAIN}}{PASSWORD}\n")
    (location,) = re.findall("```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    config = CONFIG.format(
        port=proxy.port,
        temporary=" ".join(f"{kind}_temp_path {kind};" for kind in kinds),
        login="auth_basic jobs; auth_basic_user_file logins;" if has_login else "",
        location=location.replace(":8700", f":{server.port}"),
    )
    (proxy.folder / "nginx.conf").write_text(config)
    command = [program, "-p", proxy.folder, "-e", "error.log", "-c", "nginx.conf"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: process.poll() is not None or proxy.is_listening())
            assert process.poll() is None, (proxy.folder / "error.log").read_text()
            yield proxy
        finally:
            process.terminate()
