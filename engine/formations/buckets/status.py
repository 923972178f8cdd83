"""Where a unit stands, given what became of its task. Pure."""

from collections.abc import Sequence
from enum import StrEnum

from engine.change.landing.outcomes import HOLDS_UP_EVERY_CHANGE, LandBlocked
from engine.change.payloads import TaskRunCompleted
from engine.change.verdict import Tag
from stores.work.runs import GateResult, failures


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

_CLASHES = (
    LandBlocked.TRUNK_MOVED_CONFLICT,
    LandBlocked.TRUNK_MOVED_GATES_FAILED,
    LandBlocked.TRUNK_MOVED_REPEATEDLY,
    LandBlocked.STALE_BASE_CONFLICT,
    LandBlocked.STALE_BASE_GATES_FAILED,
    LandBlocked.CONTINUATION_CONFLICT,
)


def final_status(task: TaskRunCompleted, gates: Sequence[GateResult]) -> UnitStatus:
    if task.landed or task.success:
        return UnitStatus.MERGED
    if task.land_blocked in _CLASHES:
        return UnitStatus.CONFLICT
    if task.land_blocked in (*HOLDS_UP_EVERY_CHANGE, LandBlocked.GATE_FLAKY):
        return UnitStatus.BLOCKED
    if task.unusable:
        return UnitStatus.ESCALATED
    if task.verdict is Tag.BLOCKED_ON_DECISION:
        return UnitStatus.BLOCKED
    if task.verdict is Tag.RUNNER_ERROR or task.land_blocked is LandBlocked.GIT_FAILED:
        return UnitStatus.FAILED
    if failures(gates):
        return UnitStatus.FAILED
    return UnitStatus.BLOCKED if task.verdict is Tag.COMPLETE else UnitStatus.REJECTED
