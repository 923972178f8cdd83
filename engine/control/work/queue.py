"""Reading the ledger. Listing it is the commonest command, so it imports only what a row needs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from engine.control.work import pushes
from engine.control.work.merge_queue import MergeQueue, entry_in, merge_queues
from engine.control.work.needs import need_of
from engine.control.work.views import Detail, Row
from stores import events, marks, times
from stores.database import Tx
from stores.dispatch import steps
from stores.errors import InvalidInput, NotFound
from stores.events import Event
from stores.missions import attention
from stores.store import Store
from stores.work import items, outages, runs, sessions
from stores.work.items import (
    EVERY_ITEM,
    LIFECYCLE_EVENTS,
    ItemFilter,
    Section,
    State,
    WorkItem,
)
from stores.work.outages import Outage

if TYPE_CHECKING:
    from engine.control.campaigns.missions import Mission

__all__ = [
    "Detail",
    "Row",
    "activity_of",
    "count",
    "count_in",
    "detail",
    "events_of",
    "every_item",
    "exactly",
    "listed_in",
    "merge_queues_of",
    "missions_may_need_the_owner",
    "needs_besides_items",
    "note_visit",
    "objectives",
    "overview",
    "require_known_project",
    "row_of",
    "rows_of",
]

_LAST_VISIT = "last_visit"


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
    if only.states:
        return [], []
    current = {} if only.source else await store.db.read(outages.current)
    down = [outage for outage in current.values() if outage.until is None]
    if not await missions_may_need_the_owner(store):
        return [], down
    from engine.control.campaigns.missions import escalated_among

    return await store.db.read(lambda tx: escalated_among(tx, only)), down


async def missions_may_need_the_owner(store: Store) -> bool:
    """If not, a listing can do without their records, which are slow to import."""
    return await store.db.read(attention.may_be_needed)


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


async def rows_named(store: Store, ids: Sequence[str]) -> list[Row]:
    return await store.db.read(lambda tx: [row_of(tx, items.get(tx, id_)) for id_ in ids])


async def detail(store: Store, item_id: str) -> Detail:
    from engine.control.work.history import episode_of
    from stores.work import comments, inquiries, looks, messages, workflow_runs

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
        known = {each.item.id: each for each in history}  # It lacks candidates that still run.
        candidates = items.candidates_for(tx, item.id)
        found = Detail(row, run, sessions.of_item(tx, item.id), lifecycle, workflow, history, queue)
        return replace(
            found,
            messages=messages.binding(tx, item.id),
            candidates=tuple(known.get(it.id) or episode_of(tx, it) for it in candidates),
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


async def by_id(store: Store, ids: Sequence[str]) -> dict[str, WorkItem]:
    return {item.id: item for item in await store.db.read(lambda tx: items.among(tx, ids))}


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
        repair = run.repair_in_words if run else ""
        return replace(row, activity=activity, repair=repair, need=need_of(item, run))
    if item.state.section is not Section.OPEN:
        return row
    owed = (row.lead.id == item.id and items.owed_on(row.piece)) or item
    setback = None if owed.id == item.id else owed
    return replace(row, setback=setback, need=need_of(owed, runs.find(tx, owed.id)))


def activity_of(tx: Tx, chain_id: str) -> str:
    step = steps.next_in(tx, chain_id)
    return "" if step is None else step.summary or step.block
