"""The output of `codex exec --json`.

codex gives no code for a failure, only the sentence in its `turn.failed` record.
"""

import re
from datetime import UTC, date, datetime, timedelta
from itertools import islice

from pydantic import Field, JsonValue

from engine.gateways.agents.request import AgentFailure, AgentResult, FailureKind, SessionFiles
from engine.gateways.agents.streams.common import (
    MAX_REFUSALS,
    Count,
    Lenient,
    Uuid,
    json_object,
    kind_of_status,
    lines_of,
    tool_call,
    unfinished,
)
from engine.gateways.agents.transcript import (
    AgentText,
    Notice,
    RunEnded,
    Thinking,
    ToolCall,
    ToolResult,
    TranscriptEvent,
)
from stores.work.sessions import Usage

# Matched at the start, where the words are codex's own and not a server's or a model's.
_OPENINGS = {
    FailureKind.USAGE_LIMIT: r"You.ve hit your usage limit",
    FailureKind.BILLING: r"Quota exceeded|To use Codex with your|Your workspace is out of credits",
    FailureKind.AUTH: r"Your access token could not be refreshed|Missing environment variable",
    FailureKind.SERVER: (
        r"We.re currently experiencing high demand|Selected model is at capacity"
        r"|Connection failed|stream disconnected|request timed out"
    ),
}
_STATUS = re.compile(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})")
_RESET = re.compile(
    r"[Tt]ry again at (?:(?P<day>\w{3} \d\d?)\w\w, (?P<year>\d{4}) )?(?P<time>\d\d?:\d\d [AP]M)"
)
# What codex refuses leaves no record on stdout, only this line in its log.
_REFUSAL = re.compile(rb"\S+ +ERROR codex_core::tools::\S+ error=(.{0,600}\b[Rr]ejected\b.{0,600})")


def failure_from(message: str, written_on: date) -> AgentFailure:
    for kind, opening in _OPENINGS.items():
        if re.match(opening, message):
            return AgentFailure(kind, message, _reset(message, written_on))
    status = _STATUS.match(message)
    return AgentFailure(kind_of_status(int(status[1]) if status else None), message)


def _reset(message: str, written_on: date) -> datetime | None:
    """codex prints local time, without the seconds, and without the date if it is today's."""
    reset = _RESET.search(message)
    if reset is None:
        return None
    day = f"{reset['day']} {reset['year']}" if reset["day"] else f"{written_on:%b %d %Y}"
    try:
        minute = datetime.strptime(f"{day} {reset['time']}", "%b %d %Y %I:%M %p").astimezone(UTC)
        return minute + timedelta(minutes=1)
    except (ValueError, OverflowError):
        return None


class FileChange(Lenient):
    kind: str = ""
    path: str = ""


class Complaint(Lenient):
    message: str = ""


class Item(Lenient):
    id: str = ""
    type: str = ""
    status: str = ""
    text: str = ""
    message: str = ""
    command: str = ""
    aggregated_output: str = ""
    changes: tuple[FileChange, ...] = ()
    query: str = ""
    tool: str = ""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    error: Complaint = Complaint.model_construct()


class Counts(Lenient):
    input_tokens: Count | None = None  # Includes the two below.
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None

    def as_usage(self) -> Usage | None:
        if self.input_tokens is None:
            return None
        cached = (self.cached_input_tokens or 0) + (self.cache_write_input_tokens or 0)
        return Usage(
            input_tokens=max(0, self.input_tokens - cached),
            cache_read_tokens=self.cached_input_tokens,
            cache_write_tokens=self.cache_write_input_tokens,
            output_tokens=self.output_tokens,
        )


class Line(Lenient):
    type: str = ""
    thread_id: Uuid | None = None
    message: str = ""
    item: Item = Item.model_construct()
    error: Complaint = Complaint.model_construct()
    usage: Counts = Counts.model_construct()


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
            return [RunEnded(True)]
        case Line(type="turn.failed", error=error):
            return [RunEnded(False, error.message)]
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
    began, ending, text, usage, conversation = False, None, "", None, None
    for line in map(Line.parse, lines_of(files.transcript)):
        match line:
            case Line(type="thread.started"):
                conversation = line.thread_id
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
        usage_is_total=True,
        conversation=conversation,
        refusals=tuple(each.decode(errors="replace") for each in islice(refused, MAX_REFUSALS)),
    )
