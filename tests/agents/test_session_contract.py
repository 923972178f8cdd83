"""What holds of a message to any provider, however that takes messages or continues."""

import sys
from pathlib import Path

import pytest

from engine.gateways.agents import agent_for
from stores.settings.agents import Agents
from tests.agents.clis import OPENCODE_ACP, agents_json
from tests.agents.model_script import Text
from tests.agents.test_messages import Pause
from tests.agents.test_repairs import OBJECTIVE, RECOLLECTION, Author, executions
from tests.support.waiting import until

pytestmark = pytest.mark.agents

MESSAGE = "Sign it from the harbour master."
ASKS_THE_MODEL = """
import json, os, sys, urllib.request
asked = json.dumps({"messages": [{"role": "user", "content": sys.stdin.read()}]}).encode()
reply = json.load(urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", asked))
with open(os.environ["FOUNDRY_USAGE_FILE"], "w") as usage:
    json.dump(reply["usage"], usage)
print(reply["content"][0]["text"])
"""
PROVIDERS = {
    **agents_json("claude")["providers"],
    **agents_json("codex")["providers"],
    **agents_json("opencode", models=OPENCODE_ACP["models"])["providers"],
    "acp": OPENCODE_ACP,
    "command": {"command": [sys.executable, "-I", "-c", ASKS_THE_MODEL]},
}


@pytest.mark.parametrize("provider", PROVIDERS, indirect=True)
def test_a_message_arrives_once_before_the_gates_and_nothing_is_charged_twice(
    world, provider, serve
):
    at_gate, thinking = world.barrier(), Pause(Text(RECOLLECTION))
    world.project("app", gates=[{"name": "waits", "command": str(at_gate), "required": True}])
    world.providers(**{provider: PROVIDERS[provider]})
    world.register("app", agent=provider)
    agent = agent_for(provider, Agents.model_validate({"providers": PROVIDERS}))
    author = Author(thinking, Text("Signed."))
    serve(author)
    item_id = world.submit(objective=OBJECTIVE)
    until(thinking.reached.is_set, "the first request")
    Path(world.item(item_id)["worktree"], "greeting.txt").write_text("hello\n")

    world.foundry("queue", "tell", item_id, MESSAGE)
    if agent.channel:
        until(lambda: list(world.home.steps.glob("**/inbox/*.message")), "it to be passed on")
    thinking.over.set()
    at_gate.wait()

    item = world.foundry("queue", "stop", item_id, "--json").json
    before, after = (request.context for request in author.requests)
    assert (before.count(MESSAGE), after.count(MESSAGE)) == (0, 1)
    assert after.count(OBJECTIVE) == before.count(OBJECTIVE) > 0
    assert (RECOLLECTION in after) == agent.can_continue
    sessions, [message] = executions(item), item["messages"]
    assert [it["cause"] for it in item["attempts"]] == ["first", "owner"][: len(sessions)]
    assert len(sessions) == (1 if agent.channel else 2)
    assert message["session_id"] == sessions[-1]["id"]
    assert sum(it["usage"]["output_tokens"] for it in sessions) == 40
    assert len(world.events("message_received", item_id)) == 1
