"""Triage after a real cycle."""

from datetime import timedelta

import pytest

from engine.control.activity import emit
from stores import times
from stores.events import Throttle
from tests.support.engine import run_until_idle
from tests.support.iteration import REJECTED, script_iteration

ITERATES = {"iterate": True}


def gate(command):
    return [{"name": "check", "command": command, "required": True}]


@pytest.fixture
def night(world, store):
    script_iteration(world)

    async def run(throttle=Throttle.FULL):
        await emit.emit(store, "maintenance_cycle_started", "system", {}, throttle)
        await run_until_idle(store)
        return world.events("maintenance_triage_digest_written")[-1]["payload"]

    return run


def classes(triage):
    return {(it["project"], it["class"]) for it in triage["verdicts"]}


async def test_it_sorts_what_was_still_failing_at_the_end(world, home, night):
    for name in ("a", "b", "c"):
        full = f"echo 'write /{name}/out/x: No space left on device' >&2; exit 1"
        world.project(name, gates=gate(full), actions=ITERATES)
    untidy = "echo 'Would reformat: <b>.py'; exit 1"
    world.project("untidy", gates=gate(untidy), actions=ITERATES)
    for name in ("recovers", "idle", "rejected"):
        world.project(name, actions=ITERATES)
    world.agent(
        "if [ -e broken ]; then mv broken mended; else touch broken; fi", project="recovers"
    )
    world.agent("true", project="idle")
    world.agent(triage=REJECTED, project="rejected")

    triage = await night()

    assert classes(triage) == {
        ("untidy", "format_and_lint_drift"),
        ("idle", "agent_runner_fault"),
        ("rejected", "triage_rejected_noise"),
    }
    assert [it["projects"] for it in triage["infra_incidents"]] == [["a", "b", "c"]]
    assert (triage["total_failures"], triage["suppressed_count"]) == (6, 4)
    text = (home.triage / f"{times.today()}.md").read_text()
    assert "  - Would reformat: \\<b\\>.py\n  - Try `ruff format .`\n" in text
    assert "## Infra-suppressed (Correlated)\n\n- `no space left on device` in a, b, c\n" in text


async def test_a_streak_is_three_real_runs_in_a_row_within_a_fortnight(world, clock, night):
    red = world.root / "red"
    world.project("app", gates=gate(f"test ! -e {red}"), actions=ITERATES)
    world.agent(triage=REJECTED)

    async def escalates(*, days=1, fails=True, throttle=Throttle.FULL):
        clock.set((times.now() + timedelta(days=days)).isoformat())
        red.touch() if fails else red.unlink()
        return (await night(throttle))["escalation_count"] == 1

    assert not await escalates()
    assert not await escalates(fails=False)
    assert not await escalates()
    assert not await escalates(throttle=Throttle.DRY_RUN)
    assert not await escalates()
    assert await escalates()
    assert not await escalates(days=15)


async def test_a_dry_run_writes_nothing_and_a_clean_night_says_so(world, home, night):
    world.project("app", actions=ITERATES)

    assert "digest_path" not in await night(Throttle.DRY_RUN)
    assert not home.triage.exists()
    await night()

    assert "Nothing was failing" in next(home.triage.iterdir()).read_text()


async def test_a_digest_that_cannot_be_written_does_not_cost_the_summary(world, home, night):
    world.project("app", actions=ITERATES)
    home.triage.write_text("in the way")

    assert (await night())["success"] is False
    assert world.events("maintenance_summary_written")[0]["payload"]["success"]


async def test_a_cycle_that_ran_no_project_has_no_digest(world, home, store):
    await emit.emit(store, "maintenance_cycle_started", "system", {})
    await run_until_idle(store)

    assert world.events("maintenance_triage_completed")[0]["payload"]["skipped"]
    assert not home.triage.exists()
