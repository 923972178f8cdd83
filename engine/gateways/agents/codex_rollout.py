"""The record that codex keeps of a thread, which counts tokens request by request.

Its output on stdout gives only a total, and none at all for a run that was cut short.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from engine.gateways.agents.codex_config import codex_home
from engine.gateways.agents.request import SessionFiles
from engine.gateways.agents.streams.codex import Counts, Line
from engine.gateways.agents.streams.common import Lenient, lines_of
from stores.disk.files import create_privately
from stores.errors import FoundryError
from stores.record import Record

_TOOL_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_TRUNCATED = ("Warning: truncated output", "tokens truncated")


class NativeObservation(Record):
    """The last running total. It is a lower bound if the run was cut short, and is never billed."""

    log_path: Path
    observed_at: str
    usage_observations: int
    first_request_input_tokens: int
    input_tokens_including_cache: int
    cached_input_tokens: int
    output_tokens: int
    tool_output_text_bytes: int
    tool_outputs_with_truncation_markers: int


class _Tokens(Lenient):
    total_token_usage: Counts = Counts.model_construct()
    last_token_usage: Counts = Counts.model_construct()


class _Part(Lenient):
    text: str = ""


class _Payload(Lenient):
    type: str = ""
    info: _Tokens | None = None
    output: str | tuple[_Part, ...] = ()

    @property
    def texts(self) -> list[str]:
        return [self.output] if isinstance(self.output, str) else [it.text for it in self.output]


class _Entry(Lenient):
    timestamp: str = ""
    payload: _Payload = _Payload.model_construct()


def keep_copy(files: SessionFiles) -> None:
    """Before the thread is deleted from the owner's history. A report says if there is none."""
    with suppress(FoundryError, OSError):
        shutil.copyfile(_in_history(files), create_privately(files.native))


def observe(files: SessionFiles) -> NativeObservation:
    """Raises FoundryError, rather than give zeros for what is not known."""
    path = files.native if files.native.is_file() else _in_history(files)
    counted: list[tuple[str, _Tokens]] = []
    size = truncated = 0
    for entry in map(_Entry.parse, lines_of(path)):
        payload = entry.payload
        if payload.type == "token_count" and payload.info:
            if payload.info.total_token_usage.input_tokens is not None:
                counted.append((entry.timestamp, payload.info))
        elif payload.type in _TOOL_OUTPUTS:
            size += sum(len(text.encode(errors="replace")) for text in payload.texts)
            truncated += any(sign in text for text in payload.texts for sign in _TRUNCATED)
    if not counted:
        raise FoundryError(f"{path} holds no count of tokens")
    first, (at, last) = counted[0][1], counted[-1]
    opening = first.last_token_usage.input_tokens or first.total_token_usage.input_tokens
    return NativeObservation(
        log_path=path,
        observed_at=at,
        usage_observations=len(counted),
        first_request_input_tokens=opening or 0,
        input_tokens_including_cache=last.total_token_usage.input_tokens or 0,
        cached_input_tokens=last.total_token_usage.cached_input_tokens or 0,
        output_tokens=last.total_token_usage.output_tokens or 0,
        tool_output_text_bytes=size,
        tool_outputs_with_truncation_markers=truncated,
    )


def _in_history(files: SessionFiles) -> Path:
    """Found by its name, so that no other thread of the owner's is opened."""
    threads = (line.thread_id for line in map(Line.parse, lines_of(files.transcript)))
    if (thread := next(filter(None, threads), None)) is None:
        raise FoundryError("its transcript is gone, or names no thread")
    if found := next((codex_home() / "sessions").rglob(f"*-{thread}.jsonl"), None):
        return found
    raise FoundryError(f"codex has no record of the thread {thread} on this host")
