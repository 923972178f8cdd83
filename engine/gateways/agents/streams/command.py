"""The output of any program: stdout is the answer, and the exit code says how it went.

It may say in a file what it has spent. A cost counts, or its fault is told.
"""

import os

from engine.gateways.agents.request import AgentFailure, AgentResult, FailureKind, SessionFiles
from engine.gateways.agents.streams.common import (
    LINE_LIMIT,
    Lenient,
    from_epoch,
    unfinished,
)
from engine.gateways.agents.streams.last_object import last_object
from engine.gateways.agents.streams.usage_file import read_usage
from engine.gateways.agents.transcript import AgentText, TranscriptEvent
from stores.disk.files import last_text


class _Outage(Lenient):
    retry_at: float | None = None


def parse_line(line: bytes) -> list[TranscriptEvent]:
    return [AgentText(line.decode(errors="replace").rstrip("\r\n"))]


def read_result(files: SessionFiles, exit_code: int | None) -> AgentResult:
    text = last_text(files.transcript, LINE_LIMIT).strip()
    usage, usage_fault = read_usage(files.usage)
    return AgentResult(
        failure=_failure(files, exit_code, text),
        text=text,
        answer=last_object(text),
        usage=usage,
        usage_fault=usage_fault,
    )


def _failure(files: SessionFiles, exit_code: int | None, text: str) -> AgentFailure | None:
    if exit_code == os.EX_OK:
        return None
    if exit_code != os.EX_TEMPFAIL:
        return unfinished(files, exit_code, began=False)
    outage = _Outage.parse(text.rpartition("\n")[2].encode())
    said = last_text(files.stderr, 400).strip() or "It exited 75 and gave no reason."
    return AgentFailure(FailureKind.UNAVAILABLE, said, from_epoch(outage.retry_at))
