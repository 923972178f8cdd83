"""What follows each stage of a change. Pure.

execute -> gates -> review or check -> land
   ^         |            |              |
   +- repair +------------+--------------+
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from stores.work.change_policy import Cause, ChangePolicy, Stage
from stores.work.items import LandBlocked, State


class Ending(StrEnum):
    LANDED = "landed"
    PROPOSED = "proposed"
    """It is a pull request, and `pull_request_settled` will say what became of it."""
    DECLINED = "declined"
    """Its pull request was closed."""
    UNCHANGED = "unchanged"
    REJECTED = "rejected"
    """It was judged not worth making."""
    WITHHELD = "withheld"
    """It passed its gates, and something else kept it off trunk."""
    PRESERVED = "preserved"
    NEEDS_REVIEW = "needs_review"
    FAILED = "failed"

    @property
    def state(self) -> State:
        match self:
            case Ending.LANDED | Ending.PROPOSED | Ending.UNCHANGED | Ending.REJECTED:
                return State.LANDED
            case Ending.WITHHELD | Ending.PRESERVED:
                return State.PRESERVED
            case Ending.NEEDS_REVIEW:
                return State.NEEDS_DECISION
            case Ending.DECLINED:
                return State.CANCELLED
            case Ending.FAILED:
                return State.FAILED


@dataclass(frozen=True)
class Passed:
    stage: Stage


@dataclass(frozen=True)
class Feedback:
    """A fault that the agent could mend. Every way of sending work back uses this."""

    cause: Cause
    summary: str
    details: str = ""

    @property
    def evidence(self) -> str:
        return self.details or self.summary


@dataclass(frozen=True)
class Halted:
    """Something that no further attempt could put right."""

    ending: Ending
    summary: str
    blocked: LandBlocked | None = None


StageResult: TypeAlias = Passed | Feedback | Halted

_UNREPAIRED = {Cause.AGENT: Ending.FAILED, Cause.GUARD: Ending.NEEDS_REVIEW}


def next_stage(
    policy: ChangePolicy, attempts: int, result: StageResult, free: int = 0
) -> Stage | Ending:
    """`attempts` counts the one that gave this result. The owner asked for `free` of them."""
    match result:
        case Halted(ending):
            return ending
        case Passed(Stage.EXECUTE | Stage.REPAIR):
            return Stage.GATES
        case Passed(Stage.GATES):
            repaired = attempts > 1 and policy.reviews_repairs
            return Stage.REVIEW if repaired else policy.after_green_gates
        case Passed(Stage.REVIEW | Stage.CHECK):
            return Stage.LAND
        case Passed():
            return Ending.LANDED
        case Feedback(Cause.OWNER):
            return Stage.REPAIR
        case Feedback(cause) if attempts - free <= policy.allowance(cause):
            return Stage.REPAIR
        case Feedback(Cause.HOOK):  # It is judged as usual, and the landing reports the refusal.
            return next_stage(policy, attempts, Passed(Stage.GATES))
        case Feedback(Cause.GATES) if policy.after_red_gates:
            return policy.after_red_gates
        case Feedback(cause):
            return _UNREPAIRED.get(cause, Ending.PRESERVED)
