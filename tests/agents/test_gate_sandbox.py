"""The real opencode, which has no sandbox of its own, in the one that gates get."""

import json

import pytest

from tests.agents.clis import OPENCODE_ACP, agents_json
from tests.agents.model_script import Shell, Text
from tests.agents.test_repairs import GATE, OBJECTIVE
from tests.support.confinement import only_confined
from tests.support.waiting import until
from tests.support.world import COMPLETE

pytestmark = pytest.mark.agents

_SETTINGS = ("OPENCODE_CONFIG_CONTENT", "OPENCODE_DISABLE_MODELS_FETCH", "npm_config_offline")


@pytest.mark.parametrize("provider", ["opencode"], indirect=True)
def test_opencode_works_confined_and_repairs_its_work(world, provider, serve):
    repo = world.project("app", gates=[{"name": "greets", "command": GATE, "required": True}])
    settings = agents_json(provider, models=OPENCODE_ACP["models"], gate_sandbox=True)
    settings["providers"][provider]["pass_env"] += _SETTINGS
    world.providers(**settings["providers"])
    world.register("app", agent=provider, repairs=1)
    replies = [
        Shell("echo goodbye > greeting.txt"),
        Text("Done."),
        Shell(f"sh -c '{only_confined()}' && echo hello > greeting.txt"),
        Text("Mended."),
        Text(json.dumps(COMPLETE)),
    ]
    serve(lambda request: replies.pop(0))

    item_id = world.submit(objective=OBJECTIVE)
    until(lambda: len(replies) < 3, "the repair")
    item = world.finished(item_id)

    assert item["state"] == "landed", item["reason"]
    assert (repo.show("greeting.txt"), replies) == ("hello", [])
    assert world.query("SELECT json_extract(body, '$.status') FROM agent_sessions") == ["ok"] * 3
