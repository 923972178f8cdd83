"""What is recorded of a work item."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import model_serializer

from stores.record import Json, Omitted, Record, Timestamp
from stores.work.merge_queue import QueueEntry
from stores.work.source import Source, SourceKind

SYSTEM = "system"
"""The project of whatever concerns the whole home."""

DRY_RUN = "dry-run completed; mutations simulated"
SUBMITTED = "work_item_submitted"
SETTLED = "work_item_settled"


class Kind(StrEnum):
    TASK = "task"
    CAMPAIGN_CYCLE = "campaign_cycle"
    MAJOR_UPGRADE = "major_upgrade"
    MAINTENANCE = "maintenance"
    RELEASE = "release"
    REMEDIATION = "remediation"
    WORKFLOW = "workflow"
    LOOP = "loop"


class Lane(StrEnum):
    INTERACTIVE = "interactive"
    CAMPAIGN = "campaign"
    MAINTENANCE = "maintenance"

    @classmethod
    def of(cls, source: Source | None) -> "Lane":
        match source and source.kind:
            case SourceKind.SENTINEL | SourceKind.TRIGGER:
                return cls.MAINTENANCE
            case SourceKind.CAMPAIGN | SourceKind.INITIATIVE:
                return cls.CAMPAIGN
        return cls.INTERACTIVE


class Section(StrEnum):
    """The four groups of the queue, in reading order."""

    RUNNING = "running"
    QUEUED = "queued"
    OPEN = "open"
    SETTLED = "settled"


class State(StrEnum):
    SUBMITTED = "submitted"
    QUEUED = "queued"
    HELD = "held"
    RUNNING = "running"
    PRESERVED = "preserved"
    NEEDS_DECISION = "needs_decision"
    FAILED = "failed"
    LANDED = "landed"
    CANCELLED = "cancelled"

    @property
    def section(self) -> Section:
        match self:
            case State.RUNNING:
                return Section.RUNNING
            case State.SUBMITTED | State.QUEUED | State.HELD:
                return Section.QUEUED
            case State.PRESERVED | State.NEEDS_DECISION | State.FAILED:
                return Section.OPEN
            case State.LANDED | State.CANCELLED:
                return Section.SETTLED

    @property
    def is_live(self) -> bool:
        return self.section in (Section.QUEUED, Section.RUNNING)


class LandBlocked(StrEnum):
    TRUNK_MOVED_CONFLICT = "trunk_moved_conflict"
    TRUNK_MOVED_GATES_FAILED = "trunk_moved_gates_failed"
    STALE_BASE_CONFLICT = "stale_base_conflict"
    STALE_BASE_GATES_FAILED = "stale_base_gates_failed"
    TRUNK_MOVED_REPEATEDLY = "trunk_moved_repeatedly"
    TRUNK_RED = "trunk_red"
    GATE_FLAKY = "gate_flaky"
    ENVIRONMENT_FAULT = "environment_fault"
    CHECKOUT_NOT_READY = "checkout_not_ready"
    GIT_FAILED = "git_failed"
    PUSH_FAILED = "push_failed"
    CONTINUATION_CONFLICT = "continuation_conflict"
    NO_REQUIRED_GATE = "no_required_gate"
    GATES_WEAKENED = "gates_weakened"
    SECRET_FOUND = "secret_found"
    FILE_TOO_LARGE = "file_too_large"
    REPOSITORY_ALTERED = "repository_altered"
    AWAITING_OWNER = "awaiting_owner"
    AWAITING_MERGE = "awaiting_merge"
    PULL_REQUEST_FAILED = "pull_request_failed"
    PULL_REQUEST_CLOSED = "pull_request_closed"
    BRANCH_MOVED = "branch_moved"


class BranchCleanup(Record):
    reference: str
    commit: str | None = None
    remote: bool
    deleted: bool
    error: str | None = None

    @model_serializer
    def _with_nulls(self) -> Json:
        return dict(self)


class PullRequest(Record):
    number: int
    url: str
    repo: str
    branch: str
    merge_commit: str | None = None


class Disposition(Record):
    """What became of an item's work."""

    task_branch: str | None = None
    branch_cleanup: Annotated[tuple[BranchCleanup, ...], Omitted] = ()
    verdict: str | None = None
    land_blocked: str | None = None
    red_trunk: str | None = None
    """The latest commit of trunk that was tried for it. It is taken up again when one is green."""
    landed_commit: str | None = None
    earlier_landings: Annotated[tuple[str, ...], Omitted] = ()
    """An item that makes several changes lands each as a commit of its own. Oldest first."""
    superseded: Annotated[bool, Omitted] = False
    """The landed commit is someone else's, and holds this item's work."""
    landed_by: str | None = None
    """The linked item that landed it."""
    left_out: Annotated[bool, Omitted] = False
    """That item took up other work of the same piece, so trunk has none of this one's."""
    continued_by: str | None = None
    """The linked item that took over its workflow run, and its work."""
    pushed: bool | None = None
    pull_request: PullRequest | None = None
    preservation_ref: str | None = None
    archived_as: str | None = None
    """The ref that keeps its work, now that a landing has superseded its branch."""
    worktree: str | None = None
    worktree_removed: bool | None = None
    options: Annotated[tuple[str, ...], Omitted] = ()
    """The choices offered with a question."""
    edited_by_hand: Annotated[tuple[str, ...], Omitted] = ()
    """The files that the owner has changed since its gates and its review."""
    withheld: str | None = None
    """What a guard found, for which the work is pushed nowhere until the owner lands it."""
    bypassed: str | None = None
    """How its work reached trunk without being landed. Trunk's holding it then settles nothing."""

    @property
    def landings(self) -> tuple[str, ...]:
        return (*self.earlier_landings, *filter(None, [self.landed_commit]))

    def after(self, before: "Disposition") -> "Disposition":
        """What the same item has already landed or proposed stays on record."""
        whole = self.but(pull_request=self.pull_request or before.pull_request)
        if self.landed_commit in (None, before.landed_commit):
            kept = ("landed_commit", "earlier_landings", "pushed")
            return whole.but(**{name: getattr(before, name) for name in kept})
        return whole.but(earlier_landings=before.landings)


class Settlement(Record):
    state: State
    reason: str


class OperatorAction(Record):
    command: str
    origin: str
    previous_state: State
    previous_reason: str
    previous_settled_at: Timestamp | None = None


class Question(Record):
    """What an agent asks its owner while it works."""

    text: str
    options: Annotated[tuple[str, ...], Omitted] = ()
    session_id: str
    asked_at: Timestamp


class WorkItem(Record):
    id: str
    project: str
    objective: str
    kind: Kind
    lane: Lane
    origin: str
    source: Source | None = None
    campaign: str | None = None
    agent: str | None = None
    """The provider that it will need first. Empty means the project's, and None no agent."""
    run_on: str | None = None
    """What the owner asked for, in place of the project's."""
    pool: str | None = None
    """Where it runs, settled when it starts. None is this host."""
    submitted_at: Timestamp
    started_at: Timestamp | None = None
    settled_at: Timestamp | None = None
    state: State
    reason: str
    trace_id: str | None = None
    root_event_id: str
    disposition: Disposition | None = None
    resumes: str | None = None
    continues: Annotated[tuple[str, ...], Omitted] = ()
    builds_on: str | None = None
    """The landed item whose history it is told."""
    follow_up: Json | None = None
    """What that landing still owed, as the home that this was imported from recorded it."""
    reworded: Annotated[bool, Omitted] = False
    """The owner has changed its objective, which then stands in for its request's prompt."""
    moved_up_to: float | None = None
    """Its `turn`, if the owner has moved it up."""
    taken_up: Annotated[bool, Omitted] = False
    """Foundry, and not the owner, queued it to resume work that a red trunk had held up."""
    best_of: int | None = None
    """How many candidates try it, of which it takes up one."""
    chosen: str | None = None
    """The candidate whose work it has taken up."""
    candidate_of: str | None = None
    """The task that it is one try at. It never lands by itself."""
    candidate: int | None = None
    """Its number among them."""
    reverts: str | None = None
    followed_by: str | None = None
    """The newest item that resumes, answers, lands or reverts this one."""
    note: str | None = None
    """What the owner said in asking for this follow-up: a note, an answer or a reason."""
    operator_action: OperatorAction | None = None
    depends_on: Annotated[tuple[str, ...], Omitted] = ()
    stranded: Annotated[bool, Omitted] = False
    """It never ran, because something it depends on did not land."""
    not_before: Timestamp | None = None
    reserved_projects: Annotated[tuple[str, ...], Omitted] = ()
    reservation_if_free: Annotated[bool, Omitted] = False
    routine: Annotated[bool, Omitted] = False
    """A report on the whole home, which needs no project and little disk."""
    by_stranger: Annotated[bool, Omitted] = False
    """Its agent is shown code by someone without write access."""
    stop_requested: Annotated[bool, Omitted] = False
    stop_reason: str | None = None
    discard_work: Annotated[bool, Omitted] = False
    parked: Annotated[bool, Omitted] = False
    """Running, but waiting on a time or an answer: it keeps its repository and frees its slot."""
    aside: Annotated[bool, Omitted] = False
    """Parked for as long as a person takes, so it frees its repository too, and needs no engine."""
    attention: str | None = None
    """What its open pull request needs the owner for. It goes on waiting for the merge."""
    awaits_provider: str | None = None
    """It is parked until a run on this provider is allowed."""
    unfit_providers: Annotated[tuple[str, ...], Omitted] = ()
    """Those that could not be held to that run's tools, and so cannot stand in."""
    merge_queue: QueueEntry | None = None
    """While it has an entry there, it holds no slot."""
    questions: Annotated[tuple[Question, ...], Omitted] = ()
    """Those that its agent has asked and its owner has yet to answer, oldest first."""
    closed_to_messages: Annotated[bool, Omitted] = False
    """Its change has begun to land, or to be put away, so no agent would read one."""
    settles_as: Settlement | None = None
    """How it will settle when its chain ends, unless that is interrupted."""
    execution_completed: bool = False

    @property
    def cycle(self) -> int | None:
        return self.source.cycle if self.source and self.campaign else None

    @property
    def needs_confined_agent(self) -> bool:
        return self.campaign is not None or self.by_stranger

    @property
    def is_asking(self) -> bool:
        """It is running, and needs its owner all the same."""
        return bool(self.questions) and not self.stop_requested

    @property
    def runs_and_needs_owner(self) -> bool:
        return self.is_asking or (self.attention is not None and not self.stop_requested)

    @property
    def awaits_candidates(self) -> bool:
        return self.best_of is not None and self.chosen is None and self.aside

    @property
    def part_of(self) -> str | None:
        """An item whose piece it shares. A candidate has a row of its own until it is settled."""
        has_joined = self.state.section is Section.SETTLED
        return self.follows or (self.candidate_of if has_joined else None)

    @property
    def holds_slot(self) -> bool:
        return not self.parked and self.merge_queue is None

    @property
    def is_merging(self) -> bool:
        """At work in the merge queue, where it needs no slot."""
        return not self.parked and self.merge_queue is not None

    @property
    def works_alone(self) -> bool:
        """It may tag a release, or tidy the repository, so `parallel` does not apply to it."""
        alone = (Kind.RELEASE, Kind.MAINTENANCE, Kind.REMEDIATION)
        return self.kind in alone or bool(self.reserved_projects)

    @property
    def sequence(self) -> str:
        """Items with the same value run one after another."""
        if self.campaign:
            return f"{SourceKind.CAMPAIGN}:{self.campaign}"
        in_turn = (SourceKind.CAMPAIGN, SourceKind.BUCKET, SourceKind.TRIGGER)
        if self.source and self.source.kind in in_turn:
            return self.source.key
        return self.follows or self.id

    @property
    def has_deadline(self) -> bool:
        """A campaign is bounded by its budget rather than the clock. The idle limit still holds."""
        return self.campaign is None

    @property
    def occupying(self) -> bool:
        """An item holds its repository until its cleanup ends, which is after it settles."""
        return self.started_at is not None and not self.execution_completed

    @property
    def has_open_worktree(self) -> bool:
        outcome = self.outcome
        return bool(outcome.worktree) and outcome.worktree_removed is None and not self.discard_work

    @property
    def is_unpreserved(self) -> bool:
        """It has ended, and its work is only in a worktree that was never put away."""
        return not self.state.is_live and self.state is not State.LANDED and self.has_open_worktree

    @property
    def placed_at(self) -> datetime:
        """When it entered its section."""
        return self.settled_at or self.started_at or self.submitted_at

    @property
    def turn(self) -> float:
        """Its place in its lane, in epoch seconds. The lowest is next."""
        return self.moved_up_to or self.submitted_at.timestamp()

    @property
    def follows(self) -> str | None:
        """The item of the same piece that it takes up or undoes."""
        return self.resumes or self.reverts

    @property
    def has_substance(self) -> bool:
        """It left work or a question, which a follow-up that came to nothing must not hide."""
        asks = self.state is State.NEEDS_DECISION and not self.stranded
        keeps = self.outcome.preservation_ref is not None and not self.outcome.continued_by
        return asks or self.state is State.LANDED or keeps

    @property
    def outcome(self) -> Disposition:
        return self.disposition or Disposition()

    def to_output(self) -> Json:
        """With the disposition's keys flattened into the item's own."""
        fields = super().to_output()
        disposition: Json = fields.pop("disposition", {})
        return fields | disposition


ON_ENTERING = {
    State.QUEUED: "work_item_released",
    State.HELD: "work_item_held",
    State.RUNNING: "work_item_started",
    State.CANCELLED: "work_item_cancelled",
}
LIFECYCLE_EVENTS = (SUBMITTED, *ON_ENTERING.values(), SETTLED)
