"""Shallow, partial and single-branch clones, and checkouts whose `.git` is a file."""

import pytest

from engine.control.projects.detection import find_repositories
from engine.formations.missions.initiatives.integration_gate import clone_all, trunks
from engine.gateways.git import Repository, origin
from engine.gateways.git.proofs import prove_held
from stores.store import Store
from tests.support.repo import Repo


@pytest.fixture
def source(world):
    made = world.repository("source", {"deep/er/file": "one"})
    made.publish({"deep/er/file": "two"}, "Second")
    made.origin.git("config", "uploadpack.allowFilter", "true")
    return made


@pytest.fixture
def clone(world, source):
    def make(*options):
        repo = Repo(world.root / "app")
        source.git("clone", *options, f"file://{source.origin.path}", repo.path)
        world.register("app", True, path=str(repo.path), branch="main", agent="scripted")
        return repo

    return make


@pytest.mark.parametrize(
    "option", ["--depth=1", "--filter=blob:none", "--filter=tree:0", "--separate-git-dir=../store"]
)
async def test_a_task_lands_on_a_trunk_that_has_moved(source, clone, task, option):
    repo = clone(option)
    repo.git("remote", "set-url", "origin", "../source.git")
    source.publish({"deep/er/file": "three"}, "Third")
    item = await task()
    assert source.origin.tip() == repo.tip() == item.outcome.landed_commit, item.reason
    assert (repo.status(), (repo.path / "deep/er/file").read_text()) == ("", "three")


@pytest.mark.parametrize("option", ["--filter=blob:none", "--filter=tree:0"])
async def test_a_partial_clone_without_its_origin(world, source, clone, task, option):
    repo = clone(option)
    world.register("app", push=False)
    away = source.origin.path.rename(world.root / "away")
    assert (await task()).state == "landed"
    away.rename(source.origin.path)
    repo.git("push")
    source.git("pull", "origin", "main")
    source.publish({"deep/er/file": "three"})
    repo.git("fetch")
    repo.git("ls-tree", "-r", "origin/main")
    source.origin.path.rename(away)
    item = await task()
    assert "is a partial clone that lacks files" in item.reason
    assert (item.state, world.calls(item.id)) == ("failed", [])


@pytest.mark.parametrize("option", ["--depth=1", "--filter=tree:0", "--depth=1 --filter=blob:none"])
async def test_a_copy_for_a_shared_gate_has_the_fetched_trunk(world, source, clone, option):
    repo = clone(*option.split())
    repo.git("remote", "rename", "origin", "forge")
    world.register("app", remote="forge")
    world.home.locks.mkdir(exist_ok=True)
    source.publish({"deep/er/file": "three"})
    projects = Store(world.home).registry.read().projects
    commits = await trunks(world.home, projects, fetch=True)
    [copy] = await clone_all(world.home, projects, commits, world.root / "bench/one")
    assert (copy.path / "deep/er/file").read_text() == "three"


async def test_a_gap_in_a_shallow_history_is_not_called_divergence(source, clone, task):
    repo = clone("--depth=1")
    source.publish({"a": ""})
    source.publish({"b": ""})
    repo.git("fetch", "--depth=1")
    assert "git fetch --unshallow origin" in (await task()).reason
    repo.git("fetch", "--unshallow", "origin")
    assert (await task()).outcome.pushed


async def test_a_shallow_clone_proves_what_lies_within_its_history(world, clone):
    repo = clone("--depth=1")
    repo.git("switch", "-c", "work")
    work = repo.commit({"work": "x"}, "Work")
    repo.git("switch", "main")
    trunk = repo.commit({"work": "x"}, "The same by hand")
    assert (await prove_held(await Repository.open(world.home, repo.path), trunk, work)).holds


async def test_a_single_branch_clone_knows_of_the_branch_it_pushed(world, clone, task):
    repo = clone("--single-branch")
    branch = (await task(no_land=True)).outcome.preservation_ref
    repository = await Repository.open(world.home, repo.path)
    assert await origin.last_seen(repository, branch) == repo.tip(branch)


async def test_the_checkout_may_be_a_linked_worktree(world, source, clone, task):
    repo, linked = clone(), Repo(world.root / "linked")
    repo.git("switch", "--detach")
    repo.git("worktree", "add", linked.path, "main")
    world.register("app", path=str(linked.path))
    item = await task()
    assert (source.origin.tip(), linked.status()) == (item.outcome.landed_commit, "")
    assert (linked.path / f"{item.id}.txt").exists()


def test_a_scan_finds_a_checkout_with_a_separate_git_folder(world, clone):
    repo = clone("--separate-git-dir=../store")
    repo.git("worktree", "add", "--detach", world.root / "linked")
    assert find_repositories(world.root) == [repo.path, world.root / "source"]
