"""A piece of work is one row, is closed as one, and leaves no branches behind when it lands."""

import signal
from datetime import timedelta

import pytest

from engine.control.activity import emit
from engine.control.host import gc
from engine.control.projects.health import health_of
from engine.control.work import actions, board, follow_ups, item_controls, queue
from engine.control.work.actions import Action
from engine.hosting.alerts import messages
from stores import times
from stores.work.items import Section
from tests.support.engine import engine_running, finished, fresh, run_until_idle
from tests.support.repairs import by_attempt
from tests.support.waiting import eventually
from tests.support.world import COMPLETE, DEFECT, QUESTION

COSTS = """echo '{"cost_usd": %s}' > "$FOUNDRY_USAGE_FILE"; """


async def rows(store, text=""):
    found = await board.board(store, dict.fromkeys(Section, 50), times.now(), text)
    return [(section, row) for section, page in found.pages.items() for row in page.rows]


async def placed(store, text=""):
    return [(section, row.item.id) for section, row in await rows(store, text)]


def attempt_refs(repo):
    return repo.git("for-each-ref", "--format=%(refname)", "refs/foundry/attempts").split()


@pytest.fixture
async def twice(world, repo, store, task, finish):
    """Turned down, resumed with a note, and turned down again."""
    world.agent("echo first > work.txt", DEFECT)
    first = await task()
    world.agent("echo second > work.txt")
    return first, await finish(
        await follow_ups.resume(store, [first.id], note="Mind the Ångström.")
    )


async def test_it_is_one_row_wherever_it_stands_and_is_counted_once(world, store, twice):
    first, second = twice
    assert await placed(store) == await placed(store, "ångström") == [("open", second.id)]
    assert (await board.host_status(store)).needs.total == 1
    assert (await health_of(store, store.registry.read().get("app"))).open_items == 1
    alerts, _ = await store.db.read(lambda tx: messages.since(tx, 0))
    assert [alert.item_id for alert in alerts] == [second.id]

    table = world.foundry("queue").out
    assert (table.count("Add a file"), first.id in table) == (1, False)
    assert "review found a defect: It drops the last record. (2 linked items)" in table
    listed = world.foundry("queue", "--json").json["items"]
    assert [(it["id"], it["state"]) for it in listed] == [
        (it.id, "preserved") for it in twice[::-1]
    ]
    shown = world.foundry("queue", "show", first.id).out
    assert "You: Mind the Ångström." in shown
    assert f"{second.id}, preserved" in shown

    [third] = await follow_ups.resume(store, [first.id])
    assert await placed(store, "ångström") == [("queued", third.id)]
    assert (await board.host_status(store)).needs.total == 0
    await item_controls.cancel(store, [third.id])
    assert await placed(store) == [("open", second.id)]


async def test_a_follow_up_that_breaks_down_leaves_the_earlier_work_on_offer(
    world, repo, store, task, finish
):
    world.agent("echo mine > work.txt")
    ready = await task(no_land=True)
    repo.commit({"work.txt": "theirs"})

    landing = await finish(await follow_ups.land(store, [ready.id]))

    [(section, row)] = await rows(store)
    assert (section, row.item.id, row.need) == ("open", ready.id, "conflict")
    offered = [(it, actions.target(it, row).item.id) for it in actions.available(row)]
    assert offered == [
        (Action.RESUME, landing.id),
        (Action.LAND, ready.id),
        (Action.CLOSE, ready.id),
    ]
    await item_controls.close(store, [landing.id], "Not now")
    [(_, row)] = await rows(store)
    assert row.need == "ready to land"


async def test_closing_the_row_closes_all_of_it_and_a_script_may_still_close_each(
    world, repo, store, twice
):
    first, second = twice

    said = world.foundry("queue", "close", second.id, "--reason", "Not wanted").out

    assert f"Closed with it: {first.id}" in said
    assert [world.item(it.id)["state"] for it in twice] == ["cancelled"] * 2
    assert await placed(store) == [("settled", second.id)]
    assert len(repo.branches()) == 3
    again = world.foundry("queue", "close", first.id, "--reason", "Nor this", "--json").json
    assert (again["id"], again["state"]) == (first.id, "cancelled")


async def test_closing_an_earlier_item_leaves_the_row(world, store, twice):
    first, second = twice
    said = world.foundry("queue", "close", first.id, "--reason", "Redone").out
    assert f"The rest of this work is preserved, as {second.id}." in said
    assert await placed(store) == [("open", second.id)]


async def test_landing_over_a_defect_shows_it_and_superseded_branches_can_be_recovered(
    world, store, task, finish
):
    repo = world.project("app", push=True)
    world.agent("echo first > work.txt", DEFECT)
    first = await task()
    world.agent("echo second > work.txt")
    second = await finish(await follow_ups.resume(store, [first.id]))
    world.agent("echo third > work.txt")
    third = await finish(await follow_ups.resume(store, [second.id]))

    landed = world.foundry("queue", "land", third.id, "--json")

    assert f"Landing {third.id} over a defect:\n  It drops the last record." in landed.err
    world.finished(landed.json["id"])
    assert (repo.branches(), await placed(store)) == (["main"], [("settled", landed.json["id"])])
    repo.git("reflog", "expire", "--expire=now", "--all")
    for item, text in [(first, "first"), (second, "second")]:
        ref = item.outcome.preservation_ref
        assert repo.show("work.txt", ref) == repo.origin.show("work.txt", ref) == text
        assert f"+{text}" in world.foundry("queue", "diff", item.id).out
        [moved] = [it for it in world.item(item.id)["branch_cleanup"] if not it["remote"]]
        assert (moved["deleted"], world.item(item.id)["archived_as"]) == (True, f"refs/{ref}")
    recipe = world.foundry("queue", "show", second.id).out.split("`")[1]
    repo.git(*recipe.split()[1:])
    assert repo.show("work.txt", "recovered") == "second"


@pytest.mark.parametrize("use", ["added a commit", "has it checked out"])
async def test_a_branch_that_the_owner_has_used_stays(world, repo, store, twice, finish, use):
    first, second = twice
    ref = first.outcome.preservation_ref
    repo.git("switch", ref)
    if use == "added a commit":
        repo.commit({"mine.txt": "Mine"})
        repo.git("switch", "main")
    tip = repo.tip(ref)

    await finish(await follow_ups.land(store, [second.id]))

    assert (repo.branches(), repo.tip(ref)) == ([ref, "main"], tip)
    assert (await fresh(store, first)).outcome.archived_as is None


async def test_the_branch_of_a_stopped_follow_up_goes_with_the_rest(
    world, repo, store, task, finish
):
    first, barrier = await task(no_land=True), world.barrier()
    world.agent(f"echo half > work.txt; {barrier}")
    async with engine_running(store):
        [second] = await follow_ups.resume(store, [first.id])
        await eventually(barrier.is_reached)
        [(section, _)] = await rows(store)
        await item_controls.stop(store, [second.id])
        await finished(store, second)
    assert (section, await placed(store)) == ("running", [("open", first.id)])

    await finish(await follow_ups.land(store, [first.id]))

    archived = (await fresh(store, second)).outcome.archived_as
    assert (repo.branches(), repo.show("work.txt", archived)) == (["main"], "half")


@pytest.mark.parametrize("moment", ["before", "during", "after"])
async def test_a_kill_while_a_branch_is_archived_loses_nothing(world, repo, store, twice, moment):
    first, second = twice
    (fatal := world.root / "fatal").write_text(
        f"Settle Superseded Work/git update-ref: {moment} #1"
    )
    points = {"FOUNDRY_CRASH_LOG": str(world.root / "passed"), "FOUNDRY_CRASH_AT": str(fatal)}
    await follow_ups.land(store, [second.id])

    world.foundry("headless", "--until-idle", env=points, code=-signal.SIGKILL)
    await run_until_idle(store)

    archived = (await fresh(store, first)).outcome.archived_as
    assert (repo.branches(), repo.show("work.txt", archived)) == (["main"], "first")
    assert archived == f"refs/{first.outcome.preservation_ref}"


async def test_merging_the_last_branch_by_hand_settles_the_whole_piece(repo, store, twice):
    first, second = twice
    repo.git("merge", second.outcome.preservation_ref)

    await emit.reconcile(store)
    await run_until_idle(store)

    assert (await placed(store), repo.branches()) == ([("settled", second.id)], ["main"])
    assert (await fresh(store, first)).outcome.landed_by == second.id


async def test_a_reverted_task_says_so_until_the_revert_is_reverted(
    world, repo, store, task, finish
):
    world.agent(review=QUESTION)
    asked = await task()
    world.agent(review=COMPLETE)
    landed = await finish(await follow_ups.decide(store, [asked.id], "2"))
    undone = await finish(await follow_ups.revert(store, [asked.id], "It broke the export."))

    [(_, row)] = await rows(store, "drop it export")
    assert (row.objective, row.reverted_by.id) == ("Add a file", undone.id)
    assert world.foundry("queue").out.count("Reverted") == 1
    shown = world.foundry("queue", "show", landed.id).out
    assert all(
        it in shown for it in ("Reverted:", "You: Drop it", "question: Keep the old format?")
    )

    await finish(await follow_ups.revert(store, [undone.id], "It did not."))
    [(_, row)] = await rows(store)
    assert (row.objective, row.reverted_by) == ("Add a file", None)


async def test_each_attempt_has_its_cause_cost_and_diff(world, repo, store, task):
    world.register("app", repairs=2)
    world.agent(by_attempt(COSTS % 0.25 + "echo one > broken", COSTS % 0.5 + "mv broken mended"))

    item = await task(no_land=True)

    attempts = (await queue.detail(store, item.id)).to_output()["attempts"]
    assert [(it["cause"], it["cost_usd"]) for it in attempts] == [("first", 0.25), ("gates", 0.5)]
    shown = " ".join(world.foundry("queue", "show", item.id).out.split())
    fault = attempts[1]["summary"]
    assert f"attempt 1 first try $0.25 {fault} attempt 2 after red gates $0.50" in shown
    for number, path in [(1, "broken"), (2, "mended")]:
        diff = world.foundry("queue", "diff", item.id, "--attempt", number).out
        assert diff.startswith(f"diff --git a/{path} b/{path}")
    beyond = world.foundry("queue", "diff", item.id, "--attempt", 3, code=1)
    assert "has made 2 attempts" in beyond.err


@pytest.mark.parametrize("end", ["landed", "closed", "collected"])
async def test_attempts_are_kept_until_the_piece_is_final(world, repo, store, task, finish, end):
    world.register("app", repairs=2)
    world.agent(by_attempt("echo one > broken", "mv broken mended"))
    item = await task(no_land=True)
    kept = attempt_refs(repo)
    assert (len(kept), (await gc.collect(store, timedelta(0))).refs) == (2, ())

    if end == "landed":
        await finish(await follow_ups.land(store, [item.id]))
    else:
        await item_controls.close(store, [item.id], "Not wanted")
    if end == "collected":
        repo.git("update-ref", kept[0], "main")  # As if the command had been killed halfway.
        assert (await gc.collect(store, timedelta(0), dry_run=True)).refs == (kept[0],)
        assert attempt_refs(repo) == kept[:1]
        await gc.collect(store, timedelta(0))

    assert attempt_refs(repo) == []


async def test_work_that_lands_after_a_repair_keeps_no_attempts(world, repo, task):
    world.register("app", repairs=1)
    world.agent(by_attempt("echo one > broken", "mv broken mended"))
    assert ((await task()).state, attempt_refs(repo)) == ("landed", [])


@pytest.mark.parametrize(("review", "overruled"), [(COMPLETE, False), (DEFECT, True)])
def test_a_red_gate_is_not_called_a_defect_that_the_owner_can_land_over(world, review, overruled):
    world.project("app")
    world.agent("touch broken", review)
    red = world.task(code=None)
    said = world.foundry("queue", "land", red["id"], code=3).out
    assert ("over a defect" in said) is overruled


def test_a_row_names_its_cause_once(world):
    world.project("app")
    assert world.task("--no-land", code=None)["reason"].startswith("awaiting_owner: ")
    table = world.foundry("queue").out
    assert ("ready to land: " in table, "awaiting_owner" in table) == (True, False)


def test_work_that_is_ready_to_land_is_not_marked_as_a_failure(world):
    world.project("app")
    said = world.foundry("task", "app", "Add a file", "--no-land", code=3).out
    assert ("◆ Finalize Task" in said, "✗" in said) == (True, False)
