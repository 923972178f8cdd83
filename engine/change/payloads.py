"""The events of the pipeline, in the order of its stages. Only the pipeline emits them."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Annotated, Self

from engine.change.gate_report import result_of_gates
from engine.change.landing.outcomes import Landing
from engine.change.pipeline import Ending, Feedback, Halted, Passed, StageResult
from engine.change.requests import InWorkflow
from engine.change.verdict import Verdict
from engine.gateways.git import Commit
from stores.events import Payload
from stores.record import Omitted, Record
from stores.settings.gates import Gate
from stores.work.change_policy import Cause, Stage
from stores.work.items import Kind, LandBlocked, PullRequest, State
from stores.work.runs import GateResult, Learning

UNKNOWN = "unknown"
"""In place of an advisory's name."""


class CharterCheckCompleted(InWorkflow):
    EVENT = "charter_check_completed"

    success: bool
    sources: tuple[str, ...]
    guidance: str


class GateResolutionCompleted(InWorkflow):
    EVENT = "gate_resolution_completed"

    gates: tuple[Gate, ...]


class GatesRan(InWorkflow):
    all_passed: bool
    required_passed: bool
    results: tuple[GateResult, ...]
    skipped: Annotated[bool, Omitted] = False

    @classmethod
    def of(cls, workflow: str, results: tuple[GateResult, ...], skipped: bool = False) -> Self:
        return cls(
            workflow=workflow,
            all_passed=all(result.passed for result in results),
            required_passed=not any(result.blocks for result in results),
            results=results,
            skipped=skipped,
        )

    @property
    def tally(self) -> str:
        if self.skipped or not self.results:
            return "skipped" if self.skipped else "no gates"
        failed = ", ".join(result.name for result in self.results if not result.passed)
        passed = sum(result.passed for result in self.results)
        return f"{passed}/{len(self.results)} gates passed" + (
            f"; failed: {failed}" if failed else ""
        )


class PreflightCompleted(GatesRan):
    EVENT = "preflight_completed"


class PlanCompleted(InWorkflow):
    EVENT = "plan_completed"

    workflow: str = "task"
    plan: str
    title: str | None = None
    """One line, for the commit and for whoever takes the work up."""
    correction_needed: bool = True
    correction_reason: str = ""
    feedback: Feedback | None = None
    """About the earlier work that it takes up."""


class StageCompleted(InWorkflow, ABC):
    next_stage: Stage | Ending | None = None
    """What the pipeline does with it. The block of that stage accepts it, and no other."""

    @property
    @abstractmethod
    def result(self) -> StageResult: ...


class RunBase(Record):
    head: str
    origin: str | None = None


class ExecutionCompleted(StageCompleted):
    EVENT = "execution_completed"

    success: bool
    summary: str
    changes_detected: bool
    execution_output: str = ""
    run_base: RunBase | None = None
    needs_review: Annotated[bool, Omitted] = False
    """It did not succeed for a reason that only the owner can weigh."""
    defective: Annotated[bool, Omitted] = False
    """It did not succeed because the work itself is at fault."""
    conflicted: Annotated[bool, Omitted] = False
    """It did not succeed because conflict markers remain."""
    futile: Annotated[bool, Omitted] = False
    """It is what an earlier attempt was, so nothing would come of going on."""
    told: Annotated[bool, Omitted] = False
    """Its owner interrupted it, with a message that the next attempt is to have."""
    unfinished: Annotated[str, Omitted] = ""
    """The feedback that it was then still dealing with."""
    stopped: Annotated[bool, Omitted] = False
    """By its supervisor, so no further attempt is paid for."""

    @property
    def result(self) -> StageResult:
        if self.success:
            return Passed(Stage.EXECUTE)
        if self.told:
            return Feedback(Cause.OWNER, self.summary, self.unfinished)
        if self.stopped:
            return Halted(Ending.FAILED, self.summary)
        if self.futile:
            return Halted(Ending.PRESERVED, self.summary)
        if self.conflicted:
            return Feedback(Cause.CONFLICT, self.summary)
        if not self.needs_review:
            return Feedback(Cause.REVIEW if self.defective else Cause.AGENT, self.summary)
        if self.defective:
            return Feedback(Cause.GUARD, self.summary)
        return Halted(Ending.NEEDS_REVIEW, self.summary)


class GateVerificationCompleted(GatesRan, StageCompleted):
    EVENT = "gate_verification_completed"

    retry_count: int = 0
    hook_refusal: str | None = None

    @property
    def result(self) -> StageResult:
        return result_of_gates(self.results, self.hook_refusal)


class RetryRequested(InWorkflow):
    EVENT = "retry_requested"

    retry_count: int
    cause: Cause = Cause.GATES
    failure_context: str


class TaskReviewed(Payload, Verdict):
    EVENT = "task_reviewed"

    objective: str
    review: str
    gate_results: tuple[GateResult, ...]
    commit: str | None = None
    """The one that the reviewer read, whose lines its findings name."""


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


class TaskRunCompleted(Payload, Verdict):
    EVENT = "task_run_completed"

    success: bool
    landed: bool
    summary: str
    preservation_ref: str | None = None
    """After a landing, the landed commit."""
    land_blocked: LandBlocked | None = None
    trunk_arrivals: Annotated[tuple[Commit, ...], Omitted] = ()
    campaign: str | None = None
    proof_evidence: Path | None = None
    uncommitted_artifacts: Path | None = None
    learning: Learning | None = None


class PullRequestOpened(InWorkflow):
    EVENT = "pull_request_opened"

    pull_request: PullRequest
    cve: str = UNKNOWN


class PullRequestRevisionRequested(InWorkflow):
    EVENT = "pull_request_revision_requested"

    pull_request: PullRequest
    summary: str


class PullRequestRevised(PullRequestOpened):
    """A revision has ended, and the pull request is awaited again."""

    EVENT = "pull_request_revised"

    commit: str | None = None
    """What was pushed, if anything was."""
    summary: str


class PullRequestSettled(PullRequestOpened):
    EVENT = "pull_request_settled"

    merged: bool
    landing: Landing


class WorkSalvaged(Payload):
    EVENT = "work_salvaged"

    kind: Kind
    detail: str
    code: str | None = None
