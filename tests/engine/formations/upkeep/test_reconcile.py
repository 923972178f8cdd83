"""Supersession, the reconciler's report, and housekeeping."""

import shutil

import pytest

from engine.control.activity import emit, feed
from engine.control.projects import gates
from engine.control.work import item_controls
from tests.support.engine import fresh, run_until_idle
from tests.support.world import COMPLETE, DEFECT


@pytest.fixture
def reconcile(store):
    async def run():
        root = await emit.reconcile(store)
        await run_until_idle(store)
        return (await feed.result_of(store, root.id, "work_reconcile_completed")).payload

    return run


def merge(repo, ref):
    repo.git("merge", "--no-ff", "--no-edit", ref)


def cherry_pick(repo, ref):
    repo.git("cherry-pick", ref)


def squash_with_more(repo, ref):
    repo.git("merge", "--squash", ref)
    repo.commit({"more.txt": "and this"})


@pytest.mark.parametrize(
    ("adopt", "proof"),
    [
        (merge, "ancestry"),
        (cherry_pick, "patch equivalence"),
        (squash_with_more, "content containment"),
    ],
)
async def test_each_proof_settles_the_item_and_frees_its_branch(
    world, repo, store, task, reconcile, adopt, proof
):
    item = await task(no_land=True)
    ref, tip = item.outcome.preservation_ref, repo.tip(item.outcome.preservation_ref)
    repo.commit({"other.txt": "first"})
    adopt(repo, ref)

    report = await reconcile()

    item = await fresh(store, item)
    assert (item.state, item.reason) == ("landed", f"superseded by {repo.tip()}")
    assert [dict(each) for each in item.outcome.branch_cleanup] == [
        {
            "reference": f"refs/heads/{ref}",
            "commit": tip,
            "remote": False,
            "deleted": True,
            "error": None,
        }
    ]
    assert (report["settled_ids"], repo.branches()) == ([item.id], ["main"])
    assert f"local trunk refs/heads/main at {repo.tip()} ({proof})" in report["markdown"]
    assert (await reconcile())["settled_ids"] == []
    assert len(world.events("work_item_settled", item.id)) == 2


async def test_origins_trunk_proves_it_when_the_checkout_is_stale(world, store, task, reconcile):
    repo = world.project("app", push=True)
    item = await task(no_land=True)
    colleague = repo.colleague()
    colleague.git("merge", f"origin/{item.outcome.preservation_ref}")
    colleague.git("push")
    assert "superseded by origin trunk" in (await reconcile())["markdown"]
    assert (repo.subjects(), repo.origin.branches()) == (["Start"], ["main"])


async def test_a_landing_supersedes_the_same_work_and_nothing_else(world, repo, store, task):
    world.agent("echo same > same.txt", DEFECT)
    same, closed = await task(), await task()
    await item_controls.close(store, [closed.id], "Duplicate")
    world.agent("echo same > same.txt; touch extra.txt")
    larger = await task()
    world.agent("echo same > same.txt", COMPLETE)
    await task()
    states = [(await fresh(store, item)).state for item in (same, closed, larger)]
    assert states == ["landed", "cancelled", "preserved"]
    assert set(repo.branches()) == {
        "main",
        closed.outcome.preservation_ref,
        larger.outcome.preservation_ref,
    }


async def test_a_branch_that_is_checked_out_is_kept(world, repo, store, task, reconcile):
    item = await task(no_land=True)
    merge(repo, item.outcome.preservation_ref)
    repo.git("switch", item.outcome.preservation_ref)
    await reconcile()
    item = await fresh(store, item)
    assert (item.state, item.outcome.branch_cleanup[0].error) == ("landed", "it is checked out")


async def test_the_report_names_everything_out_of_place_and_removes_none_of_it(
    world, repo, store, task, reconcile
):
    unresolved, broken = await task(no_land=True), await task(no_land=True)
    repo.git("branch", "-D", broken.outcome.preservation_ref)
    orphan, mine = store.home.worktrees / "app/left-over", world.root / "mine"
    repo.git("worktree", "add", "-b", "foundry-task/left-over", orphan)
    repo.git("worktree", "add", "--detach", mine)
    repo.origin.git("branch", "foundry-task/elsewhere", "main")
    repo.origin.git("tag", "v1")
    repo.write({"draft.txt": ""})
    (repo.path / ".git/FETCH_HEAD").write_text("untouched")

    report = await reconcile()

    assert {(found["category"], found["identity"]) for found in report["findings"]} == {
        ("unresolved", unresolved.id),
        ("broken_item", broken.id),
        ("orphan_worktree", str(orphan)),
        ("orphan_branch", "refs/heads/foundry-task/left-over"),
        ("orphan_branch", "refs/remotes/origin/foundry-task/elsewhere"),
        ("informational", str(mine)),
        ("informational", str(repo.path)),
    }
    counts = [
        report[key] for key in ("orphan_worktrees", "orphan_branches", "broken_items", "unresolved")
    ]
    assert (counts, report["success"]) == ([1, 2, 1, 1], True)
    [written] = store.home.reconcile.glob("*.md")
    assert (written.read_text(), str(written)) == (report["markdown"], report["digest_path"])
    assert (len(repo.worktrees()), repo.git("tag")) == (2, "")
    assert (repo.path / ".git/FETCH_HEAD").read_text() == "untouched"


async def test_a_project_that_cannot_be_inspected_is_an_error_and_not_a_clean_bill(
    world, repo, reconcile
):
    shutil.rmtree(world.project("gone").path)
    shutil.rmtree(repo.origin.path)
    report = await reconcile()
    assert not report["success"]
    assert [error.partition(":")[0] for error in report["errors"]] == ["app", "gone"]


async def test_validation_removes_only_foundrys_own_spent_worktrees_and_branches(
    world, store, task, finish
):
    repo = world.project("app", {".gitignore": "*.log"})
    kept = await task(no_land=True)
    ours = store.home.worktrees / "app"
    paths = {name: ours / name for name in ("spent", "vanished", "ignored", "committed")}
    paths["owners"] = world.root / "owners"
    for name, path in paths.items():
        repo.git(
            "worktree", "add", "-b", f"{'' if name == 'owners' else 'foundry-task/'}{name}", path
        )
    shutil.rmtree(paths["vanished"])
    (paths["ignored"] / "run.log").touch()
    type(repo)(paths["committed"]).commit({"work": "unpushed"})

    await finish(await gates.validate(store, "app"))

    assert set(repo.worktrees()) == {
        str(paths[name]) for name in ("ignored", "committed", "owners")
    }
    assert set(repo.branches()) == {
        *("main", "owners", "foundry-task/ignored", "foundry-task/committed"),
        kept.outcome.preservation_ref,
    }
    [summary] = world.query("SELECT output FROM steps WHERE block = 'Cleanup Branches'")
    assert f"kept {paths['owners']}: outside Foundry ownership" in summary
    assert f"kept {paths['ignored']}: holding unpreserved work" in summary
