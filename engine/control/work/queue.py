"""Reading the ledger."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from engine.control.campaigns.missions import Mission, mission_of
from engine.control.work import pushes
from engine.control.work.history import Episode, episode_of
from engine.control.work.merge_queue import MergeQueue, QueuedChange, entry_in, merge_queues
from engine.control.work.needs import Need, need_of
from engine.formations.missions.initiative_state.questions import asked_by
from stores import events, marks, times
from stores.database import Tx
from stores.dispatch import steps
from stores.errors import InvalidInput, NotFound
from stores.events import Event
from stores.missions import campaigns
from stores.missions.campaigns import Campaign, CampaignStatus
from stores.record import Json
from stores.store import Store
from stores.work import (
    comments,
    inquiries,
    items,
    looks,
    messages,
    outages,
    runs,
    sessions,
    workflow_runs,
)
from stores.work.change_policy import Cause
from stores.work.comments import Comment
from stores.work.inquiries import Inquiry
from stores.work.items import (
    EVERY_ITEM,
    LIFECYCLE_EVENTS,
    ItemFilter,
    Question,
    Section,
    State,
    WorkItem,
)
from stores.work.looks import Look
from stores.work.messages import Message
from stores.work.outages import Outage
from stores.work.runs import Run
from stores.work.sessions import AgentSession
from stores.work.workflow_runs import WorkflowRun

_LAST_VISIT = "last_visit"


@dataclass(frozen=True)
class Row:
    """An item within its piece of work. A list of pieces has a row for each one's lead."""

    item: WorkItem
    activity: str = ""
    """The step that a running item is on."""
    follow_up: WorkItem | None = None
    """The newest item that resumes, answers, lands or reverts it."""
    linked: tuple[WorkItem, ...] = ()
    """The whole piece, oldest first, if it has more than this item."""
    setback: WorkItem | None = None
    """A later follow-up that broke down with no work of its own, so that this item still leads."""
    need: Need | None = None
    repair: str = ""
    """Such as `repair 1 of 2` or `candidate 3`, while that runs."""
    in_queue: QueuedChange | None = None
    """Its place in the merge queue."""

    @property
    def step(self) -> str:
        """Its activity, with its place if it is in the merge queue."""
        return self.in_queue.summary(self.activity) if self.in_queue else self.activity

    @property
    def question(self) -> str:
        """What it asks, if it needs an answer."""
        return self.item.questions[0].text if self.item.questions else self.item.reason

    @property
    def options(self) -> tuple[str, ...]:
        return self.item.questions[0].options if self.item.questions else self.item.outcome.options

    @property
    def piece(self) -> tuple[WorkItem, ...]:
        return self.linked or (self.item,)

    @property
    def piece_id(self) -> str:
        return self.piece[0].id

    @property
    def lead(self) -> WorkItem:
        return items.lead_of(self.piece)

    @property
    def latest(self) -> WorkItem:
        """The item whose reason explains the row."""
        return self.setback or self.item

    @property
    def since(self) -> datetime:
        return self.item.questions[0].asked_at if self.item.is_asking else self.latest.placed_at

    @property
    def reverted_by(self) -> WorkItem | None:
        """The revert that has landed, unless that has been reverted in its turn."""
        landed = [it for it in self.piece if it.state is State.LANDED]
        undone = self.item.state is State.LANDED and self._undoes(landed[-1])
        return landed[-1] if undone else None

    @property
    def objective(self) -> str:
        """What was asked for, in its latest words, except while a revert has yet to land."""
        reverting = self._undoes(self.item) and self.item.state is not State.LANDED
        reworded = [
            it for it in self.piece if it.reworded and it.submitted_at <= self.item.submitted_at
        ]
        return (self.item if reverting else [self.piece[0], *reworded][-1]).objective

    def _undoes(self, item: WorkItem) -> bool:
        undoing: set[str | None] = set()
        for each in self.piece:
            if (each.follows in undoing) != bool(each.reverts):
                undoing.add(each.id)
        return item.id in undoing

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
    history: tuple[Episode, ...] = ()
    """Of its whole piece: any candidates, and then the rest, oldest first."""
    merge_queue: MergeQueue | None = None
    """Its project's, if it is in that, may yet join it, or has fallen out of it."""
    messages: Sequence[Message] = ()
    """All that bind it, from earlier items of its piece too."""
    asked: Sequence[Question] = ()
    """By its agents, answered or not."""
    comments: tuple[Comment, ...] = ()
    """The owner's, on its whole piece."""
    inquiries: tuple[Inquiry, ...] = ()
    """About its whole piece, oldest first."""
    candidates: tuple[Episode, ...] = ()
    """Its own, finished or not."""
    looks: Sequence[Look] = ()
    """By its supervisors, and by the rule beside them."""

    @property
    def pending_comments(self) -> list[Comment]:
        return [comment for comment in self.comments if comment.is_pending]

    @property
    def episode(self) -> Episode:
        return next(each for each in self.history if each.item.id == self.item.id)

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
            "merge_queues": self.merge_queue and [self.merge_queue.to_output()],
            "inquiries": [each.to_output() for each in self.inquiries],
            "messages": [message.to_output() for message in self.messages],
            "candidates": [_in_brief(each, self.item) for each in self.candidates],
            "supervision": [look.to_output() for look in self.looks],
            "agent_sessions": [session.to_output() for session in self.sessions],
        }
        known = {key: value for key, value in evidence.items() if value}
        attempts = [it.to_output() for it in self.episode.attempts] if self.history else []
        piece = {
            "id": self.row.piece_id,
            "lead": self.row.lead.id,
            "items": [it.id for it in self.row.piece],
        }
        lifecycle = [*map(_brief, self.lifecycle)]
        return {
            **self.item.to_output(),
            **known,
            "piece": piece,
            "attempts": attempts,
            "pending_comments": [comment.to_output() for comment in self.pending_comments],
            "events": lifecycle,
        }


async def overview(
    store: Store, limits: Mapping[Section, int | None], only: ItemFilter = EVERY_ITEM
) -> dict[Section, list[Row]]:
    """The sections named in `limits`, from one snapshot. A limit of None means all."""

    def read(tx: Tx) -> dict[Section, list[Row]]:
        return {
            section: rows_of(tx, listed_in(tx, section, only, limit))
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


async def merge_queues_of(store: Store, rows: Sequence[Row]) -> list[MergeQueue]:
    """Those that any of the rows is in."""
    projects = {row.item.project for row in rows if row.in_queue}
    found = await store.db.read(merge_queues) if projects else []
    return [queue for queue in found if queue.project in projects]


async def count(store: Store, section: Section, only: ItemFilter = EVERY_ITEM) -> int:
    return await store.db.read(lambda tx: count_in(tx, section, only))


async def every_item(store: Store, only: ItemFilter) -> list[WorkItem]:
    return await store.db.read(
        lambda tx: [it for section in Section for it in items.in_section(tx, section, only)],
        slow=True,
    )


async def exactly(store: Store, item_id: str) -> WorkItem:
    """For a program, whose cut-off id must not stand for whichever item begins with it."""
    if not item_id.strip():
        raise InvalidInput("An id cannot be blank.")
    if item := await store.db.read(lambda tx: items.find(tx, item_id)):
        return item
    raise NotFound(f"Unknown work item '{item_id}'.")


async def detail(store: Store, item_id: str) -> Detail:
    def read(tx: Tx) -> Detail:
        item = items.get(tx, item_id)
        lifecycle = [logged.event for logged in events.of_item(tx, item.id, LIFECYCLE_EVENTS)]
        run, workflow = runs.find(tx, item.id), workflow_runs.find(tx, item.id)
        workflow = workflow and workflow_runs.priced(tx, workflow)
        queues = merge_queues(tx)
        row = replace(row_of(tx, item), in_queue=entry_in(queues, item.id))
        queue = next((it for it in queues if it.concerns(item)), None)
        in_order = sorted(row.piece, key=lambda it: it.candidate or math.inf)
        history = tuple(episode_of(tx, each) for each in in_order)
        found = Detail(row, run, sessions.of_item(tx, item.id), lifecycle, workflow, history, queue)
        return replace(
            found,
            messages=messages.binding(tx, item.id),
            candidates=tuple(episode_of(tx, it) for it in items.candidates_for(tx, item.id)),
            looks=looks.of_item(tx, item.id),
            asked=messages.questions_of(tx, item.id),
            comments=tuple(comments.of_piece(tx, item.id)),
            inquiries=tuple(it for each in row.piece for it in inquiries.of_item(tx, each.id)),
        )

    found = await store.db.read(read)
    return await store.db.read(read) if await pushes.notice(store, [found.item]) else found


async def objectives(store: Store, ids: Sequence[str]) -> dict[str, str]:
    """By each id or prefix as it was given. One that names no item is left out."""

    def read(tx: Tx) -> dict[str, str]:
        found = {}
        for id_ in ids:
            with suppress(NotFound, InvalidInput):
                found[id_] = row_of(tx, items.get(tx, id_)).objective
        return found

    return await store.db.read(read)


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


def listed_in(tx: Tx, section: Section, only: ItemFilter, limit: int | None) -> list[WorkItem]:
    """Running work that needs the owner, as for a question, is listed first among what does."""
    asking = _asking(tx, only) if section in (Section.OPEN, Section.RUNNING) else []
    found = items.in_section(tx, section, only, limit and limit + len(asking))
    others = [item for item in found if not item.runs_and_needs_owner]
    return [*(asking if section is Section.OPEN else ()), *others][:limit]


def count_in(tx: Tx, section: Section, only: ItemFilter) -> int:
    """As they are listed."""
    moved = {Section.OPEN: 1, Section.RUNNING: -1}.get(section, 0)
    return items.count(tx, section, only) + (moved and moved * len(_asking(tx, only)))


def _asking(tx: Tx, only: ItemFilter) -> list[WorkItem]:
    running = items.in_section(tx, Section.RUNNING, only)
    return [item for item in running if item.runs_and_needs_owner]


def rows_of(tx: Tx, found: Sequence[WorkItem]) -> list[Row]:
    """With their places in the merge queues."""
    queues = merge_queues(tx) if any(item.merge_queue for item in found) else []
    return [replace(row_of(tx, item), in_queue=entry_in(queues, item.id)) for item in found]


def row_of(tx: Tx, item: WorkItem) -> Row:
    is_linked = item.part_of or item.followed_by or item.best_of
    linked = tuple(items.in_piece(tx, item.id)) if is_linked else ()
    linked = linked if linked[1:] else ()
    follow_up = next((it for it in linked if it.id == item.followed_by), None)
    row = Row(item, follow_up=follow_up, linked=linked)
    if item.state is State.RUNNING:
        activity = activity_of(tx, item.root_event_id)
        run = runs.find(tx, item.id)
        if item.aside and item.outcome.pull_request and not item.is_asking:
            return replace(row, need=need_of(item, run))  # Its reason is newer than its step.
        which = ", ".join(
            filter(None, [f"candidate {item.candidate}" if item.candidate else "", _repair(run)])
        )
        return replace(row, activity=activity, repair=which, need=need_of(item, run))
    if item.state.section is not Section.OPEN:
        return row
    owed = (row.lead.id == item.id and items.owed_on(row.piece)) or item
    setback = None if owed.id == item.id else owed
    return replace(row, setback=setback, need=need_of(owed, runs.find(tx, owed.id)))


def _repair(run: Run | None) -> str:
    if run is None or not run.retries:
        return ""
    uncounted = run.policy.uncounted if run.policy else 0
    if run.cause is Cause.OWNER or (used := run.repairs_used - uncounted) <= 0:
        return f"attempt {run.attempts}"
    allowed = run.policy.allowance(run.cause) - uncounted if run.policy and run.cause else 0
    return f"repair {used}" + f" of {allowed}" * (allowed >= used)


def activity_of(tx: Tx, chain_id: str) -> str:
    step = steps.next_in(tx, chain_id)
    return "" if step is None else step.summary or step.block


def _in_brief(candidate: Episode, task: WorkItem) -> Json:
    fields = candidate.item.to_output()
    keys = ("id", "candidate", "agent", "state", "reason", "preservation_ref")
    brief = {key: fields[key] for key in keys if fields.get(key)}
    return brief | {"chosen": candidate.item.id == task.chosen, "cost_usd": candidate.usd}


def _brief(event: Event) -> Json:
    fields = event.to_output()
    brief = {
        key: fields[key] for key in ("id", "event_type", "occurred_at", "trace_id") if key in fields
    }
    return brief | {key: event.payload[key] for key in ("state", "reason")}
