"""A field that holds any number of a few names."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from foundry_tui.keys import Keys
from foundry_tui.styles import GOOD, MUTED, flat, styled, stylesheet


class Ticks(Widget, can_focus=True):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        Binding("space", "tick", "Tick"),
        Binding("right,down", "step(1)", "Next", key_display="←→"),
        Binding("left,up", "step(-1)", show=False),
    ]

    def __init__(self, names: Sequence[str], ticked: Sequence[str]) -> None:
        super().__init__()
        self._names = names
        self._ticked = set(ticked)
        self._cursor = 0

    @property
    def ticked(self) -> tuple[str, ...]:
        return tuple(name for name in self._names if name in self._ticked)

    def render(self) -> Content:
        return Content("  ").join(map(self._entry, range(len(self._names))))

    def action_step(self, by: int) -> None:
        self._cursor = (self._cursor + by) % len(self._names)
        self.refresh()

    def action_tick(self) -> None:
        self._ticked ^= {self._names[self._cursor]}
        self.refresh()

    def _entry(self, number: int) -> Content:
        name = self._names[number]
        box = ("[x]", GOOD) if name in self._ticked else ("[ ]", MUTED)
        here = self.has_focus and number == self._cursor
        return styled(box, "\N{NO-BREAK SPACE}", (flat(name), "reverse" * here))
