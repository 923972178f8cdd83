from datetime import timedelta

import pytest

from engine.control.activity import feed
from engine.control.activity.emit import emit
from engine.control.upkeep import improvement
from engine.control.work import follow_ups, item_controls, queue
from engine.formations.upkeep.nightly.formation import LONGEST_WAIT
from stores import times
from stores.events import Throttle
from stores.work.items import Section, State
from tests.support.engine import engine_running, run_until_idle
from tests.support.iteration import REJECTED, script_iteration
from tests.support.waiting import eventually

BOTH = {"iterate": True, "maintain": True}
WRITTEN = "maintenance_summary_written"


@pytest.fixture(autouse=True)
def scripted(world):
    script_iteration(world)


@pytest.fixture
def night(store):
    async def run(throttle=Throttle.FULL):
        root = await improvement.run_cycle(store, throttle)
        await run_until_idle(store)
        return (await feed.result_of(store, root.id, WRITTEN)).payload

    return run


async def listed(store, section):
    return [row.item for row in (await queue.overview(store, {section: None}))[section]]


def section(summary, heading):
    return summary["markdown"].partition(f"## {heading}\n\n")[2].partition("\n\n")[0].strip()


@pytest.mark.parametrize(
    ("actions", "stages", "workflows"),
    [
        (BOTH, {}, ["iterate", "maintain"]),
        (BOTH, {"triage": REJECTED}, ["iterate", "maintain"]),
        (BOTH, {"assessment": "exit 1"}, ["iterate"]),
        ({"iterate": True}, {}, ["iterate"]),
        ({"maintain": True}, {}, ["maintain"]),
        ({"push": True}, {}, []),
    ],
)
async def test_a_project_gets_the_work_it_asks_for(world, night, actions, stages, workflows):
    world.project("app", actions=actions)
    world.agent(**stages)
    await night()
    assert [it["payload"]["workflow"] for it in world.events("change_concluded")] == workflows
    assert len(world.events("project_run_completed")) == bool(workflows)


async def test_a_block_that_fails_is_named_and_the_rest_carry_on(world, night):
    world.project("app", actions={"iterate": True})
    world.project("bad|setup", actions={"iterate": True}, setup_command="echo no disk; exit 9")
    summary = await night()
    assert summary["headline"] == "2 projects: 1 improved, 1 failed"
    assert section(summary, "Did not finish").startswith(
        "- bad\\|setup: Run Preflight Gates: The setup command exited 9"
    )
    [gathered] = world.events("maintenance_cycle_completed")
    assert (gathered["payload"]["expected"], gathered["payload"]["arrived"]) == (2, 1)


async def test_a_lasting_fault_needs_the_owner_once(world, store, night, finish):
    repo = world.project("app", actions={"iterate": True})
    repo.colleague().publish({"theirs": ""})
    repo.commit({"ours": ""})
    await night()
    summary = await night()
    assert "have diverged" in section(summary, "Needs you")
    assert world.events("project_validation_completed")[0]["payload"]["sync_failure"] == "diverged"
    assert world.calls() == []
    assert len(list(world.home.audits.glob("runs/*/summary*.md"))) == 2
    [failed] = await listed(store, Section.OPEN)

    repo.git("pull", "--rebase", "origin", "main")
    assert (await finish(await follow_ups.resume(store, [failed.id]))).state is State.LANDED
    assert await listed(store, Section.OPEN) == []


async def test_unpushed_commits_and_an_unreachable_origin_are_warned_of(world, night):
    world.project("ahead", actions={"iterate": True, "push": True}).commit({"mine": ""})
    cut_off = world.project("cut-off", actions={"iterate": True})
    cut_off.git("remote", "set-url", "origin", world.root / "gone")
    summary = await night()
    assert section(summary, "Unpushed commits") == "- ahead: 2 commit(s) ahead of origin/main"
    assert section(summary, "Out of step with origin") == "- cut-off: origin could not be reached"


async def test_work_that_cannot_start_does_not_keep_the_summary_from_the_morning(
    world, store, clock, monkeypatch
):
    world.project("app", actions={"iterate": True})
    monkeypatch.setenv("FOUNDRY_MIN_FREE_DISK_GB", "1e9")
    monkeypatch.setenv("FOUNDRY_MIN_FREE_DISK_PERCENT", "101")
    clock.set("2027-03-02T02:01:00Z")
    async with engine_running(store):
        root = await improvement.run_cycle(store)
        [item] = await eventually(lambda: listed(store, Section.QUEUED), "the project's run")
        await item_controls.hold(store, [item.id])
        clock.set((times.now() + LONGEST_WAIT + timedelta(minutes=11)).isoformat())
        summary = (await eventually(lambda: feed.result_of(store, root.id, WRITTEN))).payload
        assert section(summary, "Did not finish") == "- app: still waiting: held by operator"
        assert section(summary, "Low disk").startswith("- insufficient disk:")
        assert (summary["headline"], summary["success"]) == ("1 project: 1 unfinished", False)

        root = await improvement.run_cycle(store)
        summary = (await eventually(lambda: feed.result_of(store, root.id, WRITTEN))).payload
        assert f"its last run, {item.id}, has not finished" in summary["markdown"]


async def test_a_validation_emitted_by_hand_is_routed(world, repo, store):
    await emit(store, "project_validation_completed", "app", {"status": "ok", "actions": BOTH})
    await run_until_idle(store)
    assert len(world.events("project_maintenance_completed")) == 1


def test_the_command_follows_each_project_and_prints_the_summary(world):
    world.project("app", actions={"iterate": True})
    world.project("idle")
    out = world.foundry("run").out
    assert "✓ app" in out
    assert "| idle | skipped | neither iterate nor maintain is on |" in out
    world.agent("true")
    assert (
        world.foundry("run", "--json", code=3).json["headline"] == "2 projects: 1 failed, 1 skipped"
    )
    assert world.foundry("run", "--project", "app", "--json", code=3).json["kind"] == "maintenance"
    assert "left out of runs" in world.foundry("run", "--project", "idle", code=1).err
