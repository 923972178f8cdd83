"""Keeping a copy of the database for each day on which an engine runs."""

import asyncio
import logging
import time
from functools import partial

from stores.errors import FoundryError
from stores.recovery import copies
from stores.store import Store

_LOOK_EVERY_SECONDS = 600

log = logging.getLogger(__name__)


class DailyCopy:
    """In the background, on a connection that no step or search waits for."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._task: asyncio.Task[None] | None = None
        self._next_look = time.monotonic()

    def take_if_due(self) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _LOOK_EVERY_SECONDS
        if not copies.todays(self._store.home).exists():
            self._task = asyncio.create_task(self._take())

    async def finish(self) -> None:
        if self._task:
            await self._task

    async def _take(self) -> None:
        try:
            await self._store.db.copy(partial(copies.take_todays, self._store.home))
        except (FoundryError, OSError) as error:
            log.warning("Could not keep today's copy of the database: %s", error)
