"""Reading what an agent wrote."""

from engine.gateways.agents.request import SessionFiles
from engine.gateways.agents.result import AgentResult
from engine.gateways.agents.transcript import TranscriptEvent


def parse_line(stream: str, line: bytes) -> list[TranscriptEvent]:
    raise NotImplementedError


def read_result(stream: str, files: SessionFiles, exit_code: int | None) -> AgentResult:
    raise NotImplementedError
