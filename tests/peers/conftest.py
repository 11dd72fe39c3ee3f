"""Fixtures for the suites that compare mrhost with other programs."""

import pytest
from peers.hadoop import Hadoop


@pytest.fixture(scope="session")
def hadoop():
    """Runs a Java class of this folder, as `hadoop("Jobs", "identity", source, output)`."""
    jvm = Hadoop()
    yield jvm
    jvm.close()
