"""The base of every list and text view: it draws only what is visible, and only what changed."""

from typing import ClassVar

from textual import events
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.visual import Visual
from textual.widget import Widget

from foundry_tui.keys import Keys, key
from foundry_tui.styles import Part, styled, stylesheet

_WHEEL_ROWS = 3
_BLANK = Content()


class Pane(Widget, can_focus=True):
    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False
    BINDINGS: ClassVar[Keys] = [
        key("j,down", "move(1)", "Down", show=False),
        key("k,up", "move(-1)", "Up", show=False),
        key("pagedown,ctrl+d", "leaf(1)", "Page down", show=False),
        key("pageup,ctrl+u", "leaf(-1)", "Page up", show=False),
        key("g,home", "jump(False)", "To the top", show=False),
        key("G,end", "jump(True)", "To the end", show=False),
    ]

    def __init__(self, title: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._painted: list[Content] = []
        self._strips: dict[tuple[object, ...], Strip] = {}
        self._title = self._footnote = _BLANK
        self.retitle(title)

    def lines(self) -> list[Content]:
        """What is in view, a line to a row."""
        raise NotImplementedError

    def action_move(self, rows: int) -> None:
        """A pane that always fits stays still. The wheel reaches it even without the focus."""

    def action_jump(self, to_end: bool) -> None:
        """Nor has it an end to jump to."""

    def action_leaf(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 1))

    def retitle(self, *parts: Part) -> None:
        if not (title := styled(*parts)).is_same(self._title):
            self.border_title = self._title = title

    def footnote(self, *parts: Part) -> None:
        if not (footnote := styled(*parts)).is_same(self._footnote):
            self.border_subtitle = self._footnote = footnote

    def redraw(self) -> None:
        width, height = self.size
        before, self._painted = self._painted, self.lines() if width and height else []
        for y in range(height):
            if not _line(before, y).is_same(_line(self._painted, y)):
                self.refresh(Region(0, y, width, 1))

    def render_line(self, y: int) -> Strip:
        line, width, style = _line(self._painted, y), self.size.width, self.visual_style
        likeness = (line.plain, *line.spans, width, style, self.app.theme)
        if likeness not in self._strips:
            if len(self._strips) > 4 * self.size.height:
                del self._strips[next(iter(self._strips))]
            fitted = line.truncate(width, pad=True)
            self._strips[likeness] = Visual.to_strips(self, fitted, width, 1, style, pad=True)[0]
        return self._strips[likeness]

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.action_move(_WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.action_move(-_WHEEL_ROWS)


def _line(lines: list[Content], y: int) -> Content:
    return lines[y] if y < len(lines) else _BLANK
