"""Keys take effect one at a time, in the order they were typed.

Textual routes a key to whatever has focus when it arrives. Over a slow link `n` and a whole
sentence arrive together, and the sentence would run as commands on the screen behind the form.
So each key waits here until the one before it has been handled and its screen is ready.
"""

import asyncio
from contextlib import suppress
from functools import cached_property

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

from foundry_tui.text import clean

# A screen that takes longer than this gets its keys anyway, so that the owner can leave it.
_TIMEOUT_SECONDS = 10


class Readiness:
    """For a screen that is sometimes not ready for keys, such as while it first loads."""

    @cached_property
    def ready(self) -> asyncio.Event:
        return asyncio.Event()


class Typeahead:
    def __init__(self, app: App[None]) -> None:
        self._app = app
        self._waiting: asyncio.Queue[events.Event] = asyncio.Queue()
        self._released: events.Event | None = None

    def holds(self, event: events.Event) -> bool:
        typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if not typed or event is self._released:
            return False
        if isinstance(event, events.Paste):  # Fields show what they hold as it is.
            event.text = clean(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        self._waiting.put_nowait(event)
        return True

    async def drained(self) -> None:
        await self._waiting.join()

    async def run(self) -> None:
        app = self._app
        await self._screen_ready()
        while True:
            self._released = await self._waiting.get()
            route = (app.focused or app.screen).ancestors_with_self
            app.post_message(self._released)
            for node in (app, *route):
                await _caught_up(node)
            await self._screen_ready()
            self._waiting.task_done()

    async def _screen_ready(self) -> None:
        app, seen = self._app, None
        while app.screen_stack and app.screen is not seen:
            seen = app.screen
            await _caught_up(seen)
            if isinstance(seen, Readiness) and not seen.ready.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(seen.ready.wait(), _TIMEOUT_SECONDS)
            await _caught_up(app)


async def _caught_up(node: MessagePump) -> None:
    """Return once it has handled every message posted so far, or has closed."""
    reached: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    if node.post_message(events.Callback(lambda: reached.set_result(None))):
        ends = [reached] if isinstance(node, App) else [reached, node.task]
        await asyncio.wait(ends, timeout=_TIMEOUT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
