"""The parts of `opencode run --format json` lines that Foundry reads."""

from pydantic import Field, JsonValue

from engine.gateways.agents.streams.reading import Count, Dollars, Lenient
from stores.usage import Usage


class Cache(Lenient):
    read: Count | None = None
    write: Count | None = None


class Tokens(Lenient):
    input: Count | None = None
    output: Count = 0
    reasoning: Count = 0
    cache: Cache = Cache.model_construct()


class ToolState(Lenient):
    status: str = ""
    input: dict[str, JsonValue] = Field(default_factory=dict)
    output: str = ""
    error: str = ""


class Part(Lenient):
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
    part: Part = Part.model_construct()
    error: Error = Error.model_construct()
