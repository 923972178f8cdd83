"""claude's `stream-json` output."""

from engine.gateways.agents.request import SessionFiles
from engine.gateways.agents.result import AgentFailure, AgentResult, FailureKind
from engine.gateways.agents.streams.claude_lines import Block, Limit, Line, Message
from engine.gateways.agents.streams.claude_usage import Meter
from engine.gateways.agents.streams.common import kind_of_status, tool_call, unfinished
from engine.gateways.agents.streams.reading import from_epoch, lines_of
from engine.gateways.agents.transcript import (
    AgentText,
    Notice,
    Outcome,
    Thinking,
    ToolResult,
    TranscriptEvent,
)

_KINDS = {
    "sandbox_required_unavailable": FailureKind.SANDBOX,
    "error_max_budget_usd": FailureKind.BUDGET,
    "error_max_turns": FailureKind.BUDGET,
    "error_max_structured_output_retries": FailureKind.INVALID_ANSWER,
    "aborted_streaming": FailureKind.INTERRUPTED,
    "aborted_tools": FailureKind.INTERRUPTED,
    "authentication_failed": FailureKind.AUTH,
    "billing_error": FailureKind.BILLING,
    "rate_limit": FailureKind.RATE_LIMIT,
    "overloaded": FailureKind.SERVER,
    "server_error": FailureKind.SERVER,
    "model_not_found": FailureKind.UNKNOWN_MODEL,
}


def parse_line(line: bytes) -> list[TranscriptEvent]:
    match Line.parse(line):
        # With `error` the words are the CLI's own, and the result repeats them.
        case Line(type="assistant" | "user" as speaker, message=Message() as message, error=""):
            return [event for block in message.content if (event := _event(speaker, block))]
        case Line(subtype="api_retry", error=cause, attempt=attempt, max_retries=most):
            return [Notice("retry", f"Retrying, {attempt} of {most}: {cause}")]
        case Line(subtype="permission_denied", message=str(reason)):
            return [Notice("refusal", reason)]
        case Line(subtype="compact_boundary"):
            return [Notice("info", "The conversation was compacted.")]
        case Line(type="result") as result:
            return [Outcome(False, result.complaint) if result.is_error else Outcome(True)]
    return []


def _event(speaker: str, block: Block) -> TranscriptEvent | None:
    match block.type:
        case "text" if block.text:
            return AgentText(block.text) if speaker == "assistant" else Notice("info", block.text)
        case "thinking" if block.thinking:
            return Thinking(block.thinking)
        case "tool_use":
            return tool_call(block.id, block.name, block.input)
        case "tool_result":
            return ToolResult(block.tool_use_id, block.output, block.is_error)
    return None


def read_result(files: SessionFiles, exit_code: int | None) -> AgentResult:
    began, result, error, limit, meter = False, None, "", Limit(), Meter()
    for line in map(Line.parse, lines_of(files.transcript)):
        meter.read(line)
        match line:
            case Line(subtype="init"):  # Again after a result, if more work follows.
                began, result = True, None
            case Line(type="assistant"):
                error = line.error
            case Line(type="rate_limit_event"):
                limit = line.rate_limit_info
            case Line(type="result"):
                result = line
    if result is None:
        return AgentResult(failure=unfinished(files, exit_code, began=began), usage=meter.total)
    refused = (tool_call("", each.tool_name, each.tool_input) for each in result.permission_denials)
    return AgentResult(
        failure=_failure(result, error, limit) if result.is_error else None,
        text="" if result.is_error else result.result,
        answer=result.structured_output,
        usage=meter.total,
        refusals=tuple(f"{call.name}: {call.summary}" for call in refused),
    )


def _failure(result: Line, error: str, limit: Limit) -> AgentFailure:
    signs = (result.startup_failure_reason, result.subtype, result.terminal_reason, error)
    kinds = (_KINDS[sign] for sign in signs if sign in _KINDS)
    kind = next(kinds, kind_of_status(result.api_error_status))
    if kind is FailureKind.RATE_LIMIT and limit.status == "rejected":
        return AgentFailure(FailureKind.USAGE_LIMIT, result.complaint, from_epoch(limit.resets_at))
    return AgentFailure(kind, result.complaint)
