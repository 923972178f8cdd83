"""What ran, a day at a time, and what caused what."""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Literal

from engine.control.work.queue import activity_of
from stores import events, times
from stores.database import Tx, expand_id
from stores.dispatch import chains, steps
from stores.dispatch.chains import Chain
from stores.dispatch.steps import Step
from stores.errors import NotFound
from stores.events import Event
from stores.record import Json, Record, Timestamp
from stores.store import Store
from stores.text import storable
from stores.work import items
from stores.work.items import WorkItem

PROGRESS = ("block_started", "block_completed")


@dataclass(frozen=True)
class BlockSpan:
    step: Step
    trigger: Event
    emitted: list[Event] = field(default_factory=list)
    children: list["Span"] = field(default_factory=list)

    @property
    def duration(self) -> timedelta:
        now = times.now()
        return (self.step.finished_at or now) - (self.step.started_at or now)


@dataclass(frozen=True)
class Span:
    opener: Event
    blocks: list[BlockSpan] = field(default_factory=list)


@dataclass(frozen=True)
class Trace:
    id: str
    spans: list[Span]
    """The roots of the tree."""
    events: list[Event]
    """In order, progress included."""
    blocks: list[BlockSpan]
    """In order."""
    is_flat: bool = False
    """It was imported from a log alone, so there are no steps to make a tree of."""

    def to_output(self) -> Json:
        blocks = [
            block.step.to_output()
            | {"parent_span_id": block.trigger.span_id, "emitted": [e.id for e in block.emitted]}
            for block in self.blocks
        ]
        return {"trace_id": self.id, "events": [e.to_json() for e in self.events], "blocks": blocks}


class ActiveChain(Record):
    """One root event, and how far its chain has got."""

    event_id: str
    event_type: str
    project: str
    trace_id: str
    item_id: str | None
    status: Literal["running", "ok", "failed"]
    started_at: Timestamp
    duration_ms: int
    activity: str | None = None


async def trace(store: Store, id_: str) -> Trace:
    """The trace that an event, a work item or a trace id belongs to."""
    return await store.db.read(partial(_trace_around, id_=storable(id_).strip()))


async def history(
    store: Store,
    day: date | None = None,
    project: str | None = None,
    limit: int | None = None,
    days: int = 7,
) -> list[ActiveChain]:
    """Newest first. Days are local; without one, the last few."""
    last = day or times.today()
    start, end = (
        times.midnight(day or last - timedelta(days=days - 1)),
        times.midnight(last + timedelta(days=1)),
    )

    def read(tx: Tx) -> list[ActiveChain]:
        return [
            _workflow(tx, each) for each in chains.started_between(tx, start, end, project, limit)
        ]

    return await store.db.read(read)


async def active(
    store: Store, workflow: str | None = None, span: str | None = None
) -> list[ActiveChain]:
    def is_wanted(tx: Tx, chain: Chain) -> bool:
        ids = (chain.id, chain.id.removeprefix("evt_"), chain.item_id or "", chain.trace_id)
        if workflow and not any(id_.startswith(workflow) for id_ in ids):
            return False
        if span is None:
            return True
        found = _trace(tx, chain.trace_id)
        return span in {e.span_id for e in found.events} | {b.step.span_id for b in found.blocks}

    return await store.db.read(
        lambda tx: [_workflow(tx, chain) for chain in chains.unfinished(tx) if is_wanted(tx, chain)]
    )


def _workflow(tx: Tx, chain: Chain) -> ActiveChain:
    elapsed = (chain.finished_at or times.now()) - chain.started_at
    return ActiveChain(
        event_id=chain.id,
        event_type=chain.event_type,
        project=chain.project,
        trace_id=chain.trace_id,
        item_id=chain.item_id,
        status="running" if chain.success is None else "ok" if chain.success else "failed",
        started_at=chain.started_at,
        duration_ms=round(elapsed.total_seconds() * 1000),
        activity=None if chain.finished_at else activity_of(tx, chain.id),
    )


def _trace_around(tx: Tx, id_: str) -> Trace:
    if event_id := expand_id(tx, "events", "evt_", id_):
        event = events.get(tx, event_id)
        if event.trace_id is None:  # The oldest imported logs have no traces.
            return Trace("", [Span(event)], [event], [], is_flat=True)
        return _trace(tx, event.trace_id)
    if item_id := expand_id(tx, "items", "wi_", id_):
        return _trace(tx, str(items.get(tx, item_id).trace_id))
    if events.in_trace(tx, id_):
        return _trace(tx, id_)
    raise NotFound(f"No trace found for {id_} (expired or unknown).")


def _trace(tx: Tx, trace_id: str) -> Trace:
    logged = events.in_trace(tx, trace_id)
    by_id = {one.event.id: one.event for one in logged}
    ran = [
        step for chain in chains.in_trace(tx, trace_id) for step in steps.started_in(tx, chain.id)
    ]
    if not ran and any(one.seq < 0 for one in logged):
        in_order = sorted(by_id.values(), key=lambda event: event.occurred_at)
        return Trace(trace_id, [Span(in_order[0])], in_order, [], is_flat=True)
    ran.sort(key=lambda step: step.started_at or times.END_OF_TIME)
    blocks = {step.id: BlockSpan(step, by_id[step.event_id]) for step in ran}
    by_span = {block.step.span_id: block for block in blocks.values()}
    spans: dict[str | None, Span] = {}
    roots: list[Span] = []
    for _, event, filing in logged:
        if event.event_type in PROGRESS:
            continue
        if event.span_id not in spans:
            span = spans[event.span_id] = Span(event)
            parent = by_span.get(event.parent_span_id or "")
            (parent.children if parent else roots).append(span)
        elif filing.step_id in blocks:
            blocks[filing.step_id].emitted.append(event)
    for block in blocks.values():
        spans.setdefault(block.trigger.span_id, Span(block.trigger)).blocks.append(block)
    return Trace(trace_id, roots, list(by_id.values()), list(blocks.values()))


@dataclass(frozen=True)
class Ran:
    workflow: ActiveChain
    item: WorkItem | None

    @property
    def title(self) -> str:
        return self.item.objective if self.item else self.workflow.event_type


@dataclass(frozen=True)
class Day:
    runs: list[Ran]
    """Newest first."""
    earlier: date | None
    later: date | None
    """The nearest days on which anything ran."""


async def day_of(store: Store, day: date, project: str | None, limit: int) -> Day:
    workflows = await history(store, day, project, limit)

    def read(tx: Tx) -> Day:
        return Day(
            [Ran(each, items.find(tx, each.item_id or "")) for each in workflows],
            _nearest(tx, "max", "<", day, project),
            _nearest(tx, "min", ">=", day + timedelta(days=1), project),
        )

    return await store.db.read(read)


def _nearest(tx: Tx, pick: str, side: str, day: date, project: str | None) -> date | None:
    where = f"started_at {side} ?" + (" AND project = ?" if project else "")
    values = [datetime.combine(day, time()).timestamp(), *filter(None, [project])]
    [found] = tx.execute(f"SELECT {pick}(started_at) FROM chains WHERE {where}", values).fetchone()
    return None if found is None else datetime.fromtimestamp(found).astimezone().date()
