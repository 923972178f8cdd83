"""Reading what an agent wrote, in whichever format its provider speaks.

A failure is told from the CLI's own records and its exit code, never from what the model said.
"""

from dataclasses import replace

from engine.gateways.agents.request import AgentResult, SessionFiles
from engine.gateways.agents.streams import acp, claude, codex, command, opencode
from engine.gateways.agents.streams.common import (
    LINE_LIMIT,
    MAX_REFUSALS,
    Channel,
    Stream,
    lines_of,
)
from engine.gateways.agents.streams.last_object import fault_of_last_object
from engine.gateways.agents.transcript import AgentText, Thinking, ToolCall, TranscriptEvent
from stores.formats import limits
from stores.text import keep_end, one_line

TEXT_LIMIT = 100_000
_STREAMS: dict[str, Stream] = {
    "claude": claude,
    "codex": codex,
    "opencode": opencode,
    "acp": acp,
    "command": command,
}
CHANNELS: dict[str, Channel] = {"claude": claude.CHANNEL, "acp": acp.CHANNEL}
"""By stream. Any other provider is given a message in its next prompt."""


def parse_line(stream: str, line: bytes) -> list[TranscriptEvent]:
    """Needs no other line, so a viewer can parse only those on screen. Nonsense gives nothing."""
    return _STREAMS[stream].parse_line(line)


def read_result(stream: str, files: SessionFiles, exit_code: int | None) -> AgentResult:
    """Blocking. `exit_code` is None for a process that was ended or lost.

    A CLI that recorded its success has succeeded, however its process came to an end.
    """
    result = _STREAMS[stream].read_result(files, exit_code)
    failure = result.failure
    return replace(
        result,
        failure=failure and replace(failure, message=one_line(failure.message[:4000])),
        text=keep_end(result.text, TEXT_LIMIT),
        answer=None if failure else result.answer,
        unreadable="" if failure or result.answer is not None else _why_unread(files, result.text),
        refusals=tuple(dict.fromkeys(map(one_line, result.refusals[:MAX_REFUSALS]))),
    )


def has_reply(stream: str, files: SessionFiles) -> bool:
    """Blocking. Whether the model said or did anything."""
    events = (event for line in lines_of(files.transcript) for event in parse_line(stream, line))
    return any(isinstance(event, AgentText | Thinking | ToolCall) for event in events)


def _why_unread(files: SessionFiles, text: str) -> str:
    if any(limits.is_cut(line, LINE_LIMIT) for line in lines_of(files.transcript)):
        return f"a line of its output is {limits.larger_than(LINE_LIMIT)}"
    return fault_of_last_object(text)
