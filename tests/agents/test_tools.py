"""The real CLIs keep to a list of tools, reach MCP servers, and continue another node's session."""

import json

import pytest

from engine.gateways.agents import Toolkit
from stores.settings.mcp_servers import McpServer
from tests.agents.clis import agents_json
from tests.agents.model_script import Shell, Text, ToolCall, Typed, in_turn
from tests.agents.test_landing import VERDICT
from tests.support.mcp_server import ON_STDIO, on_loopback
from tests.support.workflows import examples_in, install_example

pytestmark = pytest.mark.agents

MODELS = {
    "claude": "claude-sonnet-4-5",
    "codex": "gpt-6-luna",
    "opencode": "anthropic/claude-sonnet-4-5",
}
FORCED_SHELL = {
    "claude": ToolCall("Bash", {"command": "touch made"}),
    "codex": ToolCall("exec", "await tools.exec_command({cmd: 'touch made'});"),
    "opencode": ToolCall("bash", {"command": "touch made", "description": "Make it"}),
}


def call(provider, server, tool):
    return {
        "claude": ToolCall(f"mcp__{server}__{tool}", {}),
        "codex": ToolCall("exec", f"text(await tools.mcp__foundry_{server}__{tool}({{}}));"),
        "opencode": ToolCall(f"foundry-{server}_{tool}", {}),
    }[provider]


@pytest.mark.parametrize("provider", list(MODELS), indirect=True)
def test_only_the_tools_that_are_allowed_run(provider, serve, workshop, monkeypatch):
    secrets = {"NOTES_API_KEY": "key", "WIKI_TOKEN": "token"}
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    workshop.settings["providers"][provider]["pass_env"] += secrets
    calls = [call(provider, it, tool) for it in ("notes", "wiki") for tool in ("lookup", "erase")]
    model = serve(in_turn(*calls, FORCED_SHELL[provider], Text("Done.")))

    with on_loopback() as url:
        servers = {
            "notes": McpServer(**ON_STDIO, env={"SHELF": "top"}, pass_env=["NOTES_API_KEY"]),
            "wiki": McpServer(url=url, token_env="WIKI_TOKEN"),
        }
        toolkit = Toolkit(servers, ("read", "edit", "notes/lookup", "wiki"), ("wiki/erase",))
        assert workshop.run(toolkit=toolkit, model=MODELS[provider]).failure is None

    results = model.requests[-1].tool_results
    assert [" ran: " in it for it in results] == [True, False, True, False, False]
    assert "ran: top key" in results[0]
    assert "ran: Bearer token" in results[2]
    assert workshop.changes() == []
    assert MODELS[provider].endswith(model.requests[-1].model)


def test_the_example_in_the_docs(provider, serve, world, repo):
    settings = json.loads(examples_in("agent-tools.md", "json")[0]) | agents_json(provider)
    settings["mcp_servers"]["notes"] |= ON_STDIO
    world.home.agents.write_text(json.dumps(settings))
    world.register("app", agent=provider)
    name = install_example(world.home, examples_in("agent-tools.md")[0])
    looking = iter(
        [call(provider, "notes", "lookup"), FORCED_SHELL[provider], Typed({"found": True})]
    )
    mending, asked = iter([Shell("touch mended"), Text("Mended.")]), {}

    def script(request):
        node = "mend" if request.schema is None else "look"
        if request.schema and "found" not in request.schema["properties"]:
            return VERDICT
        asked[node] = request
        return next(mending if node == "mend" else looking)

    serve(script)
    given = ("--var", "fault=It drops a row", "--var", f"model={MODELS[provider]}")
    world.foundry("workflow", "run", name, "--project", "app", *given, env={"NOTES_API_KEY": "key"})

    assert repo.files() - repo.files("main^") == {"mended"}
    assert asked["look"].model == MODELS[provider] != asked["mend"].model
    assert "lookup ran: top key" in asked["mend"].tool_results[0]
    assert "whose conversation you do not have" not in asked["mend"].prompt
    assert "WebFetch" not in asked["mend"].tools
