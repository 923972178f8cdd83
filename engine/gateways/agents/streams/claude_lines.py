"""The parts of claude's `stream-json` lines that Foundry reads."""

from pydantic import Field, JsonValue

from engine.gateways.agents.streams.reading import Count, Dollars, Lenient


class Block(Lenient):
    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, JsonValue] = Field(default_factory=dict)
    tool_use_id: str = ""
    content: "str | tuple[Block, ...]" = ""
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
    content: tuple[Block, ...] = ()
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
