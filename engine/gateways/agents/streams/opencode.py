"""The output of `opencode run --format json`: a series of steps, with no closing record."""

from engine.gateways.agents.request import SessionFiles
from engine.gateways.agents.result import AgentFailure, AgentResult, FailureKind
from engine.gateways.agents.streams.common import (
    MAX_REFUSALS,
    added,
    kind_of_status,
    tool_call,
    unfinished,
)
from engine.gateways.agents.streams.last_object import last_object
from engine.gateways.agents.streams.opencode_lines import Error, Line, Part
from engine.gateways.agents.streams.reading import lines_of
from engine.gateways.agents.transcript import (
    AgentText,
    Outcome,
    Thinking,
    ToolResult,
    TranscriptEvent,
)

_REFUSALS = ("The user rejected permission", "The user has specified a rule")
_KINDS = {
    "ProviderAuthError": FailureKind.AUTH,
    "ProviderModelNotFoundError": FailureKind.UNKNOWN_MODEL,
    "MessageAbortedError": FailureKind.INTERRUPTED,
}


def parse_line(line: bytes) -> list[TranscriptEvent]:
    match Line.parse(line):
        case Line(type="text", part=part):
            return [AgentText(part.text)]
        case Line(type="reasoning", part=part):
            return [Thinking(part.text)]
        case Line(type="tool_use", part=Part(call_id=call_id, tool=tool, state=state)):
            result = ToolResult(call_id, state.output or state.error, state.status == "error")
            return [tool_call(call_id, tool, state.input), result]
        case Line(type="step_finish", part=Part(reason="stop")):
            return [Outcome(True)]
        case Line(type="error", error=error):
            return [Outcome(False, error.complaint)]
    return []


def read_result(files: SessionFiles, exit_code: int | None) -> AgentResult:
    began, stopped, error, text, usage = False, False, None, "", None
    refusals: list[str] = []
    for line in map(Line.parse, lines_of(files.transcript)):
        match line:
            case Line(type="step_start"):
                began, stopped, error, text = True, False, None, ""
            case Line(type="text", part=part):
                text = part.text
            case Line(type="") if not stopped:
                text = ""  # An unreadable line followed, so that may not be the answer.
            case Line(type="tool_use", part=part) if part.state.error.startswith(_REFUSALS):
                if len(refusals) < MAX_REFUSALS:
                    call = tool_call(part.call_id, part.tool, part.state.input)
                    refusals.append(f"{call.name}: {call.summary}")
            case Line(type="step_finish", part=part):
                stopped = part.reason == "stop"
                usage = usage if part.tokens.input is None else added(usage, part.as_usage())
            case Line(type="error"):
                error = line.error
    failure = _failure(error) if error else None
    if not failure and not stopped:
        failure = unfinished(files, exit_code, began=began)
    return AgentResult(
        failure=failure, text=text, answer=last_object(text), usage=usage, refusals=tuple(refusals)
    )


def _failure(error: Error) -> AgentFailure:
    unreachable = error.data.status is None and error.data.retryable
    otherwise = FailureKind.SERVER if unreachable else kind_of_status(error.data.status)
    return AgentFailure(_KINDS.get(error.name, otherwise), error.complaint)
