"""The four lists of the Work screen, which share one selection and one column."""

import re
from collections.abc import Container, Sequence
from datetime import datetime
from functools import partial

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message

from engine.control.work.board import Board, Entry, Page
from engine.control.work.needs import Need
from engine.control.work.overlaps import Overlaps
from engine.control.work.queue import Row
from foundry_tui import wording
from foundry_tui.history_wording import REVERTED
from foundry_tui.screens.work.merge_queue import place_note
from foundry_tui.screens.work.needs import summary_of
from foundry_tui.screens.work.summary import mark_of, pushed, shown_state, why
from foundry_tui.styles import (
    ASKS,
    BAD,
    CAUTION,
    GOOD,
    LIVE,
    MUTED,
    OVERLAP,
    STATE_STYLES,
    column,
    flat,
    spread,
    state_mark,
    styled,
)
from foundry_tui.widgets.row_list import RowList
from stores.work.items import DRY_RUN, Section, State
from stores.work.outages import Outage

TITLES = {
    Section.OPEN: ("Needs you", "Nothing needs you"),
    Section.RUNNING: ("Running", "Nothing is running"),
    Section.QUEUED: ("Queued", "Nothing is waiting"),
    Section.SETTLED: ("Settled", "Nothing has settled yet"),
}
_IN_SHORT = {
    Need.DEFECT: "defect",
    Need.HOOK: "hook refused",
    Need.GUARD: "guard",
    Need.CHECKOUT: "checkout",
    Need.PULL_REQUEST: "pull request",
}
_BORDER = 2
_ROOMY = 52
_WAIT_DETAIL = re.compile(r": | \(| by operator$|(?<=unavailable) until ")


class Sections(Vertical):
    class Selected(Message):
        """The owner moved the selection."""

    def __init__(self, last_visit: datetime) -> None:
        super().__init__(classes="side")
        self.marked: set[str] = set()
        self.overlaps: Overlaps = {}
        self.lists = {
            section: RowList[Entry](title, _key_of, partial(self._draw, section), id=section)
            for section, (title, _) in TITLES.items()
        }
        self.current = self.lists[Section.OPEN]
        self._last_visit = last_visit
        self._name_width = 0
        for rows in self.lists.values():
            rows.marked, rows.active = self.marked, rows is self.current

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.lists.values() for row in rows.rows if isinstance(row, Row)]

    def compose(self) -> ComposeResult:
        yield from self.lists.values()

    def show(self, board: Board, filtered: bool, dealt_with: Container[str]) -> None:
        """The selection stays with its piece of work, unless the owner has just dealt with that."""
        before = self.current.selected
        names = (summary_of(row).name for page in board.pages.values() for row in page.rows)
        self._name_width = max(map(len, names), default=0)
        needs = board.pages[Section.OPEN].rows
        for section, rows in self.lists.items():
            new = board.new_landings if section is Section.SETTLED and not filtered else 0
            rows.empty = "No match" if filtered else TITLES[section][1]
            if section is Section.RUNNING and any(map(_asks_as_it_works, needs)):
                rows.empty = "Only what has a question"
            rows.retitle(_title(section, board.pages[section], new))
            rows.show(board.pages[section].rows)
        self.marked &= {row.piece_id for row in self.rows}
        if before and not (_key_of(before) in dealt_with and self.current.rows):
            self.select(_key_of(before))
        if not self.current.rows:
            self.select_first()
        self._share_height()

    def select(self, item_id: str) -> None:
        for rows in self.lists.values():
            if rows.select(item_id):
                self._activate(rows)

    def select_first(self) -> None:
        if rows := next((each.rows for each in self.lists.values() if each.rows), None):
            self.select(_key_of(rows[0]))

    def on_resize(self) -> None:
        self._share_height()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, RowList) and event.widget.has_focus:
            self._activate(event.widget)
            self.post_message(self.Selected())

    @on(RowList.Moved)
    def _moved(self, moved: RowList.Moved) -> None:
        self._activate(moved.rows)
        self.post_message(self.Selected())

    @on(RowList.Overran)
    def _cross_over(self, overran: RowList.Overran) -> None:
        order = list(self.lists.values())[:: overran.direction]
        if beyond := next((it for it in order[order.index(overran.rows) + 1 :] if it.rows), None):
            beyond.place(0 if overran.direction > 0 else len(beyond.rows))
            self._activate(beyond)
            self.post_message(self.Selected())

    def _activate(self, rows: RowList[Entry]) -> None:
        before, self.current = self.current, rows
        for each in (before, rows):
            each.active = each is rows
            each.redraw()
        if self.screen.focused in self.lists.values():
            self.screen.set_focus(rows, scroll_visible=False)

    def _share_height(self) -> None:
        lists = self.lists.values()
        heights = share(self.size.height - _BORDER * len(lists), [len(it.rows) for it in lists])
        for rows, height in zip(lists, heights, strict=True):
            rows.styles.height = height + _BORDER

    def _draw(self, section: Section, entry: Entry, width: int) -> Content:
        name = column(summary_of(entry).name, min(self._name_width, width // 4), MUTED)
        mark, about = _subject(entry)
        left = styled(mark, " ", name, "  " if width >= _ROOMY else " ", flat(about))
        note = self._note(section, entry, width >= _ROOMY)
        if section is Section.RUNNING and isinstance(entry, Row) and entry.item.id in self.overlaps:
            note = styled((f"{OVERLAP} ", CAUTION), note)
        return spread(left, note, width)

    def _note(self, section: Section, row: Entry, roomy: bool) -> Content:
        age = (f"{wording.age(summary_of(row).since):>3}", MUTED)
        if not isinstance(row, Row):
            return styled(age)
        item = row.item
        if row.need:
            need = row.need if roomy else _IN_SHORT.get(row.need, row.need)
            style = STATE_STYLES[shown_state(row.latest)]
            return styled((need, style), " ", age) if roomy else styled((need, style))
        if row.reverted_by:
            return styled((REVERTED, CAUTION), " ", age) if roomy else styled((REVERTED, CAUTION))
        if row.in_queue and not item.stop_requested:
            return styled(place_note(row.in_queue), " ", age) if roomy else place_note(row.in_queue)
        if shown_state(item) is State.RUNNING:
            step = row.under_way or flat(why(row)).partition(" by ")[0].partition(":")[0]
            return styled((step, LIVE), " ", age) if roomy else styled((step, LIVE))
        if item.state.is_live:
            return styled((_WAIT_DETAIL.split(flat(why(row)))[0], MUTED))
        new = item.state is State.LANDED and item.placed_at >= self._last_visit
        result = styled(("dry run", MUTED)) if item.reason == DRY_RUN else pushed(item)
        notes = [styled(("new", f"bold {GOOD}")) if new else None, result]
        return Content(" ").join(filter(None, [*notes, styled(age) if roomy else None]))


def share(room: int, wanted: Sequence[int]) -> list[int]:
    """Rows for each list. Each gets one, then they take turns; the last gets what is left."""
    given = [1] * len(wanted)
    while sum(given) < room:
        short = [n for n, rows in enumerate(wanted) if given[n] < rows]
        given[min(short, key=given.__getitem__, default=-1)] += 1
    return given


def _asks_as_it_works(entry: Entry) -> bool:
    return isinstance(entry, Row) and entry.item.is_asking and not entry.item.parked


def _key_of(entry: Entry) -> str:
    return summary_of(entry).key


def _subject(entry: Entry) -> tuple[Content, str]:
    if isinstance(entry, Row):
        return mark_of(entry), why(entry) if entry.need is Need.QUESTION else entry.objective
    mark = styled(("!", BAD)) if isinstance(entry, Outage) else state_mark(State.NEEDS_DECISION)
    return mark, summary_of(entry).reason


def _title(section: Section, page: Page, new: int) -> Content:
    count = f" {len(page.rows)}+" if page.total is None else f" {page.total:,}" * bool(page.total)
    style = f"bold {ASKS}" if section is Section.OPEN else MUTED
    return styled(TITLES[section][0], (count, style), (f" · {new:,} new" if new else "", GOOD))
