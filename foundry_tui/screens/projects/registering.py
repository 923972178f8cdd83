"""The keys that add projects, for the screens on which an empty home offers them."""

from collections.abc import Callable
from typing import ClassVar

from foundry_tui.embedded_engine import EngineMode
from foundry_tui.keys import Keys, key
from foundry_tui.screens.dialogs.dialog import Dialog
from foundry_tui.screens.dialogs.report import ReportDialog
from foundry_tui.screens.live import LiveScreen


class RegisteringScreen(LiveScreen):
    BINDINGS: ClassVar[Keys] = [
        key("A", "add", "Add", "Makes one repository ready for tasks"),
        key("S", "scan", "Scan", "Registers every repository in a folder"),
    ]

    def obstacle(self, action: str) -> str | None:
        if action in ("add", "scan") and self.app_state.engine.mode is EngineMode.DEMO:
            return "The demo keeps to its own repositories. Quit, and run `foundry` for yours."
        return super().obstacle(action)

    async def action_add(self) -> None:
        from engine.control.projects.setup import Plan  # After the first frame.
        from foundry_tui.screens.projects.forms import add_form
        from foundry_tui.screens.projects.setting_up import SetupDialog

        if not self.refuses("add"):
            plans: list[Plan] = []
            form = add_form(self.app_state, plans.append)
            await self._register(form, lambda: SetupDialog(self.app_state, plans[0]))

    async def action_scan(self) -> None:
        from foundry_tui.screens.projects.forms import scan_form

        if not self.refuses("scan"):
            reports: list[ReportDialog] = []
            await self._register(scan_form(self.app_state, reports.append), lambda: reports[0])

    async def _register(self, form: Dialog[bool], sequel: Callable[[], Dialog[None]]) -> None:
        """The sequel takes the form's place."""

        def follow(sent: bool | None) -> None:
            if sent:
                self.app.push_screen(sequel())

        await self.app.push_screen(form, follow)
