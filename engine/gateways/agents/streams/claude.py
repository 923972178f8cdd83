"""claude's `stream-json` output, and its input of the same name."""

from dataclasses import dataclass, field, replace
from functools import reduce

from pydantic import Field, JsonValue

from engine.gateways.agents.request import AgentFailure, AgentResult, FailureKind, SessionFiles
from engine.gateways.agents.streams.common import (
    Channel,
    Count,
    Dollars,
    Lenient,
    Uuid,
    added,
    from_epoch,
    kind_of_status,
    lines_of,
    tool_call,
    unfinished,
)
from engine.gateways.agents.transcript import (
    AgentText,
    Notice,
    Receipt,
    RunEnded,
    Thinking,
    ToolResult,
    TranscriptEvent,
)
from stores.work.sessions import Usage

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
CHANNEL = Channel(
    message=lambda id_, text: {
        "type": "user",
        "uuid": id_,
        "message": {"role": "user", "content": [{"type": "text", "text": text}]},
    },
    interrupt=lambda id_: {
        "type": "control_request",
        "request_id": id_,
        "request": {"subtype": "interrupt"},
    },
    receipt={"type": "user", "isReplay": True},
)


class ContentBlock(Lenient):
    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, JsonValue] = Field(default_factory=dict)
    tool_use_id: str = ""
    content: "str | tuple[ContentBlock, ...]" = ""
    is_error: bool = False

    @property
    def output(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text or f"[{part.type}]" for part in self.content)


class OpeningCounts(Lenient):
    """Sent as a reply begins, when its input is known and its output is not."""

    input_tokens: Count | None = None
    cache_read_tokens: Count | None = Field(None, alias="cache_read_input_tokens")
    cache_write_tokens: Count | None = Field(None, alias="cache_creation_input_tokens")


class Message(Lenient):
    id: str = ""
    content: tuple[ContentBlock, ...] = ()
    usage: OpeningCounts | None = None


class ModelCounts(Lenient):
    input_tokens: Count | None = Field(None, alias="inputTokens")
    cache_read_tokens: Count | None = Field(None, alias="cacheReadInputTokens")
    cache_write_tokens: Count | None = Field(None, alias="cacheCreationInputTokens")
    cache_write_1h_tokens: Count | None = Field(None, alias="cacheCreationEphemeral1hInputTokens")
    output_tokens: Count | None = Field(None, alias="outputTokens")
    cost_usd: Dollars | None = Field(None, alias="costUSD")


class Limit(Lenient):
    status: str = ""
    resets_at: float | None = Field(None, alias="resetsAt")


class Denial(Lenient):
    tool_name: str = ""
    tool_input: dict[str, JsonValue] = Field(default_factory=dict)


class Line(Lenient):
    type: str = ""
    subtype: str = ""
    session_id: Uuid | None = None
    uuid: str = ""
    is_replay: bool = Field(False, alias="isReplay")
    model: str | None = None
    message: Message | str = ""
    error: str = ""
    attempt: Count = 0
    max_retries: Count = 0
    rate_limit_info: Limit = Limit.model_construct()

    # Only in a result.
    is_error: bool = True
    result: str = ""
    errors: tuple[str, ...] = ()
    structured_output: dict[str, JsonValue] | None = None
    terminal_reason: str = ""
    startup_failure_reason: str = ""
    api_error_status: int | None = None
    permission_denials: tuple[Denial, ...] = ()
    total_cost_usd: Dollars | None = None
    session_counts: dict[str, ModelCounts] = Field(default_factory=dict, alias="modelUsage")
    new_counts: dict[str, ModelCounts] | None = Field(None, alias="model_usage_since_last_result")

    @property
    def complaint(self) -> str:
        return self.result or " ".join(self.errors) or self.subtype


@dataclass
class Meter:
    """A result accounts for all before it. A run cut off after that still owes for its input."""

    model: str | None = None
    accounted: dict[str | None, Usage] = field(default_factory=dict)  # By model.
    replies: dict[str, Usage] = field(default_factory=dict)  # A reply can span several lines.
    is_total: bool = False  # Of the whole conversation, and not of this run alone.

    def read(self, line: Line) -> None:
        match line:
            case Line(subtype="init"):
                self.model = line.model
            case Line(type="assistant", message=Message(id=reply, usage=counts)) if counts:
                self.replies[reply] = _usage(counts)
            case Line(type="result") if line.total_cost_usd is not None:
                # Older versions give only running totals, which replace what came before.
                before = {} if line.new_counts is None else self.accounted
                models = line.session_counts if line.new_counts is None else line.new_counts
                more: dict[str | None, Usage] = {
                    name: added(before.get(name), _usage(n)) for name, n in models.items()
                }
                self.accounted = {**before, **more} or {None: Usage(cost_usd=line.total_cost_usd)}
                self.is_total = line.new_counts is None or not (before or more)
                self.replies.clear()

    @property
    def total(self) -> Usage | None:
        total = reduce(added, [*self.accounted.values(), *self.replies.values()], None)
        parts = tuple(usage.but(model=name) for name, usage in self.accounted.items())
        return total and total.but(model=self.model, by_model=parts if len(parts) > 1 else ())


def _usage(counts: OpeningCounts | ModelCounts) -> Usage:
    usage = Usage(**counts.model_dump())
    return usage.but(cache_write_1h_tokens=usage.cache_write_1h_tokens or None)


def parse_line(line: bytes) -> list[TranscriptEvent]:
    match Line.parse(line):
        case Line(type="user", is_replay=True, uuid=id_):
            return [Receipt(id_)]
        # With `error` the words are the CLI's own, and the result repeats them.
        case Line(type="assistant" | "user" as speaker, message=Message() as message, error=""):
            return [event for block in message.content if (event := _event(speaker, block))]
        case Line(subtype="api_retry", error=cause, attempt=attempt, max_retries=most):
            return [Notice("retry", f"Retrying, {attempt} of {most}: {cause}")]
        case Line(subtype="permission_denied", message=str(reason)):
            return [Notice("refusal", reason)]
        case Line(subtype="compact_boundary"):
            return [Notice("info", "The conversation was compacted.")]
        case Line(type="result", terminal_reason="aborted_streaming" | "aborted_tools"):
            return [RunEnded(False, "Interrupted")]
        case Line(type="result") as result:
            return [RunEnded(False, result.complaint) if result.is_error else RunEnded(True)]
    return []


def _event(speaker: str, block: ContentBlock) -> TranscriptEvent | None:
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
    conversation = None
    for line in map(Line.parse, lines_of(files.transcript)):
        meter.read(line)
        match line:
            case Line(subtype="init"):  # Again after a result, if more work follows.
                began, result = True, None
                conversation = line.session_id
            case Line(type="assistant"):
                error = line.error
            case Line(type="rate_limit_event"):
                limit = line.rate_limit_info
            case Line(type="result"):
                result = line
    known = AgentResult(usage=meter.total, usage_is_total=meter.is_total, conversation=conversation)
    if result is None:
        return replace(known, failure=unfinished(files, exit_code, began=began))
    refused = (tool_call("", each.tool_name, each.tool_input) for each in result.permission_denials)
    return replace(
        known,
        failure=_failure(result, error, limit) if result.is_error else None,
        text="" if result.is_error else result.result,
        answer=result.structured_output,
        refusals=tuple(f"{call.name}: {call.summary}" for call in refused),
    )


def _failure(result: Line, error: str, limit: Limit) -> AgentFailure:
    signs = (result.startup_failure_reason, result.subtype, result.terminal_reason, error)
    kinds = (_KINDS[sign] for sign in signs if sign in _KINDS)
    kind = next(kinds, kind_of_status(result.api_error_status))
    if kind is FailureKind.RATE_LIMIT and limit.status == "rejected":
        return AgentFailure(FailureKind.USAGE_LIMIT, result.complaint, from_epoch(limit.resets_at))
    return AgentFailure(kind, result.complaint)
