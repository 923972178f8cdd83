"""The output of `opencode run --format json`: a series of steps, with no closing record."""

from pydantic import Field, JsonValue

from engine.gateways.agents.request import AgentFailure, AgentResult, FailureKind, SessionFiles
from engine.gateways.agents.streams.common import (
    MAX_REFUSALS,
    Count,
    Dollars,
    Lenient,
    added,
    kind_of_status,
    lines_of,
    tool_call,
    unfinished,
)
from engine.gateways.agents.streams.last_object import last_object
from engine.gateways.agents.transcript import (
    AgentText,
    RunEnded,
    Thinking,
    ToolResult,
    TranscriptEvent,
)
from stores.work.sessions import Usage

_REFUSALS = ("The user rejected permission", "The user has specified a rule")
_KINDS = {
    "ProviderAuthError": FailureKind.AUTH,
    "ProviderModelNotFoundError": FailureKind.UNKNOWN_MODEL,
    "MessageAbortedError": FailureKind.INTERRUPTED,
}


class CacheCounts(Lenient):
    read: Count | None = None
    write: Count | None = None


class Tokens(Lenient):
    input: Count | None = None
    output: Count = 0
    reasoning: Count = 0
    cache: CacheCounts = CacheCounts.model_construct()


class ToolMetadata(Lenient):
    exit: int | None = None


class ToolState(Lenient):
    status: str = ""
    input: dict[str, JsonValue] = Field(default_factory=dict)
    output: str = ""
    error: str = ""
    metadata: ToolMetadata = ToolMetadata.model_construct()

    @property
    def failed(self) -> bool:
        """A command is `completed` whatever it exits with."""
        return self.status == "error" or bool(self.metadata.exit)


class MessagePart(Lenient):
    text: str = ""
    tool: str = ""
    call_id: str = Field("", alias="callID")
    state: ToolState = ToolState.model_construct()
    reason: str = ""
    tokens: Tokens = Tokens.model_construct()
    cost: Dollars | None = None

    def as_usage(self) -> Usage:
        return Usage(
            input_tokens=self.tokens.input,
            cache_read_tokens=self.tokens.cache.read,
            cache_write_tokens=self.tokens.cache.write,
            output_tokens=self.tokens.output + self.tokens.reasoning,
            cost_usd=self.cost or None,  # opencode says 0 of a model that it has no price for.
        )


class ErrorData(Lenient):
    message: str = ""
    status: int | None = Field(None, alias="statusCode")
    retryable: bool = Field(False, alias="isRetryable")


class Error(Lenient):
    name: str = ""
    data: ErrorData = ErrorData.model_construct()

    @property
    def complaint(self) -> str:
        return self.data.message or self.name or "opencode failed."


class Line(Lenient):
    type: str = ""
    # It becomes an argument.
    session_id: str | None = Field(None, alias="sessionID", pattern=r"^ses_[0-9A-Za-z]{1,64}$")
    part: MessagePart = MessagePart.model_construct()
    error: Error = Error.model_construct()


def parse_line(line: bytes) -> list[TranscriptEvent]:
    match Line.parse(line):
        case Line(type="text", part=part):
            return [AgentText(part.text)]
        case Line(type="reasoning", part=part):
            return [Thinking(part.text)]
        case Line(type="tool_use", part=MessagePart(call_id=call_id, tool=tool, state=state)):
            result = ToolResult(call_id, state.output or state.error, state.failed)
            return [tool_call(call_id, tool, state.input), result]
        case Line(type="step_finish", part=MessagePart(reason="stop")):
            return [RunEnded(True)]
        case Line(type="error", error=error):
            return [RunEnded(False, error.complaint)]
    return []


def read_result(files: SessionFiles, exit_code: int | None) -> AgentResult:
    began, stopped, error, text, usage = False, False, None, "", None
    refusals: list[str] = []
    conversation = None
    for line in map(Line.parse, lines_of(files.transcript)):
        conversation = conversation or line.session_id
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
        failure=failure,
        text=text,
        answer=last_object(text),
        usage=usage,
        conversation=conversation,
        refusals=tuple(refusals),
    )


def _failure(error: Error) -> AgentFailure:
    unreachable = error.data.status is None and error.data.retryable
    otherwise = FailureKind.SERVER if unreachable else kind_of_status(error.data.status)
    return AgentFailure(_KINDS.get(error.name, otherwise), error.complaint)
