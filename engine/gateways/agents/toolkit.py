"""The tools that one run is given and denied, and each CLI's way of being told of MCP servers.

Secrets are named and never quoted, since these settings end up in files and on command lines.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from stores.record import Json
from stores.settings.mcp_servers import BuiltInTool, McpServer

_APART = "foundry-"
"""codex and opencode would merge a server with one of the owner's that has the same name."""


class Offer(NamedTuple):
    """A server, and which of its tools may be called."""

    name: str
    server: McpServer
    only: tuple[str, ...] | None
    without: tuple[str, ...]


@dataclass(frozen=True)
class Toolkit:
    """A tool is built in, or `SERVER` for all of a server's, or `SERVER/TOOL`.

    It only ever takes away from what a run would have had. What is denied beats what is allowed.
    """

    servers: Mapping[str, McpServer] = field(default_factory=dict)
    allowed: tuple[str, ...] | None = None
    denied: tuple[str, ...] = ()

    @property
    def restricts(self) -> bool:
        return self.allowed is not None or bool(self.denied)

    def permits(self, tool: str) -> bool:
        return tool not in self.denied and (self.allowed is None or tool in self.allowed)

    @property
    def withheld(self) -> list[BuiltInTool]:
        return [tool for tool in BuiltInTool if not self.permits(tool)]

    def offers(self) -> Iterator[Offer]:
        for name, server in self.servers.items():
            without = _tools_of(name, self.denied)
            only = tuple(it for it in _tools_of(name, self.allowed or ()) if it not in without)
            if self.permits(name):
                yield Offer(name, server, None, without)
            elif only and name not in self.denied:
                yield Offer(name, server, only, without)

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(name for offer in self.offers() for name in offer.server.variables)


def _tools_of(server: str, listed: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(it.partition("/")[2] for it in listed if it.startswith(f"{server}/"))


def in_mcp_json(toolkit: Toolkit) -> Json:
    """The form of `.mcp.json`, which claude reads, and other programs have taken up."""

    def entry(server: McpServer) -> Json:
        if server.url:
            return {"type": "http", "url": server.url, "headers": _bearer(server, "${{{}}}")}
        passed = {name: f"${{{name}}}" for name in server.pass_env}
        return {"command": server.program, "args": server.args, "env": server.env | passed}

    return {"mcpServers": {offer.name: entry(offer.server) for offer in toolkit.offers()}}


def for_claude(toolkit: Toolkit) -> tuple[list[str], list[str]]:
    """The rules that allow, and those that deny."""
    allow, deny = [], []
    for name, _, only, without in toolkit.offers():
        allow += [f"mcp__{name}"] if only is None else [f"mcp__{name}__{it}" for it in only]
        deny += [f"mcp__{name}__{tool}" for tool in without]
    return allow, deny


def for_codex(toolkit: Toolkit) -> Json:
    config: Json = {}
    for name, server, only, without in toolkit.offers():
        entry = {
            "url": server.url,
            "bearer_token_env_var": server.token_env,
            "command": server.program,
            "args": server.args,
            "env": server.env,
            "env_vars": server.pass_env,
            "enabled_tools": only,
            "disabled_tools": without,
            "required": True,  # Or the first turn may begin without it.
            "default_tools_approval_mode": "approve",  # Nobody is there to ask.
        }
        config[f"mcp_servers.{_APART}{name}"] = {key: it for key, it in entry.items() if it}
    return config


def for_opencode(toolkit: Toolkit) -> tuple[Json, dict[str, str]]:
    """Its `mcp` settings, and the permissions that go with them. The last rule to match wins."""
    servers: Json = {}
    rules: dict[str, str] = {}
    for name, server, only, without in toolkit.offers():
        servers[_APART + name] = (
            {"type": "remote", "url": server.url, "headers": _bearer(server, "{{env:{}}}")}
            if server.url
            else {
                "type": "local",
                "command": [server.program, *server.args],
                "environment": server.env,
            }
        )
        rules |= {f"{_APART}{name}_{tool}": "allow" for tool in only or ["*"]}
        rules |= {f"{_APART}{name}_{tool}": "deny" for tool in without}
    return servers, rules


def _bearer(server: McpServer, reference: str) -> dict[str, str]:
    if server.token_env is None:
        return {}
    return {"Authorization": f"Bearer {reference.format(server.token_env)}"}
