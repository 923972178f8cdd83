"""Hearing that something in the home changed: a commit, or an edit to a settings file."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

from watchfiles import awatch

from stores.disk import wake_pipe
from stores.store import Store

POLL_SECONDS = 1.0
_BURST_SECONDS = 0.04


class Doorbell:
    """The file watch makes it prompt. The poll makes it certain."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._rung = asyncio.Event()
        self._seen: object = None
        self._soon: asyncio.TimerHandle | None = None

    def ring(self) -> None:
        self._rung.set()

    def ring_soon(self) -> None:
        """Once for a burst of calls."""

        def ring() -> None:
            self._soon = None
            self.ring()

        self._soon = self._soon or asyncio.get_running_loop().call_later(_BURST_SECONDS, ring)

    async def wait(self, timeout: float = POLL_SECONDS) -> bool:
        """Return on a ring or after `timeout`, saying whether there is anything new."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._rung.wait()
        rung = self._rung.is_set()
        self._rung.clear()
        stamps = [_modified(file.path) for file in self._store.settings]
        before, self._seen = self._seen, (await self._store.db.revision(), stamps)
        return rung or self._seen != before

    async def _watch(self, stop: asyncio.Event, look_ms: int, ring: Callable[[], None]) -> None:
        home = self._store.home
        files = {home.doorbell, *(file.path.resolve() for file in self._store.settings)}
        # A watch on a file goes deaf when the file is replaced, so watch the folders.
        folders = {file.parent for file in files if file.parent.is_dir()}
        with suppress(OSError):  # Out of inotify watches, say.
            async for _ in awatch(
                *folders,
                watch_filter=lambda _, path: Path(path) in files,
                recursive=False,
                step=look_ms,
                debounce=3 * look_ms,
                stop_event=stop,
            ):
                ring()


def listening(store: Store, prompt: bool = True) -> AbstractAsyncContextManager[Doorbell]:
    """The watch wakes to look, and being prompt costs half a percent of a core."""
    doorbell = Doorbell(store)
    return _watching(doorbell, 10 if prompt else 80, doorbell.ring)


@asynccontextmanager
async def listening_as_engine(store: Store, idles: bool) -> AsyncIterator[Doorbell]:
    """It hears of commits without the watch, so that can be slow to look.

    A watch takes a look's time to end, which matters more to an engine that never `idles`.
    """
    doorbell = Doorbell(store)
    store.db.after_own_commit = doorbell.ring_soon
    async with _watching(doorbell, 80 if idles else 20, doorbell.ring_soon):
        with wake_pipe.heard_by(store.home, doorbell.ring):
            yield doorbell


@asynccontextmanager
async def _watching(
    doorbell: Doorbell, look_ms: int, ring: Callable[[], None]
) -> AsyncIterator[Doorbell]:
    doorbell._store.home.create()
    stop = asyncio.Event()
    watcher = asyncio.create_task(doorbell._watch(stop, look_ms, ring))
    try:
        yield doorbell
    finally:
        stop.set()
        await watcher


def _modified(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
