"""The guards hold whatever asked for the change, and the control centre says why."""

import pytest

from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import definitions, missions
from engine.control.upkeep import improvement
from engine.control.work import buckets
from engine.control.work.buckets import Bucket
from tests.foundry_tui.support_seat import seated
from tests.support.buckets import script_units, write_units
from tests.support.campaigns import advance, definition, proved
from tests.support.engine import run_until_idle
from tests.support.iteration import script_iteration
from tests.support.secrets import GITHUB
from tests.support.workflows import declare, tool

FAULTS = {
    "a GitHub token in notes:1": f"echo {GITHUB} > notes",
    "user.name in .git/config was set to Other": "touch notes; git config user.name Other",
}


async def in_an_iteration(world, store, script):
    script_iteration(world)
    world.agent(script)
    item = await improvement.iterate(store, "app")
    await run_until_idle(store)
    return world.item(item.id)["reason"]


async def in_a_campaign(world, store, script):
    world.agent(proved(script), formation=advance("First"))
    await definitions.add(store, definitions.definition_from(definition()))
    await campaigns.advance(store, "adopt")
    await run_until_idle(store)
    return (await missions.mission(store, "adopt")).campaign.open_escalation.reason


async def in_a_bucket(world, store, script):
    script_units(world, {1: script})
    units = write_units(world.root / "units", 1)
    begun = await buckets.start(store, Bucket.at(store, "app", units))
    await run_until_idle(store)
    [unit] = (await buckets.reread(store, begun)).units
    assert unit.status == "blocked"
    return unit.reason


async def in_a_workflows_tool(world, store, script):
    declare(world.home, {"make": tool(script)}, worktree=True)
    item = world.foundry("--offline", "workflow", "run", "flow", "--project=app", "--json").json
    await run_until_idle(store)
    return world.item(item["id"])["reason"]


@pytest.mark.parametrize("said", FAULTS, ids=["secret", "setting"])
@pytest.mark.parametrize("run", [in_an_iteration, in_a_campaign, in_a_bucket, in_a_workflows_tool])
async def test_it_waits_and_is_pushed_nowhere(world, store, run, said):
    repo = world.project("app", push=True)
    before = repo.tip(), repo.origin.git("for-each-ref")
    assert said in await run(world, store, FAULTS[said])
    assert (repo.tip(), repo.origin.git("for-each-ref")) == before
    assert len([name for name in repo.branches() if "notes" in repo.files(name)]) == 1


async def test_a_campaign_asks_before_it_spends_in_an_altered_repository(world, store, repo, task):
    world.agent("touch notes; git config user.name Other")
    await task()
    assert "foundry registry trust app" in await in_a_campaign(world, store, "true")
    assert world.calls() == ["execution"]


async def test_the_control_centre_says_why_without_the_value(world, store, repo, task):
    world.agent(f"echo {GITHUB} > notes")
    await task()
    async with seated(store, size=(200, 36)) as seat:
        await seat.sees("Needs you 1", "a GitHub token in notes:1")
        assert GITHUB not in seat.text()
