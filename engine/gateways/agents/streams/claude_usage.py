"""Counting what a claude run consumed, once."""

from dataclasses import dataclass, field
from functools import reduce

from engine.gateways.agents.streams.claude_lines import Line, Message, ModelCounts, OpeningCounts
from engine.gateways.agents.streams.common import added
from stores.usage import Usage


@dataclass
class Meter:
    """A result accounts for all before it. A run cut off after that still owes for its input."""

    model: str | None = None
    accounted: Usage | None = None
    replies: dict[str, Usage] = field(default_factory=dict)  # A reply can span several lines.

    def read(self, line: Line) -> None:
        match line:
            case Line(subtype="init"):
                self.model = line.model
            case Line(type="assistant", message=Message(id=reply, usage=counts)) if counts:
                self.replies[reply] = _usage(counts)
            case Line(type="result") if line.total_cost_usd is not None:
                # Older versions give only running totals, which replace what came before.
                before = None if line.new_counts is None else self.accounted
                models = line.session_counts if line.new_counts is None else line.new_counts
                counted = reduce(added, map(_usage, models.values()), before)
                self.accounted = counted or Usage(cost_usd=line.total_cost_usd)
                self.replies.clear()

    @property
    def total(self) -> Usage | None:
        total = reduce(added, self.replies.values(), self.accounted)
        return total and total.but(model=self.model)


def _usage(counts: OpeningCounts | ModelCounts) -> Usage:
    return Usage(**counts.model_dump())
