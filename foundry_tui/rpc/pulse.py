"""One watch on the home for every call that waits, however many clients there are."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from engine.control import Store
from engine.control.activity import feed
from stores.errors import FoundryError

_RETRY_SECONDS = 1


class Pulse:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._next = asyncio.Event()

    async def changes(self) -> AsyncGenerator[None, None]:
        """Yields at once, and again if anything may have changed since it last did."""
        while True:
            changed = self._next
            yield
            await changed.wait()

    async def run(self) -> None:
        while True:
            with suppress(FoundryError, OSError):
                async with aclosing(feed.changes(self._store, prompt=False)) as changes:
                    async for _ in changes:
                        self._beat()
            self._beat()  # Those who wait then meet the same fault, and report it.
            await asyncio.sleep(_RETRY_SECONDS)

    def _beat(self) -> None:
        changed, self._next = self._next, asyncio.Event()
        changed.set()
