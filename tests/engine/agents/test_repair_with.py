"""The last repair goes to a stronger tier or provider, where that is allowed."""

import json

import pytest

from tests.support.campaigns import definition, proved

# Only the third attempt passes the gate.
WORK = 'echo "$FOUNDRY_ATTEMPT $FOUNDRY_MODEL" >> tries; touch broken'
WORK += '; [ "$FOUNDRY_ATTEMPT" != 3 ] || rm broken'
MODELS = {"models": {"balanced": "usual", "deep": "best"}}


@pytest.fixture
def strong(world, repo):
    world.register("app", repairs=2)
    world.agent(WORK)
    return {"command": ["/bin/sh", str(world.scripts / "agent")], "models": {"balanced": "other"}}


def who_ran(item):
    keys = ("stage", "provider", "repair_with", "fallback_for")
    return [" ".join(each[key] for key in keys if key in each) for each in item["agent_sessions"]]


def test_a_tier_takes_only_the_last_repair(world, repo, strong):
    world.providers(scripted=MODELS | {"repair_with": " Deep "})
    item = world.task()
    assert repo.show("tries").splitlines() == ["1 usual", "2 usual", "3 best"]
    shown = world.foundry("queue", "show", item["id"]).out
    assert shown.count("last repair") == 1
    assert "execution by scripted (last repair, on best)" in shown


def test_another_provider_takes_it_with_the_whole_prompt_and_does_not_review(world, repo, strong):
    world.providers(scripted=MODELS | {"repair_with": "strong"}, strong=strong)
    item = world.task(objective="Count the tries")
    assert repo.show("tries").splitlines() == ["1 usual", "2 usual", "3 other"]
    assert who_ran(item)[2:] == ["execution strong strong", "review scripted"]
    assert "Count the tries" in world.prompt(item["id"])


@pytest.mark.parametrize("command", [["not-installed"], ["/bin/sh", "-c", "exit 75"]])
def test_the_usual_provider_keeps_it_when_the_stronger_cannot_run(world, repo, strong, command):
    world.providers(scripted=MODELS | {"repair_with": "strong"}, strong={"command": command})
    item = world.task()
    assert repo.show("tries").splitlines()[-1] == "3 usual"
    assert who_ran(item)[-2:] == ["execution scripted", "review scripted"]


def test_a_campaign_is_not_repaired_by_a_provider_that_is_not_confined(world, repo, strong):
    world.providers(scripted=MODELS | {"repair_with": "strong"}, strong=strong)
    advance = {"decision": "advance", "objective": "Count the tries", "reason": "Needed."}
    world.agent(proved(WORK), formation=advance)
    file = world.root / "campaign.json"
    file.write_text(json.dumps(definition(budget={"max_cycles": 1})))
    world.foundry("campaign", "add", file)
    world.foundry("campaign", "advance", "adopt", code=None)
    world.quiet()
    assert repo.show("tries").splitlines() == ["1 usual", "2 usual", "3 usual"]


def test_doctor_shows_who_gets_the_last_repair_and_checks_it(world, repo):
    def doctor(repair_with, **others):
        world.providers(scripted=MODELS | {"repair_with": repair_with}, **others)
        return " ".join(world.foundry("doctor", code=None).out.split())

    assert "the last one goes to deep, which is best" in doctor("deep")
    assert "the last one goes to fast, which has no model" in doctor("fast")
    said = doctor("strong", strong={"command": ["not-installed"]})
    assert "the last one goes to strong, except in a campaign" in said
    assert "not-installed was not found" in said
    assert "Unknown tier or provider 'depe'. Did you mean 'deep'?" in doctor("depe")
    assert "must be one of: deep, balanced, fast, claude, codex, opencode." in doctor("scripted")
