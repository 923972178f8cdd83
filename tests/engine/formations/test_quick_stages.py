"""Triage and the summary have a time limit of their own, whatever the project's is."""

import json

from engine.control.upkeep import improvement
from tests.support.iteration import script_iteration


async def test_they_get_two_minutes(world, store, finish):
    """Nobody can wait that long, so each agent copies the orders that its wrapper enforces."""
    expected = {"assessment": 900, "triage": 120, "plan": 900, "execution": 900, "summary": 120}
    world.project("app", timeout_secs=900)
    script_iteration(world)
    for stage in expected:
        script, spec = world.scripts / stage, f"{world.home.steps}/*/*/{stage}-*/spec.json"
        script.write_text(f"cp {spec} {world.root / stage}.json; {script.read_text()}")

    item = await finish(await improvement.iterate(store, "app"))

    specs = {it: json.loads((world.root / f"{it}.json").read_text()) for it in world.calls()}
    assert item.state == "landed"
    assert {stage: spec["timeout"] for stage, spec in specs.items()} == expected
