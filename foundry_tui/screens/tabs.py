"""The screens that digits switch between. Adding one is adding a line here."""

from collections.abc import Callable
from dataclasses import dataclass

from foundry_tui.desk import Desk
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.missions.screen import MissionsScreen
from foundry_tui.screens.projects.screen import ProjectsScreen
from foundry_tui.screens.reports.screen import ReportsScreen
from foundry_tui.screens.schedule.screen import ScheduleScreen
from foundry_tui.screens.spend.screen import SpendScreen
from foundry_tui.screens.traces.screen import TracesScreen
from foundry_tui.screens.work.screen import WorkScreen


@dataclass(frozen=True)
class Tab:
    digit: str
    title: str
    screen: Callable[[Desk], LiveScreen]


TABS = (
    Tab("1", "Work", WorkScreen),
    Tab("2", "Missions", MissionsScreen),
    Tab("3", "Projects", ProjectsScreen),
    Tab("4", "Traces", TracesScreen),
    Tab("5", "Schedule", ScheduleScreen),
    Tab("6", "Reports", ReportsScreen),
    Tab("7", "Spend", SpendScreen),
)
