"""Fixtures for the job server's tests. Every server is on loopback."""

from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("service.contract", "service.site")

from service.site import Site, config  # noqa: E402


@pytest.fixture
def serve(mrhost):
    """Starts the test's server. It takes the arguments of `config`."""
    with ExitStack() as stack:

        def serve(**parts):
            site = Site(mrhost, config(**parts))
            site.share_compiled_code("ana", "bo")
            stack.callback(lambda: [gate.close_writers() for gate in site.gates])
            return stack.enter_context(site)

        yield serve


@pytest.fixture
def site(serve):
    return serve()
