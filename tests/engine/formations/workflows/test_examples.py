"""The workflows that come with Foundry."""

import pytest

from engine.control.work import follow_ups
from stores.errors import FoundryError
from stores.work.items import State
from tests.support.campaigns import in_turn
from tests.support.repo import GATE

APPROVED = {"approved": True, "problems": []}


async def test_fix_until_green(world, repo, run):
    world.agent(in_turn("touch draft", "mv draft fixed"))
    item = await run("fix-until-green", goal="Fix the parser", check="ls fixed")
    assert (item.state, world.calls()) == (State.LANDED, ["execution", "execution", "review"])
    assert "No such file" in world.prompt(item.id)
    assert (item.objective, repo.subjects()[0]) == ("Fix the parser", "Fix the parser")
    assert "fixed" in repo.files()


async def test_fix_until_green_uses_the_projects_gates(world, repo, run):
    world.agent(in_turn("touch broken", "mv broken fixed"))
    item = await run("fix-until-green", goal="Fix the parser")
    assert (item.state, world.calls()) == (State.LANDED, ["execution", "execution", "review"])
    assert f"(`{GATE['command']}`) exited 1" in world.prompt(item.id)


async def test_fix_until_green_stops_when_its_agent_changes_nothing(world, repo, run):
    world.agent("touch draft")
    item = await run("fix-until-green", goal="Fix the parser", check="false")
    assert item.reason == "implement: changed nothing; that leads to fail"
    assert world.calls() == ["execution"] * 2


async def test_an_abandoned_plan_needs_nobody(store, world, run, finish):
    world.agent(answer="echo A grand plan")
    asked = await run("plan-and-approve", goal="Add a file")
    item = await finish(await follow_ups.decide(store, [asked.id], "abandon: too big"))
    assert (item.state, item.reason) == (State.CANCELLED, "approve: abandon: too big")
    assert world.query("SELECT id FROM items WHERE section = 'open'") == []


async def test_two_provider_review(world, repo, run):
    fussy = """test -e second && echo "$0" || echo '{"approved": false, "problems": ["No test"]}'"""
    approves = '{"approved": true, "problems": []}'
    world.providers(scripted={}, fussy={"command": ["/bin/sh", "-c", fussy, approves]})
    world.agent(in_turn("touch first", "touch second"), judge=APPROVED)
    item = await run("two-provider-review", goal="Add it", first="scripted", second="fussy")
    assert item.state is State.LANDED, item.reason
    assert "- No test" in world.prompt(item.id)
    assert world.calls() == ["execution", "judge", "execution", "judge", "review"]
    assert {"first", "second"} <= repo.files()


async def test_a_reviewer_that_cannot_run_is_refused_before_anything_is_spent(world, run):
    with pytest.raises(FoundryError, match="Unknown provider 'nobody'"):
        await run("two-provider-review", goal="Add it", first="scripted", second="nobody")
    assert world.calls() == []


async def test_plan_and_approve(store, world, repo, run, finish):
    world.agent(answer=in_turn("echo A grand plan", "echo A modest plan"))
    asked = await run("plan-and-approve", goal="Add a file")
    again = await finish(await follow_ups.decide(store, [asked.id], "revise: less"))
    assert all(said in world.prompt(again.id, "answer") for said in ("grand plan", "revise: less"))
    assert world.query("SELECT id FROM items WHERE section = 'open'") == [again.id]
    landed = await finish(await follow_ups.decide(store, [again.id], "1"))
    assert "A modest plan" in world.prompt(landed.id)
    assert f"{landed.id}.txt" in repo.files()
