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
    accounted: dict[str | None, Usage] = field(default_factory=dict)  # By model.
    replies: dict[str, Usage] = field(default_factory=dict)  # A reply can span several lines.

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
                self.replies.clear()

    @property
    def total(self) -> Usage | None:
        total = reduce(added, [*self.accounted.values(), *self.replies.values()], None)
        parts = tuple(usage.but(model=name) for name, usage in self.accounted.items())
        return total and total.but(model=self.model, by_model=parts if len(parts) > 1 else ())


def _usage(counts: OpeningCounts | ModelCounts) -> Usage:
    usage = Usage(**counts.model_dump())
    return usage.but(cache_write_1h_tokens=usage.cache_write_1h_tokens or None)
