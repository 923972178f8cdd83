"""Reloading something without ever doing so twice at once."""

import asyncio
from collections.abc import Awaitable, Callable

from textual.dom import DOMNode, NoScreen

from stores.errors import FoundryError


class Following:
    """For a screen that is reloaded, while in view, whenever the store may have changed."""

    reload: "Refresher"


class Refresher:
    """Any number of requests during one load lead to one more. A failure is told once."""

    def __init__(self, load: Callable[[], Awaitable[object]], rest: float = 0) -> None:
        self._load = load
        self._rest = rest
        self._wanted = asyncio.Event()
        self._woken = asyncio.Event()
        self._idle = asyncio.Event()

    def start(self, owner: DOMNode) -> None:
        self.request()
        owner.run_worker(self._run(owner))

    def request(self) -> None:
        """Load after the rest that follows the last load, which spares a busy engine."""
        self._idle.clear()
        self._wanted.set()

    def hurry(self) -> None:
        self.request()
        self._woken.set()

    async def now(self) -> None:
        self.hurry()
        await self.idle()

    async def idle(self) -> None:
        await self._idle.wait()

    async def _run(self, owner: DOMNode) -> None:
        told = None
        while await self._wanted.wait():
            # Whoever waited before this load began is satisfied by it, whatever is asked next.
            waiting, self._idle = self._idle, asyncio.Event()
            self._wanted.clear()
            self._woken.clear()
            try:
                await self._load()
                told = None
            except NoScreen:  # Its widgets were taken down while it was reading.
                return
            except (FoundryError, OSError) as error:
                if told != (told := str(error)):
                    owner.app.notify(told, severity="error")
            waiting.set()
            if not self._wanted.is_set():
                self._idle.set()
            if self._rest:
                timer = asyncio.get_running_loop().call_later(self._rest, self._woken.set)
                await self._woken.wait()
                timer.cancel()
