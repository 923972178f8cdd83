import os

import pytest

from tests.forges.gitea_server import running_gitea


@pytest.fixture(scope="session")
def gitea():
    if not (program := os.environ.get("GITEA_PROGRAM")):
        pytest.fail("Use `make test-forges`, which installs Gitea and cuts off the network.")
    with running_gitea(program) as server:
        yield server


@pytest.fixture
def hosted(gitea, repo):
    """The origin of `app` is a new repository on the real Gitea."""
    return gitea.host(repo)
