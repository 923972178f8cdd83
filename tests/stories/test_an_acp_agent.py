"""An Agent Client Protocol agent as a provider, through the installed command."""

import json

import pytest

from tests.support.acp_agent import Scripted, cost, say, tool
from tests.support.repo import gates_file
from tests.support.waiting import until
from tests.support.world import COMPLETE, DEFECT

OBJECTIVE = "Greet the lighthouse keeper"
TOKENS = {"totalTokens": 30, "inputTokens": 10, "outputTokens": 20}
DONE = {"result": {"stopReason": "end_turn", "usage": TOKENS}}
APPROVES = [say(json.dumps(COMPLETE))]


@pytest.fixture
def repo(world):
    # Were the worktree on the client's path, these would stand in for Foundry and for the SDK.
    traps = dict.fromkeys(["engine/__init__.py", "acp.py", "json.py"], "raise SystemExit(9)\n")
    return world.project("app", traps)


def provide(world, repairs=0, **script):
    agent = Scripted(world.scripts, **script)
    world.providers(mine={"acp": agent.command})
    world.register("app", agent="mine", repairs=repairs)
    return agent


def test_it_works_on_through_a_kill_and_its_repair_is_resumed_and_charged_once(world, repo):
    working = world.barrier()
    first = [say("Starting.\n\n"), tool(working), tool("echo hi > greeting.txt"), cost(0.25), DONE]
    repair = [tool("echo hello >> greeting.txt"), cost(0.75), DONE]
    meddles = tool("echo x >> greeting.txt; touch extra", ask=False)
    agent = provide(
        world,
        repairs=1,
        execution=[first, repair],
        review=[[meddles, say(json.dumps(DEFECT))], [meddles, *APPROVES]],
        can={"sessionCapabilities": {"resume": {}, "delete": {}}},
    )
    engine = world.engine()
    item_id = world.submit(objective=OBJECTIVE)
    working.wait()
    assert "Starting." in world.foundry("queue", "log", item_id).out

    engine.kill()
    engine.wait()
    working.open()
    [transcript] = world.home.agent_sessions.glob("*.jsonl")
    until(lambda: '"type":"end"' in transcript.read_text(), "it to finish with no engine")
    world.foundry("headless", "--until-idle")

    item = world.foundry("queue", "show", item_id, "--json").json
    assert repo.tip() == item["landed_commit"]
    assert repo.git("diff", "--name-only", "main^", "main") == "greeting.txt"
    assert repo.show("greeting.txt") == "hi\nhello"
    whole, only_new = agent.prompts()
    assert (OBJECTIVE in whole, OBJECTIVE in only_new) == (True, False)
    assert DEFECT["diagnosis"] in only_new
    made, mended = (it for it in item["agent_sessions"] if it["stage"] == "execution")
    assert mended["continues"] == made["id"]
    assert [it["cost"]["provider_usd"] for it in (made, mended)] == [0.25, 0.5]
    assert [it["usage"]["output_tokens"] for it in (made, mended)] == [20, 20]
    deleted = [it["params"]["sessionId"] for it in agent.received("session/delete")]
    assert (len(set(deleted)), deleted[-1]) == (3, made["conversation"])


def test_a_lost_session_gives_way_to_the_whole_prompt_and_a_crash_keeps_the_work(world, repo):
    repo.commit(gates_file({"name": "polite", "command": "test ! -e rude.txt", "required": True}))
    gone = {"session/resume": [{"error": {"code": -32002, "message": "Resource not found"}}]}
    crash = [tool("mv rude.txt polite.txt"), {"sh": "echo out of memory >&2"}, {"exit": 5}]
    agent = provide(world, repairs=1, execution=[[tool("echo oi > rude.txt")], crash], **gone)

    item = world.task(objective=OBJECTIVE, code=3, env={"PYTHONPATH": "."})

    failures = [it.get("failure") for it in item["agent_sessions"]]
    assert failures == [None, "session_gone", "interrupted"]
    assert OBJECTIVE in agent.prompts()[1]
    assert "exited with code 5 before it finished: out of memory" in item["reason"]
    assert repo.git("diff", "--name-only", "main", item["preservation_ref"]) == "polite.txt"
    assert len(agent.received("initialize")) == 3, "it cannot delete, so is not started for that"


def test_stopping_it_ends_the_client_the_agent_and_its_tools(world, repo):
    working = world.barrier()
    provide(world, execution=[[cost(0.25), tool(f"echo hi > greeting.txt; {working}")]])
    item_id = world.submit()
    working.wait()

    item = world.foundry("queue", "stop", item_id, "--json").json

    assert (item["state"], item["agent_sessions"][0]["cost"]["provider_usd"]) == ("cancelled", 0.25)
    world.quiet()
