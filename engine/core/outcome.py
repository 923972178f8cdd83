"""What a block hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeAlias

from stores.database import Tx
from stores.events import Payload
from stores.record import Json
from stores.work.source import Source

Change: TypeAlias = Callable[[Tx], object]
"""Applied to fresh rows in the step's transaction. If it raises Refused, the step stands down."""


@dataclass(frozen=True)
class Emit:
    """An event to emit for another project, or on behalf of another source."""

    payload: Payload
    project: str | None = None
    source: Source | None = None
    queued: bool = False
    """The root of a work item of its own, where it would otherwise run within this one."""


@dataclass(frozen=True)
class Scatter:
    """Run each child as a chain of its own, side by side, and emit `reduce` when all have ended."""

    children: Sequence[Emit]
    completed_by: Sequence[type[Payload]]
    reduce: type[Payload]
    context: Json = field(default_factory=dict)
    patience: timedelta | None = None
    """After this long, children that are only waiting are reported missing. They still run."""


@dataclass(frozen=True)
class Outcome:
    summary: str
    emits: Sequence[Payload | Emit] = ()
    success: bool = True
    changes: Sequence[Change] = ()
    scatter: Scatter | None = None
    output: str = ""
    otherwise: "Outcome | None" = None
    """Committed in its place if one of its changes is refused."""


@dataclass(frozen=True)
class Wait:
    """Run the block again at `until` or, without one, when something wakes the step."""

    reason: str
    until: datetime | None = None
    changes: Sequence[Change] = ()


class Waiting(Exception):
    """Raised from deep inside a block, to the same effect as returning the wait."""

    def __init__(self, wait: Wait) -> None:
        self.wait = wait
