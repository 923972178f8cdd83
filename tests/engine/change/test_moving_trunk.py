"""Trunk moves while a task runs. The gate or the agent plays the colleague who moves it."""

import shutil

import pytest

from tests.support.repo import GATE, gates_file

_GIT = "env -u GIT_CONFIG_COUNT git -c user.name=C -c user.email=c@example.com"


def arrives(clone, files, push=True):
    """A shell snippet that commits to trunk in another clone."""
    steps = [f"cd {clone.path}", files, f"{_GIT} add -A", f"{_GIT} commit -qm Arrival"]
    return f"({'; '.join(steps + [f'{_GIT} push -q'] * push)})"


@pytest.mark.parametrize("where", ["on origin", "in the checkout"])
async def test_a_clean_rebase_is_gated_again_and_lands(world, task, where):
    seen = world.root / "seen"
    repo = world.project("app", gates=[GATE | {"command": f"ls *.txt | xargs >> {seen}"}])
    clone = repo.colleague() if where == "on origin" else repo
    world.agent(f"touch mine.txt; {arrives(clone, 'touch theirs.txt', clone is not repo)}")
    item = await task()
    assert repo.subjects() == ["Add a file", "Arrival", "Start"]
    assert (item.outcome.landed_commit, repo.status(), repo.branches()) == (
        repo.tip(),
        "",
        ["main"],
    )
    assert seen.read_text().splitlines() == ["mine.txt", "mine.txt theirs.txt"]
    arrivals = world.completion(item.id)["trunk_arrivals"]
    assert arrivals == [{"commit": repo.tip("main^"), "subject": "Arrival"}]


@pytest.mark.parametrize("cause", ["trunk_moved", "stale_base"])
@pytest.mark.parametrize(
    ("theirs", "outcome"),
    [("echo theirs > mine.txt", "conflict"), ("touch broken", "gates_failed")],
)
async def test_a_rebase_that_fails_preserves_the_reviewed_commit(
    world, repo, task, cause, theirs, outcome
):
    script = f"echo mine > mine.txt; {arrives(repo.colleague(), theirs)}"
    if cause == "stale_base":  # Origin is out of reach until the agent runs.
        away = repo.origin.path.rename(world.root / "away")
        script = f"mv {away} {repo.origin.path}; {script}"
    world.agent(script)
    item = await task()
    assert (item.state, item.outcome.verdict) == ("preserved", "complete")
    assert item.reason.startswith(f"{cause}_{outcome}: ")
    assert repo.subjects(item.outcome.preservation_ref) == ["Add a file", "Start"]
    done = world.completion(item.id)
    assert (done["land_blocked"], done["landed"], done["success"]) == (
        f"{cause}_{outcome}",
        False,
        False,
    )
    assert [each["subject"] for each in done["trunk_arrivals"]] == ["Arrival"]


@pytest.mark.parametrize(("moves", "blocked"), [(2, None), (3, "trunk_moved_repeatedly")])
async def test_there_are_two_rebases_at_most(world, repo, task, moves, blocked):
    clone, count = repo.colleague(), world.root / "count"
    keeps_moving = (
        f"echo >> {count}; [ $(wc -l < {count}) -gt {moves} ] || {arrives(clone, 'echo >> log')}"
    )
    clone.publish(gates_file(GATE | {"command": keeps_moving}))
    item = await task()
    assert item.outcome.land_blocked == blocked
    assert len(count.read_text()) == 3


async def test_a_push_that_loses_a_race_is_rebased_and_pushed_again(world, task):
    repo, once = world.project("app", push=True), world.root / "once"
    arrival = arrives(repo.colleague(), "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; touch theirs")
    repo.hook("pre-push", f"[ -e {once} ] || {{ touch {once}; {arrival}; }}")
    item = await task()
    assert repo.origin.subjects() == repo.subjects() == ["Add a file", "Arrival", "Start"]
    assert item.outcome.pushed


@pytest.mark.parametrize("fault", ["rejected", "unreachable"])
async def test_any_other_push_failure_preserves_the_work_and_leaves_trunk_alone(world, task, fault):
    repo = world.project("app", push=True)
    repo.origin.hook("pre-receive", "echo 'protected branch' >&2; exit 1")
    if fault == "unreachable":
        shutil.rmtree(repo.origin.path)
    item = await task()
    assert (item.state, item.outcome.land_blocked) == ("preserved", "push_failed")
    assert ("protected branch" in item.reason) is (fault == "rejected")
    assert repo.subjects() == ["Start"]
    assert item.outcome.preservation_ref in repo.branches()


async def test_trunks_that_diverge_during_the_run_block_the_landing(world, repo, task):
    both = f"{arrives(repo.colleague(), 'touch a')}; {arrives(repo, 'touch b', push=False)}"
    world.agent(f"touch mine; {both}")
    item = await task()
    assert (item.outcome.land_blocked, "have diverged" in item.reason) == ("git_failed", True)


async def test_a_gate_that_trunk_gained_meanwhile_binds_the_rebase(world, repo, task):
    strict = '{"gates": [{"name": "new", "command": "test ! -e mine", "required": true}]}'
    theirs = f"echo '{strict}' > .hone-gates.json"
    world.agent(f"touch mine; {arrives(repo.colleague(), theirs)}")
    assert (await task()).reason == "trunk_moved_gates_failed: rebased onto trunk, it fails new"


async def test_a_change_that_arrived_by_itself_is_not_landed_twice(world, repo, task):
    world.agent(f"touch same; {arrives(repo, 'touch same', push=False)}")
    item = await task()
    assert (item.state, item.reason) == ("landed", "nothing to land; trunk already has this change")
    assert (repo.subjects(), repo.branches()) == (["Arrival", "Start"], ["main"])


async def test_switching_push_off_reaches_a_task_in_flight(world, task):
    repo, registry = world.project("app", push=True), world.home.registry
    switched_off = world.root / "registry.json"
    switched_off.write_text(registry.read_text().replace('"push": true', '"push": false'))
    world.agent(f"touch new; mv {switched_off} {registry}")
    assert (await task()).state == "landed"
    assert repo.origin.subjects() == ["Start"]


async def test_a_fault_just_after_the_landing_does_not_hide_it(world, repo, task):
    """As trunk moves, the folder where the step keeps its notes becomes unwritable."""
    repo.hook("post-merge", f'for it in {world.home.steps}/*/*; do rm -r "$it"; touch "$it"; done')
    item = await task()
    assert (item.state, item.outcome.landed_commit) == ("landed", repo.tip())
    assert item.reason.startswith("landed, and then ")
    assert repo.subjects() == ["Add a file", "Start"]
    assert (repo.branches(), repo.worktrees()) == (["main"], [])
