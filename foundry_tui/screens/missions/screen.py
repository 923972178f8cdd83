"""Every campaign, and the selected one's cycles, budget, evidence and reasoning."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget

from engine.control import campaign_report, missions, queue
from engine.control.campaign_report import Report
from engine.control.missions import Control, Mission
from foundry_tui.desk import Desk
from foundry_tui.ink import MUTED, stylesheet
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import GAP, page
from foundry_tui.screens.item.screen import ItemScreen
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.missions import summary
from foundry_tui.screens.missions.cycles import cycle_line, cycles_of
from foundry_tui.screens.missions.new_campaign import new_campaign_form
from foundry_tui.screens.missions.steering import CONTROLS, obstacle_to, steer
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.row_list import RowList
from stores.campaign import Campaign
from stores.errors import FoundryError
from stores.work_item import WorkItem

_CONTROL_ACTIONS = {f"control('{control}')": control for control in CONTROLS}
_BORDER = 2


class MissionsScreen(LiveScreen):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("enter", "open", "Open", "Goes to its cycles, then into one"),
        key("N", "new", "New campaign", "States a mission, its evidence and its budget"),
        *(
            key(offer.key, f"control('{control}')", offer.label, offer.effect)
            for control, offer in CONTROLS.items()
        ),
        key("escape", "back", "Back", show=False),
    ]

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.campaigns = RowList[Campaign](
            "Campaigns", lambda it: it.name, summary.campaign_line, id="campaigns"
        )
        self.cycles = RowList[WorkItem]("Cycles", lambda it: it.id, self._draw, empty="None yet")
        self.detail = Pager()
        self._lists = Vertical(self.campaigns, self.cycles, id="lists", classes="side")
        self._report: Report | None = None

    @property
    def mission(self) -> Mission | None:
        return self._report.mission if self._report else None

    @property
    def project(self) -> str | None:
        return self.mission.campaign.project if self.mission else None

    def body(self) -> ComposeResult:
        yield Horizontal(self._lists, self.detail.add_class("side"))

    def panes(self) -> Sequence[Widget]:
        if self._lists.has_class("-absent"):
            return [self.detail]
        return [self.campaigns, self.cycles, self.detail]

    def on_resize(self) -> None:
        self.reload.hurry()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.cycles.active = self.focused is self.cycles
        self.cycles.redraw()

    async def load(self) -> None:
        wanted = self.desk.wanted_campaign
        found = sorted(await missions.listing(self.store), key=summary.urgency)
        self.campaigns.retitle("Campaigns", (f" {len(found)}", MUTED))
        self.campaigns.styles.height = len(found) + _BORDER
        self.campaigns.show(found)
        if wanted and self.campaigns.select(wanted):
            self.desk.wanted_campaign = None
        if bool(found) == self._lists.has_class("-absent"):
            self._lists.set_class(not found, "-absent")
            self.enter(self.panes()[0])
        if selected := self.campaigns.selected:
            self._describe(await campaign_report.report(self.store, selected.name))
        else:
            self.detail.retitle("Missions")
            self.detail.show(page(*summary.NO_CAMPAIGNS))

    def obstacle(self, action: str) -> str | None:
        control = _CONTROL_ACTIONS.get(action)
        if self.mission is None:
            return "There is no campaign yet." if control or action == "open" else None
        if action == "open" and not self.cycles.rows:
            return f"{self.mission.campaign.name} has run no cycle yet."
        return obstacle_to(control, self.mission) if control else None

    async def action_control(self, name: str) -> None:
        if not self.refuses(f"control('{name}')") and self.mission:
            await steer(self, Control(name), self.mission)

    async def action_open(self) -> None:
        if self.refuses("open"):
            return
        if self.focused is not self.cycles:
            self.cycles.place(len(self.cycles.rows))
            self.enter(self.cycles)
        elif cycle := self.cycles.selected:
            row = (await queue.detail(self.store, cycle.id)).row
            await self.app.push_screen(ItemScreen(self.desk, row))

    async def action_new(self) -> None:
        def select(name: str) -> None:
            self.desk.wanted_campaign = name

        try:
            form = await new_campaign_form(self.desk, self.project, select)
        except (FoundryError, OSError) as error:
            self.notify(str(error), severity="warning")
        else:
            await self.app.push_screen(form, lambda _: self.reload_before_the_next_key())

    def action_back(self) -> None:
        self.enter(self.panes()[0])

    @on(RowList.Moved)
    def _follow_selection(self, moved: RowList.Moved) -> None:
        if moved.rows is self.campaigns:
            self.reload_before_the_next_key()

    def _describe(self, report: Report) -> None:
        self._report, campaign = report, report.mission.campaign
        self.cycles.show(cycles_of(report))
        self.detail.retitle(summary.title(campaign))
        budget = summary.budget(report, self.detail.size.width or self.size.width // 2)
        said = [*summary.standing(report.mission), GAP, *budget, *summary.background(report)]
        self.detail.show(page(*said), campaign.name)

    def _draw(self, cycle: WorkItem, width: int) -> Content:
        assert self._report is not None
        return cycle_line(cycle, self._report, width)
