"""What an agent run consumed."""

from stores.record import Record


class Usage(Record):
    """The three input counts do not overlap. A count the provider did not give is None."""

    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
