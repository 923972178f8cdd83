"""The sentinels: when each fires next, how it last went, and whether anything will fire them."""

from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Static

from engine.control import schedule, sentinels
from engine.control.schedule import Scheduled
from foundry_tui.desk import Desk
from foundry_tui.ink import BAD, MUTED, flat, ink, stylesheet
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import page, say
from foundry_tui.schedule_wording import when
from foundry_tui.screens.dialogs.confirm import Confirm
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.schedule.views import describe, keeper_line, sentinel_line
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.row_list import RowList
from stores.errors import FoundryError

_FRAME = 2
_HOW_TO_ADD = "A sentinel emits an event on a schedule. `foundry sentinel add` makes one."


class ScheduleScreen(LiveScreen):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("space", "toggle_sentinel", "On/off", "Lets it fire, or keeps it from firing"),
        key("r", "run", "Run now", "Fires it once, whatever its schedule"),
        key("enter", "pane(1)", "Look closer", show=False),
        key("escape", "back", "Back", show=False),
    ]

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.sentinels = RowList[Scheduled](
            "Sentinels", lambda it: it.sentinel.name, sentinel_line, empty="None", id="sentinels"
        )
        self.keeper = Static(id="keeper")
        self.detail = Pager()
        self._fault: str | None = None

    def body(self) -> ComposeResult:
        yield from (self.keeper, self.sentinels, self.detail)

    def panes(self) -> Sequence[Widget]:
        return [self.sentinels, self.detail]

    async def load(self) -> None:
        try:
            found, self._fault = await schedule.list_sentinels(self.store), None
        except FoundryError as error:
            found, self._fault = [], str(error)
        self.keeper.display = any(it.sentinel.enabled for it in found)
        self.keeper.update(
            keeper_line(schedule.timekeeper(self.store), self.desk.engine.running_here)
        )
        self.sentinels.retitle("Sentinels", (f" {len(found)}" if found else "", MUTED))
        self.sentinels.styles.height = len(found) + _FRAME
        self.sentinels.show(found)
        self._describe()

    def obstacle(self, action: str) -> str | None:
        if action in ("toggle_sentinel", "run") and self.sentinels.selected is None:
            return self._fault or "There is no sentinel."
        return None

    def action_toggle_sentinel(self) -> None:
        async def switch(name: str) -> str:
            due = (await sentinels.toggle(self.store, name)).next_fire_at
            return f"{name} fires next at {when(due)}." if due else f"{name} is off."

        if not self.refuses("toggle_sentinel") and (it := self.sentinels.selected):
            self.attempt(switch(it.sentinel.name))

    async def action_run(self) -> None:
        async def fire(name: str) -> str:
            await sentinels.run_now(self.store, name)
            return f"Fired {name}."

        if not self.refuses("run") and (it := self.sentinels.selected):
            name, emit = it.sentinel.name, it.sentinel.emit
            consequence = ink(f"It emits {emit.event_type}, which may run agents and spend money.")
            await self.app.push_screen(
                Confirm(f"Run {flat(name)} now?", consequence),
                lambda yes: self.attempt(fire(name)) if yes else None,
            )

    def action_back(self) -> None:
        self.enter(self.sentinels)

    @on(RowList.Moved)
    def _describe(self) -> None:
        if (it := self.sentinels.selected) is None:
            self.detail.retitle("")
            self.detail.show(page(say((self._fault, BAD) if self._fault else _HOW_TO_ADD)))
            return
        self.detail.retitle(flat(it.sentinel.name))
        self.detail.show(page(*describe(it)), it.sentinel.name)
