"""Emitting a sentinel's event, unless its last run is still going."""

from engine.core.router import Router
from engine.core.stamping import root_envelope
from engine.formations.emission import emit_root
from stores import chains, items
from stores.database import Tx, all_or_nothing
from stores.errors import Refused
from stores.events import Event
from stores.firings import Logbook
from stores.settings.sentinels import Sentinel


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
    """Only the root counts. What it left in the queue may wait for days, and blocks nothing."""
    if chain := chains.find(tx, root_id):
        return chain.finished_at is None
    item = items.with_root(tx, root_id)
    return item is not None and item.state.is_live
