"""Steering what starts next: the lanes, the cap and draining."""

from collections.abc import Awaitable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from engine.control import Store
from engine.control.work import pacing, queue
from engine.control.work.pacing import PacingView
from engine.control.work.queue import Row
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import Paragraph, page, say
from foundry_tui.refresher import Following, Refresher
from foundry_tui.screens.dialogs.dialog import Dialog
from foundry_tui.screens.work.summary import shown_state, why
from foundry_tui.styles import (
    BOLD,
    CAUTION,
    GOOD,
    LIVE,
    MUTED,
    column,
    flat,
    spread,
    state_mark,
    styled,
    stylesheet,
)
from foundry_tui.typeahead import Readiness
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.row_list import RowList
from stores.errors import FoundryError
from stores.work.items import Lane, Section

_MOST_SHOWN = 200
_BAR = 16


class PacingDialog(Following, Readiness, Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("space,enter", "switch", "Pause/resume"),
        Binding("plus,equals_sign", "cap(1)", "Cap", key_display="+-"),
        Binding("minus", "cap(-1)", show=False),
        key("d", "drain", "Drain"),
        key("r", "resume_all", "Resume all"),
        key("escape,p,q", "back", "Close"),
    ]

    def __init__(self, store: Store) -> None:
        super().__init__("Pacing")
        self.reload = Refresher(self._load)
        self._store = store
        self._view: PacingView | None = None
        self._status = Static(id="status")
        self._lanes = RowList[Lane]("Lanes", str, self._draw_lane)
        self._items = Pager("Running, then waiting in the order they would start")
        self._drained: tuple[int, int] | None = None
        """How many items have finished since draining began, and how many still run."""

    def body(self) -> ComposeResult:
        yield self._status
        yield self._lanes
        yield self._items

    def on_mount(self) -> None:
        self.reload.start(self)

    async def action_switch(self) -> None:
        if (lane := self._lanes.selected) and self._view:
            switch = pacing.resume if lane in self._view.paused_lanes else pacing.pause
            await self._steer(switch(self._store, [lane]))

    async def action_resume_all(self) -> None:
        await self._steer(pacing.resume(self._store, list(Lane)))

    async def action_cap(self, by: int) -> None:
        if self._view:
            await self._steer(pacing.set_max_running(self._store, self._view.max_running + by))

    async def action_drain(self) -> None:
        await self._steer(pacing.pause(self._store, list(Lane)))
        self._drained = (0, self._view.in_flight if self._view else 0)
        await self.reload.now()

    async def _steer(self, control: Awaitable[object]) -> None:
        try:
            await control
        except (FoundryError, OSError) as error:
            self.notify(str(error), severity="warning")
        await self.reload.now()

    async def _load(self) -> None:
        view = self._view = await pacing.show(self._store)
        if self._drained:
            finished, running = self._drained
            self._drained = finished + max(0, running - view.in_flight), view.in_flight
        if len(view.paused_lanes) < len(Lane):
            self._drained = None
        live = await queue.overview(
            self._store, {Section.RUNNING: None, Section.QUEUED: _MOST_SHOWN}
        )
        rows = {row.item.id: row for section in live.values() for row in section}
        in_order = (
            rows[it.id] for it in (*view.running_items, *view.waiting_items) if it.id in rows
        )
        lines = [line for row in in_order for line in _item_lines(row)]
        self._items.show(page(*lines or [say(("Nothing is running or waiting.", MUTED))]))
        self._lanes.show(list(Lane))
        self._status.update(self._status_lines(view), layout=False)
        self.ready.set()

    def _status_lines(self, view: PacingView) -> Content:
        slots = styled(
            ("Running ", MUTED),
            (str(view.running), BOLD),
            (" of at most ", MUTED),
            (str(view.max_running), BOLD),
            (f", {view.on_pools} on pools" * bool(view.on_pools), MUTED),
            (f", and {view.merging} merging" * bool(view.merging), MUTED),
        )
        if self._drained is None:
            return styled(slots, ("\nPausing never stops running work.", MUTED))
        finished, running = self._drained
        if not running:
            return styled(slots, ("\n✓ Drained.", GOOD), " The lanes stay paused.")
        filled = _BAR * finished // (finished + running)
        bar = styled(("█" * filled, LIVE), ("░" * (_BAR - filled), MUTED))
        return styled(slots, "\nDraining ", bar, f" {finished} of {finished + running} done")

    def _draw_lane(self, lane: Lane, width: int) -> Content:
        assert self._view, "lanes are listed once the view is loaded"
        waiting = sum(item.lane is lane for item in self._view.waiting_items)
        state = ("‖ paused", CAUTION) if lane in self._view.paused_lanes else ("✓ open", GOOD)
        note = styled((f"{waiting} waiting" if waiting else "", MUTED))
        return spread(styled(column(lane, 13), state), note, width)


def _item_lines(row: Row) -> list[Paragraph]:
    item = row.item
    about = styled((f"{flat(item.project)}  ", MUTED), flat(item.objective))
    return [
        Paragraph(about, state_mark(shown_state(item)) + " ", wraps=False),
        say((why(row), MUTED), lead="  "),
    ]
