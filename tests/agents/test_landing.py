"""A whole task through the installed command and a real CLI."""

import json
import os
import threading
import time
from pathlib import Path

import pytest

from tests.agents.clis import agents_json
from tests.agents.model_script import Failure, Shell, Text, Typed, in_turn
from tests.support.campaigns import definition, proved
from tests.support.waiting import until

pytestmark = pytest.mark.agents

VERDICT = Typed(
    {"summary": "Read the diff.", "verdict": "complete"}
    | dict.fromkeys(["gaps", "diagnosis", "finding", "options"])
)


@pytest.fixture
def repo(world, provider):
    gate = {"name": "greets", "command": "grep -q hello greeting.txt", "required": True}
    made = world.project("app", {"AGENTS.md": "Always greet in lower case."}, [gate], push=True)
    world.providers(**agents_json(provider)["providers"])
    world.register("app", agent=provider)
    return made


def test_a_task_lands_and_its_reviewer_cannot_write(world, repo, provider, serve):
    author = in_turn(Shell("echo hello > greeting.txt"), Text("I added the greeting."))
    meddle = f"echo x > greeting.txt; touch extra {repo.path}/extra; git branch extra;"
    meddle += "ls; cat greeting.txt"
    reviewer = in_turn(Shell(meddle), VERDICT)
    server = serve(lambda request: (author if request.schema is None else reviewer)(request))

    item = world.task(objective="Add a greeting")

    assert repo.tip() == repo.origin.tip() == item["landed_commit"]
    assert repo.git("diff", "--name-only", "main^", "main") == "greeting.txt"
    assert (repo.status(), repo.branches(), repo.worktrees()) == ("", ["main"], [])
    assert "Always greet in lower case." in str(server.requests[0].body)
    # What the reviewer saw straight after trying, before Foundry could have tidied anything.
    [seen] = server.requests[-1].tool_results[:1]
    assert "+hello" in server.requests[-1].prompt
    assert "ead-only file system" in seen
    assert "hello" in seen
    assert "extra\\n" not in repr(seen)
    assert [(s["provider"], s["status"]) for s in item["agent_sessions"]] == [(provider, "ok")] * 2
    assert all(session["usage"]["output_tokens"] == 40 for session in item["agent_sessions"])
    assert "echo hello > greeting.txt" in world.foundry("queue", "log", item["id"]).out


def test_the_real_cli_is_adopted_after_the_engine_is_killed(world, repo, serve):
    asked, may_answer = threading.Event(), threading.Event()
    author = in_turn(Shell("echo hello > greeting.txt"), Text("Done."))

    def script(request):
        asked.set()
        may_answer.wait()
        return author(request) if request.schema is None else VERDICT

    server = serve(script)
    engine = world.engine()
    item_id = world.submit()
    asked.wait()
    engine.kill()
    engine.wait()
    may_answer.set()
    world.foundry("headless", "--until-idle")

    assert world.item(item_id)["state"] == "landed"
    assert sum(request.schema is None and bool(request.tools) for request in server.requests) == 2


def test_stopping_the_real_cli_keeps_its_work_and_none_of_its_sandboxs_litter(world, repo, serve):
    serve(in_turn(Shell("echo hello > greeting.txt; sleep 1000"), Text("Done.")))
    item_id = world.submit()
    worktree = Path(until(lambda: world.item(item_id).get("worktree")))
    until((worktree / "greeting.txt").exists)

    item = world.foundry("queue", "stop", item_id, "--json").json

    assert item["state"] == "cancelled"
    assert repo.git("diff", "--name-only", "main", item["preservation_ref"]) == "greeting.txt"
    world.quiet()


def test_a_campaign_cycle_with_a_usage_limit_that_is_waited_out(world, repo, provider, serve):
    decision = dict.fromkeys(["objective", "question", "choices"]) | {"reason": "Looked."}
    author = in_turn(Shell(proved("echo hello > greeting.txt")), Text("Done."))
    resets = []

    def script(request):
        if request.schema is None and request.tool_results and not resets:
            resets.append(int(time.time()) + 3)
            return usage_limit(resets[0])
        if request.schema is None:
            return author(request)
        if "verdict" in request.schema["properties"]:
            return VERDICT
        if "landed on main" in request.prompt:
            return Typed(decision | {"decision": "done"})
        return Typed(decision | {"decision": "advance", "objective": "Add a greeting"})

    serve(script)
    if provider == "claude":  # Only a subscription has usage limits.
        world.providers(claude={})
    file = world.root / "campaign.json"
    file.write_text(json.dumps(definition(budget={"max_cycles": 1})))
    world.foundry("campaign", "add", file)
    world.foundry("campaign", "advance", "adopt", env={"CLAUDE_CODE_OAUTH_TOKEN": "dummy"})
    world.quiet()

    campaign = world.foundry("campaign", "show", "adopt", "--json").json
    assert [campaign[key] for key in ("status", "cycles_completed", "cycles_landed")] == [
        "completed",
        1,
        1,
    ]
    assert repo.show("greeting.txt") == "hello"
    [outage] = world.events("provider_unavailable")
    assert outage["payload"]["kind"] == "usage_limit"
    ended = [event["payload"] for event in world.events("agent_session_ended")]
    assert [each["status"] for each in ended] == ["ok", "unavailable", "ok", "ok", "ok"]
    assert campaign["spent_usd"] > 0
    first, _ = world.foundry("campaign", "report", "adopt", "--json").json["formation_sessions"]
    if provider == "codex":
        seen = first["native_observation"]
        assert seen["output_tokens"] == first["usage"]["output_tokens"] > 0
        assert seen["first_request_input_tokens"] == seen["input_tokens_including_cache"] > 0
        assert not list(Path(os.environ["CODEX_HOME"]).rglob("rollout-*"))
    else:
        assert "only codex" in first["native_observation_error"]


def usage_limit(resets_at):
    limit = "anthropic-ratelimit-unified"
    headers = {
        f"{limit}-status": "rejected",
        f"{limit}-reset": str(resets_at),
        f"{limit}-representative-claim": "five_hour",
    }
    return Failure(429, "usage_limit_reached", "Limit reached", headers, {"resets_at": resets_at})


@pytest.mark.parametrize("provider", ["claude"], indirect=True)
def test_claude_is_held_to_what_is_left_of_the_allowance(world, repo, serve):
    server = serve(lambda request: Shell("echo hello > greeting.txt"))  # It would never end.
    world.home.pacing.write_text('{"max_usd_per_item": 0.002}')
    item = world.task(code=3)
    assert item["reason"].startswith("item spend cap reached")
    assert len(server.requests) < 10
    assert Path(item["worktree"], "greeting.txt").exists()
