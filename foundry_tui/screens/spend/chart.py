"""A bar for each day."""

from collections.abc import Mapping
from datetime import date

from textual.content import Content

from engine.control.activity.spend import Tally
from foundry_tui.costs import ABOUT, AT_LEAST, cost, is_lower_bound, sign
from foundry_tui.styles import ASKS, BOLD, CAUTION, LIVE, MUTED, styled, stylesheet
from foundry_tui.widgets.pane import Pane

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_WIDEST_BAR = 8
_UNKNOWN = "?"


class DayChart(Pane, can_focus=False):
    DEFAULT_CSS = stylesheet(__file__)

    def __init__(self) -> None:
        super().__init__()
        self._days: Mapping[date, Tally] = {}

    def show(self, days: Mapping[date, Tally]) -> None:
        self._days = days
        unsure = any(map(is_lower_bound, days.values()))
        estimate = f"{ABOUT} estimate · " * any(day.estimated_usd for day in days.values())
        self.footnote(f"{estimate}{AT_LEAST} at least · {_UNKNOWN} no figure" if unsure else "")
        self.redraw()

    def lines(self) -> list[Content]:
        if not self._days:
            return []
        width, height = self.size
        days = list(self._days)[-width:]
        slot, peak = width // len(days), max(self._days[day].usd for day in days)
        columns = [
            _column(self._days[day], peak, slot, height - 1, ASKS if day == days[-1] else LIVE)
            for day in days
        ]
        rows = [Content().join(cells) for cells in zip(*columns, strict=True)]
        return [styled(" " * (width % len(days) // 2), row) for row in (*rows, _axis(days, slot))]


def _column(tally: Tally, peak: float, slot: int, height: int, style: str) -> list[Content]:
    """From the top down: blank, the day's figure, and its bar."""
    eighths = max(1, round(8 * (height - 1) * tally.usd / peak)) if tally.usd else 0
    full, rest = divmod(eighths, 8)
    blocks = ([_EIGHTHS[rest]] if rest else []) + [_EIGHTHS[8]] * full
    thickness = min(_WIDEST_BAR, max(1, slot - 1 - slot // 4))
    cells = [_figure(tally, slot), *(styled((block * thickness, style)) for block in blocks)]
    return [_centred(cell, slot) for cell in [styled()] * (height - len(cells)) + cells][:height]


def _figure(tally: Tally, slot: int) -> Content:
    if (figure := cost(tally)).cell_length < slot:
        return figure
    return styled((sign(tally) if tally.usd else _UNKNOWN * is_lower_bound(tally), CAUTION))


def _axis(days: list[date], slot: int) -> Content:
    """Where days are too narrow to name each one, every few are, counting back from today."""
    every = 1 + 2 // slot
    labels = []
    for back, day in enumerate(reversed(days)):
        if back % every == 0:
            name = f"{day:%a} {day.day}" if slot > len("Mon 30") else str(day.day)
            label = styled((name, MUTED if back else BOLD))
            room = slot * min(every, len(days) - back)
            fitted = _centred(label, max(slot, label.cell_length))
            labels.append(styled(" " * (room - fitted.cell_length), fitted).truncate(room))
    return Content().join(reversed(labels))


def _centred(text: Content, width: int) -> Content:
    return styled(" " * ((width - text.cell_length) // 2), text).truncate(width, pad=True)
