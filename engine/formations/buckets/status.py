"""Where a unit stands, given what became of its task. Pure."""

from collections.abc import Sequence
from enum import StrEnum

from engine.change.payloads import TaskRunCompleted
from engine.change.verdict import Tag
from engine.landing.outcomes import LandBlocked
from stores.runs import GateResult, failures


class Status(StrEnum):
    OPEN = "open"
    IN_PROGRESS = "in-progress"
    CODE_COMPLETE = "agent-code-complete"
    MERGED = "merged"
    REJECTED = "review-rejected"
    ESCALATED = "review-escalated"
    BLOCKED = "blocked"
    FAILED = "failed"
    CONFLICT = "merge-conflict"


UNDER_WAY = (Status.IN_PROGRESS, Status.CODE_COMPLETE)
UNFINISHED = (Status.REJECTED, Status.BLOCKED, Status.FAILED, Status.CONFLICT, Status.ESCALATED)

_CLASHES = (
    LandBlocked.TRUNK_MOVED_CONFLICT,
    LandBlocked.TRUNK_MOVED_GATES_FAILED,
    LandBlocked.TRUNK_MOVED_REPEATEDLY,
    LandBlocked.STALE_BASE_CONFLICT,
    LandBlocked.STALE_BASE_GATES_FAILED,
    LandBlocked.CONTINUATION_CONFLICT,
)


def ending_of(task: TaskRunCompleted, gates: Sequence[GateResult]) -> Status:
    if task.landed or task.success:
        return Status.MERGED
    if task.land_blocked in _CLASHES:
        return Status.CONFLICT
    if task.unusable:
        return Status.ESCALATED
    if task.verdict is Tag.BLOCKED_ON_DECISION:
        return Status.BLOCKED
    if task.verdict is Tag.RUNNER_ERROR or task.land_blocked is LandBlocked.GIT_FAILED:
        return Status.FAILED
    if failures(gates):
        return Status.FAILED
    return Status.BLOCKED if task.verdict is Tag.COMPLETE else Status.REJECTED
