"""The engine, run on the screen's own event loop and handed over when the screen goes."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING

from engine.control import Store
from engine.control.host.engines import Launcher, engine_status
from engine.control.work import queue
from stores.disk import api_keys
from stores.disk.files import create_privately
from stores.errors import FoundryError
from stores.text import counted, one_line
from stores.work.items import Section

if TYPE_CHECKING:
    from engine.control.host.hosting import Host

_FIRST_RETRY_SECONDS = 5
_LONGEST_RETRY_SECONDS = 300

log = logging.getLogger("engine")


class EngineMode(Enum):
    HOST = auto()
    """Run the engine whenever no other process does, and hand over on leaving."""
    DEMO = auto()
    """Run it, and hand nothing over: the home is about to be deleted."""
    OFFLINE = auto()
    """Start no engine, here or detached."""


class EmbeddedEngine:
    def __init__(self, store: Store, mode: EngineMode) -> None:
        self.mode = mode
        self.running_here = False
        self.crash: str | None = None
        self.on_change: Callable[[], object] = lambda: None
        self.on_warning: Callable[[str], object] = lambda text: None
        self._store = store
        self._host: Host | None = None
        self._closing = asyncio.Event()
        self._running: asyncio.Task[None] | None = None
        self._closed: asyncio.Task[str] | None = None

    def load(self) -> None:
        """Imports every formation. It takes as long as the first frame, so it comes after."""
        from engine.control.host.hosting import Host, Role

        self._host = Host(self._store, Role.SCREEN, self._changed)

    def start(self) -> None:
        if self._host and self.mode is not EngineMode.OFFLINE and not self._closed:
            self._running = asyncio.create_task(self._keep_running(self._host))

    async def close(self) -> str:
        """Returns what becomes of unfinished work. It happens once, whoever asks."""
        self._closed = self._closed or asyncio.create_task(self._close())
        return await asyncio.shield(self._closed)

    def _changed(self, running: bool) -> None:
        self.running_here = running
        self.crash = None
        self.on_change()

    async def _keep_running(self, host: "Host") -> None:
        journal, pause = _EngineLog(self._store, self.on_warning), _FIRST_RETRY_SECONDS
        log.addHandler(journal)
        try:
            while not self._closing.is_set():
                try:
                    await host.run()
                except Exception as error:
                    self.crash = one_line(str(error) or type(error).__name__, 200)
                    log.exception("The engine stopped: %s", self.crash)
                    self.on_change()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._closing.wait(), pause)
                    pause = min(2 * pause, _LONGEST_RETRY_SECONDS)
        finally:
            log.removeHandler(journal)
            journal.close()

    async def _close(self) -> str:
        self._closing.set()
        if self._host and self._running:
            self._host.stop()
            await self._running
        if self.mode is EngineMode.DEMO:
            return ""
        try:
            return await self._hand_over()
        except (FoundryError, OSError) as error:
            return f"No engine could take over: {error}"

    async def _hand_over(self) -> str:
        store = self._store
        handed_over = self.mode is EngineMode.HOST and await Launcher(store).ensure()
        counts = {s: await queue.count(store, s) for s in (Section.RUNNING, Section.QUEUED)}
        work = " and ".join(counted(n, f"{section} item") for section, n in counts.items() if n)
        if not work:
            return ""
        if handed_over:
            return f"Handed {work} to a background engine. Run `foundry` to look in again."
        if engine := engine_status(store):
            return f"Left {work} with the engine in process {engine.pid}."
        return f"Left {work} waiting, with no engine running."


class _EngineLog(logging.FileHandler):
    """The engine's log goes to its file and to a toast, never straight to the terminal."""

    def __init__(self, store: Store, tell: Callable[[str], object]) -> None:
        super().__init__(store.home.engine_log, encoding="utf-8", delay=True, errors="replace")
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        self._tell = tell

    def format(self, record: logging.LogRecord) -> str:
        return api_keys.masked(super().format(record))

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A full disk is one of the things it may be reporting.
            create_privately(Path(self.baseFilename))
            super().emit(record)
        self._tell(api_keys.masked(record.getMessage()))
