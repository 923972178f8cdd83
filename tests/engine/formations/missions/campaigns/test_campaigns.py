import asyncio
import json
from pathlib import Path

import pytest

from engine.control.activity import emit
from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import definitions as campaign_definitions
from engine.control.campaigns import missions
from engine.control.campaigns.controls import Extension
from engine.control.host import providers
from engine.control.work import follow_ups, item_controls
from stores.errors import FoundryError, Refused
from stores.events import Throttle
from tests.support.campaigns import (
    DONE,
    PROOF,
    advance,
    costs,
    definition,
    in_turn,
    proved,
    says,
    writes,
)
from tests.support.engine import engine_running, run_until_idle
from tests.support.waiting import eventually
from tests.support.world import COMPLETE, DEFECT, QUESTION


class Campaigning:
    def __init__(self, world, store):
        self.world, self.store = world, store
        world.agent(proved(), formation=in_turn(advance("First"), DONE))

    async def add(self, **fields):
        await campaign_definitions.add(
            self.store, campaign_definitions.definition_from(definition(**fields))
        )

    async def start(self, **fields):
        await self.add(**fields)
        await campaigns.advance(self.store, "adopt")

    async def run(self, **fields):
        await self.start(**fields)
        return await self.rest()

    async def go_on(self):
        await campaigns.advance(self.store, "adopt")
        return await self.rest()

    async def rest(self):
        await run_until_idle(self.store)
        return (await missions.mission(self.store, "adopt")).campaign

    async def cycles(self):
        return sorted(
            (await missions.mission(self.store, "adopt")).cycles, key=lambda item: item.cycle
        )

    def advances(self):
        return [event["payload"] for event in self.world.events("campaign_advance_completed")]


@pytest.fixture
def it(world, repo, store):
    return Campaigning(world, store)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"mission": " "}, "mission"),
        ({"project": "ap"}, "project: Unknown project 'ap'. Did you mean 'app'?"),
        ({"done_evidence": []}, "done_evidence"),
        ({"done_evidence": [{"kind": "gate"}]}, "done_evidence[0]: a gate needs 'command'"),
        (
            {"done_evidence": [{"kind": "gate", "command": "true; A=1 sudo /bin/ssh ops up"}]},
            "done_evidence[0].command",
        ),
        (
            {"done_evidence": [{"kind": "gate", "command": "x", "artifacts": ["../y"]}]},
            "done_evidence[0].artifacts",
        ),
        ({"budget": {"max_cycles": 0}}, "budget.max_cycles"),
        ({"budget": {"max_usd": "5"}}, "budget.max_usd"),
        ({"max_cycles": 3}, "max_cycles: a definition has no such key"),
        *(
            ({"context_paths": [path]}, "context_paths[0]")
            for path in ("/etc/hosts", "../app/README.md", "gone.md", "link")
        ),
        ({"writable_repositories": ["app", "other"]}, "writable_repositories"),
        ({"agent_provider": "codx"}, "agent_provider: Unknown provider"),
        (
            {"providers": {"review": "loose"}},
            "providers.review: A campaign needs a provider that keeps",
        ),
    ],
)
async def test_a_bad_definition_names_the_field_and_saves_nothing(
    it, world, repo, store, fields, complaint
):
    (repo.path / "link").symlink_to(world.scripts / "agent")
    world.providers(scripted={}, loose={"command": ["/bin/sh"]})
    with pytest.raises(FoundryError) as raised:
        await it.add(**fields)
    assert complaint in str(raised.value)
    assert await missions.missions(store) == []


async def test_an_optional_remote_gate_and_old_time_limits_are_accepted_and_a_name_only_once(it):
    remote = {"kind": "Gate", "command": "ssh ops.example.com true", "required": False}
    await it.add(done_evidence=[remote], budget={"stages": {"execution_secs": 60}})
    with pytest.raises(Refused, match="exists already"):
        await it.add()


async def test_learning_proof_and_unmerged_work_reach_the_next_cycle(it, world, repo):
    lesson = {
        "broken_assumptions": [{"claim": "The loader has a cache.", "evidence": "load.py:12"}]
    }
    world.agent(
        in_turn(
            proved(f"echo first > work.txt; {writes('learning.json', lesson)}"),
            proved("echo second >> work.txt"),
        ),
        in_turn(DEFECT, COMPLETE),
        formation=in_turn(advance("First"), advance("Mend it"), DONE),
    )
    campaign = await it.run(
        context_paths=["README.md"], escalation=["Ask before removing anything."]
    )

    assert (campaign.status, campaign.cycles_completed, campaign.cycles_landed) == (
        "completed",
        2,
        1,
    )
    assert (repo.show("work.txt"), repo.subjects()) == ("first\nsecond", ["Mend it", "Start"])
    first, second = await it.cycles()
    assert (first.state, first.reason) == (
        "cancelled",
        f"carried forward by campaign adopt cycle 2 ({second.id})",
    )
    assert (second.kind, second.lane, second.origin) == (
        "campaign_cycle",
        "campaign",
        "campaign adopt cycle 2",
    )
    prompt = it.advances()[1]["prompt"]
    for expected in (
        "Broken assumption: The loader has a cache. (evidence: load.py:12)",
        DEFECT["diagnosis"],
        f"starts from {first.outcome.preservation_ref}",
        "Changed files: work.txt",
        "Cycle 1: First\n  Result: defect, did not land",
        "Ask before removing anything.",
        "README.md (",
    ):
        assert expected in prompt
    assert "UNMERGED" not in it.advances()[2]["prompt"]
    done = world.completion(second.id)
    assert (done["campaign"], done["campaign_cycle"]) == ("adopt", 2)
    archive = Path(done["proof_evidence"])
    assert json.loads((archive / "original-proof.json").read_text()) == PROOF
    assert (
        archive / json.loads((archive / "proof.json").read_text())["corrected"]["log"]
    ).read_text() == "ok\n"
    assert repo.worktrees() == []


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("touch new", "proof.json is missing"),
        (
            f"touch new; {writes('proof.json', PROOF)}",
            "the corrected log, .foundry/corrected.log, does not exist",
        ),
        (
            f"touch new; {writes('proof.json', PROOF | {'kind': 'behavioral'})}",
            "needs 'source_change'",
        ),
    ],
)
async def test_a_cycle_without_a_valid_proof_is_a_defect_that_pays_no_reviewer(
    it, world, script, fault
):
    world.agent(script)
    campaign = await it.run(budget={"max_cycles": 1})
    assert fault in campaign.pending_run_result.diagnosis
    assert campaign.open_escalation.reason == "campaign cycle budget exhausted (1)"
    assert world.calls() == ["formation", "execution"]
    assert "prompt" not in it.advances()[-1]


async def test_done_on_a_red_gate_becomes_an_objective_and_the_last_cycle_is_still_judged(
    it, world, repo
):
    evidence = [
        {
            "kind": "gate",
            "command": "seq 9000 >&2; cat wanted.txt || { echo 'test_adopt failed'; exit 1; }",
        },
        {"kind": "gate", "command": "true", "artifacts": ["wanted.txt"]},
    ]
    world.agent(proved("touch wanted.txt"), formation=DONE)
    campaign = await it.run(done_evidence=evidence, budget={"max_cycles": 1})
    rewritten, final = it.advances()
    assert (rewritten["decision"], final["decision"], campaign.status) == (
        "advance",
        "done",
        "completed",
    )
    for expected in ("test_adopt failed", "missing on trunk: wanted.txt"):
        assert expected in rewritten["prompt"]
    assert "A new team can adopt the tool." in rewritten["objective"]
    assert "\n    8000\n" not in rewritten["prompt"]
    assert [gate["passed"] for gate in final["gate_results"]] == [True, True]


@pytest.mark.parametrize(
    ("formation", "fields", "reason", "calls"),
    [
        ("echo 'no idea'", {}, "gave no decision", 1),
        ({"decision": "stood_down", "reason": "x"}, {}, "decision was not valid", 1),
        ({"decision": "advance", "reason": "x"}, {}, "needs an objective", 1),
        ("echo boom >&2; exit 1", {}, "attempt 3: ", 3),
        (DONE, {"authorized_by": None}, "no authorized_by owner", 0),
        (
            DONE,
            {"budget": {"stages": {"formation_prompt_bytes": 100}}},
            "over formation_prompt_bytes",
            0,
        ),
    ],
)
async def test_a_planning_run_that_cannot_decide_escalates(
    it, world, formation, fields, reason, calls
):
    world.agent(formation=formation)
    campaign = await it.run(**fields)
    assert reason in campaign.open_escalation.reason
    assert (len(world.calls()), campaign.cycles_completed) == (calls, 0)


async def test_a_question_escalates_once_and_its_answer_reaches_everyone(it, world, repo, store):
    world.agent(
        review=in_turn(QUESTION, COMPLETE),
        formation=in_turn(advance("First"), advance("Go on"), DONE),
    )
    escalation = (await it.run()).open_escalation
    assert (escalation.question, escalation.choices) == (
        "Keep the old format?",
        ("Keep it", "Drop it"),
    )
    [asked] = await it.cycles()
    assert asked.state == "needs_decision"
    with pytest.raises(Refused, match="campaign show adopt"):
        await follow_ups.decide(store, [asked.id], "1")

    await campaigns.decide(store, "adopt", "2")

    assert (await it.go_on()).status == "completed"
    answer = 'Asked "Keep the old format?", the owner answered: Drop it'
    second = (await it.cycles())[1]
    assert all(
        answer in text
        for text in (
            it.advances()[2]["prompt"],
            world.prompt(second.id),
            world.prompt(second.id, "review"),
        )
    )
    assert f"{asked.id}.txt" in repo.files()


@pytest.mark.parametrize("control", ["pause", "cancel", "complete", "decide"])
async def test_a_control_issued_during_planning_wins(it, world, store, control):
    barrier = world.barrier()
    world.agent(formation=in_turn(f"{barrier}; {says(advance('Stale'))}", DONE))
    async with engine_running(store):
        await it.start()
        await eventually(barrier.is_reached)
        await getattr(campaigns, control)(
            store, "adopt", *([] if control == "pause" else ["Keep v1"])
        )
        barrier.open()
    campaign = await it.rest()
    [advanced] = it.advances()
    assert (campaign.cycles_completed, await it.cycles()) == (0, [])
    if control == "decide":
        assert (advanced["decision"], "- Keep v1" in advanced["prompt"]) == ("done", True)
    else:
        assert campaign.status.startswith(control)
        assert (advanced["decision"], advanced["campaign_status"]) == (
            "stood_down",
            campaign.status,
        )
        assert ("prompt" in advanced, world.calls()) == (True, ["formation"])
    assert world.query("SELECT state FROM items WHERE project = 'app'") == ["landed"]


async def test_a_campaign_that_keeps_changing_applies_nothing(it, world, store):
    barriers = [world.barrier(f"barrier{number}") for number in range(3)]
    world.agent(
        formation=in_turn(*(f"{barrier}; {says(advance('Stale'))}" for barrier in barriers))
    )
    async with engine_running(store):
        await it.start()
        for number, barrier in enumerate(barriers):
            await eventually(barrier.is_reached)
            await campaigns.decide(store, "adopt", f"Rule {number}")
            barrier.open()
    campaign = await it.rest()
    assert (len(campaign.owner_decisions), campaign.cycles_completed) == (3, 0)
    assert world.query("SELECT state FROM items") == ["failed"]


async def test_two_advances_at_once_dispatch_one(it, world):
    await it.add()
    racers = [world.spawn("campaign", "advance", "adopt", "--offline") for _ in range(2)]
    assert await asyncio.gather(*(asyncio.to_thread(racer.wait) for racer in racers)) == [0, 0]
    assert sum("Nothing dispatched" in racer.log.read_text() for racer in racers) == 1
    assert len(world.query("SELECT id FROM items")) == 1


@pytest.mark.parametrize("how", ["gracefully", "now", "discarding"])
async def test_cancelling_with_a_cycle_under_way(it, world, repo, store, how):
    barrier = world.barrier()
    world.agent(proved(f"touch work; {barrier}"), DEFECT)
    async with engine_running(store):
        await it.start()
        await eventually(barrier.is_reached)
        await campaigns.cancel(
            store,
            "adopt",
            "Wrong approach.",
            now=how != "gracefully",
            discard_work=how == "discarding",
        )
    if how == "gracefully":
        barrier.open()
    campaign = await it.rest()
    [cycle] = await it.cycles()
    assert (campaign.status, cycle.state, repo.worktrees()) == ("cancelled", "cancelled", [])
    assert cycle.reason == "campaign adopt cancelled: " * (how == "gracefully") + "Wrong approach."
    assert len(repo.branches()) == (1 if how == "discarding" else 2)
    assert (cycle.outcome.preservation_ref is None) is (how == "discarding")
    [cancelled] = world.events("campaign_cancelled")
    assert cancelled["payload"].get("aborted_event_id") == (
        None if how == "gracefully" else cycle.root_event_id
    )
    assert world.calls().count("formation") == 1


async def test_stopping_a_cycle_pauses_its_campaign_and_the_work_is_carried(it, world, repo, store):
    barrier = world.barrier()
    world.agent(
        in_turn(f"touch half; {barrier}", proved()),
        formation=in_turn(advance("First"), advance("Rest"), DONE),
    )
    async with engine_running(store):
        await it.start()
        await eventually(barrier.is_reached)
        await item_controls.stop(store, [(await it.cycles())[0].id])
    assert (await it.rest()).status_reason == "cycle 1 was stopped"
    await campaigns.resume(store, "adopt")
    assert (await it.go_on()).status == "completed"
    assert "half" in repo.files()


@pytest.mark.parametrize("meanwhile", ["trunk conflicts", "the owner closes it"])
async def test_unmerged_work_that_cannot_or_need_not_be_carried(it, world, repo, store, meanwhile):
    world.agent(
        proved("echo mine > work.txt"),
        in_turn(DEFECT, COMPLETE),
        formation=in_turn(
            advance("First"),
            advance("Again"),
            *[advance("Afresh")] * (meanwhile[0:2] == "tr"),
            DONE,
        ),
    )
    await it.run(budget={"max_cycles": 1})
    repo.commit({"work.txt": "theirs"})
    if meanwhile == "the owner closes it":
        await item_controls.close(store, [(await it.cycles())[0].id], "Did it by hand")
    await campaigns.resume(store, "adopt", Extension(cycles=1))
    campaign = await it.go_on()
    if meanwhile == "trunk conflicts":
        assert "refused before any agent session ran" in campaign.open_escalation.reason
        await campaigns.resume(store, "adopt", Extension(cycles=1))
        campaign = await it.go_on()
        assert "continuation_conflict" in it.advances()[-2]["prompt"]
    else:
        assert "was settled outside the campaign" in it.advances()[-2]["prompt"]
    assert (campaign.status, repo.show("work.txt")) == ("completed", "mine")
    assert world.calls().count("execution") == 2


async def test_providers_by_stage_and_the_projects_by_default(it, world, store):
    command = {"command": ["/bin/sh", str(world.scripts / "agent")], "confined": True}
    world.providers(scripted={}, judge=command)
    await it.run(providers={"review": "judge"})
    used = [
        (e["payload"]["stage"], e["payload"]["provider"])
        for e in world.events("agent_session_started")
    ]
    assert used == [
        ("formation", "scripted"),
        ("execution", "scripted"),
        ("review", "judge"),
        ("formation", "scripted"),
    ]


@pytest.mark.parametrize("stage", ["formation", "execution"])
@pytest.mark.parametrize("by", ["campaign resume", "pacing resume"])
async def test_a_login_fault_pauses_the_campaign_and_uses_no_cycle(it, world, store, stage, by):
    working = {"formation": [advance("First"), DONE], "execution": [proved()]}[stage]
    world.agent(**{stage: in_turn("exit 75", *working)})
    campaign = await it.run(budget={"max_cycles": 1})
    assert (
        campaign.status,
        campaign.status_reason.startswith("provider scripted unavailable"),
    ) == ("paused", True)
    assert len(world.events("campaign_paused")) == 1
    if by == "pacing resume":
        await providers.restore(store, "scripted")
    else:
        await campaigns.resume(store, "adopt")
        await campaigns.advance(store, "adopt")
    campaign = await it.rest()
    assert (campaign.status, campaign.cycles_completed, campaign.cycles_landed) == (
        "completed",
        1,
        1,
    )


async def test_the_campaigns_cap_holds_a_cycle_and_asks_for_more(it, world, store):
    world.agent(proved(f"{costs(3)}; touch work"))
    campaign = await it.run(budget={"max_usd": 2})
    [cycle] = await it.cycles()
    assert (
        campaign.open_escalation.reason
        == cycle.reason
        == "campaign spend cap reached: $3.00 of $2.00"
    )
    await campaigns.resume(store, "adopt", Extension(usd=1))
    assert (await it.rest()).status == "completed"
    assert world.calls() == ["formation", "execution", "review", "formation"]


async def test_work_that_only_the_owner_can_land_stops_the_campaign(it, world, repo, store):
    world.register("app", landing="ask")
    assert "foundry queue land" in (await it.run()).open_escalation.reason
    await follow_ups.land(store, [(await it.cycles())[0].id])
    await campaigns.resume(store, "adopt")
    assert (await it.go_on()).status == "completed"


async def test_reverting_a_cycle_pauses_its_campaign(it, world, store):
    world.agent(formation=in_turn(advance("First"), {"decision": "escalate", "reason": "Which?"}))
    await it.run()
    await campaigns.resume(store, "adopt")
    await follow_ups.revert(store, [(await it.cycles())[0].id], "It broke the export.")
    assert (await it.rest()).status_reason == "cycle 1 was reverted"


async def test_a_dry_run_simulates_one_cycle_and_changes_nothing(it, world, repo, store):
    await it.add()
    before = await it.rest()
    await emit.emit(
        store, "campaign_advance_requested", "app", {"campaign": "adopt"}, Throttle.DRY_RUN
    )
    assert await it.rest() == before
    assert (len(world.events("task_run_completed")), len(it.advances())) == (1, 1)
    assert (world.calls(), repo.branches(), repo.subjects()) == ([], ["main"], ["Start"])


async def test_a_red_trunk_costs_one_cycle_and_the_owner_can_have_the_next_mend_it(it, world, repo):
    repo.commit({"broken": ""})
    world.register("app", repairs=1)
    world.agent(
        in_turn(proved("touch first"), proved("touch second"), proved("rm broken")),
        formation=in_turn(advance("First"), advance("Second"), DONE),
    )
    campaign = await it.run()
    assert "trunk_red: check fails on main too" in campaign.open_escalation.reason
    assert world.calls() == ["formation", "execution"]

    await campaigns.resume(it.store, "adopt")
    assert (await it.go_on()).status == "completed"
    assert {"first", "second"} <= set(repo.files())
