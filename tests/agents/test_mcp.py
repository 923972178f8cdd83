"""The real claude, as its owner runs it, using Foundry as a tool."""

import json
import subprocess

import pytest

from tests.agents.model_script import Text, ToolCall
from tests.support.world import FOUNDRY

pytestmark = [pytest.mark.agents, pytest.mark.parametrize("provider", ["claude"], indirect=True)]


def claude(world, *arguments):
    done = subprocess.run(
        ["claude", *map(str, arguments)],
        cwd=world.root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_it_submits_a_task_over_mcp_and_sees_it_land(provider, serve, world, repo):
    def script(request):
        results = request.tool_results
        if not results:  # It connects in the background, and this waits for that.
            return ToolCall("ToolSearch", {"query": "foundry", "max_results": 20})
        if len(results) == 1:
            task = {"project": "app", "objective": "Add a file"}
            return ToolCall("mcp__foundry__submit_task", task)
        item = json.JSONDecoder().raw_decode(results[-1])[0]
        if item["state"] in ("queued", "running"):
            return ToolCall("mcp__foundry__wait_for_item", {"item_id": item["id"]})
        return Text(f"{item['id']} {item['state']}")

    serve(script)
    claude(world, "mcp", "add", "foundry", "--", FOUNDRY, "mcp")

    said = claude(world, "--print", "Hand this to Foundry.", "--allowedTools", "mcp__foundry")

    [item_id] = world.query("SELECT id FROM items")
    assert said.split() == [item_id, "landed"]
    assert f"{item_id}.txt" in repo.files()


def test_it_finds_the_skill(provider, serve, world):
    def script(request):
        if not request.tool_results and "Hand coding work to Foundry" in request.context:
            return ToolCall("Skill", {"skill": "foundry"})
        return Text("Taught." if "foundry queue open --json" in request.context else "Untaught.")

    serve(script)
    world.foundry("init")

    assert (
        claude(world, "--print", "What needs me?", "--allowedTools", "Skill").strip() == "Taught."
    )
