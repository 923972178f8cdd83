"""What in a transcript is worth a look. Pure."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from engine.gateways.agents.transcript import (
    AgentText,
    Notice,
    ToolCall,
    ToolResult,
    TranscriptEvent,
)
from stores.settings.supervisor import finder
from stores.text import digest, keep_end, one_line, shorten

_MOST_RECENT = 60
_LONGEST_EVENT = 1200
_MOST_RECENT_TEXT = 24_000
# Durations, times of day, addresses and numbered temp folders.
_VARIES = re.compile(
    r"\b\d{1,9}(?:\.\d{1,9})? ?(?:ms|s|secs?|seconds)\b|\b\d\d:\d\d:\d\d(?:\.\d+)?"
    r"|\b0x[0-9a-f]+|\bpytest-\d+|duration_ms:? [\d.]+"
)


@dataclass(frozen=True)
class Repeating:
    command: str
    times: int

    @property
    def cause(self) -> str:
        return f"`{self.command}` failed {self.times} times in the same way"


@dataclass(frozen=True)
class Matched:
    line: str

    @property
    def cause(self) -> str:
        return f"a pattern matched: {self.line}"


class Signs:
    """Is fed one session's events, in order."""

    def __init__(self, patterns: Sequence[str], repeats: int) -> None:
        self._finders = [finder(pattern) for pattern in patterns]
        self._repeats = repeats
        self._calls: dict[str, ToolCall] = {}
        self._streaks: dict[str, tuple[str, int]] = {}
        self._recent: deque[str] = deque(maxlen=_MOST_RECENT)

    @property
    def recent(self) -> str:
        return keep_end("\n".join(self._recent), _MOST_RECENT_TEXT)

    def read(self, event: TranscriptEvent) -> Repeating | Matched | None:
        """Output that is not a failure's wakes nobody, or any file that it read might."""
        match event:
            case AgentText(text) if text.strip():
                self._recent.append(f"[said] {shorten(text, _LONGEST_EVENT)}")
                return self._match(text)
            case ToolCall():
                self._calls[event.id] = event
                self._recent.append(f"[{event.name}] {shorten(event.input, _LONGEST_EVENT)}")
                return self._match(f"{event.name} {event.summary}")
            case ToolResult(_, output, is_error):
                outcome = "failed" if is_error else "result"
                self._recent.append(f"[{outcome}] {keep_end(output, _LONGEST_EVENT)}")
                return self._count(event) or (self._match(output) if is_error else None)
            case Notice(kind, text):
                self._recent.append(f"[{kind}] {shorten(text, _LONGEST_EVENT)}")
        return None

    def _match(self, text: str) -> Matched | None:
        for finds in self._finders:
            if finds(text):
                return Matched(one_line(next(filter(finds, text.splitlines()), text)[:2000], 200))
        return None

    def _count(self, result: ToolResult) -> Repeating | None:
        """A test that fails differently each time is being worked on, so the output counts too."""
        if (call := self._calls.pop(result.id, None)) is None:
            return None
        # A shell call also has a description, which the model words afresh each time.
        is_command = '"command"' in call.input or call.input == call.summary
        same_call = f"{call.name} {call.summary if is_command else digest(call.input)}"
        before, times = self._streaks.pop(same_call, ("", 0))
        if not result.is_error:
            return None
        failure = digest(_VARIES.sub("", result.output))
        times = times + 1 if failure == before else 1
        self._streaks[same_call] = failure, times
        is_due = self._repeats and times % self._repeats == 0
        return Repeating(call.summary, times) if is_due else None
