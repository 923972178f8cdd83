"""Gates across the trunks, and the proposal that rests on them."""

import pytest

from engine.control.initiatives import controls
from engine.control.initiatives.controls import OwnerRuling
from engine.control.work.tasks import NewTask, submit_task
from engine.formations.missions.initiative_state.membership import briefing
from stores.errors import Refused
from tests.support.campaigns import proved
from tests.support.engine import engine_running
from tests.support.initiatives import NAME, STATEMENT, WAIT, gate
from tests.support.waiting import eventually

REVIEW = {"statement": STATEMENT, "affirmed": True, "evidence": ["README.md"]}
DONE = {"decision": "done", "reviews": [REVIEW]}


async def test_a_gate_sees_fresh_copies_of_the_fetched_trunks_and_can_harm_none(shared):
    world, api = shared.world, shared.api
    api.colleague().publish({"pushed": ""})
    api.write({"uncommitted": "", ".env": "PORT=1"})
    world.register("api", copy=[".env"], setup_command="touch built")
    sees = "ls api/pushed api/.env api/built portal/README.md && test ! -e api/uncommitted"
    harms = "rm -r portal/*; ! git -C api push origin HEAD:refs/heads/escaped"
    await shared.add(gates=[gate(harms), gate(sees)])
    initiative = await shared.steer(WAIT)
    assert [result.passed for result in initiative.integration_results] == [True, True]
    assert initiative.integration_results[0].commits["api"] == api.origin.tip() != api.tip()
    assert (api.branches(), shared.portal.status()) == (["main"], "")
    assert not list(world.home.steps.glob("*"))


async def test_a_shallow_checkout_that_is_behind_can_be_copied(shared):
    api, shallow = shared.api, shared.world.root / "shallow"
    api.publish({"second": ""})
    api.git("clone", "--depth=1", api.origin.path.as_uri(), shallow)
    shared.world.register("api", path=str(shallow))
    api.publish({"third": ""})
    await shared.add(gates=[gate("test -e api/third")])
    assert (await shared.steer(WAIT)).integration_results[0].passed


async def test_what_cannot_be_checked_cannot_pass(shared):
    ran = shared.world.root / "ran"
    await shared.add(gates=[gate(f"touch {ran}", artifacts=["api/check.py"])])
    [result] = (await shared.steer(DONE)).integration_results
    assert (result.passed, result.output) == (False, "missing artifact: api/check.py")
    assert "has not passed on the current trunks" in shared.steered()[0]["error"]
    await shared.steer(WAIT)
    assert [finding.kind for finding in await shared.findings()] == ["regression"]

    shared.api.publish({"check.py": ""})
    shared.portal.origin.path.rename(shared.world.root / "away")
    initiative = await shared.steer(DONE)
    assert "Cannot fetch the trunk of portal" in initiative.integration_results[0].output
    assert (initiative.completion_proposal, ran.exists()) == (None, False)


async def test_members_are_not_told_of_a_failure_that_is_over(shared):
    async def told():
        await shared.steer(WAIT)
        return briefing((await shared.overview()).standing, "api-a").findings

    await shared.add("api-a", gates=[gate("test -e api/mended")])
    assert "regression: `test -e api/mended` fails" in await told()
    shared.api.commit({"mended": ""})
    assert (await told(), len(await shared.findings())) == ("", 1)


async def test_an_assessment_beside_other_work_is_repeated_once_that_ends(shared):
    barrier = shared.world.barrier()
    shared.world.agent(proved(f"{barrier}; touch new"))
    await shared.add(gates=[gate("test -e api/new"), gate("false", required=False)])
    async with engine_running(shared.store):
        await submit_task(shared.store, NewTask("api", "Something else"))
        await eventually(barrier.is_reached)
        await controls.advance(shared.store, NAME)
        await eventually(shared.steered)
        assert (await shared.overview()).initiative.integration_results == ()
        barrier.open()
    assert (await shared.rest()).completion_proposal.commits["api"] == shared.api.tip()
    assert shared.outcomes() == [("wait", "waited"), ("done", "applied")]


async def test_a_proposal_lapses_when_a_trunk_or_the_policy_changes(shared):
    await shared.add(gates=[gate("true")])
    await shared.steer(DONE)
    shared.portal.colleague().publish({"late": ""})
    item = await shared.complete()
    assert item["state"] == "cancelled"
    assert f"lapsed: portal is at {shared.portal.origin.tip()[:12]}" in item["reason"]
    assert shared.outcomes() == [("done", "applied"), ("wait", "waited")]

    seen = (await shared.steer(DONE)).completion_proposal
    await controls.decide(shared.store, NAME, OwnerRuling("Also in French"))
    with pytest.raises(Refused, match="no proposal"):
        await controls.complete(shared.store, NAME, "Fine")
    await shared.steer(DONE)
    with pytest.raises(Refused, match="as you saw it"):
        await controls.complete(shared.store, NAME, "Fine", seen.steer_id)
