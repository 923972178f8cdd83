"""One assessment of an initiative: why it was asked for, and what came of it."""

from enum import StrEnum
from typing import Annotated

from stores.record import Json, Omitted, Record, Timestamp


class SteeringResult(StrEnum):
    APPLIED = "applied"
    WAITED = "waited"
    NO_OP = "no_op"
    SKIPPED = "skipped"
    STALE = "stale"
    REJECTED = "rejected"
    FAILED = "failed"


class FollowUp(Record):
    """A steer that changed something and started no work."""

    steer_id: str
    step: str


class Wake(Record):
    member: str | None = None
    """The one that the owner has pinned the assessment to."""
    operator_origin: str | None = None
    """Set only if the owner asked."""
    trigger_id: str | None = None
    follow_up_of: FollowUp | None = None
    stale_runs: Annotated[int, Omitted] = 0
    """How many assessments in a row a moving trunk has spoilt."""


class Steering(Record):
    id: str
    recorded_at: Timestamp
    outcome: SteeringResult = SteeringResult.APPLIED
    reason: str | None = None
    error: str | None = None
    prompt: str | None = None
    provider: str | None = None
    decision: Json | None = None
    """The agent's action, whether or not it was allowed."""
    eligible_members: tuple[str, ...] = ()
    follow_up_of: FollowUp | None = None
    integration_skipped: str | None = None
    facts: str | None = None
    """A digest of what the last agent to decide was shown."""
    findings_seen: int = 0
    decisions_seen: int = 0

    @property
    def text(self) -> str:
        return self.error or self.reason or self.outcome
