"""Steering's answer, whose schema is a union, through a real CLI in a folder of repositories."""

import json

import pytest

from tests.agents.clis import agents_json
from tests.agents.model_script import Shell, Typed, in_turn
from tests.support.initiatives import NAME, initiative

pytestmark = pytest.mark.agents


def test_it_reads_every_trunk_and_its_decision_is_applied(world, provider, serve):
    world.providers(**agents_json(provider)["providers"])
    for name in ("api", "portal"):
        world.project(name, {"side.txt": f"the {name} side"})
        world.register(name, agent=provider)
    (world.root / "initiative.json").write_text(json.dumps(initiative()))
    world.foundry("initiative", "add", "initiative.json")
    asks = {"decision": "ask", "question": "Which port?", "members": [], "choices": ["80", "443"]}
    server = serve(in_turn(Shell("cat */side.txt"), Typed({"action": asks, "audits": []})))

    shown = world.foundry("initiative", "advance", NAME, "--json").json

    assert [it["choices"] for it in shown["open_questions"]] == [["80", "443"]]
    assert "the api sidethe portal side" in str(server.requests[-1])
