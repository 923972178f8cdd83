from enum import StrEnum
from pathlib import Path
from typing import TypeAlias

from stores.events import Payload
from stores.record import Record
from stores.runs import GateResult

Counts: TypeAlias = dict[str, int]
"""Passing tests, by suite."""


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


class Review(Record):
    verdict: Judgement
    reviewer: str
    high: int
    medium: int


class Evidence(Record):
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
    evidence: Evidence
    passing: Counts
    tree: str


class LoopIterated(Claimed):
    EVENT = "loop_iterated"

    iteration: int
    changed_tree: bool
    review: Review | None = None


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


class LoopStuck(Payload):
    EVENT = "loop_stuck"

    reason: str
