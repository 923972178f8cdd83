"""Work that git could not save stays in its worktree, and is taken up from there."""

import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from engine.control.host import gc
from engine.control.work import diffs, follow_ups
from stores.errors import Refused
from stores.work.items import State
from tests.support.repo import GATE, Repo
from tests.support.world import COMPLETE

WORK = "echo hello > greeting.txt; rm old.txt"
FILES = {"old.txt": "old"}


@pytest.fixture
def failed(world, task):
    async def run():
        item = await task()
        assert item.state is State.FAILED
        assert f"kept in {item.outcome.worktree}" in item.reason
        assert f"foundry queue resume {item.id}" in item.reason
        world.agent("cp greeting.txt copy.txt", COMPLETE)
        return item

    return run


@pytest.fixture
def resume(store, finish):
    async def run(repo, item):
        await finish(await follow_ups.resume(store, [item.id]))
        assert repo.files() == {"README.md", ".hone-gates.json", "greeting.txt", "copy.txt"}
        assert (Path(item.outcome.worktree).exists(), repo.worktrees()) == (False, [])

    return run


@pytest.mark.parametrize("during", ["agent", "gate", "review"])
async def test_a_moved_repository_is_registered_again(world, store, failed, resume, during):
    moved = Repo(world.root / "moved")
    move = f"test -e {moved.path} || {{ mv {world.root}/app {moved.path}; touch litter; }}"
    world.project("app", FILES, [GATE | {"command": move if during == "gate" else "true"}])
    world.agent(f"{WORK}; {move}; rm litter" if during == "agent" else WORK)
    if during == "review":
        world.agent(review=f"""{move}; echo '{{"verdict": "complete"}}'""")
    item = await failed()
    assert "foundry registry edit app --path" in item.reason
    with pytest.raises(Refused, match="The work is kept in"):
        await follow_ups.resume(store, [item.id])

    world.register("app", path=str(moved.path))

    await diffs.write_diff(store, item.id, world.root / "diff")
    assert "+hello" in (world.root / "diff").read_text()
    await resume(moved, item)


async def test_moved_back_it_outlasts_gc_and_lands_without_an_agent(world, store, failed, finish):
    repo = world.project("app", FILES, copy=[".env"])
    repo.write({".env": "A=1"})
    world.agent(f"{WORK}; mv {repo.path} {world.root}/away")
    item = await failed()
    (world.root / "away").rename(repo.path)
    await gc.collect(store, timedelta(0))
    await finish(await follow_ups.land(store, [item.id]))
    assert repo.files() == {"README.md", ".hone-gates.json", "greeting.txt"}
    assert world.calls() == ["execution"]


async def test_a_deleted_repository_needs_a_clone_of_the_same_one(world, store, failed, resume):
    repo = world.project("app", FILES)
    world.agent(f"{WORK}; rm -rf {repo.path}")
    item = await failed()
    world.repository("app", {"other.txt": "other"}, origin=False)
    with pytest.raises(Refused, match="does not have"):
        await follow_ups.resume(store, [item.id])

    shutil.rmtree(repo.path)
    repo.origin.git("clone", ".", repo.path)
    await resume(repo, item)


@pytest.mark.parametrize(
    "harm", ["echo junk > .git", "rm .git; git init -q", "rm .git; git -C {repo} worktree prune"]
)
async def test_a_worktree_that_lost_its_link_is_resumed_from_its_files(world, failed, resume, harm):
    repo = world.project("app", FILES)
    world.agent(f"{WORK}; {harm.format(repo=repo.path)}")
    await resume(repo, await failed())


def test_stopping_the_item_says_where_the_files_are(world, repo):
    barrier = world.barrier()
    world.agent(f"touch new; {barrier}")
    item_id = world.submit()
    barrier.wait()
    repo.path.rename(world.root / "away")
    world.foundry("queue", "stop", item_id)
    item = world.finished(item_id)
    assert (item["state"], f"kept in {item['worktree']}" in item["reason"]) == ("cancelled", True)
    assert Path(item["worktree"], "new").exists()
