"""A real Agent Client Protocol agent, `opencode acp`, through the installed command."""

import json

import pytest

from tests.agents.clis import OPENCODE_ACP
from tests.agents.model_script import Shell, Text, ToolCall
from tests.agents.test_repairs import COMPLAINT, GATE, OBJECTIVE, RECOLLECTION
from tests.support.waiting import until

pytestmark = [pytest.mark.agents, pytest.mark.parametrize("provider", ["acp"], indirect=True)]

# At Sonnet's prices: 100 tokens of input, 1000 cached, 50 written to the cache and 20 of output.
USD_FOR_A_REPLY = 0.0010875
MESSAGE = "Keep it to one word."


def test_opencode_is_interrupted_by_a_message_resumed_for_a_repair_and_lands(
    world, provider, serve, monkeypatch
):
    repo = world.project("app", gates=[{"name": "greets", "command": GATE, "required": True}])
    world.providers(acp=OPENCODE_ACP)
    world.register("app", agent=provider, repairs=1)
    monkeypatch.setenv("OPENCODE_PERMISSION", '{"*": "ask"}')
    replies = [
        Shell("touch began; sleep 600"),
        Shell("rm began; echo goodbye > greeting.txt"),
        Text(RECOLLECTION),
        ToolCall("write", {"filePath": str(repo.path / "escaped"), "content": "x"}),
        ToolCall("write", {"filePath": "greeting.txt", "content": "hello\n"}),
        Text("Mended."),
        Shell("echo meddled > greeting.txt"),
        Text(json.dumps({"summary": "Read the diff.", "verdict": "complete"})),
    ]
    server = serve(lambda request: replies.pop(0))

    item_id = world.submit(objective=OBJECTIVE)
    until(lambda: list(world.home.worktrees.glob("*/*/began")), "the command to begin")
    world.foundry("queue", "tell", item_id, MESSAGE, "--now")
    until(lambda: len(server.requests) > 3, "the repair")
    until(lambda: not replies, "the verdict")
    world.finished(item_id)

    item = world.foundry("queue", "show", item_id, "--json").json
    log = world.foundry("queue", "log", item_id).out
    assert (repo.tip(), repo.show("greeting.txt")) == (item["landed_commit"], "hello")
    assert (repo.status(), replies) == ("", [])
    first, repair, _ = item["agent_sessions"]
    told, resumed = server.requests[1], server.requests[3]
    assert (told.context.count(MESSAGE), resumed.context.count(MESSAGE)) == (1, 1)
    assert item["messages"][0]["session_id"] == first["id"]
    assert repair["continues"] == first["id"]
    assert all(words in resumed.context for words in (RECOLLECTION, COMPLAINT))
    assert resumed.context.count(OBJECTIVE) == server.requests[0].context.count(OBJECTIVE)
    paid = [round(it["cost"]["provider_usd"] / USD_FOR_A_REPLY, 6) for it in item["agent_sessions"]]
    # It leaves out a reply that was interrupted: by the message, or since it dropped a refusal.
    assert (paid[0], sum(paid[1:])) == (2, 5 - log.count("did not react to the refusal"))
    assert [it.model for it in server.requests[-3:-1]] == ["claude-sonnet-4-6", "claude-sonnet-4-5"]
    assert "escaped is not the agent's to change" in log
    assert "echo meddled > greeting.txt (this run may only read)" in log
