"""MCP servers, as the protocol describes them. It takes values, where the order has only names."""

import os
from collections.abc import Sequence
from typing import Any

from acp import schema

from engine.gateways.agents.acp.failures import Failed
from engine.gateways.agents.request import FailureKind
from stores.settings.mcp_servers import McpServer


def for_session(servers: Sequence[tuple[str, McpServer]], takes_urls: bool) -> list[Any]:
    for name, server in servers:
        if server.url and not takes_urls:
            raise Failed(FailureKind.FAULT, f"The agent cannot reach MCP server '{name}' by URL.")
    return [(_by_url if server.url else _by_command)(name, server) for name, server in servers]


def _by_url(name: str, server: McpServer) -> schema.HttpMcpServer:
    token = os.environ.get(server.token_env or "")
    headers = [schema.HttpHeader(name="Authorization", value=f"Bearer {token}")] if token else []
    return schema.HttpMcpServer(type="http", name=name, url=str(server.url), headers=headers)


def _by_command(name: str, server: McpServer) -> schema.McpServerStdio:
    values = server.env | {it: os.environ[it] for it in server.pass_env if it in os.environ}
    env = [schema.EnvVariable(name=key, value=value) for key, value in values.items()]
    return schema.McpServerStdio(name=name, command=server.program, args=[*server.args], env=env)
