"""The pages, their stream of events and the client, through TLS and through nginx."""

import sqlite3
from contextlib import closing
from urllib.parse import quote

import pytest
from nginx import NAME, PASSWORD, nginx
from pages.steps import button, cancel, endless, link, open_tab, rows, sign_in, state
from pages.test_submit import choose, file
from playwright.sync_api import expect


@pytest.fixture
def proxy(way, server):
    """Restarts the server for that way to it, and gives the nginx before it, if there is one."""
    server.kill()
    if way == "tls":
        server.use_tls().start()
        yield None
    else:
        server.config.write_text(f"behind-tls-proxy = true\n{server.config.read_text()}")
        with nginx(server.start(), has_login=way == "login") as proxy:
            yield proxy


@pytest.fixture
def access(way, server, proxy):
    login = dict(username=NAME, password=PASSWORD) if way == "login" else None
    return dict(base_url=(proxy or server).url, ignore_https_errors=True, http_credentials=login)


def expire_sessions(server):
    with closing(sqlite3.connect(server.state / "server.db")) as database, database:
        assert database.execute("UPDATE sessions SET expires = expires - 12 * 3600000").rowcount


@pytest.mark.parametrize(
    ("way", "browser"),
    [
        ("tls", "chromium"),
        pytest.param("nginx", "chromium", marks=pytest.mark.long),
        ("login", "chromium"),
        ("login", "firefox"),
    ],
    indirect=["browser"],
)
def test_a_visit_from_signing_in_to_the_sessions_expiry(way, page, server, proxy):
    sign_in(page, server, "/submit")
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    # nginx's default would refuse a body of more than 1M.
    choose(page, "Choose files for inputs", file("a.txt", b"fig" * 500_000 + b"\n"))
    first = endless(server)
    button(page, "Submit job").click()
    expect(state(page)).to_have_text("queued")
    queued = page.url

    # This job never ends, so its events show only if nothing on the way holds them back.
    page.goto(f"/#/jobs/{first}")
    expect(open_tab(page, "Log")).to_contain_text("printed hello")
    cancel(server, first)
    expect(state(page)).to_have_text("cancelled")

    page.goto(queued)
    expect(state(page)).to_have_text("succeeded")
    with page.expect_download() as download:
        link(page, "Download part-r-00000").click()
    assert download.value.path().read_bytes() == b"0\t" + b"fig" * 500_000 + b"\n"

    link(page, "Jobs").click()
    expect(rows(page, "Jobs")).to_have_count(2)
    expire_sessions(server)
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    sign_in(page, server)
    expect(rows(page, "Jobs")).to_have_count(2)
    if way == "login":
        # Each challenge would be a dialog that asks the user for the proxy's login.
        assert proxy.challenges() == ["GET /"]


@pytest.mark.parametrize("way", ["login"])
def test_the_client_takes_the_proxys_login_from_its_address(mrhost, server, proxy):
    def submit(password, token=None, code=0):
        login = f"{NAME}:{quote(password)}@" if password else ""
        env = {
            "MRHOST_SERVER": proxy.url.replace("//", f"//{login}"),
            "MRHOST_TOKEN": token or server.token("ana"),
            "SSL_CERT_FILE": str(proxy.folder / "cert.pem"),
        }
        return mrhost("submit", "--input", "-", stdin=b"fig\n", env=env, code=code)

    assert submit(PASSWORD).stdout == b"0\tfig\n"
    for password in [None, "mistaken"]:
        stderr = submit(password, code=1).stderr
        assert "NAME:PASSWORD@" in stderr and "mistaken" not in stderr
    assert "token is unknown" in submit(PASSWORD, "mrh_wrong", code=None).stderr


@pytest.mark.parametrize("way", ["nginx"])
def test_a_stream_of_events_ends_with_its_session(page, server):
    job = endless(server)
    sign_in(page, server, f"/jobs/{job}")
    expect(page.get_by_text("still here")).to_be_visible()
    expire_sessions(server)
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    page.get_by_label("Token").fill(server.token("ana"))
    page.keyboard.press("Enter")
    expect(state(page)).to_have_text("running")
    cancel(server, job)
    expect(state(page)).to_have_text("cancelled")
