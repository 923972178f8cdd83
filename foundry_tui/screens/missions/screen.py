"""Every initiative, campaign and recent bucket, and how the selected one is getting on."""

from collections.abc import Sequence
from typing import ClassVar, TypeAlias

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget

from engine.control.campaigns import missions
from engine.control.campaigns import report as campaign_report
from engine.control.campaigns.missions import CampaignControl, Mission
from engine.control.campaigns.report import CampaignReport
from engine.control.initiatives import views
from engine.control.initiatives.views import MemberView, Overview
from engine.control.work import buckets, queue
from engine.control.work.buckets import BucketRun
from foundry_tui.app_state import AppState
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import page
from foundry_tui.screens.item.screen import ItemScreen
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.missions import bucket, campaign_page, initiative_controls, initiative_page
from foundry_tui.screens.missions.campaign_controls import CONTROLS, new_campaign_form, steer
from foundry_tui.screens.missions.campaign_page import cycle_line, cycles_of, obstacle_to
from foundry_tui.styles import MUTED, stylesheet
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.row_list import RowList
from stores.errors import FoundryError
from stores.missions.campaigns import Campaign
from stores.missions.initiatives import Initiative
from stores.work.items import WorkItem

Listed: TypeAlias = Initiative | Campaign | BucketRun
_CONTROL_ACTIONS = {f"control('{control}')": control for control in CONTROLS}
_BORDER = 2


def in_order(
    initiatives: Sequence[Initiative], campaigns: Sequence[Campaign], runs: Sequence[BucketRun]
) -> list[Listed]:

    def family(initiative: Initiative) -> list[Listed]:
        its = {it.name: it for it in campaigns if it.initiative == initiative.name}
        return [initiative, *(its[it.name] for it in initiative.members if it.name in its)]

    ranked = sorted(initiatives, key=campaign_page.urgency)
    return [
        *(row for it in ranked if not it.status.has_ended for row in family(it)),
        *(run for run in runs if not run.finished_at),
        *sorted((it for it in campaigns if it.initiative is None), key=campaign_page.urgency),
        *(row for it in ranked if it.status.has_ended for row in family(it)),
        *(run for run in runs if run.finished_at),
    ]


def key_of(row: Listed) -> str:
    if isinstance(row, BucketRun):
        return row.id
    return row.name if isinstance(row, Campaign) else row.source.key


def line(row: Listed, width: int) -> Content:
    if isinstance(row, BucketRun):
        return bucket.run_line(row, width)
    if isinstance(row, Initiative):
        return initiative_page.initiative_line(row, width)
    return campaign_page.campaign_line(row, width)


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

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self.campaigns = RowList[Listed]("Campaigns", key_of, line, id="campaigns")
        self.members = RowList[MemberView](
            "Members", lambda it: it.name, initiative_page.member_line, empty="None yet"
        )
        self.members.display = False
        self.cycles = RowList[WorkItem]("Cycles", lambda it: it.id, self._draw, empty="None yet")
        self.detail = Pager()
        self._lists = Vertical(
            self.campaigns, self.cycles, self.members, id="lists", classes="side"
        )
        self._follow = self.refresher_of(self._describe_selection)
        self._report: CampaignReport | None = None
        self._bucket: BucketRun | None = None
        self._overview: Overview | None = None

    @property
    def mission(self) -> Mission | None:
        return self._report.mission if self._report else None

    @property
    def project(self) -> str | None:
        selected = self.campaigns.selected
        if isinstance(selected, Initiative):
            return selected.projects[0]
        return selected.project if selected else None

    @property
    def _member(self) -> MemberView | None:
        return self.members.selected if self.focused is self.members else None

    def body(self) -> ComposeResult:
        yield Horizontal(self._lists, self.detail.add_class("side"))

    def panes(self) -> Sequence[Widget]:
        if self._lists.has_class("-absent"):
            return [self.detail]
        return [self.campaigns, self.members if self._overview else self.cycles, self.detail]

    def on_mount(self) -> None:
        self._follow.start(self)

    def on_resize(self) -> None:
        self.reload.hurry()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        for rows in (self.cycles, self.members):
            rows.active = self.focused is rows
            rows.redraw()

    async def load(self) -> None:
        wanted = self.app_state.wanted_campaign
        runs, shared = await buckets.recent(self.store), await views.listing(self.store)
        found = in_order(shared, await missions.listing(self.store), runs)
        heading = "Missions" if runs or shared else "Campaigns"
        self.campaigns.retitle(heading, (f" {len(found)}", MUTED))
        self.campaigns.styles.height = len(found) + _BORDER
        self.campaigns.show(found)
        if wanted and self.campaigns.select(wanted):
            self.app_state.wanted_campaign = None
        if bool(found) == self._lists.has_class("-absent"):
            self._lists.set_class(not found, "-absent")
            self.enter(self.panes()[0])
        await self._follow.now()

    async def _describe_selection(self) -> None:
        selected, width = self.campaigns.selected, self.detail.size.width or self.size.width // 2
        if selected is None:
            self.detail.retitle("Missions")
            self.detail.show(page(*campaign_page.NO_CAMPAIGNS))
            return
        seen, report, run = None, None, None
        if isinstance(selected, Initiative):
            seen = await views.overview(self.store, selected.name)
            title, said = initiative_page.title(seen.initiative), initiative_page.whole(seen, width)
            items = []
        elif isinstance(selected, BucketRun):
            run, items = selected, [it.item for it in selected.units if it.item]
            title, said = bucket.title(run), bucket.describe(run, width)
        else:
            report = await campaign_report.report(self.store, selected.name)
            title, said = (
                campaign_page.title(report.mission.campaign),
                campaign_page.whole(report, width),
            )
            items = cycles_of(report)
        self._overview, self._report, self._bucket = seen, report, run
        self.members.show(seen.members if seen else [])
        self.cycles.display, self.members.display = seen is None, seen is not None
        self.cycles.retitle("Units" if run else "Cycles")
        self.cycles.show(items)
        self.detail.retitle(title)
        self.detail.show(page(*said), key_of(selected))

    def obstacle(self, action: str) -> str | None:
        if self._bucket:
            return bucket.obstacle_to(action, self._bucket)
        control = _CONTROL_ACTIONS.get(action)
        if seen := self._overview:
            return initiative_controls.obstacle_to(control, seen, self._member) if control else None
        if self.mission is None:
            return "There is no campaign yet." if control or action == "open" else None
        if action == "open" and not self.cycles.rows:
            return f"{self.mission.campaign.name} has run no cycle yet."
        return obstacle_to(control, self.mission) if control else None

    async def action_control(self, name: str) -> None:
        if self.refuses(f"control('{name}')"):
            return
        if self._bucket:
            self.attempt(bucket.stop(self.store, self._bucket))
        elif self._overview:
            await initiative_controls.steer(
                self, CampaignControl(name), self._overview, self._member
            )
        elif self.mission:
            await steer(self, CampaignControl(name), self.mission)

    async def action_open(self) -> None:
        if self.refuses("open"):
            return
        if self._overview:
            self._open_member()
        elif self.focused is not self.cycles:
            self.cycles.place(len(self.cycles.rows))
            self.enter(self.cycles)
        elif cycle := self.cycles.selected:
            row = (await queue.detail(self.store, cycle.id)).row
            await self.app.push_screen(ItemScreen(self.app_state, row))

    async def action_new(self) -> None:
        def select(name: str) -> None:
            self.app_state.wanted_campaign = name

        try:
            form = await new_campaign_form(self.app_state, self.project, select)
        except (FoundryError, OSError) as error:
            self.notify(str(error), severity="warning")
        else:
            await self.open_form(form)

    def action_back(self) -> None:
        self.enter(self.panes()[0])

    @on(RowList.Moved)
    def _follow_selection(self, moved: RowList.Moved) -> None:
        if moved.rows is self.campaigns:
            self.reload_before_the_next_key(self._follow)

    def _open_member(self) -> None:
        if (member := self._member) is None:
            self.enter(self.members)
        elif member.campaign and self.campaigns.select(member.name):
            self.enter(self.campaigns)
            self.reload_before_the_next_key()
        else:
            self.notify(f"{member.name} has no campaign.", severity="warning")

    def _draw(self, cycle: WorkItem, width: int) -> Content:
        if self._bucket:
            return bucket.unit_line(
                next(it for it in self._bucket.units if it.item is cycle), width
            )
        assert self._report is not None
        return cycle_line(cycle, self._report, width)
