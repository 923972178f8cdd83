"""Holding the engine lock in one of three roles. Handing over is only stopping and starting."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

from engine.formations.catalog import FORMATIONS, build_router
from engine.formations.formation import Formation
from engine.gateways.environment import child_environment
from engine.hosting.demand import has_work
from engine.hosting.engine import Engine
from engine.hosting.sentinel_timer import SentinelTimer
from engine.work.providers import default_provider
from stores.disk import locks
from stores.disk.doorbell import Doorbell, listening_as_engine
from stores.errors import Refused, SettingsError
from stores.hosting import engine_info
from stores.hosting.engine_info import EngineInfo, Role
from stores.settings.agents import Agents
from stores.settings.file import D, SettingsFile
from stores.settings.rates import Rates
from stores.settings.sentinels import Sentinels
from stores.store import Store

_PROBE_SECONDS = 0.25


class Host:
    def __init__(
        self,
        store: Store,
        role: Role,
        on_change: Callable[[bool], None] = lambda running: None,
        formations: Sequence[Formation] = FORMATIONS,
    ) -> None:
        """`on_change` hears each time the engine starts or stops running in this process."""
        self._store = store
        self._role = role
        self._on_change = on_change
        self._router = build_router(store, formations)
        self._stopping = asyncio.Event()
        self._doorbell: Doorbell | None = None

    def stop(self) -> None:
        self._stopping.set()
        if self._doorbell:
            self._doorbell.ring()

    async def run(self, alongside: AbstractAsyncContextManager[object] | None = None) -> None:
        """A lasting engine enters `alongside` once it knows that it is the only one."""
        home = self._store.home
        home.create()
        if self._role is not Role.LASTING:
            await self._run_whenever_free()
            return
        lock = await locks.take_lock(home.lasting_lock)
        if lock is None:
            raise Refused(
                f"`foundry headless` is already running on {home.root}"
                f" (pid {locks.holder(home.lasting_lock)}). Nothing was changed."
            )
        with lock:
            lock.sign()
            async with alongside or nullcontext():
                await self._run_whenever_free()

    async def _run_whenever_free(self) -> None:
        # Migrating takes the engine lock, so it has to happen before this process holds it.
        await self._store.db.transaction(lambda _: None)
        while not self._stopping.is_set():
            lock = None if self._must_yield() else await self._take_lock()
            if lock:
                with lock:
                    await self._run_engine(lock)
            # An idle engine lets go first and looks again after. In the other order, work
            # submitted in between would find the lock held and then be left with no engine.
            if self._role is Role.UNTIL_IDLE and not (lock and await has_work(self._store)):
                return
            if not lock:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), _PROBE_SECONDS)

    async def _take_lock(self) -> locks.Lock | None:
        timeout = 1 if self._role is Role.UNTIL_IDLE else 0  # The others come round again.
        return await locks.take_lock(self._store.home.engine_lock, timeout)

    def _must_yield(self) -> bool:
        return self._role is not Role.LASTING and locks.is_held(self._store.home.lasting_lock)

    async def _run_engine(self, lock: locks.Lock) -> None:
        store, until_idle = self._store, self._role is Role.UNTIL_IDLE
        info = EngineInfo(
            pid=os.getpid(),
            role=self._role,
            search_path=child_environment()["PATH"],
            default_provider=default_provider(),
        )
        with suppress(OSError):  # On a full disk there is still work to adopt.
            engine_info.publish(store.home, info)
            lock.sign()
        await _seed(store.agents, Agents.seeded)
        await _seed(store.sentinels, Sentinels.seeded)
        await _seed(store.rates, Rates.seeded)
        timer = None if until_idle else SentinelTimer(store, self._router)
        self._on_change(True)
        try:
            async with listening_as_engine(store, idles=not until_idle) as self._doorbell:
                engine = Engine(store, self._router, self._doorbell, timer)
                await engine.run(lambda: self._stopping.is_set() or self._must_yield(), until_idle)
        finally:
            self._on_change(False)


async def _seed(file: SettingsFile[D], seeded: Callable[[D], D]) -> None:
    """A file is rewritten only if it lacks something. A broken one is reported elsewhere."""
    with suppress(SettingsError, OSError):
        if file.read() != seeded(file.read()):
            await file.update(seeded)
