"""The registered projects, and whether each is ready for unattended work."""

from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget

from engine.control.projects import gates, registry, setup
from engine.control.projects.health import Health, health_of
from engine.control.projects.registry import ProjectFields
from engine.control.upkeep import dependencies
from engine.control.work import board, queue
from foundry_tui.app_state import AppState
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import page
from foundry_tui.refresher import Refresher
from foundry_tui.screens.dependencies.screen import DependenciesScreen
from foundry_tui.screens.dialogs.dialog import Confirm
from foundry_tui.screens.projects.forms import WHAT_SETUP_DOES, edit_form, forge_form, skip_form
from foundry_tui.screens.projects.health import describe, project_line
from foundry_tui.screens.projects.improving import iterate_form, review_form, scout_form
from foundry_tui.screens.projects.registering import RegisteringScreen
from foundry_tui.screens.projects.setting_up import SetupDialog
from foundry_tui.screens.projects.welcome import WELCOME
from foundry_tui.styles import MUTED, flat, styled
from foundry_tui.terminal import open_shell
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.row_list import RowList
from stores.settings.registry import Project
from stores.work.items import ItemFilter, Section

_RECENT = 4
_SECONDS_BETWEEN_EXAMINATIONS = 3
_ON_A_PROJECT = (
    "edit",
    "set_up",
    "skip",
    "validate",
    "dependencies",
    "iterate",
    "scout",
    "review",
    "forge",
    "remove",
    "shell",
)


class ProjectsScreen(RegisteringScreen):
    BINDINGS: ClassVar[Keys] = [
        key("e,enter", "edit", "Edit", "Changes its trunk, agent, landing and setup"),
        key("v", "validate", "Validate", "Runs its gates on trunk, in a fresh worktree"),
        key("d", "dependencies", "Dependencies", "Shows its drift, holds and advisories"),
        key("i", "iterate", "Iterate", "Has an agent find one thing to improve, and improve it"),
        key("o", "scout", "Scout", "Has an agent list where it has drifted from its intent"),
        key("s", "skip", "Skip", "Leaves it out of scheduled work, or takes it back in"),
        key("u", "set_up", "Set up", "Adds what it lacks: gates and recommended settings"),
        key("r", "review", "Review", "Gates and reviews anyone's pull request", show=False),
        key("f", "forge", "Forge", "Says where its issues and pull requests are", show=False),
        key("x", "remove", "Remove", "Forgets it; the repository stays", show=False),
        key("exclamation_mark", "shell", "Shell", "Opens a shell in its checkout", show=False),
        key("escape", "back", "Back", show=False),
    ]

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self.projects = RowList[Project](
            "Projects", lambda it: it.name, self._draw, empty="None yet"
        )
        self.detail = Pager()
        self.examine = Refresher(self._examine, _SECONDS_BETWEEN_EXAMINATIONS)
        self._health: dict[str, Health] = {}
        self._describe = Refresher(self._load_detail)

    @property
    def project(self) -> str | None:
        return self.projects.selected.name if self.projects.selected else None

    def body(self) -> ComposeResult:
        yield Horizontal(self.projects.add_class("side"), self.detail.add_class("side"))

    def panes(self) -> Sequence[Widget]:
        return [self.projects, self.detail]

    def on_mount(self) -> None:
        self.examine.start(self)
        self._describe.start(self)

    async def load(self) -> None:
        known = board.known_projects(self.store)
        # Asking git about every project is slow, so it is hurried only by a change to them.
        (self.examine.request if known == self.projects.rows else self.examine.hurry)()
        self.projects.retitle("Projects", (f" {len(known)}" if known else "", MUTED))
        self.projects.show(known)
        await self._describe.now()

    def obstacle(self, action: str) -> str | None:
        if action in _ON_A_PROJECT and self.project is None:
            return "There is no project yet."
        return super().obstacle(action)

    async def action_edit(self) -> None:
        if project := self._selected():
            await self.app.push_screen(edit_form(self.store, project))

    def action_set_up(self) -> None:
        async def set_up(project: Project) -> None:
            plan = await setup.plan(self.store, ProjectFields(path=project.path, name=project.name))
            await self.app.push_screen(SetupDialog(self.app_state, plan))

        if project := self._selected():
            consequence = styled(WHAT_SETUP_DOES)
            self.app.push_screen(
                Confirm(f"Set up {project.name}?", consequence),
                lambda yes: self.attempt(set_up(project)) if yes else None,
            )

    async def action_skip(self) -> None:
        async def take_back(name: str) -> str:
            await registry.edit_project(self.store, name, ProjectFields(skip=""))
            return f"No longer skipping {name}."

        if (project := self._selected()) and project.skip:
            self.attempt(take_back(project.name))
        elif project:
            await self.app.push_screen(skip_form(self.store, project))

    def action_validate(self) -> None:
        async def validate(name: str) -> str:
            await gates.validate(self.store, name)
            return f"Validating {name}. The result will show under its recent work."

        if project := self._selected():
            self.attempt(validate(project.name))

    async def action_dependencies(self) -> None:
        if project := self._selected():
            await self.app.push_screen(DependenciesScreen(self.app_state, project.name))

    async def action_iterate(self) -> None:
        if project := self._selected():
            await self.app.push_screen(iterate_form(self.app_state, project.name))

    async def action_scout(self) -> None:
        if project := self._selected():
            await self.app.push_screen(scout_form(self.app_state, project.name))

    async def action_review(self) -> None:
        if project := self._selected():
            await self.app.push_screen(review_form(self.app_state, project.name))

    async def action_forge(self) -> None:
        if project := self._selected():
            await self.app.push_screen(forge_form(self.store, project))

    async def action_remove(self) -> None:
        async def remove(name: str) -> str:
            await registry.remove_project(self.store, name)
            return f"Removed {name}."

        if project := self._selected():
            consequence = "Its settings are forgotten. Its repository and history stay."
            await self.confirm(f"Remove {project.name}?", consequence, lambda: remove(project.name))

    def action_shell(self) -> None:
        if project := self._selected():
            self.attempt(open_shell(self.app, project.path))

    def action_back(self) -> None:
        self.enter(self.projects)

    @on(RowList.Moved)
    def _follow_selection(self) -> None:
        self._describe.request()

    def _selected(self) -> Project | None:
        return None if self.refuses("edit") else self.projects.selected

    def _draw(self, project: Project, width: int) -> Content:
        return project_line(project, self._health.get(project.name), width)

    async def _examine(self) -> None:
        for project in sorted(self.projects.rows, key=lambda it: it.name != self.project):
            if self.is_current:
                self._health[project.name] = await health_of(self.store, project)
                self.projects.show(self.projects.rows)
                if project.name == self.project:
                    await self._describe.now()

    async def _load_detail(self) -> None:
        if (project := self.projects.selected) is None:
            self.detail.retitle("Welcome")
            self.detail.show(page(*WELCOME))
            return
        only = ItemFilter(project=project.name, pieces=True)
        found = await queue.overview(self.store, dict.fromkeys(Section, _RECENT), only)
        rows = [row for section in found.values() for row in section]
        recent = sorted(rows, key=lambda row: row.item.placed_at, reverse=True)[:_RECENT]
        outlook = await dependencies.dependency_view(self.store, project.name)
        said = describe(project, self._health.get(project.name), outlook, recent)
        self.detail.retitle(flat(project.name))
        self.detail.show(page(*said), project.name)
