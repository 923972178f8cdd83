"""What a scripted model is asked, and what it can reply, in the same terms for every CLI."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from stores.record import Json

Api = Literal["anthropic", "openai"]

_TYPED_ANSWER_TOOL = "StructuredOutput"


@dataclass(frozen=True)
class Text:
    """End the turn with prose."""

    text: str


@dataclass(frozen=True)
class Typed:
    """End the turn with a JSON answer, delivered the way the calling CLI expects it."""

    value: Any


@dataclass(frozen=True)
class Shell:
    """Run a command through the calling CLI's shell tool. codex waits 30 s at most for it."""

    command: str


@dataclass(frozen=True)
class ToolCall:
    """Call a tool by name. A string is the input of a Responses free-form tool."""

    name: str
    arguments: Json | str


@dataclass(frozen=True)
class Failure:
    """Answer with an HTTP error. `extra` is merged into the body's error object."""

    status: int
    kind: str
    message: str
    headers: Mapping[str, str] = field(default_factory=dict)
    extra: Mapping[str, Any] = field(default_factory=dict)


Reply = Text | Typed | Shell | ToolCall | Failure


@dataclass(frozen=True)
class Request:
    """One model request, with the same accessors for both APIs."""

    api: Api
    headers: Mapping[str, str]
    body: Json

    @property
    def model(self) -> str:
        return str(self.body.get("model", ""))

    @property
    def tools(self) -> dict[str, Json]:
        """The tools on offer, by name. Empty for side requests such as title generation."""
        offered = list(self.body.get("tools") or [])
        for item in self._items:
            if item.get("type") == "additional_tools":  # Where codex's newer models get them.
                offered += item["tools"]
        members = (tool for entry in offered for tool in entry.get("tools", [entry]))
        return {tool["name"]: tool for tool in members if "name" in tool}

    @property
    def prompt(self) -> str:
        """All user-role text so far, including context the CLI added itself."""
        return "\n".join(_text(i.get("content")) for i in self._items if i.get("role") == "user")

    @property
    def context(self) -> str:
        """Everything the model is given, system prompt included."""
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def tool_results(self) -> list[str]:
        """Every tool result in the conversation, oldest first, resumed turns included."""
        if self.api == "openai":
            outputs = (i for i in self._items if i.get("type", "").endswith("_call_output"))
            return [_text(item.get("output")) for item in outputs]
        blocks = (b for i in self._items if isinstance(i["content"], list) for b in i["content"])
        return [_text(b.get("content")) for b in blocks if b.get("type") == "tool_result"]

    @property
    def schema(self) -> Json | None:
        """The JSON schema the final answer must follow, if the CLI asked for one."""
        schema: Json | None
        if self.api == "openai":
            schema = ((self.body.get("text") or {}).get("format") or {}).get("schema")
        else:
            schema = self.tools.get(_TYPED_ANSWER_TOOL, {}).get("input_schema")
        return schema

    @property
    def _items(self) -> list[Json]:
        return list(self.body.get("input" if self.api == "openai" else "messages") or [])


Script = Callable[[Request], Reply]


def in_turn(*replies: Reply) -> Script:
    """Each reply once the one before has had its result, and the last from then on."""
    return lambda request: replies[min(len(request.tool_results), len(replies) - 1)]


def _text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content if isinstance(content, str) else ""


def resolve(reply: Reply, request: Request) -> Text | ToolCall | Failure:
    """Turn a CLI-neutral reply into the text or tool call this CLI understands."""
    if isinstance(reply, Typed):
        if _TYPED_ANSWER_TOOL in request.tools:
            return ToolCall(_TYPED_ANSWER_TOOL, reply.value)
        return Text(json.dumps(reply.value))
    if isinstance(reply, Shell):
        return _shell_call(reply.command, request)
    return reply


def _shell_call(command: str, request: Request) -> ToolCall:
    exec_arguments = {"cmd": command, "login": False, "yield_time_ms": 30_000}
    candidates = (
        ToolCall("Bash", {"command": command}),
        ToolCall("bash", {"command": command, "description": "Run a command"}),
        ToolCall("exec_command", exec_arguments),
        # codex's newer models reach the shell only from JavaScript.
        ToolCall("exec", f"text(await tools.exec_command({json.dumps(exec_arguments)}));"),
    )
    for call in candidates:
        if call.name in request.tools:
            return call
    raise LookupError(f"no shell tool among {sorted(request.tools)}")
