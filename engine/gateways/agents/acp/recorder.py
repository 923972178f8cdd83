"""What the agent sends the client: updates for the transcript, and requests for permission."""

import asyncio
import difflib
import json
import os
import time
from pathlib import Path
from typing import Any, BinaryIO, Literal

from acp import RequestError, schema

from engine.gateways.agents.acp.order import Order
from engine.gateways.agents.acp.spending import Spending
from engine.gateways.agents.streams.acp import Line
from stores.record import Json
from stores.text import keep_end, one_line

_QUIET_SECONDS = 2
_LONGEST_TEXT = 100_000
_PATH_ARGUMENTS = ("path", "file_path", "filePath", "filepath")


class Recorder:
    def __init__(self, order: Order, output: BinaryIO) -> None:
        self.spending = Spending(order.max_usd, resumed=order.conversation is not None)
        self.ended_on_refusal = False
        self.missed_a_refusal = asyncio.Event()
        """A stalled opencode can drop an answer, and then waits for it until it is cancelled."""
        self._when_missed: asyncio.TimerHandle | None = None
        self._order, self._output = order, output
        self._prompted = self._in_turn = self._at_end = False
        self._speech: tuple[Literal["text", "thinking"], str | None] = "text", None
        self._unwritten = ""
        self._calls: dict[str, schema.ToolCallUpdate] = {}
        self._call_states: dict[str, Literal["announced", "started", "finished"]] = {}
        self._written_at = time.monotonic()
        self._when_quiet: asyncio.TimerHandle | None = None

    def write(self, line: Line) -> None:
        self._write_speech()
        self._print(line)

    def begin_turn(self) -> None:
        """What an agent says before this is the history of a session that it has loaded."""
        self._prompted = self._in_turn = True
        self.ended_on_refusal = False
        self.write(Line(type="turn"))

    def end_turn(self) -> None:
        self._write_speech()
        self._in_turn = False
        self._calls.clear()
        self._call_states.clear()
        self._stop_expecting()
        self.missed_a_refusal.clear()

    def count_turn(self, response: Json) -> None:
        if self.spending.count_turn(response):
            self._print(self.spending.line)

    # What the SDK calls

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if not isinstance(update, schema.UsageUpdate | schema.TokenUsage):
            if self._in_turn:
                self._take(update)
                self._keep_up()
        elif self._prompted:
            self.spending.count(update.model_dump(by_alias=True))
            self._print(self.spending.line)
        else:
            self.spending.recall(update.model_dump(by_alias=True))

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        call = self._merged(tool_call)
        self._start(call)
        why_not = self._order.rights.why_not(call.kind, _paths(call, self._order.directory))
        # Once where it can be, since an agent may save "always" among the owner's own settings.
        wanted = ("reject_once", "reject_always") if why_not else ("allow_once", "allow_always")
        chosen = next((it for kind in wanted for it in options if it.kind == kind), None)
        self.ended_on_refusal = why_not is not None
        if why_not:
            asked = one_line(call.title or call.kind or "a tool", 80)
            self.write(Line(type="refusal", text=f"{asked} ({why_not})"))
            self._expect_a_reaction(call.tool_call_id)
        if chosen is None:
            return schema.RequestPermissionResponse(
                outcome=schema.DeniedOutcome(outcome="cancelled")
            )
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        )

    async def create_terminal(self, **_: Any) -> None:
        """None was offered. Left to itself, the SDK would answer as if one had been made."""
        raise RequestError.method_not_found("terminal/create")

    # Noticing that a refusal went unheard

    def _expect_a_reaction(self, refused: str) -> None:
        def look() -> None:
            if list(self._calls) == [refused]:  # Another call may be long at work.
                self.write(Line(type="warning", text="The agent did not react to the refusal."))
                self.missed_a_refusal.set()

        self._stop_expecting()
        loop = asyncio.get_running_loop()
        self._when_missed = loop.call_later(self._order.refusal_patience, look)

    def _stop_expecting(self) -> None:
        if self._when_missed:
            self._when_missed.cancel()

    # Joining pieces into lines

    def _take(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self.ended_on_refusal &= not text.strip()
                self._say("text", update.message_id, text)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self._say("thinking", update.message_id, text)
            case schema.ToolCall() | schema.ToolCallUpdate():
                self._follow(update)
            case schema.AgentPlanUpdate(entries=entries) if entries:
                steps = (
                    f"[{'x' if it.status == 'completed' else ' '}] {it.content}" for it in entries
                )
                self.write(Line(type="info", text="\n".join(["Plan", *steps])))

    def _say(self, kind: Literal["text", "thinking"], message: str | None, text: str) -> None:
        self._stop_expecting()
        if (kind, message) != self._speech:
            if message and self._speech[1] not in (None, message):
                self._unwritten += "\n\n"
            self._write_speech()
            self._speech = kind, message
        said, gap, self._unwritten = (self._unwritten + text).rpartition("\n\n")
        if gap:
            self._print(Line(type=kind, text=said + gap))
        if len(self._unwritten) > _LONGEST_TEXT:
            self._write_speech()

    def _write_speech(self) -> None:
        if self._unwritten:
            self._print(Line(type=self._speech[0], text=self._unwritten))
            self._unwritten = ""

    def _follow(self, update: schema.ToolCall | schema.ToolCallUpdate) -> None:
        key = update.tool_call_id
        if self._call_states.get(key) == "finished":
            if not isinstance(update, schema.ToolCall):
                return
            del self._call_states[key]  # Its id is being used again.
        call = self._merged(update)
        if call.status == "in_progress":
            self._start(call)
        elif call.status in ("completed", "failed"):
            if key not in self._call_states:
                self._start(call)
            output = keep_end(_output(call), _LONGEST_TEXT)
            self.write(Line(type="result", id=key, text=output, is_error=call.status == "failed"))
            self._call_states[key] = "finished"
            self._stop_expecting()
            del self._calls[key]

    def _merged(self, update: schema.ToolCall | schema.ToolCallUpdate) -> schema.ToolCallUpdate:
        """An update carries only what has changed."""
        key = update.tool_call_id
        known = self._calls.get(key) or schema.ToolCallUpdate(tool_call_id=key)
        given = {name: value for name, value in update if value is not None}
        self._calls[key] = known.model_copy(update=given)
        return self._calls[key]

    def _start(self, call: schema.ToolCallUpdate) -> None:
        """Until now its input may have been on the way, so it is shown only after a silence."""
        if self._call_states.get(call.tool_call_id) != "started":
            self._call_states[call.tool_call_id] = "started"
            self.write(_call_line(call))

    def _keep_up(self) -> None:
        if time.monotonic() - self._written_at > self._order.heartbeat:
            self._print(Line(type="heartbeat"))  # Or the wrapper would take the agent for idle.
        if self._when_quiet:
            self._when_quiet.cancel()
        self._when_quiet = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._catch_up)

    def _catch_up(self) -> None:
        self._write_speech()
        for key, call in self._calls.items():
            if key not in self._call_states:
                self._call_states[key] = "announced"
                self._print(_call_line(call))

    def _print(self, line: Line) -> None:
        # Only a message follows an `end`, by which the wrapper knows a run that will not exit.
        if self._at_end and line.type not in ("receipt", "end"):
            return
        self._at_end = line.type == "end"
        self._output.write(line.model_dump_json(exclude_defaults=True).encode() + b"\n")
        self._output.flush()
        self._written_at = time.monotonic()


def _call_line(call: schema.ToolCallUpdate) -> Line:
    given = call.raw_input or {}
    return Line(
        type="call",
        id=call.tool_call_id,
        name=call.name or call.kind or "tool",
        text=call.title or "",
        arguments=given if isinstance(given, dict) else {"input": given},
    )


def _paths(call: schema.ToolCallUpdate, directory: Path) -> list[Path]:
    given = call.raw_input if isinstance(call.raw_input, dict) else {}
    named = [
        *(location.path for location in call.locations or ()),
        *(it.path for it in call.content or () if isinstance(it, schema.FileEditToolCallContent)),
        *(given.get(name) for name in _PATH_ARGUMENTS),
    ]
    return [directory / os.path.expanduser(path) for path in named if isinstance(path, str)]


def _output(call: schema.ToolCallUpdate) -> str:
    parts = []
    for part in call.content or ():
        match part:
            case schema.ContentToolCallContent(content=schema.TextContentBlock(text=text)):
                parts.append(text)
            case schema.FileEditToolCallContent(path=path, old_text=old, new_text=new):
                before, after = (old or "").splitlines(), new.splitlines()
                parts += difflib.unified_diff(before, after, path, path, lineterm="")
    if parts or call.raw_output is None:
        return "\n".join(parts)
    raw = call.raw_output
    return raw if isinstance(raw, str) else json.dumps(raw, indent=2, ensure_ascii=False)
