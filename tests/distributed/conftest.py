import pytest

from benchmarks.distributed_cluster import loopback_cluster


@pytest.fixture(scope="session")
def cluster():
    """A client of two worker processes."""
    with loopback_cluster() as client:
        yield client
