"""The output of `codex exec --json`."""

import re
from datetime import UTC, datetime
from itertools import islice

from engine.gateways.agents.request import SessionFiles
from engine.gateways.agents.result import AgentResult
from engine.gateways.agents.streams.codex_failures import failure_from
from engine.gateways.agents.streams.codex_lines import Item, Line
from engine.gateways.agents.streams.common import MAX_REFUSALS, tool_call, unfinished
from engine.gateways.agents.streams.reading import json_object, lines_of
from engine.gateways.agents.transcript import (
    AgentText,
    Notice,
    Outcome,
    Thinking,
    ToolCall,
    ToolResult,
    TranscriptEvent,
)

# What codex refuses leaves no record on stdout, only this line in its log.
_REFUSAL = re.compile(rb"\S+ +ERROR codex_core::tools::\S+ error=(.{0,600}\b[Rr]ejected\b.{0,600})")


def parse_line(line: bytes) -> list[TranscriptEvent]:
    match Line.parse(line):
        case Line(type="item.started", item=item) if call := _call(item):
            return [call]
        case Line(type="item.completed", item=item) if _call(item):
            output = item.aggregated_output or item.error.message
            return [ToolResult(item.id, output, item.status in ("failed", "declined"))]
        case Line(type="item.completed", item=Item(type="agent_message", text=text)):
            return [AgentText(text)]
        case Line(type="item.completed", item=Item(type="reasoning", text=text)):
            return [Thinking(text)]
        case Line(type="item.completed", item=Item(type="error", message=message)):
            return [Notice("warning", message)]
        case Line(type="error", message=message):
            return [Notice("retry" if message.startswith("Reconnecting") else "warning", message)]
        case Line(type="turn.completed"):
            return [Outcome(True)]
        case Line(type="turn.failed", error=error):
            return [Outcome(False, error.message)]
    return []


def _call(item: Item) -> ToolCall | None:
    match item.type:
        case "command_execution":
            return tool_call(item.id, "shell", {"command": item.command})
        case "file_change":
            paths = "\n".join(f"{change.kind} {change.path}" for change in item.changes)
            return tool_call(item.id, "edit", {"path": paths})
        case "web_search":
            return tool_call(item.id, "search", {"query": item.query})
        case "mcp_tool_call" | "collab_tool_call":
            return tool_call(item.id, item.tool, item.arguments)
    return None


def read_result(files: SessionFiles, exit_code: int | None) -> AgentResult:
    began, ending, text, usage = False, None, "", None
    for line in map(Line.parse, lines_of(files.transcript)):
        match line:
            case Line(type="turn.started"):
                began, ending = True, None
            case Line(type="item.completed", item=Item(type="agent_message")):
                text = line.item.text
            case Line(type="item.started" | "") if ending is None:
                text = ""  # More work or an unreadable line followed, so that was not the answer.
            case Line(type="turn.completed" | "turn.failed"):
                ending, usage = line, line.usage.as_usage() or usage  # A running total.
    failure = None
    if ending is None:
        failure = unfinished(files, exit_code, began=began)
    elif ending.type == "turn.failed":
        written = datetime.fromtimestamp(files.transcript.stat().st_mtime, UTC)
        failure = failure_from(ending.error.message or "codex failed.", written.astimezone().date())
    refused = (found[1] for line in lines_of(files.stderr) if (found := _REFUSAL.match(line)))
    return AgentResult(
        failure=failure,
        text=text,
        answer=json_object(text),  # The whole message: an object within prose may be a quotation.
        usage=usage,
        refusals=tuple(each.decode(errors="replace") for each in islice(refused, MAX_REFUSALS)),
    )
