"""Every unfinished item has a way forward."""

import asyncio

import pytest

from engine.control.projects import gates
from engine.control.work import follow_ups, item_controls
from engine.control.work.tasks import NewTask, submit_task
from engine.work import lifecycle
from stores.errors import InvalidInput, Refused
from tests.support.engine import engine_running, finished, fresh
from tests.support.waiting import eventually
from tests.support.world import COMPLETE, DEFECT, QUESTION


async def test_an_answer_reaches_agent_and_reviewer_and_the_work_goes_on(
    world, repo, store, task, finish
):
    world.agent("echo first > work.txt", QUESTION)
    asked = await task()
    world.agent("echo second >> work.txt", COMPLETE)

    answered = await finish(await follow_ups.decide(store, [asked.id], "2"))

    for stage in ("execution", "review"):
        assert 'Asked "Keep the old format?", the owner answered: Drop it' in world.prompt(
            answered.id, stage
        )
    assert (repo.show("work.txt"), repo.subjects()) == ("first\nsecond", ["Add a file", "Start"])
    assert (await fresh(store, asked)).state == "landed"


async def test_notes_accumulate_and_a_landing_settles_every_earlier_attempt(
    world, repo, store, task, finish
):
    world.agent(review=DEFECT)
    first = await task()
    second = await finish(await follow_ups.resume(store, [first.id], note="Use tabs."))
    assert (await fresh(store, first)).state == second.state == "preserved"
    world.agent(review=COMPLETE)

    third = await finish(await follow_ups.resume(store, [second.id], note="Mind the BOM."))

    assert "- Use tabs.\n- Mind the BOM." in world.prompt(third.id)
    assert [(await fresh(store, item)).state for item in (first, second)] == ["landed"] * 2
    assert (repo.branches(), len(repo.files())) == (["main"], 5)


async def test_a_landing_that_conflicts_is_refused_before_any_spend(
    world, repo, store, task, finish
):
    world.agent("echo mine > work.txt", DEFECT)
    parent = await task()
    ref = parent.outcome.preservation_ref
    preserved = repo.tip(ref)
    repo.commit({"work.txt": "theirs"})

    child = await finish(await follow_ups.land(store, [parent.id]))

    assert (child.state, child.outcome.land_blocked) == ("failed", "continuation_conflict")
    assert f"{ref} ({preserved[:12]}) is 1 commit behind trunk" in child.reason
    assert "conflicts in work.txt" in child.reason
    assert (child.outcome.preservation_ref, world.calls(child.id)) == (None, [])
    assert (repo.tip(ref), repo.worktrees(), repo.branches()) == (preserved, [], [ref, "main"])
    assert (await fresh(store, parent)).state == "preserved"

    world.agent("echo redone > work.txt", COMPLETE)
    await finish(await follow_ups.resume(store, [child.id]))
    assert (repo.show("work.txt"), (await fresh(store, parent)).state) == ("redone", "landed")


@pytest.mark.parametrize("kept", ["on origin only", "in a bundle", "with the owner's commit"])
async def test_preserved_work_is_found_wherever_it_is_kept(world, store, task, finish, kept):
    repo = world.project("app", push=True)
    world.agent("echo first > work.txt", DEFECT)
    parent = await task()
    ref = parent.outcome.preservation_ref
    if kept == "with the owner's commit":
        repo.git("switch", ref)
        repo.commit({"work.txt": "mended\n"})
        repo.git("switch", "main")
    else:
        repo.git("bundle", "create", world.root / "work.bundle", ref)
        repo.git("branch", "-D", ref)
        repo.git("branch", "-rD", f"origin/{ref}")
    if kept == "in a bundle":
        repo.origin.git("branch", "-D", ref)
        repo.git("reflog", "expire", "--expire=now", "--all")
        repo.git("gc", "--prune=now")
        outcome = parent.outcome.but(preservation_ref=f"bundle:{world.root}/work.bundle")
        await store.db.transaction(
            lambda tx: lifecycle.change(tx, parent.id, lambda it: it.but(disposition=outcome))
        )
    world.agent("echo second >> work.txt", COMPLETE)
    await finish(await follow_ups.resume(store, [parent.id]))
    assert repo.show("work.txt").split() == ["mended" if "owner" in kept else "first", "second"]
    assert repo.subjects() == ["Add a file", "Start"]


async def test_resuming_work_whose_branch_is_gone_is_refused(world, repo, store, task):
    item = await task(no_land=True)
    repo.git("branch", "-D", item.outcome.preservation_ref)
    with pytest.raises(
        Refused, match=f"which is gone. `git branch {item.outcome.preservation_ref} "
    ):
        await follow_ups.resume(store, [item.id])


async def test_stopped_work_is_preserved_and_can_be_resumed(world, repo, store):
    barrier = world.barrier()
    world.agent(f"echo half > work.txt; {barrier}")
    async with engine_running(store):
        item = await submit_task(store, NewTask("app", "Add a file"))
        await eventually(barrier.is_reached)
        await item_controls.stop(store, [item.id], "wrong repository")
        item = await finished(store, item)
        assert (item.state, item.reason) == ("cancelled", "stopped by operator")
        assert repo.show("work.txt", item.outcome.preservation_ref) == "half"
        assert [e["payload"]["status"] for e in world.events("agent_session_ended")] == [
            "interrupted"
        ]
        assert (repo.worktrees(), world.processes()) == ([], [])
        world.agent("echo rest >> work.txt")
        [linked] = await follow_ups.resume(store, [item.id])
        await finished(store, linked)
    assert (repo.show("work.txt"), (await fresh(store, item)).state) == ("half\nrest", "cancelled")


@pytest.mark.parametrize("during", ["setup", "gate", "review"])
async def test_a_stop_at_any_stage_lands_nothing_and_leaves_no_worktree(world, store, during):
    barrier = world.barrier()
    pause = {during: str(barrier)}.get
    gate = {"name": "g", "command": f"touch litter; {pause('gate', ':')}", "required": True}
    repo = world.project("app", gates=[gate], setup_command=pause("setup"))
    world.agent("touch work", pause("review"))
    async with engine_running(store):
        item = await submit_task(store, NewTask("app", "Add a file"))
        await eventually(barrier.is_reached)
        await item_controls.stop(store, [item.id])
        item = await finished(store, item)
    ref = item.outcome.preservation_ref
    assert (item.state, repo.subjects(), repo.worktrees()) == ("cancelled", ["Start"], [])
    assert (repo.files(ref) - repo.files()) == (set() if during == "setup" else {"work"})
    assert set(repo.branches()) == {"main", ref or "main"}


@pytest.mark.parametrize("by", ["--no-land", "landing: ask"])
async def test_work_left_to_the_owner_is_rebased_gated_and_landed_with_no_agent(
    world, store, task, finish, by
):
    repo = world.project("app", push=True, landing="auto" if by == "--no-land" else "ask")
    held = await task(no_land=by == "--no-land")
    assert (held.state, held.outcome.land_blocked, repo.subjects()) == (
        "preserved",
        "awaiting_owner",
        ["Start"],
    )
    repo.publish({"other": "1"}, "Meanwhile")

    linked = await finish(await follow_ups.land(store, [held.id]))

    assert repo.origin.subjects() == ["Add a file", "Meanwhile", "Start"]
    assert (
        repo.git("log", "-1", "--format=%(trailers)").strip() == f"Foundry-Work-Item: {linked.id}"
    )
    assert world.calls(linked.id) == []
    held = await fresh(store, held)
    assert held.outcome.landed_commit == linked.outcome.landed_commit == repo.tip()
    assert [(each.remote, each.deleted) for each in held.outcome.branch_cleanup] == [
        (False, True),
        (True, True),
    ]
    assert repo.branches() == repo.origin.branches() == ["main"]


@pytest.mark.parametrize(
    ("mine", "theirs", "reason"),
    [("broken", None, "required gate failed"), ("work", "broken", "stale_base_gates_failed")],
)
async def test_the_owners_word_does_not_override_a_gate(
    world, repo, store, task, finish, mine, theirs, reason
):
    world.agent(f"touch {mine}", DEFECT)
    item = await task()
    before = repo.commit({theirs: ""}) if theirs else repo.tip()
    linked = await finish(await follow_ups.land(store, [item.id]))
    assert (linked.state, repo.tip()) == ("preserved", before)
    assert linked.reason.startswith(reason)


async def test_a_revert_is_a_linked_item_that_is_gated_and_landed_once(
    world, repo, store, task, finish
):
    landed = await task()
    later = await task("Add another")

    revert = await finish(await follow_ups.revert(store, [landed.id], "It broke the export."))

    assert (revert.state, revert.reverts, world.calls(revert.id)) == ("landed", landed.id, [])
    assert [name for name in repo.files() if name.startswith("wi_")] == [f"{later.id}.txt"]
    assert repo.git("log", "-1", "--format=%B").startswith(
        'Revert "Add a file"\n\nIt broke the export.'
    )
    with pytest.raises(Refused, match="already reverted"):
        await follow_ups.revert(store, [landed.id], "again")


async def test_a_revert_that_conflicts_can_be_handed_to_an_agent(world, repo, store, task, finish):
    world.agent("echo one > work.txt")
    landed = await task()
    repo.commit({"work.txt": "two"})
    failed = await finish(await follow_ups.revert(store, [landed.id], "Wrong."))
    assert (failed.state, "conflicts in work.txt" in failed.reason) == ("failed", True)
    world.agent("rm work.txt")
    resumed = await finish(await follow_ups.resume(store, [failed.id]))
    assert f"This reverts commit {landed.outcome.landed_commit}" in world.prompt(resumed.id)
    assert "work.txt" not in repo.files()


async def test_continues_settles_the_named_item_only_by_landing(world, repo, store, task):
    world.agent("exit 1")
    failed = await task()
    world.agent("true")
    await task(continues=(failed.id,))
    assert (await fresh(store, failed)).state == "failed"
    world.agent("touch new")
    follower = await task(continues=(failed.id[:9],))
    assert (await fresh(store, failed)).reason == f"superseded by {repo.tip()} via {follower.id}"
    with pytest.raises(Refused, match="needs an open item"):
        await task(continues=(failed.id,))


async def test_a_red_validation_can_be_resumed_and_is_then_settled(world, store, finish):
    repo = world.project("app", {"broken": ""})
    red = await finish(await gates.validate(store, "app"))
    assert (red.state, red.reason) == ("failed", "0/1 gates passed; failed: check")
    repo.git("rm", "broken")
    repo.git("commit", "-m", "Mend")
    await finish(await follow_ups.resume(store, [red.id]))
    assert (await fresh(store, red)).state == "landed"


async def test_two_answers_at_once_continue_the_work_once(world, repo, store, task):
    world.agent(review=QUESTION)
    asked = await task()
    for slip in ("  ", "7"):
        with pytest.raises(InvalidInput):
            await follow_ups.decide(store, [asked.id], slip)
    answers = (follow_ups.decide(store, [asked.id], text) for text in "12")
    results = await asyncio.gather(*answers, return_exceptions=True)
    assert sorted(type(result).__name__ for result in results) == ["Refused", "list"]


async def test_an_item_that_the_owner_closed_stays_closed_when_its_follow_up_lands(
    world, repo, store, task, finish
):
    held = await task(no_land=True)
    linked = await follow_ups.land(store, [held.id])
    await item_controls.close(store, [held.id], "Not needed")
    assert (await finish(linked)).state == "landed"
    assert (await fresh(store, held)).state == "cancelled"
    assert held.outcome.preservation_ref in repo.branches()


async def test_a_landing_settles_a_failed_try_at_the_same_work_and_any_of_their_ids_reverts_it(
    world, repo, store, task, finish
):
    world.agent("touch broken work")
    first = await task()
    red = await finish(await follow_ups.land(store, [first.id]))
    world.agent("rm broken")
    landed = await finish(await follow_ups.resume(store, [first.id]))
    assert (await fresh(store, red)).outcome.landed_by == landed.id

    revert = await finish(await follow_ups.revert(store, [first.id], "No."))

    assert (revert.reverts, "work" in repo.files()) == (landed.id, False)


async def test_the_owners_own_commit_on_a_branch_does_not_rename_the_change(
    world, repo, store, task, finish
):
    held = await task(no_land=True)
    repo.git("switch", held.outcome.preservation_ref)
    repo.commit({"typo.txt": "mended"}, "my fix")
    repo.git("switch", "main")
    await finish(await follow_ups.land(store, [held.id]))
    assert (repo.subjects(), repo.show("typo.txt")) == (["Add a file", "Start"], "mended")
