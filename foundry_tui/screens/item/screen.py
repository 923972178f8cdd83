"""The item view: a page at a time, beside an outline of its agent runs, files or gates."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Static

from engine.control.work import queue
from engine.control.work.queue import Detail, Row
from foundry_tui.app_state import AppState
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import Chapter
from foundry_tui.screens.item.pages import Page, Sources
from foundry_tui.screens.work.controlling import CONTROL_ACTIONS, ControllingScreen
from foundry_tui.screens.work.summary import mark_of, why
from foundry_tui.styles import (
    BOLD,
    CAUTION,
    MUTED,
    dotted,
    flat,
    short_ids,
    spread,
    styled,
    stylesheet,
)
from foundry_tui.widgets.page_tabs import PageTabs
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.reader import Reader
from foundry_tui.widgets.row_list import RowList
from foundry_tui.widgets.search_bar import SearchBar
from stores.text import keep_end
from stores.work.items import State

_FOLLOW_SECONDS = 0.25
_OUTLINES = {Page.TRANSCRIPT: "Agent runs", Page.DIFF: "Files", Page.GATES: "Gates"}
_ROOM_FOR_AN_OUTLINE = 100


class _Place(NamedTuple):
    """In the history of a piece of work."""

    item_id: str
    attempt: int | None = None
    """None is the item as it stands."""


class ItemScreen(ControllingScreen):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("tab,right", "turn(1)", "Next page"),
        key("shift+tab,left", "turn(-1)", "Previous page", show=False),
        key("d", f"page('{Page.DIFF}')", "Diff", "Its change, file by file", show=False),
        key("comma", "step(-1)", "Earlier", "The attempt before this one"),
        key("full_stop", "step(1)", "Later", "The attempt after this one"),
        key("slash", "search", "Search", "Looks through this page, folded parts included"),
        key("o,enter", "outline", "Outline", "Picks a file, a gate or an agent run"),
        key("escape", "back", "Back"),
    ]

    def __init__(self, app_state: AppState, row: Row, page: Page | None = None) -> None:
        super().__init__(app_state)
        self._row = row
        self._place = _Place(row.item.id)
        self._places = [self._place]
        self._follows_the_lead = row.lead.id == row.item.id
        self._is_looking_back = False
        self.page = page or (Page.TRANSCRIPT if row.item.state is State.RUNNING else Page.SUMMARY)
        self.readers = {each: Reader(folds=each in (Page.TRANSCRIPT, Page.EVENTS)) for each in Page}
        self.readers[Page.TRANSCRIPT].following = row.item.state.is_live
        self.outline = RowList[Chapter]("", lambda chapter: chapter.key, _draw_chapter)
        self._heading = Static(id="heading")
        self._tabs = PageTabs(list(Page))
        self._search = SearchBar("search this page")
        self._sources = Sources(app_state.store)

    @property
    def row(self) -> Row:
        return self._row

    @property
    def reader(self) -> Reader:
        return self.readers[self.page]

    def body(self) -> ComposeResult:
        self._arrange()
        yield self._heading
        yield self._tabs
        yield Horizontal(self.outline, *self.readers.values())
        yield self._search

    def panes(self) -> Sequence[Widget]:
        return [self.reader]

    def on_mount(self) -> None:
        self.set_interval(_FOLLOW_SECONDS, self._look_again)

    def on_unmount(self) -> None:
        self._sources.close()

    def on_resize(self) -> None:
        self._arrange()

    async def load(self) -> None:
        page, place = self.page, self._place
        detail = await queue.detail(self.store, place.item_id)
        if place != self._place:  # The owner has stepped on meanwhile, and another load follows.
            return
        if self._follows_the_lead and detail.row.lead.id != place.item_id:
            self._place = _Place(detail.row.lead.id)
            await self.load()
            return
        self._row, self._places, item = detail.row, _places_in(detail), detail.item
        heading = dotted(
            styled(mark_of(detail.row), f" {flat(item.project)}"),
            ("" if self._follows_the_lead else _name_of(place, detail), CAUTION),
            (flat(detail.row.objective), BOLD),
        )
        if heading != self._heading.content:
            self._heading.update(heading, layout=False)
        doing = ": ".join(filter(None, [detail.row.repair, flat(why(detail.row))]))
        self._tabs.annotate(doing if item.state.is_live else "")
        chapters = await self._sources.read(page, detail, place.attempt)
        reader = self.readers[page]
        reader.live = item.state.is_live and page in (Page.TRANSCRIPT, Page.EVENTS)
        reader.show(chapters)
        self._arrange()

    def obstacle(self, action: str) -> str | None:
        if action == "outline" and len(self.outline.rows) < 2:
            return "This page has only one part."
        if action in CONTROL_ACTIONS and self._is_looking_back:
            return "This is part of its history. `,` and `.` lead back to where it stands."
        if action == "step(-1)" and self._place == self._places[0]:
            return "Nothing was tried before this."
        if action == "step(1)" and self._place == self._places[-1]:
            return "Nothing was tried after this."
        return super().obstacle(action)

    def action_step(self, direction: int) -> None:
        """An earlier attempt of an item differs from it only in its diff, so that is shown."""
        if self.refuses(f"step({direction})"):
            return
        self._place = self._places[self._places.index(self._place) + direction]
        self._is_looking_back = self._place != _Place(self._row.lead.id)
        self._follows_the_lead = not self._is_looking_back
        self.action_page(Page.DIFF if self._place.attempt else self.page)

    def action_turn(self, direction: int) -> None:
        pages = list(Page)
        self.action_page(pages[(pages.index(self.page) + direction) % len(pages)])

    def action_page(self, name: str) -> None:
        self.page = Page(name)
        self._search.display = False
        self._read()
        self.reload_before_the_next_key()

    def action_search(self) -> None:
        self._search.field.value = ""
        self._search.open()

    def action_outline(self) -> None:
        if self.focused is self.outline:
            self._read()
        elif not self.refuses("outline"):
            self.enter(self.outline)
            self._arrange()

    def action_back(self) -> None:
        if self.focused is self.outline:
            self._read()
        else:
            self.dismiss()

    @on(Input.Submitted)
    @on(SearchBar.Abandoned)
    def _find(self) -> None:
        self._search.display = False
        self.reader.search(self._search.field.value.strip())
        self._read()

    @on(RowList.Moved)
    def _open_chapter(self) -> None:
        if chapter := self.outline.selected:
            self.reader.open_chapter(chapter.key)

    @on(Pager.Scrolled)
    def _show_position(self) -> None:
        self.outline.select(self.reader.chapter or "")
        if chapter := self.outline.selected:
            count = f"{self.outline.cursor + 1}/{len(self.outline.rows)}"
            self.reader.retitle(dotted(chapter.title, (count, MUTED)))

    def _read(self) -> None:
        self.enter(self.reader)
        self._arrange()

    def _look_again(self) -> None:
        """An agent writes to its transcript and its worktree without touching the store."""
        watching = self.page in (Page.TRANSCRIPT, Page.DIFF) and self.is_current
        if watching and self._row.item.state is State.RUNNING:
            self.reload.request()

    def _arrange(self) -> None:
        """Without room for both, the outline takes the page's place while it has the focus."""
        outline, roomy = self.outline, self.app.size.width >= _ROOM_FOR_AN_OUTLINE
        outline.show([chapter for chapter in self.reader.document.chapters if chapter.title])
        outline.retitle(_OUTLINES.get(self.page, ""), (f" {len(outline.rows):,}", MUTED))
        picking = self.focused is outline
        outline.display = picking or (roomy and len(outline.rows) > 1)
        outline.set_class(not roomy, "-alone")
        for reader in self.readers.values():
            reader.display = reader is self.reader and (roomy or not picking)
        self._tabs.show(self.page)
        self._show_position()


def _places_in(detail: Detail) -> list[_Place]:
    return [
        _Place(episode.item.id, number)
        for episode in detail.history
        for number in (*range(1, len(episode.attempts)), None)
    ]


def _name_of(place: _Place, detail: Detail) -> str:
    made = len(detail.episode.attempts)
    attempt = f"attempt {place.attempt or made} of {made}" if made > 1 else ""
    return ", ".join(filter(None, [short_ids(place.item_id) if detail.row.linked else "", attempt]))


def _draw_chapter(chapter: Chapter, width: int) -> Content:
    name = keep_end(chapter.title.plain, max(8, width - chapter.note.cell_length - 1))
    return spread(styled(name), chapter.note, width)
