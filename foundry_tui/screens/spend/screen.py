"""What agents have cost lately."""

from collections.abc import Sequence
from itertools import cycle
from typing import ClassVar

from textual.app import ComposeResult
from textual.widget import Widget

from engine.control.spend_breakdown import Books
from foundry_tui.desk import Desk
from foundry_tui.engine_room import Duty
from foundry_tui.figures import caveats, cost
from foundry_tui.ink import CAUTION, MUTED, dotted
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import page
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.spend.caps import caps_form
from foundry_tui.screens.spend.chart import DayChart
from foundry_tui.screens.spend.totals import tables
from foundry_tui.widgets.pager import Pager
from stores.errors import SettingsError
from stores.text import counted

_PERIODS = (7, 14, 30)


class SpendScreen(LiveScreen):
    BINDINGS: ClassVar[Keys] = [
        key("d", "period", "Days", "Shows the last 7, 14 or 30 days"),
        key("c", "caps", "Caps", "Changes the dollar caps for a day and for an item"),
    ]
    REST = 2  # It reads every run of today, and a figure changes only when one ends.

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.chart = DayChart()
        self.totals = Pager("Totals")
        self._books = Books(desk.store)
        self._periods = cycle(_PERIODS)
        self._days = next(self._periods)

    def body(self) -> ComposeResult:
        yield self.chart
        yield self.totals

    def panes(self) -> Sequence[Widget]:
        return [self.totals]

    def on_resize(self) -> None:
        self.reload.hurry()

    async def load(self) -> None:
        found = await self._books.breakdown(self._days)
        total, scripted = found.total, self.desk.engine.duty is Duty.DEMO
        label = ("scripted costs: nothing is spent" * scripted, CAUTION)
        self.chart.retitle(dotted(f"Last {len(found.days)} days", cost(total), label))
        self.chart.show(found.days)
        runs = (counted(total.runs, "run"), MUTED)
        running = (f"{total.running} not priced yet" * bool(total.running), MUTED)
        self.totals.retitle(dotted("Totals", runs, (caveats(total), CAUTION), running))
        self.totals.show(page(*tables(found, self.app.size.width)), len(found.days))

    def action_period(self) -> None:
        self._days = next(self._periods)
        self.reload.hurry()

    async def action_caps(self) -> None:
        try:
            await self.app.push_screen(caps_form(self.desk.store))
        except SettingsError as error:
            self.notify(str(error), severity="warning")
