"""The first screen. What a key opens is imported by that key, and not before the first frame."""

from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input

from engine.control.campaigns.escalations import Escalated
from engine.control.campaigns.missions import CampaignControl
from engine.control.initiatives.views import Attention
from engine.control.work import board
from engine.control.work.actions import Action
from engine.control.work.board import Entry
from engine.control.work.overlaps import OverlapFinder
from engine.control.work.queue import Row
from foundry_tui.app_state import AppState
from foundry_tui.keys import Keys, key
from foundry_tui.refresher import Refresher
from foundry_tui.screens.missions.campaign_page import obstacle_to
from foundry_tui.screens.projects.registering import RegisteringScreen
from foundry_tui.screens.work import needs
from foundry_tui.screens.work.controlling import CONTROL_ACTIONS, ControllingScreen
from foundry_tui.screens.work.controls import DIFF
from foundry_tui.screens.work.detail import DetailPane
from foundry_tui.screens.work.sections import Sections
from foundry_tui.styles import stylesheet
from foundry_tui.widgets.search_bar import SearchBar
from stores.work.items import Section
from stores.work.outages import Outage

_PAGE = 100
_OVERLAP_SECONDS = 5
_ON_A_CAMPAIGN = {Action.DECIDE: CampaignControl.DECIDE, Action.RESUME: CampaignControl.RESUME}


class WorkScreen(ControllingScreen, RegisteringScreen):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("enter", "open", "Open", "Its transcript, diff, gates and review"),
        key(DIFF.key, "diff", DIFF.label, DIFF.effect, show=False),
        key("slash", "filter", "Filter", "By any words, through the whole history"),
        key("space", "mark", "Mark", "Controls then act on every marked item", show=False),
        key("escape", "clear", "Clear", "Drops the marks, then the filter"),
    ]

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self.sections = Sections(app_state.last_visit)
        self.detail = DetailPane(app_state.store)
        self._filter = SearchBar(
            "project, state, id, or words of the objective, reason or your notes"
        )
        self._limits = dict.fromkeys(Section, _PAGE)
        self._more: set[Section] = set()
        self._finder = OverlapFinder(app_state.store)
        self._overlaps = Refresher(self._find_overlaps, _OVERLAP_SECONDS)

    def on_mount(self) -> None:
        self._overlaps.start(self)
        self.set_interval(_OVERLAP_SECONDS, self._overlaps.request)  # An edit rings no doorbell.

    @property
    def entry(self) -> Entry | None:
        return self.sections.current.selected

    @property
    def row(self) -> Row | None:
        """An escalated campaign stands for its last cycle, whose diff and trace explain it."""
        entry = self.entry
        if isinstance(entry, Escalated):
            return entry.last_cycle
        return entry if isinstance(entry, Row) else None

    @property
    def _welcoming(self) -> bool:
        """An empty home has the whole screen for its welcome."""
        return self.sections.has_class("-absent")

    def body(self) -> ComposeResult:
        yield Horizontal(self.sections, self.detail)
        yield self._filter

    def panes(self) -> Sequence[Widget]:
        sections = self.sections
        if self._welcoming:
            return [self.detail]
        if self.has_class("-narrow"):
            return [sections.current, self.detail]
        lists = sections.lists.values()
        return [*(rows for rows in lists if rows.rows or rows is sections.current), self.detail]

    async def load(self) -> None:
        text = self._filter.field.value.strip()
        found = await board.board(self.store, self._limits, self.app_state.last_visit, text)
        if text != self._filter.field.value.strip():  # More was typed, so another load is due.
            return
        self._more = {section for section, page in found.pages.items() if page.more}
        self.sections.show(found, bool(text), self.dealt_with)
        self.detail.follow(self.entry)
        begun = bool(self.entry or self._filter.display or board.known_projects(self.store))
        if begun == self._welcoming:
            self.sections.set_class(not begun, "-absent")
            if self.focused is not self._filter.field:
                self.enter(self.panes()[0])

    async def filled(self) -> None:
        await super().filled()
        await self.detail.reload.idle()

    async def _find_overlaps(self) -> None:
        """Apart from `load`, so that git never holds up the lists."""
        if not self.is_current:
            return
        await self.reload.idle()
        found = await self._finder.among(row.item for row in self.sections.rows)
        if found != self.sections.overlaps:
            self.sections.overlaps = self.detail.overlaps = found
            self.reload.request()

    def marked_rows(self) -> Sequence[Row]:
        return [row for row in self.sections.rows if row.piece_id in self.sections.marked]

    def targets(self, action: Action) -> Sequence[Row]:
        """A question is answered alone, since each has its own choices."""
        marked = self.marked_rows()
        return marked if marked and action is not Action.DECIDE else super().targets(action)

    def suggestion(self) -> str | None:
        return super().suggestion() if isinstance(self.entry, Row) else None

    def controlled(self, rows: Sequence[Row]) -> None:
        self.sections.marked -= {row.piece_id for row in rows}

    def obstacle(self, action: str) -> str | None:
        if action == "clear" and not (self.sections.marked or self._filter.display):
            return "Nothing is marked or filtered."
        if action in ("add", "scan") and board.known_projects(self.store):
            return "Projects are added on their own screen: press 3."
        if (control := CONTROL_ACTIONS.get(action)) and (need := self._need_for(control)):
            return _obstacle(control, need)
        if action == "open" and isinstance(self.entry, Attention | Escalated):
            return None
        if action == "mark" and not isinstance(self.entry, Row):
            return "No item is selected."
        if action in ("open", "diff", "mark"):
            return None if self.row else "No item is selected."
        return super().obstacle(action)

    async def action_control(self, name: str) -> None:
        from foundry_tui.screens.missions.campaign_controls import steer
        from foundry_tui.screens.missions.initiative_controls import form_for
        from foundry_tui.screens.work import outages

        action = Action(name)
        need = self._need_for(action)
        if need is None or action is Action.LAND:
            await super().action_control(name)
        elif self.refuses(f"control('{name}')"):
            return
        elif isinstance(need, Attention):
            form = form_for(self.app_state, need)
            await self.open_form(form)
        elif isinstance(need, Outage) and action is Action.DECIDE:
            form = outages.outage_form(self.store, need)
            await self.open_form(form)
        elif isinstance(need, Outage):
            self.attempt(outages.restore(self.store, need))
        else:
            await steer(self, _ON_A_CAMPAIGN[action], need.mission)

    async def action_open(self) -> None:
        from foundry_tui.screens.item.screen import ItemScreen

        if isinstance(entry := self.entry, Attention | Escalated):
            self.app_state.wanted_campaign = (
                entry.initiative.source.key if isinstance(entry, Attention) else entry.campaign.name
            )
            await self.app.run_action("tab('2')")
        elif not self.refuses("open") and self.row:
            await self.app.push_screen(ItemScreen(self.app_state, self.row))

    async def action_diff(self) -> None:
        from foundry_tui.screens.item.pages import Page
        from foundry_tui.screens.item.screen import ItemScreen

        if not self.refuses("diff") and self.row:
            await self.app.push_screen(ItemScreen(self.app_state, self.row, Page.DIFF))

    def action_mark(self) -> None:
        if not self.refuses("mark") and self.row:
            self.sections.marked ^= {self.row.piece_id}
            self.sections.current.action_move(1)
            self.key_bar.update()

    def action_filter(self) -> None:
        self._filter.open()

    def action_clear(self) -> None:
        if self.sections.marked:
            self.sections.marked.clear()
            self.reload.hurry()
        elif self.focused is self.detail:
            self._back_to_the_list()
        else:
            self._filter.action_abandon()

    def _need_for(self, action: Action) -> needs.Need | None:
        """The selection, if it is no item and marked items do not take the control instead."""
        taken = self.sections.marked and action is not Action.DECIDE
        return None if taken or isinstance(self.entry, Row) else self.entry

    @on(Sections.Selected)
    def _follow_selection(self) -> None:
        self.detail.follow(self.entry)
        self.key_bar.update()
        for section in self._more:
            rows = self.sections.lists[section]
            if rows.active and rows.near_end and self._limits[section] <= len(rows.rows) + _PAGE:
                self._limits[section] += _PAGE
                self.reload.hurry()

    @on(Input.Changed)
    def _refilter(self) -> None:
        self._limits = dict.fromkeys(Section, _PAGE)
        self.reload.hurry()

    @on(Input.Submitted)
    async def _keep_filter(self) -> None:
        await self.reload.idle()
        self._filter.display = bool(self._filter.field.value.strip())
        self._back_to_the_list()

    @on(SearchBar.Abandoned)
    def _back_to_the_list(self) -> None:
        self.enter(self.detail if self._welcoming else self.sections.current)
        self.reload.hurry()


def _obstacle(action: Action, need: needs.Need) -> str | None:
    if isinstance(need, Outage):
        return None if action in needs.offers(need) else "This is a provider, not an item."
    if isinstance(need, Attention):
        return None if action in needs.offers(need) else "Press enter for its other controls."
    if action not in needs.offers(need):
        return "Press enter for this campaign's other controls."
    return obstacle_to(_ON_A_CAMPAIGN[action], need.mission) if action in _ON_A_CAMPAIGN else None
