"""Saving an item together with the one event that its change of state calls for."""

from collections.abc import Callable, Iterable
from functools import partial

from engine.core import claim
from engine.core.stamping import consequence_of
from engine.work import transitions
from stores import events, items, times
from stores.database import Tx
from stores.events import Filing
from stores.item_events import ON_ENTERING, SETTLED, SUBMITTED
from stores.work_item import WorkItem

_PAYLOAD_FIELDS = {
    *("project", "objective", "kind", "lane", "state", "reason", "origin", "source"),
    *("disposition", "operator_action", "resumes", "continues", "reverts"),
    *("depends_on", "not_before"),
}


def submit(tx: Tx, item: WorkItem) -> WorkItem:
    items.save(tx, item)
    _announce(tx, SUBMITTED, item)
    return item


def change(tx: Tx, item_id: str, transition: Callable[[WorkItem], WorkItem]) -> WorkItem:
    """Apply a transition to the item as it stands in this transaction."""
    before = items.get(tx, item_id)
    after = transition(before)
    if after != before:
        items.save(tx, after)
    if after.state is not before.state:
        _announce(tx, ON_ENTERING.get(after.state, SETTLED), after)
    return after


def withdraw(tx: Tx, unwanted: Iterable[WorkItem], reason: str, discard: bool = False) -> None:
    transition = partial(transitions.withdraw, reason=reason, now=times.now(), discard=discard)
    for item in unwanted:
        change(tx, item.id, transition)
        claim.wake(tx, item.root_event_id)


def _announce(tx: Tx, event_type: str, item: WorkItem) -> None:
    fields = item.model_dump(mode="json", exclude_none=True, include=_PAYLOAD_FIELDS)
    envelope = consequence_of(events.get(tx, item.root_event_id), item.root_event_id)
    filing = Filing(item.root_event_id, item.id)
    events.append(tx, event_type, {"item_id": item.id, **fields}, envelope, filing)
