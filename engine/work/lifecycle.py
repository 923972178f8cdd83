"""Saving an item with the event that its new state calls for, or noting how it will settle."""

from collections.abc import Callable, Iterable
from functools import partial

from engine.core import Change, StepContext, claim, recording
from engine.core.recording import consequence_of
from engine.work import lifecycle, transitions
from stores import events, times
from stores.database import Tx
from stores.events import Envelope, Filing, Payload
from stores.work import items
from stores.work.items import (
    ON_ENTERING,
    SETTLED,
    SUBMITTED,
    Disposition,
    Settlement,
    State,
    WorkItem,
)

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


def note(tx: Tx, item: WorkItem, payload: Payload) -> None:
    """Record in its trace something that leaves its state as it is."""
    recording.note(tx, payload, *_place_of(tx, item))


def _place_of(tx: Tx, item: WorkItem) -> tuple[Envelope, Filing]:
    root = item.root_event_id
    return consequence_of(events.get(tx, root), root), Filing(root, item.id)


def _announce(tx: Tx, event_type: str, item: WorkItem) -> None:
    fields = item.model_dump(mode="json", exclude_none=True, include=_PAYLOAD_FIELDS)
    events.append(tx, event_type, {"item_id": item.id, **fields}, *_place_of(tx, item))


def record_disposition(item_id: str, disposition: Disposition) -> Change:
    def record(item: WorkItem) -> WorkItem:
        whole = disposition.after(item.outcome)
        return item.but(disposition=None if whole == Disposition() else whole)

    return partial(lifecycle.change, item_id=item_id, transition=record)


def will_settle(step: StepContext, state: State, reason: str) -> Change:
    """Adds to what was said before. Anything that needs the owner outweighs a landing."""

    def note(item: WorkItem) -> WorkItem:
        said = [Settlement(state=state, reason=reason)]
        if item.settles_as:
            said = sorted([item.settles_as, *said], key=lambda it: it.state is State.LANDED)
        reasons = "; ".join(dict.fromkeys(each.reason for each in said))
        return item.but(settles_as=Settlement(state=said[0].state, reason=reasons))

    return partial(lifecycle.change, item_id=step.item.id, transition=note)
