"""Triage and the summary have a time limit of their own, whatever the project's is."""

from engine.control.emit import emit
from engine.formations.shared import agent_runs
from tests.support.engine import run_until_idle
from tests.support.iteration import script_iteration


async def test_they_get_two_minutes(world, store, monkeypatch):
    world.project("app", timeout_secs=900)
    script_iteration(world)
    limits, command = [], agent_runs.Command

    def noting_its_limit(**fields):
        limits.append(fields["timeout"])
        return command(**fields)

    monkeypatch.setattr(agent_runs, "Command", noting_its_limit)

    await emit(store, "iteration_requested", "app", {})
    await run_until_idle(store)

    expected = {"assessment": 900, "triage": 120, "plan": 900, "execution": 900, "summary": 120}
    assert dict(zip(world.calls(), limits, strict=True)) == expected
