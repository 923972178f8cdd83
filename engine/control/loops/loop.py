"""A loop's events, and the loop as it stands, which is their sum."""

from datetime import datetime
from enum import StrEnum
from itertools import takewhile
from pathlib import Path
from typing import Annotated, TypeAlias

from stores.events import Payload
from stores.record import Json, Omitted, Record, Timestamp
from stores.work.runs import GateResult, failures

Counts: TypeAlias = dict[str, int]
"""Passing tests, by suite."""
STUCK_AFTER = 3


class Risk(StrEnum):
    STANDARD = "standard"
    AUTO_FIX = "auto-fix"
    COMPLEX = "complex"
    HIGH_RISK = "high-risk"

    @property
    def minimum(self) -> int:
        """Iterations."""
        return {Risk.STANDARD: 1, Risk.AUTO_FIX: 2, Risk.COMPLEX: 3, Risk.HIGH_RISK: 5}[self]


class Judgement(StrEnum):
    APPROVED = "approved"
    CHANGES_REQUESTED = "changes-requested"
    REJECTED = "rejected"


class Phase(StrEnum):
    IMPLEMENTATION = "implementation"
    VERIFICATION = "verification"
    REVIEW = "review"
    REWORK = "rework"
    WAITING = "waiting"


class PhaseBegun(Record):
    phase: Phase | None
    at: Timestamp


class LoopReview(Record):
    verdict: Judgement
    reviewer: str
    high: int
    medium: int


class EvidenceFile(Record):
    source: Path
    archive: Path
    sha256: str
    untracked_as: str | None = None
    """Its path in the working tree, if git does not track it. It is then no part of the work."""


class LoopStarted(Payload):
    EVENT = "loop_started"

    folder: Path
    prompt: str
    criteria: str
    issue: str | None = None
    risk: Risk
    max_iterations: int
    tree: str


class Claimed(Payload):
    """What `iterate` and `complete` both record."""

    summary: str
    evidence: EvidenceFile
    passing: Counts
    tree: str


class LoopIterated(Claimed):
    EVENT = "loop_iterated"

    iteration: int
    changed_tree: bool
    review: LoopReview | None = None


class LoopCompleted(Claimed):
    EVENT = "loop_completed"


class LoopCancelled(Payload):
    EVENT = "loop_cancelled"

    reason: str


class LoopBaselineSet(Payload):
    EVENT = "loop_baseline_set"

    passing: Counts


class LoopPreflightCompleted(Payload):
    EVENT = "loop_preflight_completed"

    tree: str
    results: tuple[GateResult, ...]


class LoopSuitesCompleted(Payload):
    EVENT = "loop_suites_completed"

    results: tuple[GateResult, ...]


class LoopPhaseChanged(Payload):
    EVENT = "loop_phase_changed"

    phase: Phase | None = None
    """Unset, the time from here on belongs to none."""


class LoopStuck(Payload):
    EVENT = "loop_stuck"

    reason: str


LATER_EVENTS: dict[str, type[Payload]] = {
    kind.EVENT: kind
    for kind in (
        LoopIterated,
        LoopBaselineSet,
        LoopPreflightCompleted,
        LoopCompleted,
        LoopCancelled,
        LoopSuitesCompleted,
        LoopPhaseChanged,
    )
}
"""Those that `Loop.after` takes, by type."""


class LoopStatus(StrEnum):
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
    phases: Annotated[tuple[PhaseBegun, ...], Omitted] = ()
    ended_at: Timestamp | None = None

    def after(self, happening: Payload, at: datetime) -> "Loop":
        match happening:
            case LoopIterated():
                return self.but(
                    history=(*self.history, happening),
                    last_iteration_at=at,
                    baseline=self.baseline | happening.passing,
                )
            case LoopCompleted():
                baseline = self.baseline | happening.passing
                return self.but(completion=happening, baseline=baseline, ended_at=at)
            case LoopBaselineSet():
                return self.but(baseline=self.baseline | happening.passing)
            case LoopPreflightCompleted():
                return self.but(preflight=happening)
            case LoopCancelled():
                return self.but(cancellation=happening, ended_at=at)
            case LoopPhaseChanged():
                return self.but(phases=(*self.phases, PhaseBegun(phase=happening.phase, at=at)))
            case LoopSuitesCompleted():
                return self.but(suites=happening.results)
        return self

    @property
    def status(self) -> LoopStatus:
        if self.completion:
            return LoopStatus.COMPLETE
        if self.cancellation:
            return LoopStatus.CANCELLED
        idle = list(takewhile(lambda it: not it.changed_tree, reversed(self.history)))
        return LoopStatus.STUCK if len(idle) >= STUCK_AFTER else LoopStatus.ACTIVE

    @property
    def is_open(self) -> bool:
        return self.status in (LoopStatus.ACTIVE, LoopStatus.STUCK)

    @property
    def phase(self) -> Phase | None:
        return self.phases[-1].phase if self.phases and self.is_open else None

    @property
    def tree(self) -> str:
        """As the last iteration left it."""
        return self.history[-1].tree if self.history else self.terms.tree

    @property
    def evidence(self) -> list[EvidenceFile]:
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
