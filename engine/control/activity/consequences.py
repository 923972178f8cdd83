"""Parts of a trace: all that one event led to, and all that is in one span."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from engine.control.activity import traces
from engine.control.activity.feed import carried_on_by
from engine.control.activity.traces import PROGRESS, BlockSpan, Trace
from stores import events
from stores.database import Tx
from stores.dispatch import chains, steps
from stores.dispatch.steps import Step
from stores.events import Event
from stores.store import Store
from stores.work import items


@dataclass(frozen=True)
class Consequences:
    trace_id: str
    events: list[Event]
    """In order, without progress."""
    blocks: list[BlockSpan]
    """Those that have finished."""

    @property
    def duration(self) -> timedelta:
        moments = [event.occurred_at for event in self.events] + [
            at for it in self.blocks for at in (it.step.started_at, it.step.finished_at) if at
        ]
        return max(moments) - min(moments) if moments else timedelta()


async def has_ended(store: Store, event_id: str) -> bool:
    return await store.db.read(partial(_has_ended, event_id=event_id))


async def once_ended(store: Store, event_id: str) -> Consequences | None:
    """None if no event has this very id, or if its work is still to finish."""
    if not await has_ended(store, event_id):
        return None
    whole = await traces.trace(store, event_id)
    # An older Rust Foundry's events name no cause, but its blocks say what they emitted.
    triggers = {event.id: block.trigger.id for block in whole.blocks for event in block.emitted}
    ours = {event_id}
    for event in whole.events:
        cause = event.causation_id or triggers.get(event.id)
        if cause in ours or (whole.is_flat and whole.events[0].id == event_id):
            ours.add(event.id)
    return _part(whole, ours, [it for it in whole.blocks if it.trigger.id in ours])


async def in_span(store: Store, span_id: str) -> Consequences | None:
    """A span is an event's, with the blocks that ran in it, or else one block's."""
    event_id = await store.db.read(partial(_event_at, span_id=span_id), slow=True)
    if event_id is None:
        return None
    whole = await traces.trace(store, event_id)
    blocks = [it for it in whole.blocks if span_id in (it.step.span_id, it.trigger.span_id)]
    return _part(whole, {it.id for it in whole.events if it.span_id == span_id}, blocks)


async def steps_of(store: Store, root_id: str) -> list[Step]:
    return await store.db.read(partial(steps.started_in, chain_id=root_id))


def _has_ended(tx: Tx, event_id: str) -> bool:
    if chain := chains.find(tx, event_id):
        later = (it.root_event_id for it in carried_on_by(tx, event_id))
        return chain.finished_at is not None and all(_has_ended(tx, id_) for id_ in later)
    if item := items.with_root(tx, event_id):
        return not item.state.is_live
    return events.find(tx, event_id) is not None


def _event_at(tx: Tx, span_id: str) -> str | None:
    if found := events.last_in_span(tx, span_id):
        return found.id
    step = steps.with_span(tx, span_id)
    return step.event_id if step else None


def _part(whole: Trace, event_ids: set[str], blocks: list[BlockSpan]) -> Consequences:
    return Consequences(
        whole.id,
        [it for it in whole.events if it.id in event_ids and it.event_type not in PROGRESS],
        [it for it in blocks if it.step.finished_at],
    )
