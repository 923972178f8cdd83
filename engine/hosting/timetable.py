"""Firing sentinels.

A firing and the note that it is done commit in one transaction, so a restart cannot repeat it.
"""

import logging
from datetime import datetime
from functools import partial

from engine.core.patience import insist
from engine.core.recording import record
from engine.core.router import Router
from engine.core.stamping import root_envelope
from engine.gateways.crash_points import crash_point, crash_scope
from engine.hosting.firing import StillGoing, fire
from engine.hosting.reckoning import next_firing, reckon
from stores import firings, times
from stores.database import Tx
from stores.errors import FoundryError, InvalidInput, SettingsError
from stores.events import Payload
from stores.firings import Fate, Firing, Logbook
from stores.settings.sentinels import Sentinel, Sentinels
from stores.store import Store

log = logging.getLogger(__name__)


class SentinelSkipped(Payload, Firing):
    EVENT = "sentinel_skipped"

    sentinel: str


class Timetable:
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
            self._next = await insist(self._store, partial(self._keep, settings.seeded()))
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

    def _settle(self, tx: Tx, sentinel: Sentinel, now: datetime) -> Logbook:
        before = firings.find(tx, sentinel.name)
        found = reckon(sentinel, before, now)
        logbook = found.logbook
        if found.missed:
            _announce(tx, sentinel, found.missed)
        if found.due:
            logbook = logbook.noting(self._try(tx, sentinel, logbook, found.due))
        if logbook != before:
            firings.save(tx, logbook)
        return logbook

    def _try(self, tx: Tx, sentinel: Sentinel, logbook: Logbook, due: datetime) -> Firing:
        try:
            event = fire(tx, self._router, sentinel, logbook)
        except FoundryError as error:
            fate = Fate.OVERLAPPED if isinstance(error, StillGoing) else Fate.REFUSED
            return _announce(tx, sentinel, Firing(at=due, fate=fate, reason=str(error)))
        return Firing(at=due, fate=Fate.FIRED, event_id=event.id)


def _announce(tx: Tx, sentinel: Sentinel, skipped: Firing) -> Firing:
    envelope = root_envelope(sentinel.emit.project, sentinel.source, sentinel.emit.throttle)
    record(tx, SentinelSkipped(sentinel=sentinel.name, **dict(skipped)), envelope)
    return skipped
