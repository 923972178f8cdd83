"""Noticing that a red trunk has moved, for as long as some work waits on it.

It looks when an engine starts, when any item starts or ends, and otherwise on a slow clock. Waiting
work is no reason to keep an idle engine: the next one looks as it starts.
"""

import asyncio
import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from engine.change.landing.trunk import Trunk
from engine.core.retry import retry_commit
from engine.formations.tasks import red_trunk
from engine.gateways.git import Repository
from engine.work.conditions import Conditions
from stores import times
from stores.errors import FoundryError
from stores.store import Store

_LOOK_EVERY = timedelta(seconds=15)
_FETCH_EVERY = timedelta(minutes=5)

log = logging.getLogger(__name__)


class TrunkWatch:
    def __init__(self, store: Store, on_done: Callable[[], None]) -> None:
        self._store = store
        self._on_done = on_done
        self._looking: asyncio.Task[None] | None = None
        self._look_at = self._fetch_at = times.now()
        self._occupying: set[str] = set()

    @property
    def busy(self) -> bool:
        return self._looking is not None

    def look_if_due(
        self, awaited: list[tuple[str, str | None]], occupying: set[str]
    ) -> datetime | None:
        """Starts a look without waiting for it. Returns when the next is due."""
        now = times.now()
        if occupying != self._occupying:
            self._occupying, self._look_at = occupying, now
        if self._looking and self._looking.done():
            self._looking = None
        if self._looking or not awaited:
            return None
        if self._look_at <= now:
            if fetch := self._fetch_at <= now:
                self._fetch_at = now + _FETCH_EVERY
            self._look_at = now + _LOOK_EVERY
            self._looking = asyncio.create_task(self._look(awaited, fetch))
            self._looking.add_done_callback(lambda _: self._on_done())
        return self._look_at

    async def close(self) -> None:
        if self._looking:
            self._looking.cancel()
            await asyncio.gather(self._looking, return_exceptions=True)

    async def _look(self, awaited: list[tuple[str, str | None]], fetch: bool) -> None:
        for name, onto in awaited:
            try:
                await self._look_at_one(name, onto, fetch)
            except (FoundryError, OSError) as error:  # The work stays in sight of its owner.
                log.debug("Could not look at the trunk of %s: %s", name, error)

    async def _look_at_one(self, name: str, onto: str | None, fetch: bool) -> None:
        store = self._store
        project = store.registry.current().get(name)
        repository = await Repository.of(store.home, project)
        if onto:
            trunk = await Trunk.kept_local(repository, onto)
        else:
            trunk = await Trunk.of(repository, project, fetch=fetch)
        tip = await trunk.likely_base()
        waiting = (await store.db.read(red_trunk.waiting)).get((name, onto), [])
        if any(item.outcome.red_trunk != tip for item in waiting):
            note = partial(red_trunk.trunk_is_at, project=name, onto=onto, tip=tip)
            await retry_commit(store, lambda tx: note(tx, conditions=Conditions.of(store)))
