"""Firing sentinels: emitting each one's event when it is due, unless its last run is still going.

A firing and the note that it is done commit in one transaction, so a restart cannot repeat it.
"""

import logging
from datetime import datetime
from functools import partial

from engine.core.recording import record, root_envelope
from engine.core.retry import retry_commit
from engine.core.router import Router
from engine.formations.emission import emit_root
from engine.gateways.crash_points import crash_point, crash_scope
from engine.hosting.due_firings import find_due, next_firing
from stores import times
from stores.database import Tx, all_or_nothing
from stores.dispatch import chains
from stores.errors import FoundryError, InvalidInput, Refused, SettingsError
from stores.events import Event, Payload
from stores.hosting import firings
from stores.hosting.firings import Firing, FiringHistory, FiringKind
from stores.settings.sentinels import Sentinel, Sentinels
from stores.store import Store
from stores.work import items

log = logging.getLogger(__name__)


class StillGoing(Refused):
    """A sentinel never overlaps itself."""


def fire(tx: Tx, router: Router, sentinel: Sentinel, history: FiringHistory) -> Event:
    last = history.last and history.last.event_id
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


class SentinelSkipped(Payload, Firing):
    EVENT = "sentinel_skipped"

    sentinel: str


class SentinelTimer:
    def __init__(self, store: Store, router: Router) -> None:
        self._store = store
        self._router = router
        self._settings: Sentinels | None = None
        self._looked_at = times.now()
        self._next: datetime | None = None

    async def fire_due(self) -> datetime | None:
        """Returns when the next one is due."""
        try:
            settings, now = self._store.sentinels.current(), times.now()
        except SettingsError:  # The engine reports it.
            return None
        quiet = self._looked_at <= now < (self._next or times.END_OF_TIME)
        if quiet and settings is self._settings:
            return self._next
        self._settings, self._looked_at, self._next = settings, now, None
        try:
            self._next = await retry_commit(self._store, partial(self._keep, settings.seeded()))
        except InvalidInput as error:
            log.warning("No sentinel can fire. %s", error)
        with crash_scope("Timetable"):
            crash_point("commit: after")
        return self._next

    def _keep(self, settings: Sentinels, tx: Tx) -> datetime | None:
        now = times.now()
        firings.keep_only(tx, [each.name for each in settings.sentinels])
        upcoming = [next_firing(it, self._settle(tx, it, now), now) for it in settings.sentinels]
        return min(filter(None, upcoming), default=None)

    def _settle(self, tx: Tx, sentinel: Sentinel, now: datetime) -> FiringHistory:
        before = firings.find(tx, sentinel.name)
        found = find_due(sentinel, before, now)
        history = found.history
        if found.missed:
            _announce(tx, sentinel, found.missed)
        if found.due:
            history = history.noting(self._try(tx, sentinel, history, found.due))
        if history != before:
            firings.save(tx, history)
        return history

    def _try(self, tx: Tx, sentinel: Sentinel, history: FiringHistory, due: datetime) -> Firing:
        try:
            event = fire(tx, self._router, sentinel, history)
        except FoundryError as error:
            kind = FiringKind.OVERLAPPED if isinstance(error, StillGoing) else FiringKind.REFUSED
            return _announce(tx, sentinel, Firing(at=due, fate=kind, reason=str(error)))
        return Firing(at=due, fate=FiringKind.FIRED, event_id=event.id)


def _announce(tx: Tx, sentinel: Sentinel, skipped: Firing) -> Firing:
    envelope = root_envelope(sentinel.emit.project, sentinel.source, sentinel.emit.throttle)
    record(tx, SentinelSkipped(sentinel=sentinel.name, **dict(skipped)), envelope)
    return skipped
