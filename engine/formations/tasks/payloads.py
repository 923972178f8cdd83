from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator

from engine.formations.shared.payloads import TASK, AgentRunRequested, RunRequested
from engine.formations.tasks.verdict import Verdict
from engine.gateways.git import Commit
from engine.landing.outcomes import LandBlocked
from stores.events import Payload
from stores.initiative import Briefing
from stores.learning import Learning
from stores.record import Omitted, Record
from stores.runs import GateResult
from stores.settings.document import NonBlank


class BucketUnit(Record):
    id: str
    title: str
    file: Path
    criteria: str

    @property
    def heading(self) -> str:
        return f"{self.id}: {self.title}"


class TaskRequested(RunRequested):
    """The base of every request for a task. A follow-up keeps both fields."""

    onto: NonBlank | None = None
    """A local branch to merge into, instead of landing on trunk."""
    unit: BucketUnit | None = None
    """The written unit that it is for."""

    @property
    def lands_on(self) -> str | None:
        return self.onto


class ExecutionRequested(TaskRequested, AgentRunRequested):
    EVENT = "execution_requested"

    workflow: Annotated[
        Literal["task"], BeforeValidator(lambda name: TASK if name == "prompt" else name)
    ] = "task"
    prompt: NonBlank
    review_provider: str | None = None
    """If unset, the same."""
    campaign: str | None = None
    campaign_cycle: int | None = None
    operator_origin: str | None = None
    base_ref: str | None = None
    """Preserved work to start from."""
    no_land: Annotated[bool, Omitted] = False
    earlier_outcome: str | None = None
    """Why the attempt that this one resumes did not land."""
    guidance: Annotated[tuple[str, ...], Omitted] = ()
    """The owner's notes and answers so far, oldest first."""
    initiative: Briefing | None = None

    @property
    def starts_from(self) -> str | None:
        return self.base_ref


class LandingRequested(TaskRequested):
    EVENT = "landing_requested"

    workflow: Literal["owner"] = "owner"
    objective: NonBlank
    base_ref: NonBlank

    @property
    def starts_from(self) -> str | None:
        return self.base_ref


class RevertRequested(TaskRequested):
    EVENT = "revert_requested"

    workflow: Literal["owner"] = "owner"
    objective: NonBlank
    commit: NonBlank
    earlier_commits: Annotated[tuple[NonBlank, ...], Omitted] = ()
    """Landed by the same item, oldest first."""


class ChangeSubmitted(Payload):
    """Work that did not begin as a task asks to be gated, reviewed and landed as one."""

    EVENT = "change_submitted"

    request: ExecutionRequested


class TaskRunStarted(Payload):
    EVENT = "task_run_started"

    objective: str


class TaskReviewed(Payload, Verdict):
    EVENT = "task_reviewed"

    objective: str
    review: str
    gate_results: tuple[GateResult, ...]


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
