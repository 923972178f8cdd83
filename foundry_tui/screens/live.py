"""The base of every full screen: a header, panes that follow the store, and the key bar."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget

from foundry_tui.app_state import AppState
from foundry_tui.keys import Keys, Obstacles, key
from foundry_tui.refresher import Following, Refresher
from foundry_tui.screens.dialogs.dialog import Confirm
from foundry_tui.styles import styled, stylesheet
from foundry_tui.typeahead import Readiness
from foundry_tui.widgets.header import Header
from foundry_tui.widgets.key_bar import KeyBar
from foundry_tui.widgets.pane import Pane
from stores.errors import FoundryError


class LiveScreen(Following, Readiness, Obstacles, Screen[None]):
    """Panes go in containers of class `side`. A narrow terminal shows one side at a time."""

    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (80, "-snug"), (110, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[Keys] = [
        key("tab", "pane(1)", "Next pane", show=False),
        key("shift+tab", "pane(-1)", "Previous pane", show=False),
    ]
    REST: ClassVar[float] = 0.15
    """Seconds between reloads while the store keeps changing."""

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self.app_state = app_state
        self.store = app_state.store
        self.header = Header(app_state)
        self.key_bar = KeyBar()
        self.reload = self.refresher_of(self.load, self.REST)
        self._styled_for: str | None = None

    @property
    def project(self) -> str | None:
        """The one that the selection belongs to, which a new task is offered first."""
        return None

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def panes(self) -> Sequence[Widget]:
        """In the order that `tab` visits them."""
        raise NotImplementedError

    async def load(self) -> None:
        """Read what the screen shows. Called whenever that may have changed."""
        raise NotImplementedError

    async def filled(self) -> None:
        """Returns once every pane has something to show."""
        await self.ready.wait()

    def compose(self) -> ComposeResult:
        yield self.header
        yield from self.body()
        yield self.key_bar

    def on_mount(self) -> None:
        self._styled_for = self.app.theme
        self.enter(self.panes()[0])
        self.reload.start(self)

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        # Restyling every widget is a third of the cost of coming back, and seldom needed.
        event.refresh_styles = self._styled_for != self.app.theme
        self._styled_for = self.app.theme
        self.header.update()
        self.ready.clear()  # Out of view, its rows have gone stale.
        self.call_after_refresh(self.reload.hurry)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is self.focused:
            self._bring_forward(event.widget)
            for rack in self.query_children("ToastRack"):
                rack.set_class(not isinstance(event.widget, Pane), "-apart")

    def enter(self, pane: Widget) -> None:
        self._bring_forward(pane)
        self.set_focus(pane, scroll_visible=False)

    def action_pane(self, direction: int) -> None:
        panes = self.panes()
        here = panes.index(self.focused) if self.focused in panes else -direction
        self.enter(panes[(here + direction) % len(panes)])

    def attempt(self, control: Awaitable[str | None]) -> None:
        """Run a control to its end, even if this screen closes, and say what came of it."""

        async def run() -> None:
            try:
                if said := await control:
                    app.notify(said)
            except (FoundryError, OSError) as error:
                app.notify(str(error), severity="warning")
            self.reload.hurry()

        app = self.app
        app.run_worker(run())

    async def confirm(
        self, question: str, consequence: str, control: Callable[[], Awaitable[str | None]]
    ) -> None:
        dialog = Confirm(question, styled(consequence))
        await self.app.push_screen(dialog, lambda yes: self.attempt(control()) if yes else None)

    async def open_form(self, form: Screen[Any]) -> None:
        await self.app.push_screen(form, lambda _: self.reload_before_the_next_key())

    def refresher_of(self, load: Callable[[], Awaitable[None]], rest: float = 0) -> Refresher:
        """One whose load releases the keys that were waiting for it."""
        return Refresher(partial(self._load, load), rest)

    def reload_before_the_next_key(self, part: Refresher | None = None) -> None:
        self.ready.clear()
        (part or self.reload).hurry()

    def _bring_forward(self, pane: Widget) -> None:
        sides = list(self.query(".side"))
        if any(side in pane.ancestors_with_self for side in sides):
            for side in sides:
                side.set_class(side not in pane.ancestors_with_self, "-behind")

    async def _load(self, load: Callable[[], Awaitable[None]]) -> None:
        awaited = not self.ready.is_set()  # A load already under way may be of the wrong thing.
        try:
            await load()
            self.key_bar.update()
        finally:
            if awaited:
                self.ready.set()
