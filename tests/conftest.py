import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from foundry_tui.cli import COLLECT_AFTER
from stores import times
from stores.home import Home
from stores.store import open_store
from tests.support.clock import Clock
from tests.support.environment import of_the_user
from tests.support.forge_people import OnGitLab
from tests.support.github import Site
from tests.support.gitlab import GITLAB_PROJECT, GITLAB_TOKEN, GitLabServer
from tests.support.hub import REPO
from tests.support.initiatives import Initiating, Tracker
from tests.support.package_registry import PackageRegistry
from tests.support.world import World

# The same examples on every run and every machine, however slow.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Once a test has been a gRPC client, grpcio would otherwise step into every later test's forks.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

pytest.register_assert_rewrite("tests.support.gh_contract", "tests.support.executor_contract")


def pytest_xdist_auto_num_workers():
    """Tests spend part of their time waiting for processes and the disk."""
    return os.cpu_count() * 3 // 2


def pytest_collection_finish():
    """As the command does. Otherwise every full collection walks all that the tests import."""
    gc.set_threshold(COLLECT_AFTER)
    gc.freeze()


@pytest.fixture(autouse=True)
def throwaway_home(tmp_path_factory, monkeypatch):
    """No test sees the real home, git configuration or keys of whoever runs it."""
    user = tmp_path_factory.mktemp("user")
    for name in of_the_user():
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("FOUNDRY_HOME", str(user / "foundry-home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("FOUNDRY_MIN_FREE_DISK_GB", "0")


@pytest.fixture(scope="session")
def refusing_scanners(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanners")
    for name in ("pip-audit", "npm", "cargo-audit", "osv-scanner", "mix"):
        (folder / name).write_text(f"#!/bin/sh\necho 'no real {name} in this test' >&2; exit 127\n")
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture(autouse=True)
def no_real_scanner(request, refusing_scanners, monkeypatch):
    """Any push is followed by an audit, which would ask a public service."""
    if not any(map(request.node.get_closest_marker, ["ecosystems", "agents"])):
        monkeypatch.setenv("PATH", str(refusing_scanners), prepend=os.pathsep)


@pytest.fixture
def home(throwaway_home):
    return Home.from_environment()


@pytest.fixture
async def store(home):
    async with open_store(home) as opened:
        yield opened


@pytest.fixture
def world(tmp_path, home):
    made = World(tmp_path, home)
    yield made
    made.end_processes()


@pytest.fixture
def clock(world, monkeypatch):
    made = Clock(world.root / "clock")
    monkeypatch.setattr(times, "now", made.now)
    world.command = made.command
    world.with_built_in_sentinels()
    return made


@pytest.fixture
def registry(monkeypatch):
    """The user's mirror of every package registry."""
    with PackageRegistry() as started:
        for name, value in started.environment.items():
            monkeypatch.setenv(name, value)
        yield started


@pytest.fixture
def repo(world):
    """Registered as `app`, with an origin, a charter and one required gate."""
    return world.project("app")


@pytest.fixture
def github(world, repo, monkeypatch):
    """`app` is on GitHub, which a scripted `gh` stands in for."""
    site = Site(world.root, repo)
    monkeypatch.setenv("PATH", site.script_gh())
    world.register("app", repo=REPO)
    return site


@pytest.fixture
def gitlab(world, repo, monkeypatch):
    """`app` is on GitLab, which a server on loopback stands in for. Its `site` has the people."""
    with GitLabServer(OnGitLab(repo)) as server:
        monkeypatch.setenv("GITLAB_TOKEN", GITLAB_TOKEN)
        world.register("app", repo=GITLAB_PROJECT, forge="gitlab", forge_url=server.url)
        yield server
        server.shutdown()


@pytest.fixture
def shared(world, store):
    """`api` and `portal`, for an initiative that has yet to be added."""
    return Initiating(world, store)


@pytest.fixture
def tracker(world, shared, monkeypatch):
    """`api` is where the intent is, and a scripted `et` serves it."""
    made = Tracker(world, shared.api)
    monkeypatch.setenv("PATH", made.path)
    return made
