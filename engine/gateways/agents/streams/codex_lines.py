"""The parts of `codex exec --json` lines that Foundry reads."""

from pydantic import Field, JsonValue

from engine.gateways.agents.streams.reading import Count, Lenient
from stores.usage import Usage


class Change(Lenient):
    kind: str = ""
    path: str = ""


class Complaint(Lenient):
    message: str = ""


class Item(Lenient):
    id: str = ""
    type: str = ""
    status: str = ""
    text: str = ""
    message: str = ""
    command: str = ""
    aggregated_output: str = ""
    changes: tuple[Change, ...] = ()
    query: str = ""
    tool: str = ""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    error: Complaint = Complaint.model_construct()


class Counts(Lenient):
    input_tokens: Count | None = None  # Includes the two below.
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None

    def as_usage(self) -> Usage | None:
        if self.input_tokens is None:
            return None
        cached = (self.cached_input_tokens or 0) + (self.cache_write_input_tokens or 0)
        return Usage(
            input_tokens=max(0, self.input_tokens - cached),
            cache_read_tokens=self.cached_input_tokens,
            cache_write_tokens=self.cache_write_input_tokens,
            output_tokens=self.output_tokens,
        )


class Line(Lenient):
    type: str = ""
    message: str = ""
    item: Item = Item.model_construct()
    error: Complaint = Complaint.model_construct()
    usage: Counts = Counts.model_construct()
