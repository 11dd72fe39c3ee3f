"""A server on loopback, and a headless Chromium that may load nothing from anywhere else."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from server import Server

expect.set_options(timeout=60_000)

CONFIG = """
cores = 4
memory = "8G"
[datasets]
logs = "logs"
reports = { path = "reports", writable = true }
[limits]
threads = 2
max-memory = "2G"
[tenants.ana]
datasets = ["logs", "reports"]
max-upload = "4M"
[tenants.bo]
"""
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


# Not for the session: Playwright's event loop would be in the way of other suites.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "Chromium is missing: run tests/setup/chromium"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        yield browser


@pytest.fixture
def server(mrhost, cache_dir):
    mrhost.write("server/logs/2026/march.txt", "fig pear\nfig\n")
    mrhost.write("server/logs/readme.txt", "plum\n")
    server = Server(mrhost, CONFIG)
    (server.folder / "reports").mkdir()
    # Each guest is then compiled once for all the tests.
    compiled = cache_dir.with_name("server")
    compiled.mkdir(exist_ok=True)
    server.state.mkdir()
    (server.state / "compiled").symlink_to(compiled)
    with server:
        yield server


@pytest.fixture
def page(browser, server):
    """Fails the test for an exception, a breach of the content policy, or a foreign request."""
    options = dict(base_url=server.url, locale="en-US", timezone_id="Asia/Tokyo")
    with browser.new_context(**options, reduced_motion="reduce") as context:
        context.set_default_timeout(60_000)
        faults, requested = [], []
        context.on("weberror", lambda it: faults.append(str(it.error)))
        context.on("console", lambda it: faults.append(it.text))
        context.on("request", lambda it: requested.append(it.url))
        yield context.new_page()
    # The browser notes each refusal and lost connection, which tests cause on purpose.
    assert [it for it in faults if not it.startswith("Failed to load resource")] == []
    assert requested
    assert [it for it in requested if not it.startswith(f"{server.url}/")] == []
