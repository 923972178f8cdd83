"""The item view: a page at a time, beside an outline of its agent runs, files or gates."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Static

from engine.control.work import actions, follow_ups, queue
from engine.control.work.actions import Action
from engine.control.work.directions import Direction
from engine.control.work.queue import Detail, Row
from engine.control.work.reading import Try, tries
from foundry_tui.app_state import AppState, Draft
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import Chapter
from foundry_tui.screens.dialogs.new_task import agent_field
from foundry_tui.screens.item.diff_page import DiffPage
from foundry_tui.screens.item.note_bar import Note, NoteBar
from foundry_tui.screens.item.pages import Page, read_page
from foundry_tui.screens.work.controlling import CONTROL_ACTIONS, ControllingScreen
from foundry_tui.screens.work.controls import DIFF
from foundry_tui.screens.work.direction_forms import ASK_HINT, ASK_TITLE, answerer_field, ask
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
from stores.text import counted, keep_end, one_line
from stores.work.items import State

_FOLLOW_SECONDS = 0.25
_OUTLINES = {Page.TRANSCRIPT: "Agent runs", Page.DIFF: "Files", Page.GATES: "Gates"}
_GROWING = (Page.TRANSCRIPT, Page.EVENTS)
_AT_THE_CURSOR = ("comment", "uncomment", "select", "tick", "editor")
_ROOM_FOR_AN_OUTLINE = 100


class ItemScreen(ControllingScreen):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("tab,right", "turn(1)", "Next page"),
        key("shift+tab,left", "turn(-1)", "Previous page", show=False),
        key(DIFF.key, f"page('{Page.DIFF}')", DIFF.label, DIFF.effect, show=False),
        key("comma", "step(-1)", "Earlier", "The attempt before this one"),
        key("full_stop", "step(1)", "Later", "The attempt after this one"),
        key("slash", "search", "Search", "Looks through this page, folded parts included"),
        key("o,enter", "outline", "Outline", "Picks a file, a gate or an agent run"),
        key("escape", "back", "Back"),
    ]

    def __init__(self, app_state: AppState, row: Row, page: Page | None = None) -> None:
        super().__init__(app_state)
        self._row = row
        self._place = Try(row.item.id)
        self._places = [self._place]
        self._follows_the_lead = row.lead.id == row.item.id
        self._is_looking_back = False
        self.page = page or (Page.TRANSCRIPT if row.item.state is State.RUNNING else Page.SUMMARY)
        self._detail: Detail | None = None
        self._applied: list[str | None] = []
        self._note_bar = NoteBar(self._back_to_reading)
        self.diff = DiffPage(self, self._note_bar)
        self.readers = {
            each: self.diff if each is Page.DIFF else Reader(folds=each in _GROWING)
            for each in Page
        }
        self.readers[Page.TRANSCRIPT].following = row.item.state.is_live
        self.outline = RowList[Chapter]("", lambda chapter: chapter.key, _draw_chapter)
        self._heading = Static(id="heading")
        self._tabs = PageTabs(list(Page))
        self._search = SearchBar("search this page")
        self._status = Static(id="status")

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
        yield self._status
        yield Horizontal(self.outline, *self.readers.values())
        yield self._note_bar
        yield self._search

    def panes(self) -> Sequence[Widget]:
        return [self.reader]

    def on_mount(self) -> None:
        self.set_interval(_FOLLOW_SECONDS, self._look_again)

    def on_resize(self) -> None:
        self._arrange()

    async def load(self) -> None:
        page, place = self.page, self._place
        detail = await queue.detail(self.store, place.item_id)
        if place != self._place:  # The owner has stepped on meanwhile, and another load follows.
            return
        if self._follows_the_lead and detail.row.lead.id != place.item_id:
            self._place = Try(detail.row.lead.id)
            await self.load()
            return
        self._row, self._places, item = detail.row, tries(detail), detail.item
        heading = dotted(
            styled(mark_of(detail.row), f" {flat(item.project)}"),
            ("" if self._follows_the_lead else _name_of(place, detail), CAUTION),
            (flat(detail.row.objective), BOLD),
        )
        if heading != self._heading.content:
            self._heading.update(heading, layout=False)
        doing = ": ".join(filter(None, [detail.row.under_way, flat(why(detail.row))]))
        self._tabs.annotate(doing if item.state.is_live else "")
        self._detail = detail
        if page is Page.DIFF:
            await self.diff.load(detail, place.attempt)
            if (status := self.diff.status()) != self._status.content:
                self._status.update(status, layout=False)
        else:
            self.readers[page].live = item.state.is_live and page in _GROWING
            self.readers[page].show(await read_page(self.store, page, detail))
        self._arrange()

    def obstacle(self, action: str) -> str | None:
        if action == "outline" and len(self.outline.rows) < 2:
            return "This page has only one part."
        if action in CONTROL_ACTIONS and self._is_looking_back and not self._can_go_back(action):
            return "This is part of its history. `,` and `.` lead back to where it stands."
        if action == "step(-1)" and self._place == self._places[0]:
            return "Nothing was tried before this."
        if action == "step(1)" and self._place == self._places[-1]:
            return "Nothing was tried after this."
        return super().obstacle(action)

    def suggestion(self) -> str | None:
        return "comment" if self.page is Page.DIFF else super().suggestion()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While the owner writes, the screen's own keys are letters."""
        return action == "leaf" or self._note_bar not in (self.focused or self).ancestors

    async def action_control(self, name: str) -> None:
        """On an earlier attempt, resuming and landing go back to it."""
        action = Action(name)
        if not (action is Action.RESUME or (action is Action.LAND and self._is_looking_back)):
            await super().action_control(name)
        elif self.refuses(f"control('{name}')") or not self._detail:
            return
        elif action is Action.RESUME:
            self._write_a_note(self._detail, self._place)
        else:
            await self._land_earlier(self._detail, self._place)

    async def action_direct(self, name: str) -> None:
        """A question is written with the page in view, and begins with the cursor's line."""
        if Direction(name) is not Direction.ASK:
            await super().action_direct(name)
        elif not self.refuses(f"direct('{name}')"):
            file, line = (
                (self.diff.file, self.diff.line) if self.page is Page.DIFF else (None, None)
            )
            place = f"{file.path}:{line.new}: " if file and line and line.new > 0 else ""
            draft = self.app_state.drafts[f"{name} {self._row.item.id}"]
            send = partial(ask, self, self._row)
            self._note_bar.open(Note(ASK_TITLE, ASK_HINT, draft, send, place, answerer_field(self)))

    def action_leaf(self, direction: int) -> None:
        """The note bar has the focus."""
        self.reader.action_leaf(direction)

    def action_step(self, direction: int) -> None:
        """An earlier attempt of an item differs from it only in its diff, so that is shown."""
        if self.refuses(f"step({direction})"):
            return
        self._place = self._places[self._places.index(self._place) + direction]
        self._is_looking_back = self._place != Try(self._row.lead.id)
        self._follows_the_lead = not self._is_looking_back
        self.action_page(Page.DIFF if self._place.attempt else self.page)

    def action_turn(self, direction: int) -> None:
        pages = list(Page)
        self.action_page(pages[(pages.index(self.page) + direction) % len(pages)])

    def action_page(self, name: str) -> None:
        self.page = Page(name)
        self._search.display = False
        self._note_bar.put_away()
        self._back_to_reading()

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
        elif self.focused is self.diff and self.diff.range_start:
            self.diff.action_select()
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
    def _offer_what_applies(self) -> None:
        """Making the key bar afresh would be a quarter of the cost of moving the cursor."""
        applies = [self.diff.obstacle(action) for action in _AT_THE_CURSOR]
        if applies != self._applied:
            self._applied = applies
            self.key_bar.update()

    @on(Pager.Scrolled)
    def _show_position(self) -> None:
        if not self.outline.select(self.reader.chapter or ""):
            self.reader.retitle("")
        elif chapter := self.outline.selected:
            count = f"{self.outline.cursor + 1}/{len(self.outline.rows)}"
            self.reader.retitle(dotted(chapter.title, (count, MUTED)))

    def _can_go_back(self, action: str) -> bool:
        state = self._row.lead.state
        is_open = not state.is_live and state is not State.LANDED
        return is_open and CONTROL_ACTIONS[action] in (Action.RESUME, Action.LAND)

    def _write_a_note(self, detail: Detail, place: Try) -> None:
        looking_back, title = self._is_looking_back, "Resume"
        item = detail.item if looking_back else actions.target(Action.RESUME, detail.row).item

        async def resume(entered: Draft) -> str:
            note, agent = entered["note"], entered["agent"] or None
            await follow_ups.resume(
                self.store, [item.id], note=note, agent=agent, attempt=place.attempt
            )
            self._follow_the_lead()
            return f"Resumed “{one_line(detail.row.objective, 50)}”."

        if looking_back:
            title += f" from {_name_of(place, detail)}"
        if pending := detail.pending_comments:
            title += f", with {counted(len(pending), 'comment')}"
        draft = self.app_state.drafts[f"{Action.RESUME} {detail.item.id}"]
        agent = agent_field(self.app_state, "the same as before")
        hint = "Anything the agent should know (optional)"
        self._note_bar.open(Note(title, hint, draft, resume, choice=agent))

    async def _land_earlier(self, detail: Detail, place: Try) -> None:
        async def land() -> str:
            await follow_ups.land(self.store, [place.item_id], attempt=place.attempt)
            self._follow_the_lead()
            return f"Queued a landing for “{one_line(detail.row.objective, 50)}”."

        effect = "Lands it as it was, if the gates pass. What came after it is left out."
        if defect := detail.episode.defect_of(place.attempt):
            effect += f"\n\nThis lands over a defect:\n{one_line(defect, 420)}"
        await self.confirm(f"Land {_name_of(place, detail)}?", effect, land)

    def _follow_the_lead(self) -> None:
        self._place = Try(self._place.item_id)
        self._follows_the_lead, self._is_looking_back = True, False

    def _back_to_reading(self) -> None:
        self._read()
        self.reload_before_the_next_key()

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
        self._status.display = self.page is Page.DIFF
        self._show_position()


def _name_of(place: Try, detail: Detail) -> str:
    made = len(detail.episode.attempts)
    attempt = f"attempt {place.attempt or made} of {made}" if made > 1 else ""
    name = short_ids(place.item_id) if detail.row.linked else ""
    name = f"candidate {detail.item.candidate}" if detail.item.candidate else name
    return ", ".join(filter(None, [name, attempt]))


def _draw_chapter(chapter: Chapter, width: int) -> Content:
    name = keep_end(chapter.title.plain, max(8, width - chapter.note.cell_length - 1))
    return spread(styled(name), chapter.note, width)
