"""The screens that digits switch between. Adding one is adding a line here."""

from dataclasses import dataclass
from pkgutil import resolve_name

from foundry_tui.app_state import AppState
from foundry_tui.screens.live import LiveScreen


@dataclass(frozen=True)
class Tab:
    digit: str
    title: str

    def load(self) -> type[LiveScreen]:
        """By name, so that the first frame waits for no screen but its own."""
        name = f"foundry_tui.screens.{self.title.lower()}.screen:{self.title}Screen"
        kind: type[LiveScreen] = resolve_name(name)
        return kind

    def screen(self, app_state: AppState) -> LiveScreen:
        return self.load()(app_state)


TABS = (
    Tab("1", "Work"),
    Tab("2", "Missions"),
    Tab("3", "Projects"),
    Tab("4", "Traces"),
    Tab("5", "Schedule"),
    Tab("6", "Reports"),
    Tab("7", "Spend"),
)
