"""Making finished chains of old events, so that `history` lists them."""

import hashlib
from collections.abc import Sequence
from datetime import timedelta

from engine.formations.catalog import is_work_root
from stores import events
from stores.database import Tx
from stores.dispatch import chains, steps
from stores.dispatch.chains import Chain
from stores.events import Event
from stores.store import Store
from stores.work import items
from stores.work.items import LIFECYCLE_EVENTS, State, WorkItem

_BATCH = 500
_LONGEST_SILENCE = timedelta(hours=1)


def item_of(event: Event) -> str | None:
    """Only these are filed under their item: blocks would take any other for one of their own."""
    whole = all(isinstance(event.payload.get(key), str) for key in ("item_id", "state", "reason"))
    return event.payload["item_id"] if whole and event.event_type in LIFECYCLE_EVENTS else None


def trace_for(root: Event) -> str:
    """An id for a run from before there were traces."""
    return hashlib.sha256(root.id.encode()).hexdigest()[:32]


def by_trace(happened: Sequence[Event]) -> dict[str, list[Event]]:
    found: dict[str, list[Event]] = {}
    for event in happened:
        if event.trace_id:
            found.setdefault(event.trace_id, []).append(event)
    return found


def extend(tx: Tx, happened: Sequence[Event]) -> None:
    """Each old trace is one chain. One that has steps says for itself how it went."""
    for trace_id, its_own in by_trace(happened).items():
        first, known = its_own[0], chains.in_trace(tx, trace_id)
        has_run = (it.finished_at is None or steps.started_in(tx, it.id) for it in known)
        if events.is_own(tx, first.id) or any(has_run):
            continue
        item = item_behind(tx, first, known)
        if item and item.started_at is None:
            continue
        chain = known[0] if known else chain_from(first, item)
        said = (it.payload.get("success") for it in its_own)
        last_word = [chain.success, *(it for it in said if isinstance(it, bool))][-1]
        ended = max(chain.finished_at or chain.started_at, *(it.occurred_at for it in its_own))
        success = item.state is State.LANDED if item else last_word
        chains.save(tx, chain.but(finished_at=ended, success=success))


def item_behind(tx: Tx, first: Event, known: Sequence[Chain]) -> WorkItem | None:
    named = known[0].item_id if known else item_of(first)
    return items.with_root(tx, known[0].id if known else first.id) or items.find(tx, named or "")


def chain_from(root: Event, item: WorkItem | None) -> Chain:
    return Chain(
        id=root.id,
        event_type=root.event_type,
        project=root.project,
        trace_id=str(root.trace_id),
        item_id=item.id if item else None,
        started_at=root.occurred_at,
        success=True,
    )


async def trace_the_rest(store: Store) -> None:
    """Gives a trace to each event that neither its log nor a trace file gave one."""
    latest: dict[str, Event] = {}

    def adopt(tx: Tx) -> bool:
        traced = []
        for _, event, filing in events.earlier_without_trace(tx, _BATCH):
            trace_id = _recorded_trace(tx, event) or _likely_trace(event, latest.get(event.project))
            traced.append(event.but(trace_id=trace_id))
            events.refile_earlier(tx, traced[-1], filing.step_id)
            if not filing.item_id:
                latest[event.project] = traced[-1]
        extend(tx, traced)
        return bool(traced)

    while await store.db.transaction(adopt):
        pass


def _recorded_trace(tx: Tx, event: Event) -> str | None:
    known = events.find(tx, event.causation_id or "") or items.find(tx, item_of(event) or "")
    return known.trace_id if known else None


def _likely_trace(event: Event, before: Event | None) -> str:
    """A project's events are one run, until the next request or a long silence."""
    name = event.event_type
    is_request = is_work_root(name) or (name.endswith("_requested") and name != "retry_requested")
    if before and not is_request and event.occurred_at - before.occurred_at <= _LONGEST_SILENCE:
        return str(before.trace_id)
    return trace_for(event)
