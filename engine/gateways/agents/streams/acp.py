"""What Foundry's client prints of its conversation with an Agent Client Protocol agent.

The protocol sends a sentence or a tool call in many pieces. The client joins them, so that each
line here can be read by itself.
"""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from engine.gateways.agents.request import AgentFailure, AgentResult, FailureKind, SessionFiles
from engine.gateways.agents.streams.common import (
    LINE_LIMIT,
    MAX_REFUSALS,
    Channel,
    Lenient,
    lines_of,
    tool_call,
    unfinished,
)
from engine.gateways.agents.streams.last_object import last_object
from engine.gateways.agents.streams.usage_file import read_usage
from engine.gateways.agents.transcript import (
    AgentText,
    Notice,
    Receipt,
    RunEnded,
    Thinking,
    ToolResult,
    TranscriptEvent,
)
from stores.work.sessions import Usage

CHANNEL = Channel(
    message=lambda id_, text: {"type": "message", "id": id_, "text": text},
    interrupt=lambda id_: {"type": "interrupt", "id": id_},
    receipt={"type": "receipt"},
)


class Opened(Lenient):
    """A session, and what its agent can do."""

    id: Annotated[str, Field(pattern=r"^[^\x00]{1,1000}$")] | None = None
    agent: str = ""
    model: str | None = None
    models: tuple[str, ...] = ()
    can_resume: bool = False
    can_delete: bool = False


class Line(Lenient):
    """Of the client's stdout or, for a `message` or an `interrupt`, of its stdin."""

    type: Literal[
        "",
        "message",
        "interrupt",
        "receipt",
        "session",
        "turn",
        "text",
        "thinking",
        "call",
        "result",
        "refusal",
        "info",
        "warning",
        "unreadable",
        "usage",
        "heartbeat",
        "end",
    ] = ""
    text: str = ""
    session: Opened | None = None
    id: str = ""
    name: str = ""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    is_error: bool = False
    usage: Usage | None = None
    """All so far. Its cost covers the whole conversation, and its tokens only this run, unless:"""
    tokens_are_total: bool = False
    failure: FailureKind | None = None
    exit_code: int | None = None
    """The agent's, if it went before it had finished."""


def parse_line(line: bytes) -> list[TranscriptEvent]:
    match Line.parse(line):
        case Line(type="session", session=Opened(agent=agent, model=model)) if agent:
            return [Notice("info", f"{agent} with {model}" if model else agent)]
        case Line(type="receipt", id=id_):
            return [Receipt(id_)]
        case Line(type="text", text=text) if text.strip():
            return [AgentText(text)]
        case Line(type="thinking", text=text) if text.strip():
            return [Thinking(text)]
        case Line(type="call") as call:
            return [tool_call(call.id, call.name, call.arguments, title=call.text)]
        case Line(type="result") as result:
            return [ToolResult(result.id, result.text, result.is_error)]
        case Line(type="refusal", text=text):
            return [Notice("refusal", f"Not allowed: {text}")]
        case Line(type="info", text=text):
            return [Notice("info", text)]
        case Line(type="warning" | "unreadable", text=text):
            return [Notice("warning", text)]
        case Line(type="end", is_error=is_error, text=text):
            return [RunEnded(not is_error, text)]
    return []


def read_result(files: SessionFiles, exit_code: int | None) -> AgentResult:
    began, session, spent, end, text = False, Opened(), Line(), None, ""
    refusals: list[str] = []
    for line in map(Line.parse, lines_of(files.transcript)):
        match line.type:
            case "session":
                session = line.session or session
            case "turn":
                end, text = None, ""
            case "text":
                began, text = True, (text + line.text)[-LINE_LIMIT:]
            case "call" | "unreadable" | "" if end is None:
                # More work or a line that is lost followed, so that was not the answer.
                began, text = began or line.type == "call", ""
            case "refusal" if len(refusals) < MAX_REFUSALS:
                refusals.append(line.text)
            case "usage":
                spent = line
            case "end":
                end = line
    result = AgentResult(
        failure=_failure(files, end, exit_code, began=began),
        text=text.strip(),
        answer=last_object(text),
        conversation=session.id if session.can_resume else None,
        refusals=tuple(refusals),
    )
    usage, usage_fault = read_usage(files.usage)
    if usage or usage_fault:
        return replace(result, usage=usage, usage_fault=usage_fault)
    return replace(
        result,
        usage=spent.usage,
        usage_fault=spent.text or None,
        usage_is_total=spent.tokens_are_total,
        cost_is_total=True,
    )


def session_of(files: SessionFiles) -> Opened | None:
    lines = map(Line.parse, lines_of(files.transcript))
    return next((line.session for line in lines if line.session), None)


def _failure(
    files: SessionFiles, end: Line | None, exit_code: int | None, *, began: bool
) -> AgentFailure | None:
    if end and not end.is_error:
        return None
    if end and end.failure:
        return AgentFailure(end.failure, end.text)
    return unfinished(files, end.exit_code if end else exit_code, began=began)
