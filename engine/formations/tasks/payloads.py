"""The three ways to ask for a task, and reading back which one an item was."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field

from engine.change.requests import (
    REVIEWED,
    Assignment,
    BucketUnit,
    ChangeSubmitted,
    RunRequested,
    as_asked,
)
from stores import events
from stores.database import Tx
from stores.events import Payload
from stores.record import Omitted
from stores.settings.document import Count, NonBlank
from stores.work.change_policy import Approval, ChangePolicy, Stage
from stores.work.items import Kind, WorkItem

TASK_KINDS = (Kind.TASK, Kind.CAMPAIGN_CYCLE, Kind.MAJOR_UPGRADE)
MOST_CANDIDATES = 8
CANDIDATE = REVIEWED.but(
    contends=True, after_green_gates=Stage.LAND, after_red_gates=None, approval=Approval.NEEDED
)
BY_OWNER = ChangePolicy(
    workflow="owner", approval=Approval.GIVEN, reviews_repairs=True, ends_with_verdict=True
)


class TaskRequested(RunRequested):
    """The base of every request for a task. A follow-up keeps these fields."""

    onto: NonBlank | None = None
    """A local branch to merge into, instead of landing on trunk."""
    unit: BucketUnit | None = None
    """The written unit that it is for."""
    repairs: Count | None = None

    def kind_after(self, earlier: Kind) -> Kind:
        """Whatever made the work, taking it up is a task, which is reviewed."""
        return earlier if earlier is Kind.MAJOR_UPGRADE else Kind.TASK

    @property
    def repairs_allowed(self) -> int | None:
        """A bucket's units have none unless they are given some."""
        return self.repairs or 0 if self.unit else self.repairs

    @property
    def lands_on(self) -> str | None:
        return self.onto

    @property
    def verifier(self) -> str | None:
        return self.unit.verifier if self.unit else None


class ExecutionRequested(Assignment, TaskRequested):
    EVENT = "execution_requested"

    campaign: str | None = None
    campaign_cycle: int | None = None
    operator_origin: str | None = None
    base_ref: str | None = None
    """Preserved work to start from."""
    no_land: Annotated[bool, Omitted] = False
    supervised: bool | None = None
    """In place of the project's word on a supervisor."""
    mends_trunk: Annotated[bool, Omitted] = False
    labelled_issue: int | None = None
    """The issue whose label queued it."""
    earlier_outcome: str | None = None
    """Why the attempt that this one resumes did not land."""
    best_of: Annotated[tuple[str, ...], Omitted, Field(max_length=MOST_CANDIDATES)] = ()
    """The provider of each candidate. Empty means the project's."""
    judge: str | None = None
    """The provider that chooses among them. If unset, the task's."""

    def once(self) -> Self:
        """For a single agent."""
        return self.but(best_of=(), judge=None)

    def with_comments(self, said: str) -> Self:
        return self.but(comments=said)

    def change_policy(self, item: WorkItem) -> ChangePolicy:
        if item.candidate_of:
            return CANDIDATE.but(mends_trunk=self.mends_trunk, supervised=self.supervised)
        return REVIEWED.but(
            needs_proof=item.cycle is not None,
            resolves_conflicts=item.resumes is not None,
            mends_trunk=self.mends_trunk,
            supervised=self.supervised,
            lands_in_part=self.onto is None,
            approval=Approval.NEEDED if self.no_land else Approval.BY_PROJECT,
        )

    @property
    def starts_from(self) -> str | None:
        return self.base_ref


class OwnersChangeRequested(TaskRequested):
    """The owner has ruled on it, so it needs no agent. The gates still apply."""

    workflow: Literal["owner"] = "owner"
    objective: NonBlank

    def change_policy(self, item: WorkItem) -> ChangePolicy:
        return BY_OWNER


class LandingRequested(OwnersChangeRequested):
    EVENT = "landing_requested"

    base_ref: NonBlank

    @property
    def starts_from(self) -> str | None:
        return self.base_ref


class RevertRequested(OwnersChangeRequested):
    EVENT = "revert_requested"

    commit: NonBlank
    earlier_commits: Annotated[tuple[NonBlank, ...], Omitted] = ()
    """Landed by the same item, oldest first."""

    @property
    def repairs_allowed(self) -> int:
        """The owner asked for trunk as it was, and not for an agent's version of that."""
        return 0


class WorkTakenUp(Payload):
    """The work is made already, and goes straight to its gates."""

    EVENT = "work_taken_up"

    base_ref: NonBlank
    account: Annotated[str, Omitted] = ""
    """Its author's, for the reviewer."""


class TaskRunStarted(Payload):
    EVENT = "task_run_started"

    objective: str


Request: TypeAlias = ExecutionRequested | LandingRequested | RevertRequested
REQUESTS = (ExecutionRequested, LandingRequested, RevertRequested)


def request_of(tx: Tx, item: WorkItem) -> Request | None:
    """None for an item that is not a task, and has not submitted its change as one."""
    root = events.get(tx, item.root_event_id)
    kind = next((kind for kind in REQUESTS if root.event_type == kind.EVENT), None)
    if kind is None:
        submitted = events.latest(tx, ChangeSubmitted, root.id)
        return ExecutionRequested(**dict(submitted.request)) if submitted else None
    return kind.model_validate(as_asked(root, item))


def unit_of(tx: Tx, item: WorkItem) -> BucketUnit | None:
    request = request_of(tx, item)
    return request.unit if request else None


def aimed_as(tx: Tx, item: WorkItem, follow_up: Request) -> Request:
    """Landing or reverting a unit's work concerns its bucket's branch, not trunk."""
    request = request_of(tx, item)
    kept = TaskRequested.model_fields.keys() - RunRequested.model_fields.keys()
    return follow_up.but(**{it: getattr(request, it) for it in kept}) if request else follow_up
