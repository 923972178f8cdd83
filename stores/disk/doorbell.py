"""Hearing that something in the home changed: a commit, or an edit to a settings file."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

from watchfiles import awatch

from stores.disk import wake_pipe
from stores.store import Store

POLL_SECONDS = 1.0


class Doorbell:
    """The file watch makes it prompt. The poll makes it certain."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._rung = asyncio.Event()
        self._seen: object = None

    def ring(self) -> None:
        self._rung.set()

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

    async def _watch(self, stop: asyncio.Event, look_ms: int) -> None:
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
                self.ring()


def listening(store: Store, prompt: bool = True) -> AbstractAsyncContextManager[Doorbell]:
    """The watch wakes to look, and being prompt costs half a percent of a core."""
    return _watching(store, look_ms=10 if prompt else 80)


@asynccontextmanager
async def listening_as_engine(store: Store) -> AsyncIterator[Doorbell]:
    """Commands wake it through the pipe, so its watch can look less often."""
    async with _watching(store, look_ms=20) as doorbell:
        with wake_pipe.heard_by(store.home, doorbell.ring):
            yield doorbell


@asynccontextmanager
async def _watching(store: Store, look_ms: int) -> AsyncIterator[Doorbell]:
    store.home.create()
    doorbell, stop = Doorbell(store), asyncio.Event()
    watcher = asyncio.create_task(doorbell._watch(stop, look_ms))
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
