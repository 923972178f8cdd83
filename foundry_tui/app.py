"""The control centre: it holds the screens together, and tells them when to look again."""

import asyncio
import gc
from collections.abc import Iterable
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.notifications import SeverityLevel
from textual.screen import Screen

from engine.control import Store
from engine.control.activity import feed
from engine.control.work import board, queue
from engine.control.work.board import Page
from foundry_tui import themes
from foundry_tui.app_state import AppState
from foundry_tui.embedded_engine import EmbeddedEngine, EngineMode
from foundry_tui.keys import Keys, key, keys_of
from foundry_tui.refresher import Following, Refresher
from foundry_tui.screens.dialogs.help import help_for
from foundry_tui.screens.dialogs.new_task import new_task_form
from foundry_tui.screens.dialogs.pacing import PacingDialog
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.tabs import TABS
from foundry_tui.screens.work.needs import summary_of
from foundry_tui.styles import flat, short_ids
from foundry_tui.text import clean
from foundry_tui.typeahead import Typeahead
from stores import times
from stores.errors import DatabaseLost, FoundryError
from stores.text import shorten

_MOST_TOASTS = 2
# Ages move on, and another process's engine can end, without any change to the store.
_TICK_SECONDS = 30


class Alerts:
    def __init__(self, app: App[None], already: Page) -> None:
        self._app = app
        self._since = times.now()
        self._told = {(need.key, need.since) for need in map(summary_of, already.rows)}

    def consider(self, needs: Page) -> None:
        recent = (need for need in map(summary_of, needs.rows) if need.since >= self._since)
        news = [need for need in recent if (need.key, need.since) not in self._told]
        self._told.update((need.key, need.since) for need in news)
        if news:
            self._app.bell()
        if len(news) > _MOST_TOASTS:
            self._app.notify(f"{len(news)} more items need you.", severity="warning")
            return
        for need in news:
            title = f"{flat(need.name)} needs you"
            self._app.notify(shorten(flat(need.reason), 140), title=title, severity="warning")


class ControlCentre(App[None], inherit_bindings=False):
    TITLE = "Foundry"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[Keys] = [
        key("n", "new_task", "New task", "Gives an agent an objective"),
        key("p", "pacing", "Pacing", "Pauses lanes, changes the cap, drains"),
        *(key(tab.digit, f"tab('{tab.digit}')", tab.title, show=False) for tab in TABS),
        key("colon,ctrl+p", "command_palette", "Palette", "Finds a command by name", show=False),
        key("T", "change_theme", "Theme", "Changes the colours", show=False),
        key("B", "back_up", "Back up", "Writes the whole home to one file", show=False),
        key("R", "restore", "Restore", "Fills an empty home from a backup", show=False),
        key("question_mark", "help", "Help"),
        key("q,ctrl+c", "quit", "Quit", "Running work carries on without you"),
        Binding("ctrl+q", "quit", show=False, priority=True),
    ]

    def __init__(self, app_state: AppState) -> None:
        super().__init__(ansi_color=themes.uses_ansi())
        self.app_state = app_state
        self.typeahead = Typeahead(self)
        self.status_refresher = Refresher(self._read_host_status, rest=LiveScreen.REST)
        self.animation_level = "none"
        self._alerts = Alerts(self, app_state.host_status.needs)
        self._leaving: asyncio.Task[None] | None = None
        self.left_to_restore = False
        themes.apply(self, app_state.store.home)
        for tab in TABS:
            self.add_mode(tab.digit, partial(tab.screen, app_state))

    @classmethod
    async def on(cls, store: Store, mode: EngineMode) -> "ControlCentre":
        visited = await queue.note_visit(store)
        since = times.now() if visited is None else datetime.fromtimestamp(visited, UTC)
        tabs = {tab.digit: tab.title for tab in TABS}
        return cls(
            AppState(
                store, EmbeddedEngine(store, mode), since, await board.host_status(store), tabs
            )
        )

    async def on_mount(self) -> None:
        await self.switch_mode(TABS[0].digit)
        engine, home = self.app_state.engine, self.app_state.store.home
        engine.on_change = self.status_refresher.hurry
        engine.on_warning = partial(self.notify, title="Engine", severity="warning")
        self.run_worker(self._load_the_rest(self.screen))
        self.status_refresher.start(self)
        self.run_worker(self.typeahead.run())
        self.run_worker(self._follow_store())
        self.set_interval(_TICK_SECONDS, self.status_refresher.request)
        self.watch(self, "theme", partial(themes.remember, home), init=False)

    async def on_event(self, event: events.Event) -> None:
        if not self.typeahead.holds(event):
            await super().on_event(event)

    def delay_update(self, delay: float = 0) -> None:
        """Textual would hold the paint for 50 ms at every change of screen."""
        super().delay_update(0.001)

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Whoever asks, a toast is cleaned and is never markup."""
        message, title = clean(shorten(short_ids(message), 400)), clean(title)
        super().notify(message, title=title, severity=severity, timeout=timeout, markup=False)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for each in keys_of(screen):
            binding = each.binding
            if not (each.is_a_move or each.obstacle or binding.action == "command_palette"):
                about = f"{each.names[0]}  {binding.tooltip}"
                run = partial(self.run_action, binding.action, each.owner)
                yield SystemCommand(binding.description, about, run)

    def leave(self) -> None:
        """The engine goes first, since a stalled terminal can keep the app from ever exiting."""

        async def hand_over_and_exit() -> None:
            await self.app_state.engine.close()
            self.exit()

        self._leaving = self._leaving or asyncio.create_task(hand_over_and_exit())

    async def action_quit(self) -> None:
        with suppress(FoundryError):  # What landed while the owner watched is not news next time.
            await queue.note_visit(self.app_state.store)
        self.leave()

    async def action_tab(self, digit: str) -> None:
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        await self.switch_mode(digit)

    async def action_new_task(self) -> None:
        project = self.screen.project if isinstance(self.screen, LiveScreen) else None
        try:
            await self.push_screen(new_task_form(self.app_state, project))
        except FoundryError as error:
            self.notify(str(error), severity="warning")

    async def action_pacing(self) -> None:
        await self.push_screen(PacingDialog(self.app_state.store))

    async def action_back_up(self) -> None:
        from foundry_tui.screens.dialogs.recovery import backup_form  # Slow to import.

        await self.push_screen(backup_form(self.app_state.store))

    async def action_restore(self) -> None:
        from engine.control.recovery.restore import require_empty  # Slow to import.

        try:
            await require_empty(self.app_state.store)
        except FoundryError as error:
            self.notify(str(error), severity="warning")
        else:
            self._leave_to_restore()

    def _leave_to_restore(self) -> None:
        self.left_to_restore = self.left_to_restore or self._leaving is None
        self.leave()

    async def action_help(self) -> None:
        await self.push_screen(help_for(self.screen))

    async def _load_the_rest(self, first: Screen[Any]) -> None:
        """All of it now, so that an upgrade cannot mix two versions in this process."""
        assert isinstance(first, LiveScreen)
        await first.ready.wait()
        drawn = asyncio.Event()
        self.call_after_refresh(drawn.set)
        await drawn.wait()
        await asyncio.to_thread(self.app_state.engine.load)
        self.app_state.engine.start()
        await asyncio.to_thread(lambda: [tab.load() for tab in TABS])
        await asyncio.to_thread(import_module, "foundry_tui.screens.dialogs.recovery")
        gc.freeze()  # Walking everything just imported makes a full collection a visible stutter.

    async def _follow_store(self) -> None:
        while True:
            try:
                async with aclosing(feed.changes(self.app_state.store, prompt=False)) as changes:
                    async for _ in changes:
                        self.status_refresher.request()
            except DatabaseLost:
                self._leave_to_restore()
            except FoundryError:
                pass  # The pulse meets the same fault, and reports it.
            await asyncio.sleep(_TICK_SECONDS)

    async def _read_host_status(self) -> None:
        self.app_state.host_status = await board.host_status(self.app_state.store)
        self._alerts.consider(self.app_state.host_status.needs)
        for screen in self.screen_stack:
            if isinstance(screen, LiveScreen):
                screen.header.update()
            if isinstance(screen, Following) and screen.is_current:
                screen.reload.request()
