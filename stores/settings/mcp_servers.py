"""The MCP servers in `agents.json`. A project or a workflow can only name one, never define it."""

import os
import re
from enum import StrEnum
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, model_validator

from stores.record import Omitted
from stores.settings.document import AnyCase, Document, NonBlank, VariableName, runnable


class BuiltInTool(StrEnum):
    """An agent's own tools, in the same words for every provider."""

    READ = "read"
    EDIT = "edit"
    SHELL = "shell"
    WEB = "web"


def _server_name(name: str) -> str:
    # The CLIs join a server's name to a tool's with underscores.
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,23}", name):
        raise ValueError(f"'{name}' cannot name an MCP server: use up to 24 letters, digits and -")
    if name in tuple(BuiltInTool):
        raise ValueError(f"'{name}' is a built-in tool, and cannot name an MCP server")
    return name


def _tool_name(written: str) -> str:
    parts = re.fullmatch(r"([\w-]+)(/[\w-]+)?", written.strip(), re.ASCII)
    if parts is None:
        choices = f"{', '.join(BuiltInTool)}, SERVER or SERVER/TOOL"
        raise ValueError(f"'{written}' is not a tool. Write {choices}")
    return parts[1].lower() + (parts[2] or "")


ServerName: TypeAlias = Annotated[str, AnyCase, AfterValidator(_server_name)]
ToolName: TypeAlias = Annotated[str, AfterValidator(_tool_name)]


class McpServer(Document):
    type: Annotated[Literal["stdio", "http"] | None, AnyCase] = None
    """Needless, but other programs' settings have it."""
    command: NonBlank | None = None
    args: Annotated[tuple[str, ...], Omitted] = ()
    env: Annotated[dict[VariableName, str], Omitted] = Field(default_factory=dict)
    """For its command. A secret belongs in `pass_env`."""
    pass_env: Annotated[tuple[VariableName, ...], Omitted] = ()
    """Variables of the engine's that its command gets."""
    url: NonBlank | None = None
    token_env: VariableName | None = None
    """The variable that holds the bearer token for its URL."""

    @model_validator(mode="after")
    def _is_reached_one_way(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either 'command' or 'url'")
        if "headers" in (self.model_extra or ()):
            raise ValueError("'headers' are not sent. Name the token's variable in 'token_env'")
        if self.command:
            runnable((self.command, *self.args))
        elif not re.match(r"https?://\S+$", str(self.url)):
            raise ValueError(f"'{self.url}' is not an http or https URL")
        others = ("token_env",) if self.command else ("args", "env", "pass_env")
        if stray := next((key for key in others if getattr(self, key)), None):
            raise ValueError(f"'{stray}' does not go with '{'command' if self.command else 'url'}'")
        return self

    @property
    def program(self) -> str:
        return os.path.expanduser(self.command or "")

    @property
    def variables(self) -> tuple[str, ...]:
        """Those that the agent's CLI must have, in order to pass them on."""
        return (*self.pass_env, *filter(None, [self.token_env]))
