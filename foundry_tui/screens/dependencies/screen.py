"""What is outdated, held or vulnerable in one project, as last found."""

from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from engine.control.upkeep import dependencies
from engine.control.upkeep.dependencies import DependencyView, Upgrade
from foundry_tui.app_state import AppState
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import page, say
from foundry_tui.screens.dependencies.entries import (
    DependencyRow,
    advisories_in_brief,
    drift_in_brief,
    entries,
    entry_line,
)
from foundry_tui.screens.live import LiveScreen
from foundry_tui.styles import BAD, BOLD, CAUTION, MUTED, column, dotted, flat, styled, stylesheet
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.row_list import RowList

_LABEL = 12


class DependenciesScreen(LiveScreen):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("u,enter", "upgrade", "Upgrade", "Turns this major into a task"),
        key("r", "review", "Check now", "Asks the registries again; runs no agent"),
        key("escape", "back", "Back"),
    ]
    REST = 1.0  # A load may ask git about preserved branches.

    def __init__(self, app_state: AppState, project: str) -> None:
        super().__init__(app_state)
        self._project = project
        self.overview = Static(id="overview")
        self.entries = RowList[DependencyRow]("", lambda it: it.key, entry_line, id="entries")
        self.detail = Pager(id="entry")

    @property
    def project(self) -> str:
        return self._project

    def body(self) -> ComposeResult:
        yield from (self.overview, self.entries, self.detail)

    def panes(self) -> Sequence[Widget]:
        return [self.entries, self.detail]

    async def load(self) -> None:
        outlook = await dependencies.dependency_view(self.store, self.project)
        self.overview.update(_overview(outlook))
        policy = f"policy {outlook.drift.found.policy_in_words}" if outlook.drift else ""
        self.entries.retitle(dotted(flat(self.project), (policy, MUTED)))
        self.entries.empty = "Nothing to report" if outlook.drift else "Press r to check"
        self.entries.show(entries(outlook))
        self._describe()

    def obstacle(self, action: str) -> str | None:
        if action == "upgrade" and self._upgrade is None:
            return "Only a major becomes a task of its own."
        return None

    async def action_upgrade(self) -> None:
        async def queue(upgrade: Upgrade) -> str:
            item = await dependencies.submit_upgrade(self.store, upgrade)
            return f"Queued {item.id} in {item.project}."

        if not self.refuses("upgrade") and (upgrade := self._upgrade):
            consequence = "An agent makes the upgrade. It lands if the gates and review pass."
            await self.confirm(
                f"Upgrade {flat(str(upgrade))}?", consequence, lambda: queue(upgrade)
            )

    def action_review(self) -> None:
        async def review() -> None:
            await dependencies.review(self.store, self.project)

        self.attempt(review())

    def action_back(self) -> None:
        self.dismiss()

    @property
    def _upgrade(self) -> Upgrade | None:
        return self.entries.selected.upgrade if self.entries.selected else None

    @on(RowList.Moved)
    def _describe(self) -> None:
        entry = self.entries.selected
        self.detail.retitle(entry.topic if entry else "")
        said = [say((entry.subject, BOLD)), say(entry.remarks)] if entry else []
        if upgrade := self._upgrade:
            said.append(say((upgrade.objective, MUTED)))
        self.detail.show(page(*said), entry and entry.key)
        self.key_bar.update()


def _overview(outlook: DependencyView) -> Content:
    lines = [
        styled(column("Drift", _LABEL, MUTED), drift_in_brief(outlook)),
        styled(column("Advisories", _LABEL, MUTED), advisories_in_brief(outlook)),
    ]
    if outlook.fault:
        lines.append(styled((f"✗ The last check failed: {flat(outlook.fault)}", BAD)))
    if outlook.drift:
        lines += [styled((f"! {flat(it)}", CAUTION)) for it in outlook.drift.warnings]
    return Content("\n").join(lines)
