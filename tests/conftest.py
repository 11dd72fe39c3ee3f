"""Fixtures for the suites that drive the real binary. scripts/test builds what they need."""

import pytest
from support import Mrhost


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    """One compiled-code cache for the whole run, apart from the user's."""
    return tmp_path_factory.mktemp("cache") / "mrhost"


@pytest.fixture
def mrhost(tmp_path, cache_dir):
    """The binary, run in the test's own folder."""
    return Mrhost(tmp_path, cache_dir)


@pytest.fixture(scope="session")
def s3_server():
    """One SeaweedFS for all suites, since it is slow to start."""
    # Only `scripts/test --all` installs what this needs.
    from cluster import seaweed

    with seaweed.serving() as server:
        yield server
