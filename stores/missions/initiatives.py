"""An initiative: one outcome, the members that work towards it, and the evidence so far."""

import hashlib
import re
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from stores.database import Tx
from stores.errors import FoundryError, NotFound
from stores.formats import limits
from stores.missions.campaigns import (
    CampaignStatus,
    Evidence,
    OwnerDecision,
    Recovery,
    StageProviders,
)
from stores.missions.steering import Steering, Wake
from stores.record import Omitted, Record, Timestamp
from stores.settings.document import AnyCase, Document, NonBlank, Positive, Trimmed, require_unique
from stores.text import digest, storable
from stores.work.source import Source, SourceKind


def _plain(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,119}", name):
        raise ValueError(
            "use up to 120 of A-Z, a-z, 0-9, '_', '-' and '.', and do not start with '-' or '.'"
        )
    return name


Name: TypeAlias = Annotated[NonBlank, AfterValidator(_plain)]
Host: TypeAlias = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^[A-Za-z0-9_][A-Za-z0-9._@:/%\[\]-]*$")
]


class SharedEvidence(Evidence):
    """A gate here runs beside copies of every trunk."""

    host: Host | None = None
    """An SSH destination. If unset, the engine's own host."""
    timeout_secs: Positive | None = None


class IntentState(StrEnum):
    APPROVED = "approved"
    COMPLETED = "completed"
    WITHDRAWN = "withdrawn"


class Member(Document):
    kind: Annotated[Literal["campaign", "candidate", "task"], AnyCase] = "campaign"
    """A candidate is work that has yet to be given a project."""
    name: NonBlank
    after: tuple[NonBlank, ...] = ()
    intent_ref: str | None = None
    description: str | None = None
    intent_state: str | None = None
    removes: Annotated[bool, Omitted] = False
    """Its intent is that something be taken out."""
    audit_finding_id: str | None = None
    staged_by_steering: Annotated[bool, Omitted] = False

    @property
    def awaits_audit(self) -> bool:
        unchecked = self.kind == "candidate" and self.audit_finding_id is None
        return unchecked and self.intent_state == IntentState.APPROVED


class SharedBudget(Document):
    max_cycles: Positive = 20
    max_active_members: Positive = 2
    max_open_questions: Positive = 3


class InitiativeDefinition(Document):
    """What the owner writes."""

    name: Name
    outcome: NonBlank
    projects: Annotated[tuple[NonBlank, ...], Field(min_length=1)]
    done_evidence: Annotated[tuple[SharedEvidence, ...], Field(min_length=1)]
    intent_refs: tuple[NonBlank, ...] = ()
    members: tuple[Member, ...] = ()
    budget: SharedBudget = Field(default_factory=SharedBudget)
    authorized_by: Trimmed | None = None
    agent_provider: NonBlank | None = None
    providers: StageProviders = Field(default_factory=StageProviders)
    provider_pairings: tuple[StageProviders, ...] = ()

    @model_validator(mode="after")
    def _members_can_all_start(self) -> Self:
        require_unique("project", self.projects)
        require_unique("member", (member.name for member in self.members))
        order = {member.name: member.after for member in self.members}
        for name, earlier in order.items():
            for stranger in sorted(set(earlier) - order.keys()):
                raise ValueError(f"'{name}' comes after '{stranger}', which is not a member")
        try:
            TopologicalSorter(order).prepare()
        except CycleError as loop:
            raise ValueError(f"members wait for each other: {' > '.join(loop.args[1])}") from None
        return self

    @property
    def gates(self) -> list[SharedEvidence]:
        return [evidence for evidence in self.done_evidence if evidence.command]

    @property
    def statements(self) -> list[str]:
        return [evidence.statement for evidence in self.done_evidence if evidence.statement]

    def member(self, name: str) -> Member:
        names = [member.name for member in self.members]
        if name not in names:
            advice = f"`foundry initiative show {self.name}` lists them."
            raise NotFound.among("member", name, names, advice)
        return self.members[names.index(name)]


class BriefFile(Record):
    path: Path
    hash: str
    """SHA-256, in hex."""


def read_brief(brief: BriefFile) -> str:
    content = limits.read(brief.path, limits.DOCUMENT) if brief.path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != brief.hash:
        raise FoundryError(
            f"{brief.path} differs from the brief that was recorded."
            " Record it again with `foundry initiative brief set`."
        )
    return content.decode("utf-8-sig")


class Briefing(Record):
    """What an initiative's agents are told. Work that lands consumes exactly these findings."""

    name: str
    member: str | None = None
    outcome: str
    brief: BriefFile | None = None
    finding_ids: tuple[str, ...] = ()
    findings: str = ""


class SharedDecision(OwnerDecision):
    members: tuple[str, ...] = ()
    for_all: Annotated[bool, Omitted] = False
    """It binds members that join later, too."""


class SharedQuestion(Record):
    id: str
    question: str
    members: tuple[str, ...] = ()
    opened_at: Timestamp
    choices: Annotated[tuple[str, ...], Omitted] = ()
    asked_of: tuple[str, ...] | None = None
    """Set if the initiative itself asks it. Its other members are there while they ask it."""


class MemberHold(Record):
    member: str
    until: tuple[str, ...] = ()
    """Each is `member:milestone`. With none, it lasts until the owner releases it."""
    reason: str
    owner: bool = False


def milestone_key(name: str) -> str:
    """Milestones match whatever their case and spacing."""
    return " ".join(name.casefold().split())


class Milestone(Record):
    member: str
    name: str
    evidence: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str, str]:
        return self.member, milestone_key(self.name)


class TaskDispatch(Record):
    member: str | None = None
    work_item: str
    project: str


class DeriveSource(Record):
    repo: Path
    ref: Annotated[str, Field(alias="from")]
    branch: str | None = None
    """Where its projection is committed, so that switching branches changes no intent."""


class IntegrationResult(Record):
    command: str
    host: str | None = None
    passed: bool
    commits: dict[str, str] = Field(default_factory=dict)
    """What was tested, by project."""
    output: str = ""
    logs: Annotated[tuple[str, ...], Omitted] = ()
    checked_at: Timestamp

    @property
    def finding_id(self) -> str:
        """The same gate failing on the same trunks is the same finding."""
        return f"fnd_gate_{digest(repr([self.command, self.host, self.commits]))[:8]}"


class Review(Record):
    statement: str
    affirmed: bool
    evidence: tuple[str, ...] = ()


class CompletionProposal(Record):
    steer_id: str
    proposed_at: Timestamp
    commits: dict[str, str]
    reviews: tuple[Review, ...]
    policy: str
    """A digest of what it was judged under. It lapses when that changes."""
    closes: tuple[str, ...] = ()
    """The intent that confirming it will close."""


class Confirmation(Record):
    reason: str
    confirmed_at: Timestamp


class Receipt(Record):
    intent_ref: str
    state: str
    closed_at: Timestamp


class Initiative(InitiativeDefinition):
    status: CampaignStatus = CampaignStatus.STAGED
    status_reason: str | None = None
    created_at: Timestamp | None = None
    member_activity_at: Timestamp | None = None
    brief: BriefFile | None = None
    owner_decisions: tuple[SharedDecision, ...] = ()
    open_questions: tuple[SharedQuestion, ...] = ()
    deferred_questions: tuple[SharedQuestion, ...] = ()
    """Members' questions that wait for a place among the open ones."""
    holds: tuple[MemberHold, ...] = ()
    milestones: tuple[Milestone, ...] = ()
    task_dispatches: tuple[TaskDispatch, ...] = ()
    derive_source: DeriveSource | None = None
    intent_revision: str | None = None
    close_proposals: tuple[str, ...] = ()
    """Intent that an audit found realised already."""
    steering_enabled: bool = False
    steering: Steering | None = None
    """The latest, without its prompt."""
    wake: Wake | None = None
    """An assessment is owed, and is queued as soon as none is under way."""
    waits_for_projects: Annotated[tuple[str, ...], Omitted] = ()
    """They were in use at the last assessment, so another is owed once they are free."""
    integration_results: tuple[IntegrationResult, ...] = ()
    completion_proposal: CompletionProposal | None = None
    completion_confirmation: Confirmation | None = None
    completion_receipts: tuple[Receipt, ...] = ()
    recovery: Recovery | None = None

    def member_for(self, intent_ref: str) -> Member | None:
        """The latest, since intent that comes back after a withdrawal gets a new one."""
        return next((it for it in reversed(self.members) if it.intent_ref == intent_ref), None)

    @property
    def next_to_close(self) -> str | None:
        """A receipt from before the proposal is for intent that may have been reopened since."""
        if (proposal := self.completion_proposal) is None:
            return None
        receipts = self.completion_receipts
        closed = {it.intent_ref for it in receipts if it.closed_at >= proposal.proposed_at}
        return next((ref for ref in proposal.closes if ref not in closed), None)

    def decisions_for(self, member: str | None) -> tuple[OwnerDecision, ...]:
        return tuple(
            OwnerDecision.model_validate(dict(each))
            for each in self.owner_decisions
            if each.for_all or member in each.members
        )

    def result_of(self, gate: SharedEvidence) -> IntegrationResult | None:
        results = {(it.command, it.host): it for it in self.integration_results}
        return results.get((str(gate.command), gate.host))

    @property
    def source(self) -> Source:
        return Source(kind=SourceKind.INITIATIVE, ref=self.name)


def save(tx: Tx, initiative: Initiative) -> None:
    row = (initiative.name, initiative.status, initiative.to_text())
    tx.execute("INSERT OR REPLACE INTO initiatives VALUES (?, ?, ?)", row)


def find(tx: Tx, name: str) -> Initiative | None:
    return next(iter(_select(tx, "WHERE name = ?", storable(name))), None)


def get(tx: Tx, name: str) -> Initiative:
    if initiative := find(tx, name):
        return initiative
    names = (row[0] for row in tx.execute("SELECT name FROM initiatives"))
    raise NotFound.among("initiative", name, names, "`foundry initiative list` shows them.")


def by_name(tx: Tx) -> list[Initiative]:
    return _select(tx, "ORDER BY name")


def unfinished(tx: Tx) -> list[Initiative]:
    statuses = (CampaignStatus.STAGED, CampaignStatus.ACTIVE, CampaignStatus.ESCALATED)
    return _select(tx, "WHERE status IN (?, ?, ?) ORDER BY name", *statuses)


def add_steering(tx: Tx, name: str, steering: Steering) -> None:
    tx.execute(
        "INSERT OR IGNORE INTO steerings (initiative, id, body) VALUES (?, ?, ?)",
        (name, steering.id, steering.to_text()),
    )


def steerings(tx: Tx, name: str, limit: int) -> list[Steering]:
    """Newest first."""
    query = "SELECT body FROM steerings WHERE initiative = ? ORDER BY seq DESC LIMIT ?"
    return [Steering.model_validate_json(row[0]) for row in tx.execute(query, (name, limit))]


def count_steerings(tx: Tx, name: str) -> int:
    query = "SELECT count(*) FROM steerings WHERE initiative = ?"
    return int(tx.execute(query, (name,)).fetchone()[0])


def _select(tx: Tx, clauses: str, *values: object) -> list[Initiative]:
    rows = tx.execute(f"SELECT body FROM initiatives {clauses}", values)
    return [Initiative.model_validate_json(row[0]) for row in rows]
