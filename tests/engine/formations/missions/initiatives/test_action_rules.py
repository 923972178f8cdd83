"""The guards alone, against many thousands of answers, with members that do anything at all."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest
from pydantic import ValidationError

from engine.formations.missions.campaigns import transitions as campaign_transitions
from engine.formations.missions.initiative_state import transitions
from engine.formations.missions.initiative_state.eligibility import eligibility
from engine.formations.missions.initiative_state.snapshots import Snapshot
from engine.formations.missions.initiatives.action_rules import ActionContext, plan
from engine.formations.missions.initiatives.actions import Answer
from stores import times
from stores.errors import FoundryError, Refused
from stores.missions.campaigns import Campaign
from stores.missions.findings import Origin
from stores.missions.initiatives import Initiative, MemberHold, Milestone, TaskDispatch
from stores.work.items import Kind, WorkItem
from stores.work.source import Source
from tests.support.any_action import HELD, any_action
from tests.support.campaigns import definition
from tests.support.initiatives import NAME, STATEMENT, initiative

OWNERS = MemberHold(member=HELD, reason="Mine", owner=True)
NOW = ActionContext(Origin(kind="steering", id="wi_1"), times.now())


def snapshot_of(*members, **fields):
    record = Initiative.model_validate(initiative(*members, **fields))
    names = (it.name for it in record.members if it.kind == "campaign")
    written = (definition(name=it, project=it.partition("-")[0], initiative=NAME) for it in names)
    return Snapshot(record, {it["name"]: Campaign.model_validate(it) for it in written})


def item(id_, kind, campaign=None, cycle=None):
    source = Source(kind="initiative", ref=NAME, cycle=cycle)
    return WorkItem.model_construct(
        id=id_, kind=kind, campaign=campaign, source=source, state="queued"
    )


def after(snapshot, planned, id_):
    campaigns, work = dict(snapshot.campaigns), list(snapshot.work)
    snapshot = replace(snapshot, initiative=planned.initiative)
    if new := planned.new_campaign:
        campaigns[new.name] = new
    if planned.advances:
        work.append(item(id_, Kind.WORKFLOW, planned.advances))
    if task := planned.task:
        work.append(item(id_, Kind.TASK))
        sent = TaskDispatch(member=task.member, work_item=id_, project=task.project)
        snapshot = snapshot.but(task_dispatches=(*snapshot.initiative.task_dispatches, sent))
    findings = {it.id: it for it in (*snapshot.findings, *planned.findings)}
    return replace(snapshot, campaigns=campaigns, work=work, findings=[*findings.values()])


def settle_one(snapshot, chance):
    """Nothing here checks the budget, so only the guards can have kept it."""
    ended, *work = chance.sample(snapshot.work, len(snapshot.work))
    campaigns = dict(snapshot.campaigns)
    if (campaign := campaigns.get(ended.campaign)) and ended.cycle:
        campaigns[campaign.name] = campaign.but(cycles_landed=chance.randrange(2))
    elif campaign:
        cycle = campaign_transitions.dispatch(campaign, "Go", None)
        asks = campaign_transitions.escalate(campaign, f"q{chance.randrange(4)}", times.now())
        done = campaign_transitions.finish(campaign, "Done")
        campaigns[campaign.name] = chosen = chance.choice([cycle, cycle, cycle, asks, done])
        if chosen is cycle:
            work.append(item(ended.id, Kind.CAMPAIGN_CYCLE, campaign.name, cycle=1))
    return replace(snapshot, campaigns=campaigns, work=work)


def test_no_answer_passes_a_limit_or_lifts_the_owners_hold():
    allowed, at_the_limit = Counter(), Counter()
    for seed in range(200):
        chance = random.Random(seed)
        budget = {"max_cycles": chance.randint(1, 6)}
        budget |= {
            key: chance.randint(1, 3) for key in ("max_active_members", "max_open_questions")
        }
        idea = {"kind": "candidate", "name": "idea", "after": ["api-a"]}
        held = HELD if seed % 2 else {"kind": "candidate", "name": HELD}
        snapshot = snapshot_of("api-a", "portal-b", held, idea, budget=budget).but(holds=(OWNERS,))
        for turn in range(40):
            members = [{"name": it.name} for it in snapshot.initiative.members]
            packet = {"members": members, "eligibility": eligibility(snapshot).to_json()}
            with suppress(FoundryError, ValidationError):
                action = Answer.model_validate({"action": any_action(chance, packet)}).action
                planned = plan(snapshot, action, replace(NOW, campaign_names=snapshot.campaigns))
                assert HELD not in (planned.advances, planned.task and planned.task.member)
                snapshot = after(snapshot, planned, f"wi_{turn}")
                allowed[action.decision] += 1
            if snapshot.work and chance.random() < 0.3:
                snapshot = settle_one(snapshot, chance)
            snapshot = replace(snapshot, initiative=transitions.settled(snapshot))
            record = Initiative.model_validate_json(snapshot.initiative.to_text())
            cycles = sum(it.cycles_completed for it in snapshot.campaigns.values())
            used = {
                "max_cycles": cycles + len(record.task_dispatches),
                "max_active_members": len(snapshot.work),
                "max_open_questions": len(record.open_questions),
            }
            assert all(used[limit] <= most for limit, most in budget.items()), seed
            assert OWNERS in record.holds
            at_the_limit.update(limit for limit, most in budget.items() if used[limit] == most)
    assert len(allowed) == 9
    assert all(at_the_limit[limit] > 500 for limit in budget)


def planned(snapshot, **action):
    return plan(snapshot, Answer.model_validate({"action": action}).action, NOW)


def test_each_member_is_told_why_it_waits():
    later = {"name": "portal-c", "after": ["api-a"]}
    snapshot = snapshot_of("api-a", "api-asked", "portal-b", later, HELD).but(holds=(OWNERS,))
    asked = planned(snapshot, decision="ask", question="Port?", members=["api-asked"]).initiative
    options = eligibility(replace(snapshot, initiative=asked, busy=["portal"]))
    assert (options.eligible, options.task_obstacle) == (("api-a",), None)
    assert options.blocked == {
        "api-asked": f"open question {asked.open_questions[0].id}",
        "portal-b": "repository busy: portal",
        "portal-c": "waits for api-a to land",
        HELD: "owner hold: Mine",
    }


def test_steering_cannot_hold_a_member_until_that_member_lands():
    snapshot, hold = snapshot_of("api-a", "portal-b"), {"decision": "hold", "reason": "Later"}
    assert planned(snapshot, **hold, member="api-a", until=["portal-b:landed"]).initiative.holds
    with pytest.raises(Refused, match="a milestone of its own"):
        planned(snapshot, **hold, member="api-a", until=["api-a:landed"])


def test_a_landing_does_not_stand_for_a_milestone_of_the_owners():
    hold = OWNERS.but(until=("api-a:agreed",))
    snapshot = snapshot_of("api-a", HELD).but(holds=(hold,))
    landed = snapshot.campaigns["api-a"].but(cycles_landed=1)
    snapshot = replace(snapshot, campaigns=snapshot.campaigns | {"api-a": landed})
    assert snapshot.holds_on(HELD) == [hold]
    assert snapshot.but(milestones=(Milestone(member="api-a", name="agreed"),)).holds_on(HELD) == []


@pytest.mark.parametrize("flaw", [{"affirmed": False}, {"evidence": [" "]}, {"statement": "Other"}])
def test_done_needs_every_statement_affirmed_with_evidence(flaw):
    review = {"statement": STATEMENT.upper(), "affirmed": True, "evidence": ["README.md"]}
    assert planned(snapshot_of(), decision="done", reviews=[review]).initiative.completion_proposal
    with pytest.raises(Refused, match="not affirmed"):
        planned(snapshot_of(), decision="done", reviews=[review | flaw])
    unfinished = {"kind": "task", "name": "more", "intent_state": "approved"}
    with pytest.raises(Refused, match="intent is unfinished: more"):
        planned(snapshot_of(unfinished), decision="done", reviews=[review])
