"""An agent node's schema, model, session, tools and servers, and a project's servers."""

import json
import signal

import pytest

from engine.control.projects import registry
from engine.control.projects.registry import ProjectFields
from engine.control.work import workflows
from engine.control.work.tasks import NewTask, submit_task
from engine.formations.workflows.language.checks import InvalidWorkflow
from engine.formations.workflows.language.equipment import thread_of
from engine.formations.workflows.language.reading import read
from engine.gateways.agents import Toolkit
from stores.errors import NotFound, SettingsError
from stores.settings.agents import Agents
from stores.settings.document import validate
from stores.work.items import State
from stores.work.workflow_runs import WorkflowBudget
from tests.support import acp_agent
from tests.support.engine import fresh, run_until_idle
from tests.support.workflows import declare, edge, examples_in, install_example

[EXAMPLE] = examples_in("agent-tools.md")
[SETTINGS] = map(json.loads, examples_in("agent-tools.md", "json"))
SCORE = {"properties": {"score": {"type": "integer"}}, "required": ["score"]}


def with_servers(home):
    home.agents.write_text(json.dumps(json.loads(home.agents.read_text()) | SETTINGS))


def agent(prompt, **more):
    return {"type": "agent", "prompt": prompt, **more}


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("vars.model", "vars.modle", 10, "unknown variable 'modle'"),
        ("[notes]", "[notes, Read]", 11, "'read' is a built-in tool"),
        ("[web]", "[web], mcp_servers: [wikki]", 14, "Did you mean 'wiki'"),
        ("[read, notes", "[reed, notes", 12, "unknown tool 'reed'; did you mean 'read'"),
        ("[read, notes", "['Bash(git *)', notes", 12, "is not a tool"),
        (", notes/lookup]", "]", 12, "it allows no tool of 'notes'"),
        ("[web]", "[wiki/erase]", 14, "'wiki' is not in its `mcp_servers`"),
        ("[web]", "web", 14, "denied_tools"),
        ("type: boolean", "type: bool", 13, "is not valid"),
        ("{found: {", "{text: {}, found: {", 13, "every agent's output has 'text'"),
        ("look.found", "look.fuond", 16, "did you mean 'found'"),
        ("session: look", "session: lok", 14, "unknown node 'lok'; did you mean 'look'"),
        ("session: look", "session: mend", 14, "'mend' has no session yet"),
        ("session: look", "session: look, provider: codex", 14, "only the provider of 'look'"),
        ("session: look", "provider: scripted", 14, "'scripted' cannot be held to a list"),
        ("session: look, denied_tools: [web", "provider: codex, denied_tools: [edit", 14, "`edit`"),
    ],
)
def test_a_fault_is_reported_with_its_line(store, home, world, old, new, line, said):
    with_servers(home)
    assert workflows.examine(store, install_example(home, EXAMPLE)).faults == ()
    faults = workflows.examine(store, install_example(home, EXAMPLE.replace(old, new))).faults
    assert [it.line for it in faults if said in it.message] == [line], faults


async def test_the_projects_own_provider_is_refused_at_the_start(store, home, world, repo):
    with_servers(home)
    name = install_example(home, EXAMPLE)
    with pytest.raises(InvalidWorkflow) as refused:
        await workflows.start(store, name, "app", {"fault": "It fails"}, WorkflowBudget())
    assert [it.line for it in refused.value.faults] == [12, 14]


async def test_a_provider_that_is_only_known_later_is_refused_then(home, world, run):
    chosen = {"type": "compute", "values": {"who": "'scripted'"}}
    held = agent("Look", provider="{{ outputs.choose.who }}", denied_tools=["shell"])
    declare(home, {"choose": chosen, "look": held})
    item = await run()
    assert (item.state, world.calls()) == (State.FAILED, [])
    assert "cannot be held to a list of tools" in item.reason


async def test_an_outage_lifts_no_restriction(store, home, world, repo, tmp_path, monkeypatch):
    fault = {"type": "error", "error": {"name": "ProviderAuthError", "data": {"message": "No key"}}}
    (tmp_path / "opencode").write_text(f"#!/bin/sh\necho '{json.dumps(fault)}'; exit 1\n")
    (tmp_path / "opencode").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    world.providers(scripted={}, opencode={"fallback": "scripted"})
    world.agent(answer='echo "model: $FOUNDRY_MODEL."')
    free = agent("Look", provider="opencode", model="its-own")
    declare(home, {"free": free, "held": free | {"denied_tools": ["shell"]}})
    item = await workflows.start(store, "flow", "app", {}, WorkflowBudget())
    await run_until_idle(store)
    assert ((await fresh(store, item)).awaits_provider, world.calls()) == ("opencode", ["answer"])
    assert world.events("workflow_node_completed")[0]["payload"]["summary"] == "model: ."


async def test_a_node_continues_the_session_that_it_names(home, world, run, outputs):
    models = [{"value": it, "name": it} for it in ("small", "large")]
    choice = {"id": "model", "name": "Model", "category": "model", "type": "select"}
    scripted = acp_agent.Scripted(
        world.root,
        options=[choice | {"currentValue": "small", "options": models}],
        answer=[[acp_agent.say('{"score": 3}')], [acp_agent.say("Aside.")]],
        execution=[[acp_agent.say("Nothing to do.")]],
    )
    world.providers(scripted={}, talker={"acp": scripted.command})
    with_servers(home)
    world.register("app", agent="talker")
    nodes = {
        "look": agent("Look", edits=False, schema=SCORE, model="large", mcp_servers=["notes"]),
        "aside": agent("Chat", edits=False),
        "mend": agent("Mend {{ outputs.look.score }}", session="look"),
    }
    declare(home, nodes, worktree=True)
    item = await run()

    assert (await outputs(item))["look"]["score"] == 3
    look, aside, mend = (it["params"]["sessionId"] for it in scripted.received("session/prompt"))
    assert look == mend != aside
    assert "Mend 3" in scripted.prompts()[0]
    assert "It answered" not in scripted.prompts()[0]
    [chosen] = scripted.received("session/set_config_option")
    assert (chosen["params"]["sessionId"], chosen["params"]["value"]) == (look, "large")
    given = [it["params"]["mcpServers"] for it in scripted.received("session/new")]
    assert [[server["name"] for server in it] for it in given] == [["notes"], []]


@pytest.mark.crashes
def test_a_session_is_continued_once_across_kills(home, world, repo):
    scripted = acp_agent.Scripted(world.root, answer=[[acp_agent.say("So.")]])
    world.providers(talker={"acp": scripted.command})
    world.register("app", agent="talker")
    declare(home, {"look": agent("Look"), "more": agent("More", session="look")})
    world.foundry("--offline", "workflow", "run", "flow", "--project", "app")
    fatal = world.root / "fatal"
    env = {"FOUNDRY_CRASH_LOG": str(world.root / "points"), "FOUNDRY_CRASH_AT": str(fatal)}
    for point in ("look/node: ended", "more/process: spawned"):
        fatal.write_text(f"Run Node/{point} #1")
        world.foundry("headless", "--until-idle", env=env, code=-signal.SIGKILL)
    world.foundry("headless", "--until-idle")
    first, second = (it["params"]["sessionId"] for it in scripted.received("session/prompt"))
    assert (first, world.query("SELECT state FROM items")) == (second, ["landed"])


async def test_with_no_session_to_continue_it_is_told_what_went_before(home, world, run):
    world.agent(answer="echo It is the parser", execution='touch a; echo \'{"score": "high"}\'')
    nodes = {
        "look": agent("Find it", edits=False),
        "mend": agent("Go", session="look", schema=SCORE),
    }
    declare(home, nodes, worktree=True)
    item = await run()
    assert all(said in world.prompt(item.id) for said in ("Find it", "It is the parser"))
    assert "the agent's answer does not fit its schema: score" in item.reason
    assert item.outcome.preservation_ref


def test_nodes_that_continue_one_another_share_a_thread(home):
    sessions = {"a": None, "b": "a", "c": "b", "d": None, "x": "y", "y": "x", "own": "own"}
    nodes = {name: agent("Go", session=it) for name, it in sessions.items()}
    path = declare(home, nodes, [edge("a", "done")])
    workflow = read(path, path.read_text()).workflow
    assert [thread_of(workflow, it) for it in sessions] == ["a", "a", "a", None, "x", "x", "own"]


async def test_a_projects_servers_go_to_the_author_and_not_the_reviewer(
    store, home, world, repo, finish, monkeypatch
):
    monkeypatch.setenv("NOTES_API_KEY", "key")
    with_servers(home)
    with pytest.raises(NotFound, match="Did you mean 'notes'"):
        await registry.edit_project(store, "app", ProjectFields(mcp_servers=("notse",)))
    await registry.edit_project(store, "app", ProjectFields(mcp_servers=("Notes",)))
    world.agent(
        'cp "$FOUNDRY_MCP_CONFIG" servers.json; echo "$NOTES_API_KEY" > key',
        """[ -z "$FOUNDRY_MCP_CONFIG$NOTES_API_KEY" ] && echo '{"verdict": "complete"}'""",
    )
    item = await finish(await submit_task(store, NewTask("app", "Add a file")))
    assert (item.state, repo.show("key")) == (State.LANDED, "key")
    env = {"SHELF": "top", "NOTES_API_KEY": "${NOTES_API_KEY}"}
    notes = {"command": "notes-mcp", "args": ["--stdio"], "env": env}
    assert json.loads(repo.show("servers.json")) == {"mcpServers": {"notes": notes}}


@pytest.mark.parametrize(
    ("allowed", "denied", "offered"),
    [
        (None, ("wiki",), [("notes", None, ())]),
        (("read",), (), []),
        (("notes/a", "notes/b"), ("notes/b",), [("notes", ("a",), ("b",))]),
        (("notes/a",), ("notes/a",), []),
        (("notes/a",), ("notes",), []),
    ],
)
def test_what_is_denied_beats_what_is_allowed(allowed, denied, offered):
    toolkit = Toolkit(Agents.model_validate(SETTINGS).mcp_servers, allowed, denied)
    assert [(it.name, it.only, it.without) for it in toolkit.offers()] == offered


@pytest.mark.parametrize(
    ("server", "said"),
    [
        ({}, "either 'command' or 'url'"),
        ({"command": "./serve"}, "must be a name on PATH"),
        ({"url": "wiki.example.com"}, "not an http or https URL"),
        ({"url": "https://wiki.example.com", "headers": {"A": "b"}}, "token_env"),
        ({"command": "serve", "token_env": "A"}, "does not go with 'command'"),
    ],
)
def test_a_server_that_could_not_work_is_refused(server, said):
    with pytest.raises(SettingsError, match=said):
        validate(Agents, {"mcp_servers": {"notes": server}}, "agents.json")
