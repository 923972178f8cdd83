"""Reading the ledger."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.control.campaigns.missions import Mission, mission_of
from engine.control.work import pushes
from engine.formations.missions.initiative_state.questions import asked_by
from stores import events, marks, times
from stores.database import Tx
from stores.dispatch import steps
from stores.errors import NotFound
from stores.events import Event
from stores.missions import campaigns
from stores.missions.campaigns import Campaign, CampaignStatus
from stores.record import Json
from stores.store import Store
from stores.work import items, outages, runs, sessions, workflow_runs
from stores.work.items import EVERY_ITEM, LIFECYCLE_EVENTS, ItemFilter, Section, State, WorkItem
from stores.work.outages import Outage
from stores.work.runs import Run
from stores.work.sessions import AgentSession
from stores.work.workflow_runs import WorkflowRun

_LAST_VISIT = "last_visit"


@dataclass(frozen=True)
class Row:
    item: WorkItem
    activity: str = ""
    """The step that a running item is on."""
    follow_up: WorkItem | None = None
    """The newest item that resumes, answers, lands or reverts it."""

    @property
    def being_followed_up(self) -> bool:
        return self.follow_up is not None and self.follow_up.state.is_live


@dataclass(frozen=True)
class Detail:
    row: Row
    run: Run | None
    sessions: list[AgentSession]
    lifecycle: list[Event]
    workflow: WorkflowRun | None = None

    @property
    def item(self) -> WorkItem:
        return self.row.item

    def to_output(self) -> Json:
        run = self.run.to_output() if self.run else {}
        evidence = {
            "gate_results": run.get("gates"),
            "review": run.get("review"),
            "uncommitted_artifacts": run.get("evidence"),
            "workflow": self.workflow and self.workflow.to_output(),
            "agent_sessions": [session.to_output() for session in self.sessions],
        }
        known = {key: value for key, value in evidence.items() if value}
        attempts = [attempt.to_output() for attempt in self.run.history] if self.run else []
        lifecycle = [*map(_brief, self.lifecycle)]
        return {**self.item.to_output(), **known, "attempts": attempts, "events": lifecycle}


async def overview(
    store: Store, limits: Mapping[Section, int | None], only: ItemFilter = EVERY_ITEM
) -> dict[Section, list[Row]]:
    """The sections named in `limits`, from one snapshot. A limit of None means all."""

    def read(tx: Tx) -> dict[Section, list[Row]]:
        return {
            section: [row_of(tx, item) for item in items.in_section(tx, section, only, limit)]
            for section, limit in limits.items()
        }

    found = await store.db.read(read)
    shown = (row.item for rows in found.values() for row in rows)
    return await store.db.read(read) if await pushes.notice(store, shown) else found


async def needs_besides_items(
    store: Store, only: ItemFilter = EVERY_ITEM
) -> tuple[list[Mission], list[Outage]]:
    """Escalated campaigns that pass the filter, and outages that only the owner can end."""

    def is_wanted(campaign: Campaign) -> bool:
        escalation = campaign.open_escalation
        sources = (f"campaign:{campaign.name}", f"initiative:{campaign.initiative}")
        return (
            asked_by(campaign) is None  # Or else its initiative asks for it.
            and only.project in (None, campaign.project)
            and (only.source is None or only.source.key in sources)
            and not (only.since and escalation and escalation.escalated_at < only.since)
        )

    def read(tx: Tx) -> tuple[list[Mission], list[Outage]]:
        escalated = filter(is_wanted, campaigns.by_name(tx, CampaignStatus.ESCALATED))
        down = [outage for outage in outages.current(tx).values() if outage.until is None]
        return [mission_of(tx, each) for each in escalated], [] if only.source else down

    return ([], []) if only.states else await store.db.read(read)


async def count(store: Store, section: Section, only: ItemFilter = EVERY_ITEM) -> int:
    return await store.db.read(lambda tx: items.count(tx, section, only))


async def detail(store: Store, item_id: str) -> Detail:
    def read(tx: Tx) -> Detail:
        item = items.get(tx, item_id)
        lifecycle = [logged.event for logged in events.of_item(tx, item.id, LIFECYCLE_EVENTS)]
        run, workflow = runs.find(tx, item.id), workflow_runs.find(tx, item.id)
        workflow = workflow and workflow_runs.priced(tx, workflow)
        return Detail(row_of(tx, item), run, sessions.of_item(tx, item.id), lifecycle, workflow)

    found = await store.db.read(read)
    return await store.db.read(read) if await pushes.notice(store, [found.item]) else found


async def events_of(store: Store, item_id: str) -> list[Event]:
    """Everything that happened to an item, block by block."""
    found = await store.db.read(lambda tx: events.of_item(tx, items.get(tx, item_id).id))
    return [logged.event for logged in found]


async def require_known_project(store: Store, name: str) -> None:
    """For filters. A project that was removed from the registry still has its history."""
    try:
        store.registry.current().get(name)
    except NotFound:
        found = await overview(store, dict.fromkeys(Section, 1), ItemFilter(project=name))
        if not any(found.values()):
            raise


async def note_visit(store: Store) -> float | None:
    """Record that the owner is looking now. Returns when they last were, in epoch seconds."""

    def swap(tx: Tx) -> float | None:
        before = marks.get(tx, _LAST_VISIT)
        marks.put(tx, _LAST_VISIT, times.now().timestamp())
        return before

    return await store.db.transaction(swap)


def row_of(tx: Tx, item: WorkItem) -> Row:
    activity = activity_of(tx, item.root_event_id) if item.state is State.RUNNING else ""
    return Row(item, activity, items.find(tx, item.followed_by) if item.followed_by else None)


def activity_of(tx: Tx, chain_id: str) -> str:
    step = steps.next_in(tx, chain_id)
    return "" if step is None else step.summary or step.block


def _brief(event: Event) -> Json:
    fields = event.to_output()
    brief = {
        key: fields[key] for key in ("id", "event_type", "occurred_at", "trace_id") if key in fields
    }
    return brief | {key: event.payload[key] for key in ("state", "reason")}
