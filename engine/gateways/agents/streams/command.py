"""The output of any program: stdout is the answer, and the exit code says how it went."""

import os

from engine.gateways.agents.request import SessionFiles
from engine.gateways.agents.result import AgentFailure, AgentResult, FailureKind
from engine.gateways.agents.streams.common import unfinished
from engine.gateways.agents.streams.last_object import last_object
from engine.gateways.agents.streams.reading import LINE_LIMIT, Count, Dollars, Lenient, from_epoch
from engine.gateways.agents.transcript import AgentText, TranscriptEvent
from stores.files import last_bytes, last_text
from stores.usage import Usage


class _Report(Lenient):
    cost_usd: Dollars | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None


class _Outage(Lenient):
    retry_at: float | None = None


def parse_line(line: bytes) -> list[TranscriptEvent]:
    return [AgentText(line.decode(errors="replace").rstrip("\r\n"))]


def read_result(files: SessionFiles, exit_code: int | None) -> AgentResult:
    text = last_text(files.transcript, LINE_LIMIT).strip()
    return AgentResult(
        failure=_failure(files, exit_code, text),
        text=text,
        answer=last_object(text),
        usage=_usage(files),
    )


def _failure(files: SessionFiles, exit_code: int | None, text: str) -> AgentFailure | None:
    if exit_code == os.EX_OK:
        return None
    if exit_code != os.EX_TEMPFAIL:
        return unfinished(files, exit_code, began=False)
    outage = _Outage.parse(text.rpartition("\n")[2].encode())
    said = last_text(files.stderr, 400).strip() or "It exited 75 and gave no reason."
    return AgentFailure(FailureKind.UNAVAILABLE, said, from_epoch(outage.retry_at))


def _usage(files: SessionFiles) -> Usage | None:
    if not files.usage.is_file():
        return None
    counts = _Report.parse(last_bytes(files.usage, 2**16)).model_dump(exclude_none=True)
    return Usage(**counts) if counts else None
