"""Reading initiatives, and what they need of the owner."""

import shlex
from dataclasses import dataclass
from datetime import datetime

from engine.control.activity.spend import Tally, tally
from engine.formations.missions.initiative_state import eligibility, questions, snapshots
from engine.formations.missions.initiative_state.snapshots import Snapshot, own_project
from engine.work.conditions import Conditions
from stores.database import Tx
from stores.missions import initiatives
from stores.missions.campaigns import Campaign, CycleOutcome
from stores.missions.initiatives import CompletionProposal, Initiative, Member, SharedQuestion
from stores.missions.steering import Steering
from stores.record import Json
from stores.settings.registry import Registry
from stores.store import Store
from stores.work import items, sessions
from stores.work.items import ItemFilter, Section, WorkItem

_RECENT_STEERING = 8


@dataclass(frozen=True)
class MemberView:
    member: Member
    campaign: Campaign | None
    status: str
    waits_on: str | None
    """None if it could advance, or has ended."""
    held: bool

    @property
    def name(self) -> str:
        return self.member.name

    @property
    def latest(self) -> CycleOutcome | None:
        history = self.campaign.objective_history if self.campaign else ()
        return next((entry.outcome for entry in reversed(history) if entry.outcome), None)

    def to_output(self) -> Json:
        shown = {"project", "cycles_completed", "cycles_landed"}
        facts = {
            "name": self.name,
            "status": self.status,
            "waits_on": self.waits_on,
            "latest": self.latest and self.latest.to_output(),
        }
        return facts | (self.campaign.model_dump(include=shown) if self.campaign else {})


@dataclass(frozen=True)
class Overview:
    standing: Snapshot
    members: list[MemberView]
    in_flight: WorkItem | None
    """Its assessment or its closure."""
    failure: WorkItem | None
    """The last of those, if it failed."""
    history: list[Steering]
    """The latest, newest first."""
    steering_count: int
    spent: Tally

    @property
    def initiative(self) -> Initiative:
        return self.standing.initiative

    @property
    def is_closing(self) -> bool:
        return bool(self.initiative.completion_confirmation and self.in_flight)

    def command_for(self, question: SharedQuestion) -> str:
        more = "" if self.standing.cycles_left else " --add-cycles <n>"
        return (
            f"foundry initiative decide {shlex.quote(self.initiative.name)}"
            f' --question {question.id} --decision "<text>"{more}'
        )

    def to_output(self) -> Json:
        latest = {"steering": self.history[0].to_output()} if self.history else {}
        return self.initiative.to_output() | {
            **latest,
            "steering_history_count": self.steering_count,
            "member_status": [member.to_output() for member in self.members],
            "cycles_used": self.standing.cycles_used,
            "spent_usd": self.spent.usd,
            "unmeasured_runs": self.spent.unmeasured,
        }


@dataclass(frozen=True)
class Attention:
    """One thing that an initiative needs of the owner."""

    overview: Overview
    about: SharedQuestion | CompletionProposal

    @property
    def initiative(self) -> Initiative:
        return self.overview.initiative

    @property
    def since(self) -> datetime:
        about = self.about
        return about.proposed_at if isinstance(about, CompletionProposal) else about.opened_at

    @property
    def words(self) -> list[str]:
        """What a filter may find it by."""
        about = self.about
        asked = [about.question, *about.members] if isinstance(about, SharedQuestion) else ["done"]
        return [self.initiative.name, *self.initiative.projects, *asked]

    @property
    def is_about_the_budget(self) -> bool:
        about = self.about
        return isinstance(about, SharedQuestion) and about.question == questions.OUT_OF_CYCLES


async def listing(store: Store) -> list[Initiative]:
    return await store.db.read(initiatives.by_name)


async def overview(store: Store, name: str) -> Overview:
    registry = Conditions.of(store).registry
    return await store.db.read(lambda tx: overview_of(tx, name, registry))


async def overviews(store: Store) -> list[Overview]:
    registry = Conditions.of(store).registry
    return await store.db.read(
        lambda tx: [overview_of(tx, it.name, registry) for it in initiatives.by_name(tx)]
    )


async def needing_the_owner(store: Store, only: ItemFilter) -> list[Overview]:
    def is_wanted(need: Attention) -> bool:
        return (
            only.project in (None, *need.initiative.projects)
            and (only.source is None or only.source.key == need.initiative.source.key)
            and not (only.states or (only.since and need.since < only.since))
        )

    needs = filter(is_wanted, await store.db.read(attention))
    return list({need.initiative.name: need.overview for need in needs}.values())


def attention(tx: Tx) -> list[Attention]:
    """What has waited longest comes first."""
    found = []
    for initiative in initiatives.unfinished(tx):
        if initiative.open_questions or initiative.completion_proposal:
            found += needs_of(overview_of(tx, initiative.name))
    return sorted(found, key=lambda need: need.since)


def needs_of(seen: Overview) -> list[Attention]:
    initiative = seen.initiative
    proposal = initiative.completion_proposal
    confirmable = (
        [proposal] if proposal and not (seen.is_closing or initiative.status.has_ended) else []
    )
    owed: list[SharedQuestion | CompletionProposal] = [*initiative.open_questions, *confirmable]
    return [Attention(seen, about) for about in owed]


def overview_of(tx: Tx, name: str, registry: Registry | None = None) -> Overview:
    snapshot = snapshots.read(tx, name, registry)
    failed = items.in_section(tx, Section.OPEN, ItemFilter(project=own_project(name)), 1)
    return Overview(
        snapshot,
        [_view(snapshot, member) for member in snapshot.initiative.members],
        next((item for item in snapshots.own_items(tx, name) if item.state.is_live), None),
        next(iter(failed), None),
        initiatives.steerings(tx, name, _RECENT_STEERING),
        initiatives.count_steerings(tx, name),
        tally(name, sessions.of_source(tx, snapshot.initiative.source.key)),
    )


def _view(snapshot: Snapshot, member: Member) -> MemberView:
    campaign, ending = snapshot.campaigns.get(member.name), snapshot.ending(member)
    working = member.name in snapshot.active
    status = ending or ("working" if working else campaign.status if campaign else member.kind)
    waits_on = None if ending or working else eligibility.obstacle(snapshot, member)
    if member.awaits_audit and not ending:
        waits_on = waits_on or "waits for its audit"
    return MemberView(member, campaign, status, waits_on, bool(snapshot.holds_on(member.name)))
