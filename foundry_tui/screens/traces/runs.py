"""The list of what ran on one day."""

from datetime import date, datetime
from typing import Literal

from textual.content import Content

from engine.control import Store, history
from engine.control.history import Day, Ran
from foundry_tui import wording
from foundry_tui.ink import MUTED, column, dotted, flat, ink, spread, state_mark
from foundry_tui.screens.traces.timeline import MARKS
from foundry_tui.widgets.row_list import RowList
from stores import times
from stores.steps import StepState

_PAGE = 100


class Runs(RowList[Ran]):
    def __init__(self, store: Store, moment: datetime | None) -> None:
        super().__init__("", lambda ran: ran.workflow.event_id, _draw, empty="Nothing ran")
        self.add_class("side")
        self.day = moment.astimezone().date() if moment else None
        """None follows the latest day on which anything ran."""
        self.project: str | None = None
        self._store = store
        self._found = Day([], None, None)
        self._limit = _PAGE

    def neighbour(self, side: Literal["earlier", "later"]) -> date | None:
        return self._found.earlier if side == "earlier" else self._found.later

    def turn_to(self, day: date | None, project: str | None) -> None:
        self.day, self.project, self._limit = day, project, _PAGE
        self.show([])

    async def load(self) -> None:
        if self.near_end and len(self.rows) >= self._limit:
            self._limit += _PAGE
        today = times.now().astimezone().date()
        day = self.day or today
        found = await history.day_of(self._store, day, self.project, self._limit)
        if self.day is None and not found.runs and found.earlier:
            day = found.earlier
            found = await history.day_of(self._store, day, self.project, self._limit)
        self._found = found
        name = "Today" if day == today else f"{day:%a %Y-%m-%d}"
        arrows = "‹ " if found.earlier else "", " ›" if found.later else ""
        self.retitle(dotted(name.join(arrows), (flat(self.project or "all projects"), MUTED)))
        self.show(found.runs)


def _draw(ran: Ran, width: int) -> Content:
    workflow, roomy = ran.workflow, width >= 42
    left = ink(
        state_mark(ran.item.state) if ran.item else MARKS[StepState(workflow.status)],
        (f" {workflow.started_at.astimezone():%H:%M} ", MUTED),
        column(workflow.project, 10 if roomy else 7, MUTED),
        f" {flat(ran.title)}",
    )
    finished = roomy and workflow.status != "running"
    took = wording.milliseconds(workflow.duration_ms) if finished else ""
    return spread(left, ink((took, MUTED)), width)
