"""What a home with no projects says, and the keys that add some."""

from typing import ClassVar

from foundry_tui.embedded_engine import EngineMode
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import GAP, Paragraph, say
from foundry_tui.screens.dialogs.dialog import ReportDialog
from foundry_tui.screens.dialogs.form import Form
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.projects.forms import add_form, scan_form
from foundry_tui.styles import BOLD, KEY, MUTED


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


def next_step(key: str, text: str) -> Paragraph:
    return say(text, lead=(f"  {key}  ", KEY))


WELCOME = (
    say(("Foundry runs coding agents across your Git repositories.", BOLD)),
    GAP,
    say("Each task gets its own worktree, and lands only after your gates and a review pass."),
    GAP,
    say("To begin, tell it where they are:"),
    GAP,
    next_step("S", "Scan a folder for repositories"),
    next_step("A", "Add one repository"),
    GAP,
    say("Then:"),
    GAP,
    next_step("n", "Give an agent a task"),
    GAP,
    say(("To look around first at no cost, quit and run `foundry demo`.", MUTED)),
)
