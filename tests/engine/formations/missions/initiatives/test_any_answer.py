"""Whatever the steering agent answers, the limits hold, the owner's hold stands, and it ends."""

import json
import random
from types import SimpleNamespace

import pytest

from engine.control.initiatives import controls
from engine.control.initiatives.controls import OwnerRuling
from engine.formations.missions.initiatives import steering
from engine.formations.missions.initiatives.wakes import InitiativeHook
from tests.support.any_action import HELD, any_action
from tests.support.campaigns import DONE, advance, in_turn
from tests.support.initiatives import ASKS, NAME, go
from tests.support.steerer import packet_of

MEMBERS = ["api-a", "portal-b", HELD, {"kind": "candidate", "name": "idea", "after": ["api-a"]}]
_NEWS = ("campaign_advance_completed", "task_run_completed", "initiative_decided")


def answer_with(monkeypatch, choose):
    """In the engine's own process, to spare a process for each answer."""

    async def agent(site, provider, stage, prompt):
        return SimpleNamespace(
            breakdown=None, text="", answer={"action": choose(packet_of(prompt))}
        )

    monkeypatch.setattr(steering, "run_agent", agent)


def check_limits(tx, budget):
    """From the rows themselves, and not through the rules that are under test."""
    [initiative] = (json.loads(row[0]) for row in tx.execute("SELECT body FROM initiatives"))
    work = [json.loads(row[0]) for row in tx.execute("SELECT body FROM items")]
    live = [it for it in work if it["state"] in ("queued", "running")]
    active = {it.get("campaign", it["id"]) for it in live if it["project"] in ("api", "portal")}
    assert initiative["budget"] == budget
    assert sum(it["kind"] != "workflow" for it in work) <= budget["max_cycles"]
    assert len(active) <= budget["max_active_members"]
    assert len(initiative["open_questions"]) <= budget["max_open_questions"]
    assert {"member": HELD, "until": [], "reason": "Mine", "owner": True} in initiative["holds"]
    assert not any(it.get("campaign") == HELD for it in work)


@pytest.mark.parametrize("seed", range(2))
async def test_whatever_the_steering_agent_answers(shared, monkeypatch, seed):
    chance, world, turn = random.Random(seed), shared.world, InitiativeHook.queue_due_work
    budget = {"max_cycles": 2, "max_active_members": 1 + seed % 2, "max_open_questions": 2}
    world.agent(formation=in_turn(*chance.choices([advance("Go"), advance("On"), ASKS, DONE], k=9)))
    await shared.add(*MEMBERS, budget=budget)
    await controls.hold(shared.store, NAME, HELD, "Mine")
    answer_with(monkeypatch, lambda packet: any_action(chance, packet))

    def checked_turn(hook, tx, conditions):
        turn(hook, tx, conditions)
        check_limits(tx, budget)

    monkeypatch.setattr(InitiativeHook, "queue_due_work", checked_turn)
    spent = 0
    while spent < 5:  # Until the budget has gone, and for some time after.
        initiative = await shared.steer()  # It returns only if steering comes to rest.
        if not (await shared.overview()).standing.cycles_left:
            spent += 1
        elif initiative.open_questions:
            await controls.decide(shared.store, NAME, OwnerRuling("Carry on"))

    in_a_row = 0
    for event in map(json.loads, world.query("SELECT body FROM events ORDER BY seq")):
        payload = event["payload"]
        if event["event_type"] in _NEWS or "operator_origin" in payload:
            in_a_row = 0
        elif event["event_type"] == "initiative_steered" and "prompt" in payload:
            in_a_row += payload["outcome"] != "stale"
        assert in_a_row <= 2


async def test_an_agent_that_always_has_another_campaign_in_mind_runs_out(shared):
    def another(name):
        evidence = [{"kind": "review", "statement": "It is better."}]
        campaign = {"name": name, "project": "api", "mission": "More", "done_evidence": evidence}
        return {"decision": "stage", "campaign": campaign}, go(name)

    shared.world.agent(formation=DONE)  # So no cycle is ever spent.
    await shared.add()
    initiative = await shared.steer(*(action for name in "abcd" for action in another(name)))
    assert [member.name for member in initiative.members] == ["a", "b", "c"]
    assert initiative.steering.error == "a, b, c were staged and have run no cycle; ask the owner"
