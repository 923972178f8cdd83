import pytest

from tests.cluster.farm import Farm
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


@pytest.fixture
def farm(world, cluster):
    return Farm(world, cluster)
