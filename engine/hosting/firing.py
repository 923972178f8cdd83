"""Emitting a sentinel's event, unless its last run is still going."""

from engine.core.router import Router
from engine.core.stamping import root_envelope
from engine.formations.emission import emit_root
from stores import chains, gathers, items, steps
from stores.database import Tx, all_or_nothing
from stores.errors import Refused
from stores.events import Event
from stores.firings import Logbook
from stores.settings.sentinels import Sentinel
from stores.work_item import State


class StillGoing(Refused):
    """A sentinel never overlaps itself."""


def fire(tx: Tx, router: Router, sentinel: Sentinel, logbook: Logbook) -> Event:
    last = logbook.last and logbook.last.event_id
    if last and _is_still_going(tx, last):
        raise StillGoing(f"its last run ({last}) had not finished")
    emit = sentinel.emit
    envelope = root_envelope(emit.project, sentinel.source, emit.throttle)
    with all_or_nothing(tx):
        return emit_root(tx, router, emit.event_type, emit.payload, envelope)


def _is_still_going(tx: Tx, root_id: str) -> bool:
    """Only the root counts, and not once all it does is wait for children that are held up."""
    if _has_ended(tx, root_id):
        return False
    children = [
        child for each in gathers.waiting(tx) if each.chain_id == root_id for child in each.children
    ]
    left = [child for child in children if not _has_ended(tx, child)]
    if steps.next_in(tx, root_id) or not left:
        return True
    # If none has had its turn, as in an outage, another run would only queue the same work again.
    return len(left) == len(children) or any(_is_at_work(tx, child) for child in left)


def _has_ended(tx: Tx, root_id: str) -> bool:
    if chain := chains.find(tx, root_id):
        return chain.finished_at is not None
    item = items.with_root(tx, root_id)
    return item is None or not item.state.is_live


def _is_at_work(tx: Tx, root_id: str) -> bool:
    item = items.with_root(tx, root_id)
    return item is None or (item.state is State.RUNNING and not item.parked)
