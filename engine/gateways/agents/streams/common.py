"""What the readers of every stream share."""

import json
from collections.abc import Mapping
from typing import Protocol, TypeVar

from engine.gateways.agents.request import SessionFiles
from engine.gateways.agents.result import AgentFailure, AgentResult, FailureKind
from engine.gateways.agents.transcript import ToolCall, TranscriptEvent
from stores.files import last_text
from stores.text import keep_end, one_line
from stores.usage import Usage

N = TypeVar("N", int, float)

MAX_REFUSALS = 20
_TELLING_ARGUMENTS = ("command", "pattern", "file_path", "filePath", "path", "url", "query")
_BY_STATUS = {
    401: FailureKind.AUTH,
    402: FailureKind.BILLING,
    403: FailureKind.AUTH,
    404: FailureKind.UNKNOWN_MODEL,
    408: FailureKind.SERVER,
    429: FailureKind.RATE_LIMIT,
}


class Stream(Protocol):
    """One output format. Each is a module of this package."""

    def parse_line(self, line: bytes) -> list[TranscriptEvent]: ...

    def read_result(self, files: SessionFiles, exit_code: int | None) -> AgentResult: ...


def tool_call(call_id: str, name: str, arguments: Mapping[str, object]) -> ToolCall:
    telling = (arguments.get(key) for key in _TELLING_ARGUMENTS)
    summary = next((value for value in telling if isinstance(value, str)), None)
    whole = json.dumps(arguments, indent=2, ensure_ascii=False)
    if summary is not None and len(arguments) == 1:
        whole = summary
    return ToolCall(call_id, name, one_line((summary or whole)[:2000], 200), whole)


def kind_of_status(status: int | None) -> FailureKind:
    """What an HTTP status from a model's API means. A bad request is the run's own fault."""
    if status is not None and status >= 500:
        return FailureKind.SERVER
    return _BY_STATUS.get(status or 0, FailureKind.FAULT)


def unfinished(files: SessionFiles, exit_code: int | None, *, began: bool) -> AgentFailure:
    """For a program that gave no account of its ending. One that began work was cut off."""
    said = keep_end(last_text(files.stderr, 4000).strip(), 400)
    how = "was ended" if exit_code is None else f"exited with code {exit_code}"
    message = f"The agent {how} before it finished" + (f": {said}" if said else ".")
    cut_off = began or exit_code is None or exit_code < 0
    return AgentFailure(FailureKind.INTERRUPTED if cut_off else FailureKind.FAULT, message)


def added(total: Usage | None, more: Usage) -> Usage:
    if total is None:
        return more
    return Usage(
        input_tokens=_plus(total.input_tokens, more.input_tokens),
        cache_read_tokens=_plus(total.cache_read_tokens, more.cache_read_tokens),
        cache_write_tokens=_plus(total.cache_write_tokens, more.cache_write_tokens),
        cache_write_1h_tokens=_plus(total.cache_write_1h_tokens, more.cache_write_1h_tokens),
        output_tokens=_plus(total.output_tokens, more.output_tokens),
        cost_usd=_plus(total.cost_usd, more.cost_usd),
        model=total.model or more.model,
    )


def _plus(one: N | None, other: N | None) -> N | None:
    return other if one is None else one + (other or 0)
