"""History by day and project, one run's steps, and the stream of every event."""

from collections import deque
from collections.abc import Sequence
from datetime import date, datetime
from enum import StrEnum
from typing import ClassVar, Literal

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget

from engine.control import Store
from engine.control.activity import feed, traces
from engine.control.activity.traces import Day, Ran
from engine.control.work import board
from foundry_tui import wording
from foundry_tui.app_state import AppState, Draft
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import page
from foundry_tui.screens.dialogs.form import Field, Form
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.traces.timeline import MARKS, EventRow, TimelineRow, first_to_read, tree
from foundry_tui.styles import (
    LIVE,
    MUTED,
    Part,
    column,
    dotted,
    flat,
    spread,
    state_mark,
    styled,
    stylesheet,
)
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.row_list import RowList
from stores import times
from stores.dispatch.steps import StepState
from stores.errors import InvalidInput
from stores.events import Logged
from stores.work.items import WorkItem

_PAGE = 100
_STREAM_LENGTH = 500
_BAR_SECONDS = 1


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
        found = await traces.day_of(self._store, day, self.project, self._limit)
        if self.day is None and not found.runs and found.earlier:
            day = found.earlier
            found = await traces.day_of(self._store, day, self.project, self._limit)
        self._found = found
        name = "Today" if day == today else f"{day:%a %Y-%m-%d}"
        arrows = "‹ " if found.earlier else "", " ›" if found.later else ""
        self.retitle(dotted(name.join(arrows), (flat(self.project or "all projects"), MUTED)))
        self.show(found.runs)


def _draw(ran: Ran, width: int) -> Content:
    workflow, roomy = ran.workflow, width >= 42
    left = styled(
        state_mark(ran.item.state) if ran.item else MARKS[StepState(workflow.status)],
        (f" {workflow.started_at.astimezone():%H:%M} ", MUTED),
        column(workflow.project, 10 if roomy else 7, MUTED),
        f" {flat(ran.title)}",
    )
    finished = roomy and workflow.status != "running"
    took = wording.milliseconds(workflow.duration_ms) if finished else ""
    return spread(left, styled((took, MUTED)), width)


class View(StrEnum):
    TREE = "Steps"
    FLAT = "Events in order"
    STREAM = "Every event"


class TracesScreen(LiveScreen):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("enter", "pane(1)", "Look closer"),
        key("left,left_square_bracket", "day('earlier')", "Earlier", "The day before with runs"),
        key("right,right_square_bracket", "day('later')", "Later", "The next day with runs"),
        key("slash", "filter", "Filter", "By project and day"),
        key("f", "view('FLAT')", "Flat", "Switches between the tree and events in order"),
        key("e", "view('STREAM')", "Stream", "Every event, as it happens"),
        key("escape", "back", "Back"),
    ]

    def __init__(self, app_state: AppState, item: WorkItem | None = None) -> None:
        """Given an item, it opens over another screen to show that item's trace."""
        super().__init__(app_state)
        self.view = View.TREE
        self.runs = Runs(app_state.store, item.started_at if item else None)
        self.timeline = RowList[TimelineRow](
            "", lambda row: row.key, lambda row, width: row.draw(width)
        )
        self.inspector = Pager("Payload and output")
        self._item = item
        self._pinned = item
        self._subject: object = None
        self._unfinished = False
        self._stream: deque[Logged] = deque(maxlen=_STREAM_LENGTH)

    def body(self) -> ComposeResult:
        yield Horizontal(self.runs, Vertical(self.timeline, self.inspector, classes="side"))

    def panes(self) -> Sequence[Widget]:
        closer = [self.timeline, self.inspector]
        if self.view is View.STREAM:
            return closer
        return [*closer, self.runs] if self._item else [self.runs, *closer]

    def on_mount(self) -> None:
        self.set_interval(_BAR_SECONDS, self._grow_bars)

    async def load(self) -> None:
        view = self.view
        if view is View.STREAM:
            await self._load_stream()
        else:
            await self.runs.load()
            await self._load_trace(view)
        self._inspect()

    def obstacle(self, action: str) -> str | None:
        for side in ("earlier", "later"):
            if action == f"day('{side}')" and (
                self.view is View.STREAM or not self.runs.neighbour(side)
            ):
                return f"There is no {side} day to show."
        if action == "back" and not self._item and self.focused is self.runs:
            return "There is nothing to go back to."
        return None

    def action_day(self, side: Literal["earlier", "later"]) -> None:
        if not self.refuses(f"day('{side}')"):
            self.runs.turn_to(self.runs.neighbour(side), self.runs.project)
            self._look_elsewhere()

    async def action_filter(self) -> None:
        async def apply(entered: Draft) -> None:
            try:
                day = date.fromisoformat(entered["day"].strip()) if entered["day"].strip() else None
            except ValueError:
                raise InvalidInput("Write the day like 2027-01-31.") from None
            self.runs.turn_to(day, entered["project"] or None)
            self._look_elsewhere()

        names = {each.name: each.name for each in board.known_projects(self.store)}
        fields = [
            Field("project", "Project", self.runs.project or "", choices={"": "all"} | names),
            Field("day", "Day", str(self.runs.day or ""), "the latest, or YYYY-MM-DD"),
        ]
        await self.app.push_screen(Form("Show the history of", fields, apply))

    def action_view(self, name: str) -> None:
        self.view = View.TREE if self.view is View[name] else View[name]
        self.runs.set_class(self.view is View.STREAM, "-absent")
        self.enter(self.timeline)
        self.reload_before_the_next_key()

    def action_back(self) -> None:
        if self.view is View.STREAM:
            self.action_view(View.STREAM.name)
        elif self._item:
            self.dismiss()
        else:
            self.enter(self.timeline if self.focused is self.inspector else self.runs)

    @on(RowList.Moved)
    def _follow_selection(self, moved: RowList.Moved) -> None:
        if moved.rows is self.runs:
            self._look_elsewhere()
        else:
            self._inspect()

    def _look_elsewhere(self) -> None:
        self._pinned = None
        self.reload_before_the_next_key()

    def _grow_bars(self) -> None:
        if self._unfinished and self.is_current:
            self.reload.request()

    def _inspect(self) -> None:
        row = self.timeline.selected
        self.inspector.show(page(*(row.describe() if row else ())), row and row.key)

    async def _load_trace(self, view: View) -> None:
        if self._pinned:  # It may be further back in its day than the list has been read.
            self.runs.active = self.runs.select(self._pinned.root_event_id)
            root, title = self._pinned.root_event_id, self._pinned.objective
        elif ran := self.runs.selected:
            self.runs.active = True
            root, title = ran.workflow.event_id, ran.title
        else:
            self._show(None, [], view)
            return
        self.runs.redraw()
        trace = await traces.trace(self.store, root)
        rows = tree(trace) if view is View.TREE else [*map(EventRow, trace.events)]
        self._show((view, root), rows, dotted(view, (flat(title), MUTED)))
        self._unfinished = any(block.step.finished_at is None for block in trace.blocks)

    async def _load_stream(self) -> None:
        seen = self._stream[-1].seq if self._stream else 0
        start = max(seen, await feed.latest_seq(self.store) - _STREAM_LENGTH)
        self._stream.extend(await feed.events_after(self.store, start, _STREAM_LENGTH))
        timeline, project = self.timeline, self.runs.project
        following = self._subject is not View.STREAM or timeline.cursor >= len(timeline.rows) - 1
        rows = [EventRow(it.event) for it in self._stream if project in (None, it.event.project)]
        title = dotted(View.STREAM, (flat(project or ""), MUTED), ("● live", LIVE))
        self._show(View.STREAM, rows, title)
        if following:
            timeline.place(len(rows))

    def _show(self, subject: object, rows: Sequence[TimelineRow], title: Part) -> None:
        fresh = subject != self._subject
        if fresh:
            self.timeline.show([])
        self._subject, self._unfinished = subject, False
        self.timeline.retitle(title)
        self.timeline.show(rows)
        if fresh:
            self.timeline.place(first_to_read(rows))
