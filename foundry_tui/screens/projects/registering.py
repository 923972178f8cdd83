"""The keys that add projects, for the screens on which an empty home offers them."""

from typing import ClassVar

from foundry_tui.embedded_engine import EngineMode
from foundry_tui.keys import Keys, key
from foundry_tui.screens.dialogs.form import Form
from foundry_tui.screens.dialogs.report import ReportDialog
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.projects.forms import add_form, scan_form


class RegisteringScreen(LiveScreen):
    BINDINGS: ClassVar[Keys] = [
        key("A", "add", "Add", "Registers one repository"),
        key("S", "scan", "Scan", "Registers every repository in a folder"),
    ]

    def obstacle(self, action: str) -> str | None:
        if action in ("add", "scan") and self.app_state.engine.mode is EngineMode.DEMO:
            return "The demo keeps to its own repositories. Quit, and run `foundry` for yours."
        return super().obstacle(action)

    async def action_add(self) -> None:
        if not self.refuses("add"):
            reports: list[ReportDialog] = []
            await self._register(add_form(self.app_state, reports.append), reports)

    async def action_scan(self) -> None:
        if not self.refuses("scan"):
            reports: list[ReportDialog] = []
            await self._register(scan_form(self.app_state, reports.append), reports)

    async def _register(self, form: Form, reports: list[ReportDialog]) -> None:
        """The report takes the form's place."""

        def report(sent: bool | None) -> None:
            if sent:
                self.app.push_screen(reports[0])

        await self.app.push_screen(form, report)
