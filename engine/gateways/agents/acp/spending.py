"""Adding up what an agent says it has spent, in whichever of the protocol's ways it says it."""

import asyncio

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from engine.gateways.agents.streams.acp import Line
from engine.gateways.agents.streams.common import Count, Dollars, Lenient, added
from stores.record import Json
from stores.text import one_line
from stores.work.sessions import Usage


class _Wire(Lenient):
    model_config = ConfigDict(alias_generator=to_camel)


class _Tokens(_Wire):
    total_tokens: Count | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    thought_tokens: Count = 0
    cached_read_tokens: Count | None = None
    cached_write_tokens: Count | None = None

    def as_usage(self) -> Usage | None:
        """The protocol has cached tokens within the input and thoughts within the output. Agents
        that are older than that rule count them apart, and then the total is the larger."""
        if self.input_tokens is None or self.output_tokens is None:
            return None
        within = self.total_tokens == self.input_tokens + self.output_tokens
        cached = (self.cached_read_tokens or 0) + (self.cached_write_tokens or 0)
        return Usage(
            input_tokens=max(0, self.input_tokens - cached) if within else self.input_tokens,
            cache_read_tokens=self.cached_read_tokens,
            cache_write_tokens=self.cached_write_tokens,
            output_tokens=self.output_tokens + (0 if within else self.thought_tokens),
        )


class _Cost(_Wire):
    amount: Dollars | None = None
    currency: str = ""


class _Report(_Wire):
    cost: _Cost | None = None
    cumulative_usage: _Tokens = _Tokens.model_construct()
    usage: _Tokens = _Tokens.model_construct()


class Spending:
    """Tokens come as a running total, for each model request, or for each turn.

    An agent may use more than one of those ways, so only the first of them that it uses counts.
    """

    def __init__(self, max_usd: float | None, *, resumed: bool) -> None:
        self.model: str | None = None
        self.over_budget = asyncio.Event()
        self._max_usd = max_usd
        self._usd: float | None = None
        # A resumed run's first figure includes what earlier runs spent, and cannot be told from it.
        self._usd_before = None if resumed else 0.0
        self._fault = ""
        self._total: Usage | None = None
        self._by_request: Usage | None = None
        self._by_turn: Usage | None = None

    @property
    def line(self) -> Line:
        tokens = self._total or self._by_request or self._by_turn
        # Zero is also what an agent says of a model that it has no price for.
        usage = (tokens or Usage()).but(cost_usd=self._usd or None, model=self.model)
        return Line(
            type="usage",
            usage=usage if tokens or self._usd else None,
            tokens_are_total=self._total is not None,
            text=self._fault,
        )

    def recall(self, update: Json) -> None:
        """For the history of a session that is being loaded, which is not this run's to count."""
        if cost := _Report.model_validate(update).cost:
            self._usd_before = cost.amount

    def count(self, update: Json) -> None:
        report = _Report.model_validate(update)
        self._total = report.cumulative_usage.as_usage() or self._total
        if more := report.usage.as_usage():
            self._by_request = added(self._by_request, more)
        if report.cost:
            self._count_cost(report.cost)

    def count_turn(self, response: Json) -> bool:
        """Returns whether it held any tokens."""
        more = _Report.model_validate(response).usage.as_usage()
        self._by_turn = added(self._by_turn, more) if more else self._by_turn
        return more is not None

    def _count_cost(self, cost: _Cost) -> None:
        if cost.currency.strip().upper() != "USD":
            self._fault = f"its cost is in {one_line(cost.currency, 40)}, not dollars"
        elif cost.amount is None:
            self._fault = "its cost is not an amount"
        else:
            self._usd, self._fault = cost.amount, ""
            if self._usd_before is None:
                self._usd_before = cost.amount
            if self._max_usd is not None and cost.amount - self._usd_before >= self._max_usd:
                self.over_budget.set()
