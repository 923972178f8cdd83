"""What belonging to an initiative means for a campaign, with or without steering."""

import json
from datetime import timedelta

import pytest

from engine.control.campaigns import controls as campaigns
from engine.control.initiatives import controls, definitions, findings
from engine.control.initiatives.controls import OwnerRuling
from engine.control.work import board, follow_ups, item_controls
from stores import times
from stores.errors import FoundryError, Refused
from stores.missions.findings import Finding
from tests.support.campaigns import DONE, advance, in_turn, proved
from tests.support.engine import engine_running
from tests.support.initiatives import ASKS, ASKS_FIRST, NAME, go, steers
from tests.support.waiting import eventually
from tests.support.world import COMPLETE, DEFECT, QUESTION


async def run(shared, *members):
    for member in members:
        await campaigns.advance(shared.store, member)
        initiative = await shared.rest()
    return initiative


async def note(shared, id_, text, to=()):
    fields = {"id": id_, "initiative": NAME, "kind": "owner_note", "text": text, "to": to}
    origin = {"from": {"kind": "owner", "id": "Owner"}}
    await findings.add(shared.store, Finding.model_validate(fields | origin))


async def test_the_shared_budget_binds_members_that_advance_by_themselves(shared):
    shared.world.agent(formation=advance("More"))
    await shared.add("api-a", "portal-b", budget={"max_cycles": 1})
    await campaigns.advance(shared.store, "api-a")  # Both form at once, for the one cycle.
    initiative = await run(shared, "portal-b")
    [question] = initiative.open_questions
    assert (len(question.members), shared.world.calls().count("execution")) == (2, 1)
    with pytest.raises(Refused, match="--add-cycles"):
        await controls.decide(shared.store, NAME, OwnerRuling("Go on"))
    with pytest.raises(Refused, match=f"'{NAME}' owns the budget"):
        await campaigns.decide(shared.store, "api-a", "Go on", campaigns.Extension(cycles=5))
    await controls.decide(shared.store, NAME, OwnerRuling("Go on", add_cycles=1), carry_on=True)
    await shared.rest()
    assert shared.world.calls().count("execution") == 2


async def test_the_owners_own_advance_meets_the_same_limits(shared):
    later = {"name": "portal-c", "after": ["api-a"]}
    await shared.add("api-a", "portal-b", later, budget={"max_active_members": 1})
    queued = (await campaigns.advance(shared.store, "api-a")).item
    for member, why in [("portal-b", "no free slot"), ("portal-c", "waits for api-a")]:
        with pytest.raises(Refused, match=why):
            await campaigns.advance(shared.store, member)
    await item_controls.cancel(shared.store, [queued.id])
    assert (await campaigns.advance(shared.store, "portal-b")).dispatched


async def test_a_hold_during_planning_stands_until_its_milestone(shared):
    barrier = shared.world.barrier()
    shared.world.agent(formation=f"{barrier}; {in_turn(advance('Go'))}")
    await shared.add("api-a", "portal-b")
    async with engine_running(shared.store):
        await campaigns.advance(shared.store, "api-a")
        await eventually(barrier.is_reached)
        await controls.hold(shared.store, NAME, "api-a", "Wait", ["portal-b:agreed"])
        barrier.open()
    await shared.rest()
    assert shared.world.calls() == ["formation"]
    assert (await shared.members())["api-a"] == "owner hold until portal-b:agreed: Wait"
    await controls.milestone(shared.store, NAME, "portal-b", "agreed", ["contract.md"])
    assert (await shared.members())["api-a"] == "active"


async def test_questions_are_merged_limited_and_keep_their_age(shared):
    other = ASKS | {"question": "Which port?"}
    shouted = ASKS | {"question": " may customers see INTERNAL codes"}
    shared.world.agent(formation=in_turn(ASKS, shouted, other))
    await shared.add("api-a", "portal-b", "portal-c", budget={"max_open_questions": 1})
    initiative = await run(shared, "api-a", "portal-b", "portal-c")
    [asked], [deferred] = initiative.open_questions, initiative.deferred_questions
    assert (asked.members, deferred.members) == (("api-a", "portal-b"), ("portal-c",))
    assert (await board.host_status(shared.store)).needs.total == 1
    with pytest.raises(Refused, match="limit"):
        await controls.ask(shared.store, NAME, "And another thing?")

    initiative = await controls.decide(shared.store, NAME, OwnerRuling("2", ["api-a"]))
    assert initiative.owner_decisions[0].decision == "No, plain words only"
    assert initiative.open_questions == (asked.but(members=("portal-b",)),)
    await campaigns.decide(shared.store, "portal-b", "Ask the API team")
    assert (await shared.overview()).initiative.open_questions == (deferred,)


async def test_a_decision_that_names_an_ended_member_records_nothing(shared):
    await shared.add("api-a", "portal-b")
    await campaigns.cancel(shared.store, "api-a", "Not wanted")
    with pytest.raises(Refused, match="'api-a' is cancelled"):
        await controls.decide(shared.store, NAME, OwnerRuling("Port 1", ["api-a", "portal-b"]))
    decided = await controls.decide(shared.store, NAME, OwnerRuling("Port 2"))
    assert [(it.decision, it.members) for it in decided.owner_decisions] == [
        ("Port 2", ("portal-b",))
    ]


async def test_a_steered_cycles_question_is_put_without_steering(shared):
    shared.world.agent(review=QUESTION)
    await shared.add("api-a")
    initiative = await shared.steer(go("api-a"))
    assert [it.question for it in initiative.open_questions] == [QUESTION["finding"]]
    assert shared.world.calls().count("formation") == 1


async def test_a_finding_is_consumed_only_by_a_landing_that_saw_it(shared):
    gap = {"verdict": "remainder", "gaps": ["No test of an empty reason."]}
    shared.world.agent(review=in_turn(DEFECT, gap), formation=in_turn(*map(advance, "12"), DONE))
    await shared.add("api-a", "portal-b")
    await note(shared, "fnd_port", "It is now port 5001.")
    await note(shared, "fnd_other", "Only for the portal.", ["portal-b"])
    await run(shared, "api-a")
    left, diagnosis, other, port = await shared.findings()
    first, second = (cycle["initiative"]["finding_ids"] for cycle in shared.cycles("api-a"))
    assert (first, second) == (["fnd_port"], [diagnosis.id, "fnd_port"])
    [consumed] = port.consumed_by
    assert shared.world.item(consumed.work_item)["source"]["cycle"] == 2
    assert "port 5001" in shared.world.prompt(consumed.work_item)
    assert (diagnosis.text, diagnosis.consumed_by) == (DEFECT["diagnosis"], (consumed,))
    assert gap["gaps"][0] in left.text
    assert (port.awaits("portal-b"), left.consumed_by, other.consumed_by) == (True, (), ())
    assert await controls.relay(shared.store, NAME, "fnd_port", ["portal-b"]) == (
        "fnd_port reaches them already"
    )


async def test_a_resumed_task_is_told_what_is_current(shared):
    shared.world.agent(review=in_turn(DEFECT, COMPLETE))
    await shared.add({"kind": "task", "name": "note"})
    item = await controls.dispatch(shared.store, NAME, "api", "Add a note", "note")
    await shared.rest()
    await controls.decide(shared.store, NAME, OwnerRuling("Keep it short"))
    [again] = await follow_ups.resume(shared.store, [item.id])
    await shared.rest()
    prompt = shared.world.prompt(again.id)
    assert "Keep it short" in prompt
    assert f"blocker: {DEFECT['diagnosis']}" in prompt
    assert await shared.members() == {"note": "completed"}


async def test_a_brief_that_was_edited_in_place_stops_the_work(shared, tmp_path):
    await shared.add("api-a")
    (tmp_path / "brief.md").write_text("Be plain.")
    brief = await definitions.set_brief(shared.store, NAME, tmp_path / "brief.md")
    brief.path.write_text("Be rude.")
    with pytest.raises(FoundryError, match="differs from the brief"):
        await definitions.brief_of(shared.store, NAME)
    await run(shared, "api-a")
    initiative = await shared.steer()
    assert (initiative.steering.outcome, shared.world.calls()) == ("failed", [])


async def test_pairings_alternate_and_a_members_own_stage_wins(shared):
    agent = json.loads(shared.world.home.agents.read_text())["providers"]["scripted"]
    shared.world.providers(scripted={}, one=agent, two=agent)
    shared.world.agent(formation=in_turn(*map(advance, "12"), DONE))
    await shared.campaign("api-a", providers={"review": "scripted"})
    pairings = [{"execution": "one", "review": "two"}, {"execution": "two", "review": "one"}]
    await shared.add("api-a", provider_pairings=pairings)
    await run(shared, "api-a")
    used = [(it["agent_provider"], it["review_provider"]) for it in shared.cycles("api-a")]
    assert used == [("one", "scripted"), ("two", "scripted")]


async def test_cancelling_lets_a_running_cycle_land_and_starts_no_more(shared):
    barrier = shared.world.barrier()
    shared.world.agent(proved(f"{barrier}; touch done"), steering=steers(go("api-a")))
    await shared.add("api-a", "portal-b", budget={"max_active_members": 1})
    async with engine_running(shared.store):
        await controls.advance(shared.store, NAME)
        await eventually(barrier.is_reached)
        await controls.cancel(shared.store, NAME, "Withdrawn")
        barrier.open()
    assert (await shared.rest()).status == "cancelled"
    assert set((await shared.members()).values()) == {"cancelled"}
    assert "done" in shared.api.files()
    assert shared.world.calls() == ["steering", "formation", "execution", "review"]
    with pytest.raises(Refused, match="is cancelled"):
        await controls.advance(shared.store, NAME)


async def test_one_question_is_one_alert_and_neglect_reaches_the_digest(shared, clock, routine):
    world, inbox = shared.world, shared.world.root / "inbox"
    world.home.notifications.write_text(json.dumps({"command": ["sh", "-c", f"cat >> {inbox}"]}))
    world.agent(formation=ASKS_FIRST, summary="echo Look.")
    await shared.add("api-a", "portal-b")
    await run(shared, "api-a", "portal-b")
    assert [json.loads(it)["title"] for it in inbox.read_text().splitlines()] == [
        f"Initiative {NAME} needs you"
    ]

    async def digest_after(span):
        clock.set((times.now() + span).isoformat())
        await routine("ops_digest_started")
        return max(world.home.ops_digests.glob("*")).read_text()

    assert "unanswered" not in await digest_after(timedelta(hours=23))
    overdue = await digest_after(timedelta(hours=2))
    assert "unanswered for 1 day, for api-a, portal-b: May customers" in overdue
    assert "no member activity" not in overdue
    assert "no member activity for 30 days" in await digest_after(timedelta(days=29))
