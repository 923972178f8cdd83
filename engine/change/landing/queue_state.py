"""A project's merge queue as it is stored, and waiting for it to change."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from engine.change.landing.queue_rules import WIDEST_WINDOW, Place, Queue, places, resized
from engine.core import StepContext
from stores import marks
from stores.database import Tx
from stores.disk.doorbell import POLL_SECONDS
from stores.events import Payload
from stores.store import Store
from stores.work import items

_changed: WeakKeyDictionary[Store, asyncio.Event] = WeakKeyDictionary()


def read_queue(tx: Tx, project: str) -> Queue:
    of_project = (item for item in items.occupying(tx) if item.project == project)
    return {item.id: item.merge_queue for item in of_project if item.merge_queue}


def window_of(tx: Tx, project: str) -> int:
    """How many entries may be gated at once."""
    return int(marks.get(tx, f"merge_window:{project}") or WIDEST_WINDOW)


def resize_window(tx: Tx, project: str, *, landed: bool) -> None:
    marks.put(tx, f"merge_window:{project}", resized(window_of(tx, project), landed=landed))


@dataclass(frozen=True)
class SharedQueue:
    """As one entry's step sees it."""

    step: StepContext

    async def change(self, rule: Callable[[Tx, Queue], tuple[Queue, list[Payload]]]) -> None:
        project = self.step.item.project

        def apply(tx: Tx) -> list[Payload]:
            before = read_queue(tx, project)
            after, news = rule(tx, before)
            for item_id, entry in after.items():
                if entry != before.get(item_id):
                    items.save(tx, items.get(tx, item_id).but(merge_queue=entry))
            return news

        await self.step.observe(apply)
        if waiters := _changed.pop(self.step.store, None):
            waiters.set()

    async def until(self, wanted: Callable[[Place, int], bool]) -> Place:
        """The poll is for an entry that leaves by being stopped, or by its step failing."""
        while True:
            changed = _changed.setdefault(self.step.store, asyncio.Event())
            place, window = await self.step.read(self._look)
            if wanted(place, window):
                return place
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await changed.wait()

    def _look(self, tx: Tx) -> tuple[Place, int]:
        item = self.step.item
        return places(read_queue(tx, item.project))[item.id], window_of(tx, item.project)
