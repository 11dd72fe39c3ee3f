"""A server on loopback, and a headless browser that may load nothing from anywhere else."""

from contextlib import ExitStack
from functools import cache

import pytest
from pages.browsers import launch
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


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("also_in_firefox"):
        metafunc.parametrize("browser", ["chromium", "firefox"], indirect=True)


# Not for the session: Playwright's event loop would be in the way of other suites.
@pytest.fixture(scope="module")
def browsers():
    """Gives the browser of a name, which starts when it is first wanted."""
    with sync_playwright() as playwright, ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(launch(playwright, name)))


@pytest.fixture
def browser(request, browsers):
    return browsers(getattr(request, "param", "chromium"))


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
def access(server):
    """The options of the browser's context that say how it reaches the server."""
    return dict(base_url=server.url)


@pytest.fixture
def page(browser, access):
    """Fails the test for an exception, a breach of the content policy, or a foreign request."""
    options = dict(access, locale="en-US", timezone_id="Asia/Tokyo")
    # Firefox cannot emulate media features. It has a preference for less motion instead.
    if browser.browser_type.name == "chromium":
        options["reduced_motion"] = "reduce"
    with browser.new_context(**options) as context:
        context.set_default_timeout(60_000)
        faults, requested = [], []
        context.on("weberror", lambda it: faults.append(str(it.error)))
        context.on("console", lambda it: faults.append(it.text))
        context.on("request", lambda it: requested.append(it.url))
        yield context.new_page()
    # The browser notes each refusal and lost connection, which tests cause on purpose.
    assert [it for it in faults if not it.startswith("Failed to load resource")] == []
    assert requested
    assert [it for it in requested if not it.startswith(f"{access['base_url']}/")] == []
