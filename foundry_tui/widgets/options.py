"""Numbered choices, of which at most one is picked. Each is shown whole, however long."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.widgets import Label, Static

from foundry_tui.keys import Keys
from foundry_tui.styles import KEY, styled, stylesheet


class Options(Vertical, can_focus=True):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        Binding("down", "step(1)", "Pick", key_display="1-9"),
        Binding("up", "step(-1)", show=False),
        Binding("backspace", "clear", show=False),
    ]

    def __init__(self, options: Sequence[str], chosen: int | None) -> None:
        super().__init__()
        self._options = options
        self.chosen = chosen if chosen and chosen <= len(options) else None
        """Counted from 1."""

    def compose(self) -> ComposeResult:
        for option in self._options:
            yield Horizontal(Label(), Static(styled(option), classes="words"))

    def on_mount(self) -> None:
        self._pick(self.chosen)

    def on_key(self, event: events.Key) -> None:
        if event.key.isascii() and event.key.isdigit():
            event.stop()
            self._pick(int(event.key) if 0 < int(event.key) <= len(self._options) else None)

    def on_click(self, event: events.Click) -> None:
        for number, row in enumerate(self.children, start=1):
            if row.region.contains_point(event.screen_offset):
                self._pick(number)

    def action_step(self, by: int) -> None:
        before = self.chosen or (0 if by > 0 else 1)
        self._pick((before - 1 + by) % len(self._options) + 1)

    def action_clear(self) -> None:
        self._pick(None)

    def _pick(self, chosen: int | None) -> None:
        self.chosen = chosen
        for number, row in enumerate(self.children, start=1):
            row.set_class(number == chosen, "-chosen")
            mark = "●" if number == chosen else "○"
            row.query_one(Label).update(styled(f" {mark} ", (str(number), KEY)), layout=False)
            if number == chosen:
                row.scroll_visible(animate=False)
