"""Sitting at the control centre: pressing keys, and reading the screen as its owner would."""

import asyncio
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from foundry_tui.app import ControlCentre
from foundry_tui.embedded_engine import EngineMode
from foundry_tui.refresher import Refresher
from tests.support.waiting import eventually


class Seat:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def screen(self):
        return self.app.screen

    @property
    def selected(self):
        return self.screen.row.item.id

    async def press(self, *keys):
        """All at once, as a slow link delivers them."""
        for key in keys:
            character = key if len(key) == 1 else " " if key == "space" else None
            name = _character_to_key(key) if len(key) == 1 and not key.isalnum() else key
            self.app.post_message(events.Key(name, character))
        await self.settle()

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def settle(self):
        """Wait until the keys are handled and whatever they asked for is loaded and drawn."""
        waits = [
            asyncio.create_task(it) for it in (self._settle(), self.app._exception_event.wait())
        ]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for each in waits:
            each.cancel()
        if self.app._exception:  # It has crashed, so it would never settle.
            raise self.app._exception
        await waits[0]

    async def _settle(self):
        await self.pilot.pause(0)
        await self.app.typeahead.drained()
        for _ in range(2):  # One load can ask for another.
            for node in (self.app, *self.screen.walk_children(with_self=True)):
                for refresher in [it for it in vars(node).values() if isinstance(it, Refresher)]:
                    if node.is_running:
                        await refresher.now()
            await self.pilot.pause(0)
        await eventually(self._is_laid_out, "the layout")

    async def _is_laid_out(self):
        """A change of size goes to the widget, then to the screen, and then waits for a timer."""
        asking = any(it._layout_required for it in self.screen.walk_children(with_self=True))
        await self.pilot.pause(0)
        return not self.app.is_running or not (asking or self.screen._layout_required)

    def lines(self):
        return [strip.text for strip in self.screen._compositor.render_strips()]

    def text(self):
        return "\n".join(self.lines())

    def line_of(self, text):
        return next(number for number, line in enumerate(self.lines()) if text in line)

    async def sees(self, *texts):
        try:
            await eventually(lambda: all(text in self.text() for text in texts))
        except AssertionError:
            raise AssertionError(f"{texts} never showed:\n{self.text()}") from None

    async def is_offered_first(self, name):
        """By the palette, which is open."""

        def first():
            listed = self.screen.query_one("CommandList")
            hit = listed.option_count and getattr(listed.get_option_at_index(0), "hit", None)
            return hit and listed.highlighted == 0 and getattr(hit, "score", 0) and hit.text

        await eventually(lambda: first() == name, f"{name!r} in the palette")

    async def is_told(self, text):
        def toasts():
            return [f"{toast.title}: {toast.message}" for toast in self.app._notifications]

        await eventually(lambda: any(text in toast for toast in toasts()), f"a toast of {text!r}")


@asynccontextmanager
async def seated(store, mode=EngineMode.OFFLINE, size=(120, 36), **options):
    app = await ControlCentre.on(store, mode)
    try:
        async with app.run_test(size=size, **options) as pilot:
            seat = Seat(pilot)
            await seat.settle()
            yield seat
    finally:
        await app.app_state.engine.close()
