"""History by day and project, one run's steps, and the stream of every event."""

from collections import deque
from collections.abc import Sequence
from datetime import date
from enum import StrEnum
from typing import ClassVar, Literal

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from engine.control import board, feed, traces
from foundry_tui.desk import Desk, Draft
from foundry_tui.ink import LIVE, MUTED, Part, dotted, flat, stylesheet
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import page
from foundry_tui.screens.dialogs.form import Field, Form
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.traces.runs import Runs
from foundry_tui.screens.traces.timeline import EventRow, TimelineRow, most_telling, tree
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.row_list import RowList
from stores.errors import InvalidInput
from stores.events import Logged
from stores.work_item import WorkItem

_STREAM_LENGTH = 500
_BAR_SECONDS = 1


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

    def __init__(self, desk: Desk, item: WorkItem | None = None) -> None:
        """Given an item, it opens over another screen to show that item's trace."""
        super().__init__(desk)
        self.view = View.TREE
        self.runs = Runs(desk.store, item.started_at if item else None)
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
            self.timeline.place(most_telling(rows))
