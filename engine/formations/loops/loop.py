"""A loop as it stands, which is the sum of its events."""

from datetime import datetime
from enum import StrEnum
from itertools import takewhile

from engine.formations.loops.payloads import (
    Counts,
    Evidence,
    LoopBaselineSet,
    LoopCancelled,
    LoopCompleted,
    LoopIterated,
    LoopPreflightCompleted,
    LoopStarted,
    LoopSuitesCompleted,
)
from stores.events import Payload
from stores.record import Json, Record, Timestamp
from stores.runs import GateResult, failures

STUCK_AFTER = 3


class Status(StrEnum):
    ACTIVE = "active"
    STUCK = "stuck"
    COMPLETE = "complete"
    CANCELLED = "cancelled"


class Loop(Record):
    id: str
    """Of the event that started it."""
    project: str
    terms: LoopStarted
    started_at: Timestamp
    last_iteration_at: Timestamp | None = None
    history: tuple[LoopIterated, ...] = ()
    baseline: Counts
    preflight: LoopPreflightCompleted | None = None
    completion: LoopCompleted | None = None
    cancellation: LoopCancelled | None = None
    suites: tuple[GateResult, ...] = ()

    def after(self, happening: Payload, at: datetime) -> "Loop":
        match happening:
            case LoopIterated():
                return self.but(
                    history=(*self.history, happening),
                    last_iteration_at=at,
                    baseline=self.baseline | happening.passing,
                )
            case LoopCompleted():
                return self.but(completion=happening, baseline=self.baseline | happening.passing)
            case LoopBaselineSet():
                return self.but(baseline=self.baseline | happening.passing)
            case LoopPreflightCompleted():
                return self.but(preflight=happening)
            case LoopCancelled():
                return self.but(cancellation=happening)
            case LoopSuitesCompleted():
                return self.but(suites=happening.results)
        return self

    @property
    def status(self) -> Status:
        if self.completion:
            return Status.COMPLETE
        if self.cancellation:
            return Status.CANCELLED
        idle = list(takewhile(lambda it: not it.changed_tree, reversed(self.history)))
        return Status.STUCK if len(idle) >= STUCK_AFTER else Status.ACTIVE

    @property
    def is_open(self) -> bool:
        return self.status in (Status.ACTIVE, Status.STUCK)

    @property
    def tree(self) -> str:
        """As the last iteration left it."""
        return self.history[-1].tree if self.history else self.terms.tree

    @property
    def evidence(self) -> list[Evidence]:
        return [iteration.evidence for iteration in self.history]

    @property
    def suites_outcome(self) -> str:
        if not self.suites:
            return "not_run"
        return "failed" if failures(self.suites) else "passed"

    def to_output(self) -> Json:
        fields = super().to_output()
        terms: Json = fields.pop("terms")
        return (
            terms
            | fields
            | {
                "status": self.status,
                "active": self.is_open,
                "iteration": len(self.history),
                "min_iterations": self.terms.risk.minimum,
                "suites": {"status": self.suites_outcome, "results": fields["suites"]},
            }
        )
