"""What an agent run consumed, and what that cost."""

from enum import StrEnum
from typing import Annotated

from stores.record import Omitted, Record


class Usage(Record):
    """The three input counts do not overlap. A count the provider did not give is None."""

    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: Annotated[int | None, Omitted] = None
    """How many of the cache writes are kept for an hour, which costs more."""
    output_tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
    by_model: Annotated[tuple["Usage", ...], Omitted] = ()
    """The parts of the total, if more than one model worked."""

    @property
    def total_tokens(self) -> int:
        inputs = (self.input_tokens, self.cache_read_tokens, self.cache_write_tokens)
        return sum(filter(None, (*inputs, self.output_tokens)))


class Basis(StrEnum):
    PROVIDER_REPORTED = "provider_reported"
    LIST_PRICED = "list_priced"
    PARTIALLY_PRICED = "partially_priced"
    UNMEASURED = "unmeasured"


class Cost(Record):
    list_usd: float | None = None
    provider_usd: float | None = None
    basis: Basis
    unpriced_models: Annotated[tuple[str, ...], Omitted] = ()
    limitations: Annotated[tuple[str, ...], Omitted] = ()
    total_tokens: int = 0
    usage_fault: str | None = None
    """Why the cost that the agent wrote down could not be read."""

    @property
    def usd(self) -> float | None:
        """The best figure there is. None is not zero."""
        return self.list_usd if self.provider_usd is None else self.provider_usd
