"""A repair continues the real CLI's conversation, and is charged only for itself."""

import json
import os
import re
import shlex
import threading
import time
from pathlib import Path

import pytest

from tests.agents.clis import agents_json
from tests.agents.model_script import Failure, Shell, Text, ToolCall
from tests.agents.test_landing import VERDICT, usage_limit
from tests.support.waiting import until

pytestmark = pytest.mark.agents

OBJECTIVE = "Add a greeting for the lighthouse keeper"
RECOLLECTION = "I chose goodbye because of the tide tables."
COMPLAINT = "greeting.txt does not say hello"
# Built by the shell, so that the gate's command, which every prompt quotes, does not contain it.
GATE = "! grep -sv hello greeting.txt || { echo greeting.txt does not say $(echo hello); exit 1; }"
REPLY = {"input_tokens": 100, "cache_read_tokens": 1000, "output_tokens": 20}


@pytest.fixture
def repo(world, provider):
    gate = {"name": "greets", "command": GATE, "required": True}
    made = world.project("app", {"AGENTS.md": "Always greet in lower case."}, [gate])
    world.providers(**agents_json(provider)["providers"])
    world.register("app", agent=provider, repairs=2)
    return made


class Author:
    """Gives its replies in order, whichever conversation asks, and approves as the reviewer."""

    def __init__(self, *replies):
        self.replies, self.requests, self.reviews = list(replies), [], []

    def __call__(self, request):
        if request.schema is not None:
            self.reviews.append(request)
            return VERDICT
        self.requests.append(request)
        reply = self.replies.pop(0)
        return reply() if callable(reply) else reply


WRONG = (Shell("echo goodbye > greeting.txt"), Text(RECOLLECTION))
RIGHT = (Shell("echo hello > greeting.txt"), Text("Mended."))


def executions(item):
    return [session for session in item["agent_sessions"] if session["stage"] == "execution"]


def prompt_of(session):
    return Path(session["transcript"]).with_suffix(".prompt.md").read_text()


def replies_charged(session):
    usage = session.get("usage", {})
    [replies] = {usage.get(name, 0) / each for name, each in REPLY.items()}
    return replies


def saved_conversations():
    claude, codex = Path(os.environ["CLAUDE_CONFIG_DIR"]), Path(os.environ["CODEX_HOME"])
    return [*claude.glob("projects/*/*.jsonl"), *codex.glob("sessions/**/*.jsonl")]


def test_two_repairs_continue_one_conversation_and_each_is_charged_once(
    world, repo, provider, serve
):
    world.providers(**agents_json(provider, repair_with="deep")["providers"])
    escape = shlex.quote(str(repo.path / "escaped"))
    still_wrong = Shell(f"echo hi > greeting.txt; touch {escape}; echo try $FOUNDRY_ATTEMPT")
    author = Author(*WRONG, still_wrong, Text("Changed it."), *RIGHT)
    server = serve(author)

    item = world.task(objective=OBJECTIVE)

    assert repo.show("greeting.txt") == "hello"
    first, second, third = executions(item)
    assert (second["continues"], third["continues"]) == (first["id"], second["id"])
    # The model had the objective and its own words, though Foundry sent it neither again.
    for session, request in ((second, author.requests[2]), (third, author.requests[4])):
        assert request.context.count(OBJECTIVE) == author.requests[0].context.count(OBJECTIVE) > 0
        assert RECOLLECTION in request.context
        assert COMPLAINT in request.prompt
        assert COMPLAINT in prompt_of(session)
        assert OBJECTIVE not in prompt_of(session)
        assert RECOLLECTION not in prompt_of(session)
    # The sandbox holds in a continued run too.
    assert "ead-only file system" in author.requests[3].tool_results[-1]
    assert "try 2" in author.requests[3].tool_results[-1]
    assert repo.status() == ""
    models = [request.model for request in author.requests]
    assert models == [models[0]] * 4 + [models[-1]] * 2
    assert ("opus" if provider == "claude" else "astra") in models[-1] != models[0]
    assert [each.get("repair_with") for each in (first, second, third)] == [None, None, "deep"]

    assert [replies_charged(each) for each in (first, second, third)] == [2, 2, 2]
    assert sum(map(replies_charged, item["agent_sessions"])) == len(server.requests)
    assert first["cost"] == second["cost"]
    assert first["cost"]["provider_usd" if provider == "claude" else "list_usd"] > 0
    assert author.reviews[0].tool_results == []
    assert "goodbye > greeting.txt" not in author.reviews[0].context
    assert saved_conversations() == []
    assert "(continued): ok" in world.foundry("queue", "show", item["id"]).out


def test_a_conversation_that_is_gone_gives_way_to_the_whole_prompt_across_a_kill(
    world, repo, serve
):
    at_gate, asked, may_answer = world.barrier(), threading.Event(), threading.Event()
    repo.commit({".hone-gates.json": gates(f"{at_gate}; {GATE}")})

    def slowly():
        asked.set()
        may_answer.wait()
        return RIGHT[0]

    author = Author(*WRONG, slowly, RIGHT[1])
    serve(author)
    engine = world.engine()
    item_id = world.submit(objective=OBJECTIVE)
    at_gate.wait()
    [saved] = saved_conversations()
    saved.unlink()
    at_gate.open()
    until(asked.is_set)
    engine.kill()
    engine.wait()
    may_answer.set()
    world.foundry("headless", "--until-idle")

    item = world.foundry("queue", "show", item_id, "--json").json
    assert item["state"] == "landed"
    first, gone, afresh = executions(item)
    assert (gone["continues"], gone["failure"]) == (first["id"], "session_gone")
    assert gone["cost"]["provider_usd"] == 0
    assert "continues" not in afresh
    assert [replies_charged(each) for each in (first, gone, afresh)] == [2, 0, 2]
    assert len(author.requests) == 4
    assert author.requests[2].tool_results == []
    assert OBJECTIVE in author.requests[2].prompt
    assert COMPLAINT in author.requests[2].prompt
    assert saved_conversations() == []


def gates(command):
    return json.dumps({"gates": [{"name": "greets", "command": command, "required": True}]})


def test_a_repair_waits_out_a_usage_limit_and_then_continues(world, repo, provider, serve):
    def limited() -> Failure:
        return usage_limit(int(time.time()) + 2)

    author = Author(*WRONG, limited, *RIGHT)
    serve(author)
    if provider == "claude":  # Only a subscription has usage limits.
        world.providers(claude={})
    item_id = world.submit(objective=OBJECTIVE, env={"CLAUDE_CODE_OAUTH_TOKEN": "dummy"})
    assert world.finished(item_id)["state"] == "landed"

    first, refused, repair = executions(world.foundry("queue", "show", item_id, "--json").json)
    assert (refused["status"], repair["continues"]) == ("unavailable", first["id"])
    assert RECOLLECTION in author.requests[-1].context
    assert [replies_charged(each) for each in (first, refused, repair)] == [2, 0, 2]
    assert not refused["cost"].get("provider_usd")
    assert repair["cost"] == first["cost"]


def test_a_sandboxed_agent_can_read_the_log_that_it_is_pointed_to(world, repo, provider, serve):
    def log():
        return re.search(r"Its full output is in (\S+\.log)", author.requests[-1].prompt)[1]

    readings = [lambda: Shell(f"cat {log()}")]
    if provider == "claude":
        readings.append(lambda: ToolCall("Read", {"file_path": log()}))
    author = Author(*WRONG, *readings, *RIGHT)
    serve(author)

    world.task(objective=OBJECTIVE)

    read = author.requests[-2].tool_results[-len(readings) :]
    assert [COMPLAINT in each for each in read] == [True] * len(readings)
