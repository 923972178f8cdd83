"""The control centre: it holds the screens together, and tells them when to look again."""

import asyncio
import gc
from collections.abc import Callable
from contextlib import ExitStack, aclosing, suppress
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding
from textual.dom import DOMNode
from textual.notifications import SeverityLevel
from textual.screen import Screen

from engine.control import Store
from engine.control.work import board, queue
from foundry_tui import commands, themes
from foundry_tui.advice import RUN_ADVICE, Advises, advice_on
from foundry_tui.app_state import AppState
from foundry_tui.embedded_engine import EmbeddedEngine, EngineMode
from foundry_tui.keys import Keys, key
from foundry_tui.palette import Palette
from foundry_tui.refresher import Following, Refresher
from foundry_tui.screens.dialogs.dialog import Dialog
from foundry_tui.screens.dialogs.help import help_for
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.tabs import TABS
from foundry_tui.screens.work.directing import DirectingScreen
from foundry_tui.styles import short_ids
from foundry_tui.text import clean
from foundry_tui.titles import ids_in, with_titles
from foundry_tui.toasts import Alerts, RecentAdvice
from foundry_tui.typeahead import Typeahead
from stores import times
from stores.errors import DatabaseLost, FoundryError
from stores.text import shorten

# Ages move on, and another process's engine can end, without any change to the store.
_TICK_SECONDS = 30
_LONGEST_FRAME_SECONDS = 1
# A command collects garbage seldom. Here that would be a pause of up to 60 ms within a key.
_COLLECT_AFTER = (2000, 3, 50)
# What the first screen imports only when it needs it.
BEHIND_THE_FIRST_SCREEN = [
    f"foundry_tui.{name}"
    for name in (
        "reading.transcripts",
        "screens.work.outages",
        "screens.dialogs.pacing",
        "screens.dialogs.new_task",
        "screens.work.applying",
        "screens.work.direction_forms",
        "screens.traces.screen",
        "screens.item.screen",
        "screens.missions.campaign_controls",
        "screens.missions.initiative_controls",
        "screens.projects.forms",
        "screens.projects.setting_up",
        "by_hand",
    )
]
_DIALOGS = [
    f"foundry_tui.screens.dialogs.{name}" for name in ("command", "hosts", "new_run", "recovery")
]


class ControlCentre(Advises, App[None], inherit_bindings=False):
    TITLE = "Foundry"
    CSS_PATH = "app.tcss"
    COMMANDS: ClassVar = {Palette}
    BINDINGS: ClassVar[Keys] = [
        key("n", "new_task", "New task", "Gives an agent an objective"),
        key("W", "new_workflow", "Run a workflow", "Yours, or an example", show=False),
        key("U", "new_bucket", "Run a bucket", "A folder of written units", show=False),
        key("p", "pacing", "Pacing", "Pauses lanes, changes the cap, drains"),
        key("H", "hosts", "Hosts", "Shows each pool and its workers", show=False),
        *(key(tab.digit, f"tab('{tab.digit}')", tab.title, show=False) for tab in TABS),
        key("colon,ctrl+p", "command_palette", "Palette", "Finds a command by name", show=False),
        key("ctrl+t", "change_theme", "Theme", "Changes the colours", show=False),
        key("B", "back_up", "Back up", "Writes the whole home to one file", show=False),
        key("R", "restore", "Restore", "Fills an empty home from a backup", show=False),
        RUN_ADVICE,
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
        self._recent_advice = RecentAdvice()
        self._leaving: asyncio.Task[None] | None = None
        self.left_to_restore = False
        self._parsed_for: str | None = None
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
        self.set_interval(_TICK_SECONDS, self.status_refresher.request)
        self.watch(self, "theme", partial(themes.remember, home), init=False)

    async def on_event(self, event: events.Event) -> None:
        if not self.typeahead.holds(event):
            await super().on_event(event)

    def delay_update(self, delay: float = 0) -> None:
        """Holds the paint only until the change of screen has been handled.

        Textual would hold it for 50 ms, on a timer that it drops if the process is held up just
        then. Nothing would ever be painted again.
        """
        held = ExitStack()
        held.enter_context(self.batch_update())

        def paint() -> None:
            held.close()
            self.screen.refresh()

        self.call_later(paint)

    def refresh_css(self, animate: bool = True) -> None:
        """Only for another theme. Textual would parse every stylesheet twice for each new tab."""
        if self._parsed_for != self.theme:
            self._parsed_for = self.theme
            super().refresh_css(animate)

    def update_styles(self, node: DOMNode, animate: bool = True) -> None:
        """Textual would also style a widget that is still being built, and again as it mounts."""
        if node.is_attached:
            super().update_styles(node, animate)

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Whoever asks, a toast names work by its title, is cleaned, and is never markup."""
        toast = partial(super().notify, severity=severity, timeout=timeout, markup=False)

        def show(message: str, title: str) -> None:
            self._recent_advice.note(short_ids(message))
            toast(clean(shorten(short_ids(message), 400)), title=clean(short_ids(title)))
            self.refresh_bindings()

        async def show_with_titles() -> None:
            store = self.app_state.store
            show(await with_titles(store, message), await with_titles(store, title))

        if ids_in(f"{title} {message}") in ([], [message]):  # An id alone is meant as one.
            show(message, title)
        else:
            self.run_worker(show_with_titles())

    def advice(self) -> list[str]:
        return self._recent_advice.lines

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != RUN_ADVICE.action or bool(advice_on(self.screen))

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
        from foundry_tui.screens.dialogs.new_task import new_task_form

        await self._open(new_task_form)

    async def action_new_workflow(self) -> None:
        from foundry_tui.screens.dialogs.new_run import workflow_form  # Loads every formation.

        await self._open(workflow_form)

    async def action_new_bucket(self) -> None:
        from foundry_tui.screens.dialogs.new_run import bucket_form  # Loads every formation.

        await self._open(bucket_form)

    async def action_run_advice(self) -> None:
        """The palette lists them first, where there are several."""
        if len(lines := advice_on(self.screen)) > 1:
            self.action_command_palette()
        elif lines:
            await self.action_command(lines[0])

    async def action_command(self, line: str) -> None:
        from foundry_tui.screens.dialogs.command import CommandDialog

        self._recent_advice.forget()
        view, name = self._view, self._view.project
        row = view.row if isinstance(view, DirectingScreen) else None
        paths = {each.name: each.path for each in board.known_projects(self.app_state.store)}
        own = self.screen.checkout if isinstance(self.screen, Dialog) else None
        begun = commands.begun(line, short_ids(row.item.id) if row else None, name)
        await self.push_screen(CommandDialog(self.app_state, begun, own or paths.get(name or "")))

    async def action_pacing(self) -> None:
        from foundry_tui.screens.dialogs.pacing import PacingDialog

        await self.push_screen(PacingDialog(self.app_state.store))

    async def action_hosts(self) -> None:
        from foundry_tui.screens.dialogs.hosts import HostsDialog  # Slow to import.

        await self.push_screen(HostsDialog(self.app_state.store))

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

    @property
    def _view(self) -> LiveScreen:
        """The screen under any dialog."""
        return next(it for it in reversed(self.screen_stack) if isinstance(it, LiveScreen))

    async def _open(self, form: Callable[[AppState, str | None], Dialog[bool]]) -> None:
        try:
            await self.push_screen(form(self.app_state, self._view.project))
        except (FoundryError, OSError) as error:
            self.notify(str(error), severity="warning")

    async def _load_the_rest(self, first: Screen[Any]) -> None:
        """All of it now, so that an upgrade cannot mix two versions in this process."""
        assert isinstance(first, LiveScreen)
        await first.filled()
        drawn = asyncio.Event()
        self.call_after_refresh(drawn.set)
        with suppress(TimeoutError):  # A dialog that is closed at once is never drawn.
            await asyncio.wait_for(drawn.wait(), _LONGEST_FRAME_SECONDS)
        # Not on a thread: a key may import these too, and two threads that import the same
        # package at once can be handed half of it.
        for name in BEHIND_THE_FIRST_SCREEN:
            import_module(name)
            await asyncio.sleep(0)
        self.run_worker(self._follow_store())
        await asyncio.to_thread(self.app_state.engine.load)
        self.app_state.engine.start()
        await asyncio.to_thread(lambda: [tab.load() for tab in TABS])
        await asyncio.to_thread(lambda: [commands.every_command(), *map(import_module, _DIALOGS)])
        gc.freeze()  # Walking everything just imported makes a full collection a visible stutter.
        gc.set_threshold(*_COLLECT_AFTER)
        with suppress(FoundryError):  # Spend then has only today to read when it is opened.
            await self.app_state.spend.breakdown()

    async def _follow_store(self) -> None:
        from engine.control.activity import feed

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
