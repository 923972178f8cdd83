from datetime import datetime
from pathlib import Path
from typing import Annotated

from engine.formations.routine import RoutineRequested, routine_ticket
from stores import times
from stores.events import Payload
from stores.record import Omitted, Record, Timestamp
from stores.text import digest, one_line

FOUNDRY = "Foundry"


class OpsEvent(Record):
    id: str
    event_type: str
    occurred_at: Timestamp
    domain: str = FOUNDRY
    urgency: str | None = None
    summary: str | None = None
    client: str | None = None
    anomaly: Annotated[bool, Omitted] = False
    standing: Annotated[bool, Omitted] = False
    """A state of affairs, which is the same news whenever it is seen."""

    @property
    def key(self) -> str:
        """What it is remembered by. Some producers number their events afresh each month."""
        return digest(self.id if self.standing else f"{self.id}@{self.occurred_at.timestamp()}")


class OpsDigestStarted(RoutineRequested):
    EVENT = "ops_digest_started"
    TICKET = routine_ticket("Write the ops digest")
    INDEPENDENT = True

    event_count: int = 0
    forced_event: OpsEvent | None = None
    """What set it off ahead of its schedule."""


class Unreadable(Record):
    """The lines of one intake file that are not events."""

    path: Path
    lines: int
    first_line: int
    cause: str


class OpsObserved(Payload):
    EVENT = "ops_observed"

    proceed: bool
    new_event_count: int
    anomaly_present: bool
    new_watermark: Timestamp | None = None
    events: tuple[OpsEvent, ...]
    deferred: Annotated[int, Omitted] = 0
    """How many more wait for the next digest."""
    unreadable: Annotated[tuple[Unreadable, ...], Omitted] = ()
    forced: Annotated[bool, Omitted] = False


class OpsSummaryCompleted(Payload):
    EVENT = "ops_summary_completed"

    markdown: str
    event_count: int
    new_watermark: Timestamp | None = None


class OpsDigestCompleted(Payload):
    EVENT = "ops_digest_completed"

    success: bool
    skipped: bool
    digest_path: Path | None = None
    event_count: int


def reported_once(
    event_type: str, about: str, summary: str, seen: datetime | None = None
) -> OpsEvent:
    """Reported once for each `about`, however often it is seen."""
    return OpsEvent(
        id=f"{event_type}:{digest(about)}",
        event_type=event_type,
        occurred_at=seen or times.now(),
        urgency="P1",
        summary=one_line(summary),
        anomaly=True,
        standing=True,
    )


def reported_daily(event_type: str, about: str, summary: str) -> OpsEvent:
    """Reported again each day that it lasts."""
    return reported_once(event_type, f"{about} {times.today()}", summary)
