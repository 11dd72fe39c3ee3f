"""The operator's file, and where the server listens."""

import socket

import pytest
from service.site import NEWS, QUICK, Site, config, words


def refusal(site, *flags, code=2):
    return site.mrhost("serve", "--config", site.config, *flags, code=code, timeout=60).stderr


def test_a_mistake_in_the_file_is_named(mrhost):
    site = Site(mrhost, "")
    for text, named in [
        ("lissen = 1", "line 4"),
        ("keep-results = 'long'", "duration"),
        ("python-packages = [['a @ file:a.whl']]", "only names and versions"),
        ("python-packages = [[]]", "empty set"),
        ("python = false\npython-packages = [['a']]", "python = false"),
        ("[limits]\nreducers = 1", "reducers is no limit"),
        ("[limits]\ntimeout = 'soon'", "[limits]"),
        ("[tenants.ana]\ndatasets = ['logs']", "dataset logs"),
        ("[tenants.ana]\nmax-running = 0", "max-running"),
        ("[tenants.'../a']", "../a"),
        ("cores = 2\n[tenants.ana]\nlimits = { threads = 3 }", "threads"),
        ("[datasets]\nlogs = 'absent'", "dataset logs"),
        ("[datasets]\nlogs = 'ftp://a/b'", "ftp"),
        ("[datasets]\nall = '.'", "would show tenants"),
        ("[datasets]\nown = 'state'", "would show tenants"),
        ("tls = { certificate = 'data/logs/2025-12.txt', key = 'server.toml' }", "TLS"),
    ]:
        site.configure(text)
        assert named in refusal(site)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]"])
def test_an_address_beyond_loopback_needs_tls_or_a_proxy(mrhost, host):
    site = Site(mrhost, "")
    # With the port taken, even a server that had lost this check could not listen.
    with socket.create_server(("127.0.0.1", site.port)):
        address = f"{host}:{site.port}"
        by_flag = refusal(site, "--listen", address)
        site.config.write_text(f"listen = '{address}'")
        assert refusal(site) == by_flag
    assert "needs TLS" in by_flag and "behind-tls-proxy" in by_flag


def test_tls_on_loopback(mrhost):
    site = Site(mrhost, config()).use_tls()
    with site, socket.create_connection(("127.0.0.1", site.port)) as plain:
        trusting = {**site.env(), "SSL_CERT_FILE": str(site.certificate)}
        assert mrhost("submit", *words(QUICK), env=trusting).stdout == NEWS
        assert "certificate" in site.cli("jobs", "list", code=1).stderr
        plain.sendall(b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n")
        assert not plain.recv(100).startswith(b"HTTP")


def test_one_state_folder_has_one_server(site):
    assert "another server" in refusal(site, "--listen", "127.0.0.1:0")
    site.finished()
