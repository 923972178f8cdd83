"""Firing sentinels. A firing that was missed, or whose last run is still going, is skipped."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from engine.core.patience import insist
from engine.core.router import Router
from engine.core.stamping import root_envelope
from engine.formations.emission import emit_root
from stores import chains, events, items, times
from stores.database import Tx
from stores.errors import FoundryError, SettingsError
from stores.items import ItemFilter
from stores.settings.sentinels import Sentinel
from stores.source import Source, SourceKind
from stores.store import Store
from stores.work_item import Section

_LATE = timedelta(minutes=5)

log = logging.getLogger(__name__)


class Timetable:
    def __init__(self, store: Store, router: Router) -> None:
        self._store = store
        self._router = router
        self._due: dict[tuple[str, str], datetime] = {}

    async def fire_due(self) -> datetime | None:
        """Returns when the next one is due."""
        now, upcoming = times.now(), {}
        for sentinel in self._enabled():
            key = sentinel.name, sentinel.schedule.cron
            due = self._due.get(key)
            if due and due <= now <= due + _LATE:
                await self._fire(sentinel)
            upcoming[key] = due if due and due > now else sentinel.schedule.next_after(now)
        self._due = upcoming
        return min(upcoming.values(), default=None)

    def _enabled(self) -> list[Sentinel]:
        with suppress(SettingsError):
            return [each for each in self._store.sentinels.current().sentinels if each.enabled]
        return []

    async def _fire(self, sentinel: Sentinel) -> None:
        try:
            await insist(self._store, partial(self._emit, sentinel))
        except FoundryError as error:
            log.warning("Sentinel %s did not fire: %s", sentinel.name, error)

    def _emit(self, sentinel: Sentinel, tx: Tx) -> None:
        source, emit = Source(kind=SourceKind.SENTINEL, ref=sentinel.name), sentinel.emit
        running = any(events.get(tx, chain.id).source == source for chain in chains.unfinished(tx))
        if not running and not items.count(tx, Section.QUEUED, ItemFilter(source=source)):
            envelope = root_envelope(emit.project, source, emit.throttle)
            emit_root(tx, self._router, emit.event_type, emit.payload, envelope)
