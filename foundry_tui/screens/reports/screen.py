"""Summaries and digests, newest first."""

from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget

from engine.control.upkeep import reports
from engine.control.upkeep.reports import Report
from foundry_tui.app_state import AppState
from foundry_tui.keys import Keys, key
from foundry_tui.reading.document import Document
from foundry_tui.reading.markdown import render
from foundry_tui.reading.passages import page
from foundry_tui.refresher import Refresher
from foundry_tui.screens.live import LiveScreen
from foundry_tui.styles import MUTED, dotted, flat, spread, styled, stylesheet
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.row_list import RowList
from stores import times
from stores.formats import markdown

_PAGE = 100
_NOTHING_YET = (
    "Nightly summaries, digests and supply-chain reports appear here once they are written.\n\n"
    "Press **5** to see when they are due, or to run one now."
)


class MarkdownPage(Pager):
    def __init__(self) -> None:
        super().__init__()
        self._markdown = ""
        self._drawn = ("", 0)

    def read(self, markdown: str, subject: object) -> None:
        self._markdown = markdown
        self.show(self.document.chapters, subject)

    def lines(self) -> list[Content]:
        if self._drawn != (wanted := (self._markdown, self.size.width)):
            earlier, self._drawn = self.document, wanted
            self.document = Document(page(*render(*wanted)))
            self.place = self.document.carried_over(self.place, earlier)
        return super().lines()


class ReportsScreen(LiveScreen):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("enter", "read", "Read"),
        key("escape", "back", "Back"),
    ]
    REST = 2.0  # Listing folders costs more than a query, and reports are rare.

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self.reports = RowList[Report](
            "Reports", lambda it: str(it.path), _line, empty="None yet", id="reports"
        )
        self.page = MarkdownPage()
        self._limit = _PAGE
        self._open = Refresher(self._load_page)

    def body(self) -> ComposeResult:
        yield Horizontal(self.reports.add_class("side"), self.page.add_class("side"))

    def panes(self) -> Sequence[Widget]:
        return [self.reports, self.page]

    def on_mount(self) -> None:
        self._open.start(self)

    async def load(self) -> None:
        found = await reports.list_reports(self.store, self._limit)
        self.reports.retitle("Reports", (f" {found.total}" if found.total else "", MUTED))
        self.reports.show(found.newest)
        await self._open.now()

    def action_read(self) -> None:
        self.enter(self.page)

    def action_back(self) -> None:
        self.enter(self.reports)

    @on(RowList.Moved)
    def _follow_selection(self) -> None:
        self._open.request()
        if self.reports.near_end and len(self.reports.rows) >= self._limit:
            self._limit = len(self.reports.rows) + _PAGE
            self.reload.hurry()

    async def _load_page(self) -> None:
        if (report := self.reports.selected) is None:
            self.page.retitle("")
            self.page.read(_NOTHING_YET, None)
            return
        try:
            text = await reports.text_of(report)
        except OSError as error:
            text = markdown.text(f"It cannot be read: {error.strerror}.")
        self.page.retitle(dotted(flat(report.title), str(report.day)))
        self.page.read(text, report.path)


def _line(report: Report, width: int) -> Content:
    ago = (times.today() - report.day).days
    day = "today" if ago == 0 else f"{report.day:%d %b}" if ago < 300 else f"{report.day:%b %Y}"
    return spread(styled(flat(report.title)), styled((day, MUTED)), width)
