import pytest

from tests.cluster.nomad_cluster import running_cluster


@pytest.fixture(scope="session")
def shared_cluster():
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """Whatever a test kills or leaves running is put right for the next."""
    yield shared_cluster
    shared_cluster.recover()
