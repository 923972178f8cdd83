"""Foundry over MCP, through the SDK's own client, and the skill."""

import json
import os
import re
import shlex
from contextlib import asynccontextmanager
from pathlib import Path

import click
from click.testing import CliRunner
from mcp import Client, StdioServerParameters

from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import definitions as campaign_definitions
from foundry_tui.agent_tools import skill
from foundry_tui.agent_tools.server import build_server
from foundry_tui.cli.root import foundry
from stores.errors import Refused
from stores.formats import yaml
from tests.support.campaigns import DONE, definition
from tests.support.engine import run_until_idle
from tests.support.world import COMPLETE, FOUNDRY, QUESTION

ACTING = {"submit_task", "answer_question", "answer_campaign"}


class Caller:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        return result.content[0].text

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}


@asynccontextmanager
async def connected(store, read_only=False):
    async with Client(build_server(store, read_only=read_only, may_start_engine=False)) as client:
        yield Caller(client)


async def test_over_stdio_a_task_is_submitted_and_outlives_the_conversation(world, repo):
    barrier = world.barrier()
    world.agent(f"{barrier}; touch made")
    server = StdioServerParameters(command=str(FOUNDRY), args=["mcp"], env=dict(os.environ))
    async with Client(server) as client:
        item = await Caller(client)("submit_task", project="app", objective="Add a file")
    barrier.open()
    assert (world.finished(item["id"])["state"], "made" in repo.files()) == ("landed", True)
    assert item["origin"].endswith(": mcp)")


async def test_a_question_is_read_and_answered(store, world, repo):
    world.agent("seq 20000 > numbers", QUESTION)
    async with connected(store) as call:
        [project] = (await call("list_projects"))["projects"]
        queued = await call("submit_task", project=project["name"], objective="Count")
        waited = await call("wait_for_item", item_id=queued["id"], seconds=0.01)
        assert waited["state"] == "queued"
        await run_until_idle(store)
        [asked] = (await call("list_queue", state="needs_decision"))["open"]
        assert (asked["reason"], asked["options"]) == (QUESTION["finding"], QUESTION["options"])
        assert "decide" in (await call("get_item", item_id=asked["id"][:10]))["owner_can"]

        pages = [await call("get_diff", item_id=asked["id"])]
        while offset := pages[-1].get("next_offset"):
            pages.append(await call("get_diff", item_id=asked["id"], offset=offset))
        added = re.findall(r"^\+(\d+)$", "".join(page["diff"] for page in pages), re.MULTILINE)
        assert (len(pages), added) == (4, [str(n) for n in range(1, 20001)])

        world.agent(review=COMPLETE)
        linked = await call("answer_question", item_id=asked["id"], decision="2")
        await run_until_idle(store)
        assert (await call("wait_for_item", item_id=linked["id"]))["state"] == "landed"
        assert (await call("list_queue", limit=1))["sections_with_more"] == ["settled"]
    assert "the owner answered: Drop it" in world.prompt(linked["id"])


async def test_a_campaign_is_read_and_answered(store, world, repo):
    world.agent(formation={"decision": "escalate", "reason": "Which format?"})
    await campaign_definitions.add(store, campaign_definitions.definition_from(definition()))
    async with connected(store) as call:
        assert "has asked nothing" in await call.refusal(
            "answer_campaign", name="adopt", decision="A"
        )
        await campaigns.advance(store, "adopt")
        await run_until_idle(store)
        [listed] = (await call("list_campaigns"))["campaigns"]
        assert (await call("list_queue"))["escalated_campaigns"] == [listed]
        assert "blank" in await call.refusal("answer_campaign", name="adopt", decision=" ")
        world.agent(formation=DONE)
        await call("answer_campaign", name="adopt", decision="The new one")
        await run_until_idle(store)
        campaign = await call("get_campaign", name="adopt")
    assert (campaign["status"], "The new one" in json.dumps(campaign)) == ("completed", True)


async def test_a_mistake_is_explained(store, repo):
    async with connected(store) as call:
        assert "Did you mean 'app'" in await call.refusal(
            "submit_task", project="ap", objective="x"
        )
        assert "blank" in await call.refusal("submit_task", project="app", objective=" ")
        assert "wi_0" in await call.refusal("get_diff", item_id="wi_0")
        assert "needs_decision" in await call.refusal("list_queue", state="asking")


async def test_a_misspelt_argument_is_refused_and_queues_nothing(store, repo):
    async with connected(store) as call:
        said = await call.refusal("submit_task", project="app", objective="x", noLand=True)
        assert "Unknown argument 'noLand'" in said
        assert "no_land" in said
        assert (await call("list_queue"))["queued"] == []
        assert (await call.tools())["submit_task"].input_schema["additionalProperties"] is False


async def test_read_only_has_no_tool_that_acts(store, world, repo):
    async with connected(store) as call, connected(store, read_only=True) as look:
        every, reading = await call.tools(), await look.tools()
        assert "Unknown tool" in await look.refusal("submit_task", project="app", objective="x")
    assert every.keys() - reading.keys() == ACTING
    assert {name for name, it in every.items() if not it.annotations.read_only_hint} == ACTING


async def test_foundrys_own_agents_may_only_read(store, world, repo, monkeypatch):
    world.agent(review=QUESTION, formation={"decision": "escalate", "reason": "Which?"})
    await campaign_definitions.add(store, campaign_definitions.definition_from(definition()))
    await campaigns.advance(store, "adopt")
    async with connected(store) as call:
        item_id = (await call("submit_task", project="app", objective="x"))["id"]
        await run_until_idle(store)
        monkeypatch.setenv("FOUNDRY_WORK_ITEM", item_id)
        for said in (
            await call.refusal("submit_task", project="app", objective="More"),
            await call.refusal("answer_question", item_id=item_id, decision="1"),
            await call.refusal("answer_campaign", name="adopt", decision="1"),
        ):
            assert "may not use the owner's controls" in said
        assert (await call("get_item", item_id=item_id))["state"] == "needs_decision"


def init(*flags):
    result = CliRunner().invoke(foundry, ["init", "--json", *flags])
    return result.exception or json.loads(result.stdout)["action"]


def test_the_skill_is_installed_kept_current_and_removed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for flags, root in [((), Path.home()), (("--local",), tmp_path)]:
        path = root / ".claude/skills/foundry/SKILL.md"
        assert [init(*flags), init(*flags)] == ["installed", "unchanged"]
        heading = yaml.load(path.read_text().split("---")[1], path).data
        assert (heading["name"], bool(heading["description"])) == ("foundry", True)
        path.write_text('foundry-version: "0.0.1"')
        assert init(*flags) == "updated"
        assert [init(*flags, "--remove"), init(*flags, "--remove")] == ["removed", "absent"]
        assert not path.parent.exists()


def test_a_newer_skill_or_the_owners_own_needs_force():
    path = skill.place(local=False)
    init()
    for text in ("\ufeff---\r\nmetadata:\r\n  foundry-version: '10.0'\r\n", "My own notes"):
        path.write_bytes(text.encode())
        assert isinstance(init(), Refused)
        assert path.read_bytes() == text.encode()
        assert init("--force") == "updated"
    path.write_text("My own notes")
    assert isinstance(init("--remove"), Refused)


def test_every_command_that_the_skill_teaches_parses():
    init()
    taught = re.findall(r"`foundry ([^`]+)`", skill.place(local=False).read_text())
    assert len(taught) > 10
    for line in taught:
        command, words = foundry, shlex.split(line)
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(click.Context(command), words.pop(0))
        command.make_context(line, words)
