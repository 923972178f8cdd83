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
def hosted(gitea, world, repo, monkeypatch):
    """The origin of `app` is a new repository on the real Gitea. Foundry has its owner's token."""
    made = gitea.host(repo)
    world.register("app", forge="gitea", forge_url=gitea.url, repo=made.slug)
    monkeypatch.setenv("GITEA_TOKEN", gitea.owner.token)
    return made
