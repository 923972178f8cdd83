"""Assessments: what each decision does, how each ends, and what asks for the next."""

import pytest

from engine.control.activity import emit
from engine.control.initiatives import controls
from engine.control.work import follow_ups
from engine.formations.missions.initiatives import steering
from stores.errors import Refused
from tests.support.campaigns import DONE, says
from tests.support.engine import engine_running
from tests.support.initiatives import NAME, STATEMENT, WAIT, go, steers
from tests.support.steerer import packet_of
from tests.support.waiting import eventually

ASK = {"decision": "ask", "question": "Which port?", "members": ["api-a"]}


async def test_members_advance_in_order_and_steering_picks_every_cycle(shared):
    await shared.add("api-a", {"name": "portal-b", "after": ["api-a"]})
    assert await shared.members() == {"api-a": "staged", "portal-b": "waits for api-a to land"}
    initiative = await shared.steer()
    assert set((await shared.members()).values()) == {"completed"}
    advanced = [it["action"]["member"] for it in shared.steered() if it["decision"] == "advance"]
    assert advanced[0] == "api-a"
    assert shared.world.calls().count("formation") == 4
    assert [review.statement for review in initiative.completion_proposal.reviews] == [STATEMENT]
    sources = shared.world.query("SELECT DISTINCT source FROM items WHERE project != 'system'")
    assert sources == [f"initiative:{NAME}"]
    assert (await shared.complete())["state"] == "landed"
    assert shared.world.events("initiative_completed")[0]["payload"]["reason"] == "It works."


@pytest.mark.parametrize(
    ("answer", "outcome", "state", "text"),
    [
        (WAIT, "waited", "landed", "Not yet."),
        (go("nobody"), "rejected", "cancelled", "steering rejected: Unknown member 'nobody'"),
        (WAIT | {"mood": "calm"}, "failed", "failed", "mood"),
        ("exit 1", "failed", "failed", "the steering agent failed"),
        ("echo I would wait.", "failed", "failed", "gave no answer"),
    ],
)
async def test_how_an_assessment_settles(shared, answer, outcome, state, text):
    await shared.add("api-a")
    await shared.steer(answer)
    [steered] = shared.steered()
    item = shared.world.item(steered["steer_id"])
    assert (steered["outcome"], item["state"]) == (outcome, state)
    assert steered["success"] == (outcome != "failed")
    assert text in item["reason"]
    assert steered["prompt"] in shared.world.prompt(item["id"], "steering")


async def test_a_failed_assessment_is_open_only_until_the_next(shared):
    await shared.add("api-a")
    await shared.steer("exit 1")
    failure = (await shared.overview()).failure
    with pytest.raises(Refused, match="belongs to an initiative"):
        await follow_ups.resume(shared.store, [failure.id])
    await shared.steer(WAIT)
    assert (await shared.overview()).failure is None


async def test_a_step_that_starts_nothing_is_followed_up_once(shared):
    await shared.add("api-a", "portal-b")
    initiative = await shared.steer(ASK, ASK, ASK)
    assert shared.outcomes() == [("ask", "applied"), ("ask", "no_op")]
    first, second = shared.steered()
    assert second["follow_up_of"] == {"steer_id": first["steer_id"], "step": "ask"}
    assert (initiative.status, second["eligible_members"]) == ("escalated", ["portal-b"])


async def test_no_agent_is_paid_to_see_the_same_facts_twice(shared):
    await shared.add("api-a")
    await shared.steer(WAIT)
    await emit.emit(shared.store, "initiative_advance_requested", "system", {"initiative": NAME})
    await shared.rest()
    assert shared.outcomes() == [("wait", "waited"), (None, "skipped")]
    assert shared.world.calls() == ["steering"]


async def test_no_agent_is_paid_while_nothing_could_start(shared):
    barrier = shared.world.barrier()
    shared.world.agent(formation=f"{barrier}; {says(DONE)}", steering=steers(go("api-a")))
    await shared.add("api-a", "portal-b", budget={"max_active_members": 1})
    async with engine_running(shared.store):
        await controls.advance(shared.store, NAME)
        await eventually(barrier.is_reached)
        await controls.hold(shared.store, NAME, "portal-b", "Later")
        await eventually(lambda: len(shared.steered()) == 2)
        barrier.open()
    skipped = shared.steered()[1]
    assert (skipped["outcome"], "prompt" in skipped) == ("skipped", False)
    assert skipped["reason"].startswith("nothing can start (no free slot (1/1")
    assert "other work" in skipped["integration_skipped"]


@pytest.mark.parametrize("change", ["hold", "commit"])
async def test_an_answer_to_facts_that_have_moved_is_stale(shared, change):
    barrier = shared.world.barrier()
    shared.world.agent(steering=steers(f"{barrier}; {says({'action': go('api-a')})}"))
    await shared.add("api-a")
    async with engine_running(shared.store):
        await controls.advance(shared.store, NAME)
        await eventually(barrier.is_reached)
        if change == "hold":
            await controls.hold(shared.store, NAME, "api-a", "Stop")
        else:
            shared.portal.commit({"new": ""})
        barrier.open()
    await shared.rest()
    assert shared.outcomes() == [("advance", "stale"), ("wait", "waited")]
    assert "formation" not in shared.world.calls()


async def test_a_trunk_that_keeps_moving_is_not_chased_for_ever(shared):
    commit = "-c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Again"
    await shared.add("api-a")
    shared.world.agent(steering=f"git -C {shared.api.path} {commit}; {says({'action': WAIT})}")
    await shared.steer()
    assert [outcome for _, outcome in shared.outcomes()] == ["stale", "stale", "failed"]


async def test_pinning_releases_a_hold_and_binds_the_agent(shared):
    await shared.add("api-a", "portal-b")
    await controls.hold(shared.store, NAME, "api-a", "Read the contract first")
    await shared.steer(go("api-a"))
    assert "owner hold: Read the contract first" in shared.steered()[-1]["error"]
    initiative = await shared.steer(go("portal-b"), member="api-a")
    assert shared.steered()[-1]["error"] == "the owner pinned this assessment to 'api-a'"
    assert initiative.holds == ()
    assert packet_of(shared.steered()[-1]["prompt"])["pinned_member"] == "api-a"


async def test_a_dispatched_task_spends_a_cycle_and_finishes_its_member(shared):
    await shared.add({"kind": "task", "name": "note"}, budget={"max_cycles": 1})
    task = {"decision": "dispatch", "project": "portal", "objective": "Add a note"}
    await shared.steer(task | {"member": "note"}, task)
    assert shared.outcomes() == [("dispatch", "applied"), ("dispatch", "rejected")]
    assert "shared cycle budget spent (1)" in shared.steered()[1]["error"]
    assert (await shared.members(), shared.portal.subjects()[0]) == (
        {"note": "completed"},
        "Add a note",
    )


async def test_a_staged_campaign_is_checked_as_the_owners_would_be(shared):
    await shared.add()
    gate = {"kind": "gate", "command": "ssh ops.example.com true"}
    campaign = {"name": "fix", "project": "api", "mission": "Fix", "done_evidence": [gate]}
    await shared.steer({"decision": "stage", "campaign": campaign})
    assert "a required gate cannot use ssh" in shared.steered()[0]["error"]
    assert shared.world.query("SELECT name FROM campaigns") == []


async def test_a_prompt_over_the_limit_is_not_cut_to_fit(shared):
    await shared.add(outcome="x" * steering.LONGEST)
    await shared.steer()
    assert "over the limit" in shared.steered()[0]["error"]
    assert shared.world.calls() == []
