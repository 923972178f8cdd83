"""The real `gh`, with a dummy token, against a server on loopback."""

import os

import pytest

from tests.agents.github_server import HOST, GitHubServer
from tests.support.forge_contract import ForgeContract, PipelineContract
from tests.support.forge_people import OnGitHub
from tests.support.gh_contract import GhContract
from tests.support.github import Site
from tests.support.hub import REPO

pytestmark = pytest.mark.agents


@pytest.fixture
def github(world, repo, monkeypatch):
    if not os.environ.get("AGENT_CLIS_ISOLATED"):
        pytest.fail("Use `make test-agents`, which keeps gh away from your own account.")

    class SiteAndToken(Site):
        def __setitem__(self, key, value):
            super().__setitem__(key, value)
            if (key, value) == ("login", None):
                monkeypatch.delenv("GH_TOKEN")
                monkeypatch.delenv("GH_HOST")  # Which gh takes for a login.

    with GitHubServer(SiteAndToken(world.root, repo)) as server:
        proxies = dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], server.url)
        settings = {"GH_HOST": HOST, "GH_TOKEN": "dummy", "GH_TELEMETRY": "0"}
        settings["TMPDIR"] = str(world.root)  # Where gh caches a run's log, by its id.
        for name, value in (proxies | settings).items():
            monkeypatch.setenv(name, value)
        yield server.hub
        server.shutdown()


class TestRealGh(GhContract, ForgeContract, PipelineContract):
    @pytest.fixture
    def people(self, world, github):
        world.register("app", repo=REPO, forge="github", forge_url=f"https://{HOST}")
        return OnGitHub(github)
