"""What the code declares: blocks, payloads, settings, commands and MCP tools."""

import asyncio
import re
from pathlib import Path

import click
from pydantic import TypeAdapter

import engine
from engine.control import Store
from engine.formations.catalog import FORMATIONS
from foundry_tui.agent_tools.server import build_server
from foundry_tui.cli.root import foundry
from stores.events import Payload
from stores.home import Home
from stores.settings.exemptions import ALLOWLIST_FILE, HOLDS_FILE, Allowlist, DependencyHold
from stores.settings.gates import GATES_FILE, Gates
from tests.support.catalogue import defined_in

_ANNOUNCEMENT = re.compile(r'"((?:campaign|finding|initiative|work_item)_\w+ed)"')


def blocks():
    for block in (block for formation in FORMATIONS for block in formation.blocks):
        for name in (block.name, *getattr(block, "former_names", ())):
            yield from (f"block {name} on {kind.EVENT}" for kind in block.sinks_on)


def events():
    """Those that only announce a change to a record have no class, just a name in the source."""
    for path in Path(engine.__file__).parent.rglob("*.py"):
        yield from (f"event {name}" for name in _ANNOUNCEMENT.findall(path.read_text("utf-8")))
    for kind in (*defined_in("engine", Payload), *defined_in("stores", Payload)):
        if "EVENT" in vars(kind):
            yield f"event {kind.EVENT}"
            yield from (f"event {kind.EVENT} {key}" for key in keys_of(kind))


def settings():
    in_home = {file.path.name: file.model for file in Store(Home(Path("/"))).settings}
    in_repository = {GATES_FILE: Gates, ALLOWLIST_FILE: Allowlist, HOLDS_FILE: DependencyHold}
    for name, model in (in_home | in_repository).items():
        yield from (f"setting {name} {key}" for key in keys_of(model, "validation"))


def commands(command=foundry, path="command foundry"):
    yield path
    for option in (it for it in command.params if isinstance(it, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag}"
            choices = option.type.to_info_dict().get("choices", ())
            yield from (f"{path} {flag} {choice}" for choice in choices)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def mcp_tools():
    server = build_server(Store(Home(Path("/"))), read_only=False, may_start_engine=False)
    for tool in asyncio.run(server.list_tools()):
        yield f"mcp {tool.name}"
        yield from (f"mcp {tool.name} {name}" for name in tool.input_schema["properties"])


def keys_of(kind, mode="serialization"):
    """Each key in a type's JSON and each value of an enum, after the keys that lead to it."""
    whole = TypeAdapter(kind).json_schema(mode=mode)

    def walk(schema, path, within):
        if not isinstance(schema, dict):
            return
        if (reference := schema.get("$ref")) and reference not in within:
            yield from walk(whole["$defs"][reference.split("/")[-1]], path, {*within, reference})
        yield from (f"{path} {value}".lstrip() for value in schema.get("enum", ()))
        for name, inner in schema.get("properties", {}).items():
            yield (below := f"{path} {name}".lstrip())
            yield from walk(inner, below, within)
        for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), schema.get("items")):
            yield from walk(inner, path, within)
        yield from walk(schema.get("additionalProperties"), f"{path} *".lstrip(), within)

    return walk(whole, "", set())
