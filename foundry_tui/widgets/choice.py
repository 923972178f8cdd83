"""A one-line field that holds one of a few values."""

from collections.abc import Mapping
from typing import ClassVar

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from foundry_tui.keys import Keys
from foundry_tui.styles import MUTED, flat, styled, stylesheet


class Choice(Widget, can_focus=True):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        Binding("right,space", "step(1)", "Change", key_display="←→"),
        Binding("left", "step(-1)", show=False),
    ]

    def __init__(self, labels: Mapping[str, str], value: str) -> None:
        """`labels` says how each value reads."""
        super().__init__()
        self.offer(labels, value)

    def offer(self, labels: Mapping[str, str], value: str) -> None:
        self._labels = labels
        self._typed = ""
        self.value = value if value in labels else next(iter(labels))
        self.refresh()

    def render(self) -> Content:
        values = list(self._labels)
        where = f"  {values.index(self.value) + 1} of {len(values)}" if len(values) > 2 else ""
        return styled(("‹ ", MUTED), flat(self._labels[self.value]), (f" ›{where}", MUTED))

    def action_step(self, by: int) -> None:
        values = list(self._labels)
        self.value, self._typed = values[(values.index(self.value) + by) % len(values)], ""
        self.refresh()

    def on_click(self) -> None:
        self.action_step(1)

    def on_key(self, event: events.Key) -> None:
        """Typing the start of a label picks it."""
        if not event.is_printable or event.key == "space":
            return
        letter = str(event.character).lower()
        for typed in (self._typed + letter, letter):
            for value, label in self._labels.items():
                if label.lower().startswith(typed):
                    self.value, self._typed = value, typed
                    self.refresh()
                    return
