from enum import StrEnum
from typing import Self

from engine.formations.shared.payloads import UNKNOWN, InWorkflow
from engine.landing.outcomes import Landing
from stores.work_item import State


class Ending(StrEnum):
    LANDED = "landed"
    PROPOSED = "proposed"
    """It is a pull request, and `pull_request_settled` will say what became of it."""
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
            case Ending.FAILED:
                return State.FAILED


class RetryRequested(InWorkflow):
    EVENT = "retry_requested"

    retry_count: int
    failure_context: str


class ChangeVerified(InWorkflow):
    EVENT = "change_verified"

    cve: str = UNKNOWN
    """The advisory that it removes."""


class ChangeEnded(InWorkflow):
    """Nothing more will be done to it. Its worktree is still there."""

    EVENT = "change_ended"

    ending: Ending
    summary: str
    landing: Landing | None = None
    cve: str = UNKNOWN


class ChangeConcluded(InWorkflow):
    EVENT = "change_concluded"

    ending: Ending
    summary: str
    subject: str | None = None
    """Of its commit, if it made one."""
    landed_commit: str | None = None
    preservation_ref: str | None = None

    @property
    def success(self) -> bool:
        return self.ending.state is State.LANDED


class WorkflowCompleted(InWorkflow):
    """The base of a formation's last word on its change."""

    success: bool
    summary: str
    changes: bool = False

    @classmethod
    def of(cls, change: ChangeConcluded) -> Self:
        return cls(
            workflow=change.workflow,
            success=change.success,
            summary=change.summary,
            changes=change.subject is not None,
        )


class ProjectChangesCommitted(InWorkflow):
    EVENT = "project_changes_committed"

    cve: str = UNKNOWN
    message: str
    commit: str
    push_failure: str | None = None


class ProjectChangesPushed(ProjectChangesCommitted):
    EVENT = "project_changes_pushed"


class SummarizeCompleted(InWorkflow):
    EVENT = "summarize_completed"

    commit: str
    headline: str
    summary: str
