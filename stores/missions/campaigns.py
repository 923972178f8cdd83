"""A campaign: a mission, the evidence that would prove it, and how far it has got."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from stores.database import Tx
from stores.errors import NotFound
from stores.record import Json, Omitted, Record, Timestamp
from stores.settings.document import AnyCase, Document, Dollars, NonBlank, Positive, Trimmed
from stores.text import storable
from stores.work import items
from stores.work.items import ItemFilter, LandBlocked, Section, WorkItem
from stores.work.runs import Learning
from stores.work.source import Source, SourceKind

ONLY_THE_OWNER_CAN_LAND = (
    LandBlocked.AWAITING_OWNER,
    LandBlocked.NO_REQUIRED_GATE,
    LandBlocked.GATES_WEAKENED,
    LandBlocked.SECRET_FOUND,
    LandBlocked.FILE_TOO_LARGE,
    LandBlocked.REPOSITORY_ALTERED,
)


class Evidence(Document):
    """A command that must pass on trunk, or a statement that planning must find true."""

    kind: Annotated[Literal["gate", "review"], AnyCase]
    command: NonBlank | None = None
    required: StrictBool | None = None
    artifacts: Annotated[tuple[NonBlank, ...], Omitted] = ()
    statement: NonBlank | None = None

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        needed, barred = (
            ("command", "statement") if self.kind == "gate" else ("statement", "command")
        )
        if getattr(self, needed) is None or getattr(self, barred) is not None:
            raise ValueError(f"a {self.kind} needs '{needed}', and takes no '{barred}'")
        return self

    @property
    def is_required(self) -> bool:
        return self.required is not False


class StageLimits(Document):
    formation_prompt_bytes: Positive = 32_768

    def unknown_keys(self) -> list[str]:
        return []  # Older definitions set time limits here, which no longer apply.


class Budget(Document):
    max_cycles: Positive = 20
    max_usd: Dollars | None = None
    stages: StageLimits = Field(default_factory=StageLimits)


class StageProviders(Document):
    formation: NonBlank | None = None
    execution: NonBlank | None = None
    review: NonBlank | None = None


class Definition(Document):
    """What the owner writes."""

    name: NonBlank
    project: NonBlank
    mission: NonBlank
    done_evidence: Annotated[tuple[Evidence, ...], Field(min_length=1)]
    intent_refs: tuple[NonBlank, ...] = ()
    context_paths: tuple[NonBlank, ...] = ()
    escalation: tuple[NonBlank, ...] = ()
    budget: Budget = Field(default_factory=Budget)
    writable_repositories: tuple[NonBlank, ...] = ()
    authorized_by: Trimmed | None = None
    agent_provider: NonBlank | None = None
    """If unset, the project's."""
    providers: StageProviders = Field(default_factory=StageProviders)

    def provider_of(self, stage: Literal["formation", "execution", "review"]) -> str | None:
        chosen: str | None = getattr(self.providers, stage)
        return chosen or self.agent_provider


class CampaignStatus(StrEnum):
    STAGED = "staged"
    ACTIVE = "active"
    PAUSED = "paused"
    ESCALATED = "escalated"
    COMPLETED = "completed"
    CANCELLED = "cancelled"

    @property
    def has_ended(self) -> bool:
        return self in (CampaignStatus.COMPLETED, CampaignStatus.CANCELLED)


class OwnerDecision(Record):
    decision: str
    authorized_by: str
    decided_at: Timestamp
    question: str | None = None


class CycleOutcome(Record):
    verdict: str
    landed: bool
    gaps: tuple[str, ...] | None = None
    diagnosis: str | None = None
    finding: str | None = None
    options: tuple[str, ...] | None = None
    detail: str | None = None
    land_blocked: str | None = None


class CycleResult(CycleOutcome):
    """The part of `task_run_completed` that the next planning run needs."""

    success: bool
    summary: str
    preservation_ref: str | None = None
    learning: Learning | None = None
    account: str | None = None


class HistoryEntry(Record):
    cycle: int
    objective: str
    outcome: CycleOutcome | None = None


class Escalation(Record):
    reason: str
    escalated_at: Timestamp
    cycles_completed: int
    cycles_landed: int
    question: str | None = None
    choices: Annotated[tuple[str, ...], Omitted] = ()


class Recovery(Record):
    """Something missing from its surroundings that stopped it in the home it was imported from."""

    id: str
    kind: str
    detail: str
    recorded_at: Timestamp
    resolution: Json | None = None

    @property
    def in_words(self) -> str:
        return f"{self.kind.replace('_', ' ')}: {self.detail}"


class Campaign(Definition):
    status: CampaignStatus = CampaignStatus.STAGED
    status_reason: str | None = None
    cycles_completed: int = 0
    """Cycles dispatched, which is what the budget counts."""
    cycles_landed: int = 0
    last_run_event_id: str | None = None
    owner_decisions: Annotated[tuple[OwnerDecision, ...], Omitted] = ()
    pending_run_result: CycleResult | None = None
    """The last cycle's result, until a planning run has acted on it."""
    result_seen_by_owner: Annotated[bool, Omitted] = False
    """The pending result has stopped the campaign once, and will not do so again."""
    unmerged_ref: str | None = None
    """Where the work is that cycles have done and not landed."""
    objective_history: Annotated[tuple[HistoryEntry, ...], Omitted] = ()
    open_escalation: Escalation | None = None
    paused_for_provider: str | None = None
    recovery: Recovery | None = None
    initiative: str | None = None
    pairing: int | None = None
    """Which of its initiative's provider pairings ran its last cycle."""

    @property
    def out_of_cycles(self) -> bool:
        return self.cycles_completed >= self.budget.max_cycles

    def out_of_money(self, spent: float) -> bool:
        return self.budget.max_usd is not None and spent >= self.budget.max_usd


def save(tx: Tx, campaign: Campaign) -> None:
    row = (campaign.name, campaign.status, campaign.to_text())
    tx.execute("INSERT OR REPLACE INTO campaigns VALUES (?, ?, ?)", row)


def find(tx: Tx, name: str) -> Campaign | None:
    return next(iter(_select(tx, "WHERE name = ?", storable(name))), None)


def get(tx: Tx, name: str) -> Campaign:
    if campaign := find(tx, name):
        return campaign
    raise NotFound.among("campaign", name, names(tx), "`foundry campaign list` shows them.")


def names(tx: Tx) -> set[str]:
    return {row[0] for row in tx.execute("SELECT name FROM campaigns")}


def by_name(tx: Tx, status: CampaignStatus | None = None) -> list[Campaign]:
    if status is None:
        return _select(tx, "ORDER BY name")
    return _select(tx, "WHERE status = ? ORDER BY name", status)


def source_of(name: str, cycle: int | None = None) -> Source:
    return Source(kind=SourceKind.CAMPAIGN, ref=name, cycle=cycle)


def items_of(tx: Tx, name: str, *sections: Section) -> list[WorkItem]:
    only = ItemFilter(source=source_of(name))
    return [item for section in sections for item in items.in_section(tx, section, only)]


def _select(tx: Tx, clauses: str, *values: object) -> list[Campaign]:
    rows = tx.execute(f"SELECT body FROM campaigns {clauses}", values)
    return [Campaign.model_validate_json(row[0]) for row in rows]
