"""What agents have cost lately, in tables, and changing the dollar caps."""

from collections.abc import Sequence
from itertools import cycle
from typing import ClassVar

from textual.app import ComposeResult
from textual.widget import Widget

from engine.control import Store
from engine.control.activity.spend import WEEK, Breakdown, Grouping, Tally
from engine.control.work import pacing
from engine.control.work.pacing import Caps
from foundry_tui.app_state import AppState, Draft
from foundry_tui.costs import bar, caveats, cost
from foundry_tui.embedded_engine import EngineMode
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import GAP, Paragraph, page, say
from foundry_tui.screens.dialogs.form import Field, Form
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.spend.chart import DayChart
from foundry_tui.screens.spend.stats import StatsScreen
from foundry_tui.spend_wording import no_price
from foundry_tui.styles import BOLD, CAUTION, MUTED, column, dotted, styled
from foundry_tui.widgets.pager import Pager
from stores.errors import InvalidInput, SettingsError
from stores.text import counted

_NO_CAP = "none"
_NAME, _COST, _COUNT = 16, 11, 7
_ROOM_FOR_BARS, _ROOM_FOR_TOKENS = 70, 100
_NOTHING = (
    say(("No agent has run in these days.", BOLD)),
    GAP,
    say(("Each run is priced from what its provider reports, or from token-rates.json.", MUTED)),
)
_PERIODS = (WEEK, 14, 30)


def caps_form(store: Store) -> Form:
    async def submit(entered: Draft) -> str:
        await pacing.set_caps(store, Caps(_read(entered["day"]), _read(entered["item"])))
        return "Saved the caps."

    now = pacing.caps(store)
    fields = [
        Field("day", "A day", _shown(now.per_day)),
        Field("item", "An item", _shown(now.per_item)),
    ]
    intro = styled((f"Dollars, or '{_NO_CAP}'. Raising a cap lets the work it holds go on.", MUTED))
    return Form("Spend caps", fields, submit, intro=intro)


def _shown(usd: float | None) -> str:
    return _NO_CAP if usd is None else str(usd).removesuffix(".0")


def _read(typed: str) -> float | None:
    """An empty field is refused, so that no slip of the finger lifts a cap."""
    if typed.strip().lower() == _NO_CAP:
        return None
    try:
        return float(typed.strip().removeprefix("$"))
    except ValueError:
        raise InvalidInput(f"Write a cap like 20 or 7.50, or '{_NO_CAP}'.") from None


def tables(found: Breakdown, width: int) -> list[Paragraph]:
    total = found.total
    if not total.runs:
        return list(_NOTHING)
    said = []
    for by, tallies in found.groups.items():
        order = reversed(tallies) if by is Grouping.DAY else sorted(tallies, key=lambda t: -t.usd)
        said += [_heading(by, width), *(_row(each, total, width) for each in order), GAP]
    if total.unmeasured:
        said.append(_note("Unmeasured", "the provider reported no usage, so no figure has it."))
    said += [_note("Not counted", fault) for fault in total.usage_faults]
    if total.unpriced_models:
        said.append(_note("Partial", no_price(total)))
    return said + [_note("Partial", limitation) for limitation in total.limitations]


def _heading(by: Grouping, width: int) -> Paragraph:
    tokens = f"{'tokens':>14}" * (width >= _ROOM_FOR_TOKENS)
    titles = f"{'cost':>{_COST}}{'runs':>{_COUNT}}{tokens}"
    return Paragraph(styled(column(f"By {by}", _NAME, BOLD), (titles, MUTED)), wraps=False)


def _row(tally: Tally, total: Tally, width: int) -> Paragraph:
    figure = cost(tally)
    tokens = f"{tally.total_tokens:,}" if tally.total_tokens else "–"
    share = styled("  ", bar(tally.usd, total.usd, width // 8)) if width >= _ROOM_FOR_BARS else ""
    lead = styled(
        column(tally.key, _NAME),
        " " * (_COST - figure.cell_length),
        figure,
        (f"{tally.runs:>{_COUNT},}" + f"{tokens:>14}" * (width >= _ROOM_FOR_TOKENS), MUTED),
        share,
        "  ",
    )
    if width < _ROOM_FOR_BARS:  # The figure's own mark has to do.
        return Paragraph(lead, wraps=False)
    return Paragraph(styled(lead, (caveats(tally), CAUTION)), wraps=False)


def _note(term: str, meaning: str) -> Paragraph:
    return say((f"{term}: ", CAUTION), (meaning, MUTED))


class SpendScreen(LiveScreen):
    BINDINGS: ClassVar[Keys] = [
        key("d", "period", "Days", "Shows the last 7, 14 or 30 days"),
        key("c", "caps", "Caps", "Changes the dollar caps for a day and for an item"),
        key("s", "stats", "Stats", "How much work landed first time, after repair, or needed you"),
    ]
    REST = 2  # It reads every run of today, and a figure changes only when one ends.

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self.chart = DayChart()
        self.totals = Pager("Totals")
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
        found = await self.app_state.spend.breakdown(self._days)
        total, scripted = found.total, self.app_state.engine.mode is EngineMode.DEMO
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

    async def action_stats(self) -> None:
        await self.app.push_screen(StatsScreen(self.app_state))

    async def action_caps(self) -> None:
        try:
            await self.app.push_screen(caps_form(self.app_state.store))
        except SettingsError as error:
            self.notify(str(error), severity="warning")
