"""What the spend has bought: how much work landed by itself, and what got in the way."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import cycle
from typing import ClassVar

from textual.app import ComposeResult
from textual.widget import Widget

from engine.control.activity.stats import Grouping, Stats, stats
from foundry_tui import stats_wording as wording
from foundry_tui.app_state import AppState
from foundry_tui.costs import bar
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import GAP, Paragraph, page, say
from foundry_tui.screens.live import LiveScreen
from foundry_tui.styles import BOLD, CAUTION, GOOD, LIVE, MUTED, column, dotted, flat, styled
from foundry_tui.widgets.pager import Pager
from stores import times

_PERIODS = (30, 90, 365, 7)
_LABEL, _SHORTEST_NAME, _LONGEST_NAME = 20, 8, 24
_FRAME, _ROOM_FOR_BARS = 4, 70


def _headline(found: Stats, width: int) -> list[Paragraph]:
    whole, said = found.total.pieces, []
    digits = len(f"{whole:,}")
    endings = zip(wording.headline(found.total), (GOOD, LIVE, CAUTION), strict=True)
    for (label, count, remark), style in endings:
        figures = styled(
            column(label, _LABEL),
            (f"{count:>{digits},}", BOLD),
            f"{wording.share(count, whole):>6}  ",
            styled(bar(count, whole, width // 4, style), "  ") if width >= _ROOM_FOR_BARS else "",
        )
        said.append(say(figures, (remark, MUTED)))
    return said


def _table(found: Stats, width: int) -> list[Paragraph]:
    names = [f"By {found.by}", *(each.key for each in found.groups), "total"]
    rows = [wording.COLUMNS, *map(wording.cells, (*found.groups, found.total))]
    widths = [2 + max(map(len, cells)) for cells in zip(*rows, strict=True)]
    room = min(_LONGEST_NAME, width - sum(widths))
    if room < _SHORTEST_NAME:
        return [_in_words(name, row) for name, row in zip(names[1:], rows[1:], strict=True)]
    styles = [MUTED, *[""] * len(found.groups), BOLD]
    return [
        Paragraph(
            styled(column(name, room, style), ("".join(map(str.rjust, row, widths)), style)),
            wraps=False,
        )
        for name, row, style in zip(names, rows, styles, strict=True)
    ]


def _in_words(name: str, cells: Sequence[str]) -> Paragraph:
    """A row of the table, for a terminal that is too narrow for its columns."""
    pairs = zip(wording.COLUMNS, cells, strict=True)
    figures = (styled((f"{title.lower()} ", MUTED), cell) for title, cell in pairs if cell != "-")
    return say(dotted((flat(name), BOLD), *figures))


def report(found: Stats, width: int) -> list[Paragraph]:
    said = [say((wording.NOTHING, BOLD))]
    if found.total.pieces:
        notes = (say((note, MUTED)) for note in wording.notes(found.total))
        said = [*_headline(found, width), GAP, *_table(found, width), *notes]
    for heading, entries in wording.lists(found):
        digits = 2 + len(f"{entries[0][0]:,}")
        said += [GAP, say((heading, BOLD))]
        said += [say(flat(text), lead=f"{count:>{digits},}  ") for count, text in entries]
    return said


class StatsScreen(LiveScreen):
    BINDINGS: ClassVar[Keys] = [
        key("b", "group", "By", "Groups by project, provider or kind"),
        key("d", "period", "Days", "Shows the last 7, 30, 90 or 365 days"),
        key("escape", "app.pop_screen", "Back"),
    ]
    REST = 10  # It adds up the whole period, and a figure changes only when work ends.

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self.pager = Pager("Stats")
        self._periods, self._groupings = cycle(_PERIODS), cycle(Grouping)
        self._days, self._by = next(self._periods), next(self._groupings)

    def body(self) -> ComposeResult:
        yield self.pager

    def panes(self) -> Sequence[Widget]:
        return [self.pager]

    def on_resize(self) -> None:
        self.reload.hurry()

    async def load(self) -> None:
        days, by = self._days, self._by
        found = await stats(self.store, times.now() - timedelta(days=days), by)
        self.pager.retitle(dotted("Stats", (f"last {days} days", MUTED)))
        self.pager.show(page(*report(found, self.app.size.width - _FRAME)), (days, by))

    def action_group(self) -> None:
        self._by = next(self._groupings)
        self.reload.hurry()

    def action_period(self) -> None:
        self._days = next(self._periods)
        self.reload.hurry()
