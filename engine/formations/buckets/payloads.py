from enum import StrEnum
from pathlib import Path

from engine.core.payloads import Gathered
from stores.events import Payload
from stores.record import Record
from stores.settings.document import Count, NonBlank


class UnitStatus(StrEnum):
    OPEN = "open"
    IN_PROGRESS = "in-progress"
    CODE_COMPLETE = "agent-code-complete"
    MERGED = "merged"
    REJECTED = "review-rejected"
    ESCALATED = "review-escalated"
    BLOCKED = "blocked"
    FAILED = "failed"
    CONFLICT = "merge-conflict"


UNDER_WAY = (UnitStatus.IN_PROGRESS, UnitStatus.CODE_COMPLETE)
UNFINISHED = (
    UnitStatus.REJECTED,
    UnitStatus.BLOCKED,
    UnitStatus.FAILED,
    UnitStatus.CONFLICT,
    UnitStatus.ESCALATED,
)


class Listed(Record):
    id: str
    title: str
    file: Path


class BucketRunStarted(Payload):
    EVENT = "bucket_run_started"

    folder: Path
    glob: str
    branch: NonBlank
    units: tuple[Listed, ...]
    """Those that were open, in the order in which to take them."""
    agent_provider: str | None = None
    repairs: Count | None = None
    verifier: NonBlank | None = None
    """A command that each unit must pass, besides the project's gates."""
    risk_tier: NonBlank | None = None


class BucketUnitEnded(Gathered):
    EVENT = "bucket_unit_ended"


class BucketUnitPassedOver(Payload):
    """By its turn, its file was no longer open, or could no longer be read."""

    EVENT = "bucket_unit_passed_over"

    unit: str
    reason: str
    unreadable: bool


class BucketStopRequested(Payload):
    EVENT = "bucket_stop_requested"


class BucketRunCompleted(Payload):
    EVENT = "bucket_run_completed"

    branch: str
    success: bool
    tally: dict[UnitStatus, int]
    halted: str | None = None
    """Why it ended with units still open."""
