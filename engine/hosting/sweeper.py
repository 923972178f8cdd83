"""Clearing away what finished items held. It goes by the ledger, so a kill leaks nothing."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from engine.change.worktree import hand_edits
from engine.change.worktree.pool_limits import trim_pool
from engine.gateways.git.watch import end_watches_of
from engine.gateways.processes import resources
from stores.dispatch import chains
from stores.errors import FoundryError
from stores.store import Store

_RETRY_SECONDS = 5

log = logging.getLogger(__name__)


class Sweeper:
    """In the background, since deleting a large folder must not hold up the engine."""

    def __init__(self, store: Store, on_room_made: Callable[[], None]) -> None:
        self._on_room_made = on_room_made
        self._store = store
        self._task: asyncio.Task[None] | None = None
        self._wanted = False
        self._alarm: asyncio.TimerHandle | None = None

    def look(self) -> None:
        self._wanted = True
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())

    async def finish(self) -> None:
        if self._task:
            await self._task

    async def close(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        if self._task:
            self._task.cancel()
            with suppress(asyncio.CancelledError):
                await self._task

    async def _work(self) -> None:
        while self._wanted:
            self._wanted = False
            try:
                await self._release_resources()
                await self._stop_spent_jobs()
                await hand_edits.put_away_spent(self._store)
                if await trim_pool(self._store):
                    self._on_room_made()
            except (FoundryError, OSError) as error:  # The next turn tries again.
                log.warning("Could not clear up after finished work: %s", error)

    async def _stop_spent_jobs(self) -> None:
        """Nothing else wakes the engine when a cluster comes back, so this sets its own alarm."""
        if self._alarm or not any(self._store.home.spent_jobs.glob("*")):
            return
        from engine.gateways.remote import spent_jobs  # Only once a pool is in use.

        if not await spent_jobs.stop_the_rest(self._store.home):
            self._alarm = asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._ring)

    def _ring(self) -> None:
        self._alarm = None
        self.look()

    async def _release_resources(self) -> None:
        home = self._store.home
        # Listed before the ledger is read, so that an item starting meanwhile cannot look finished.
        if not (reserved := resources.reserved(home)):
            return
        live = await self._store.db.read(chains.items_under_way)
        for each in reserved:
            if each.item_id not in live:
                end_watches_of(home, each.item_id)
                await asyncio.to_thread(resources.release, home, each)
