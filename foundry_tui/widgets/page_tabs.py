"""A row of page names, with the open one marked."""

from collections.abc import Sequence

from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from foundry_tui.styles import KEY, LIVE, MUTED, spread, styled, stylesheet


class PageTabs(Widget):
    """A click runs the screen's `page` action."""

    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.auto_links = False
        self._names = names
        self._open = self._note = ""

    def show(self, name: str) -> None:
        if name != self._open:
            self._open = name
            self.refresh()

    def annotate(self, note: str) -> None:
        if note != self._note:
            self._note = note
            self.refresh()

    def render(self) -> Content:
        tabs, width = [*map(self._tab, self._names)], self.size.width
        row = Content("  ").join(tabs)
        if row.cell_length + len(self._note) // 2 > width:
            return row if row.cell_length <= width else Content(" ").join(tabs)
        room = width - row.cell_length
        return row + spread(Content(), styled((self._note, LIVE)), room)

    def _tab(self, name: str) -> Content:
        if name == self._open:
            return styled((f"[{name}]", KEY))
        return styled((name, MUTED)).stylize(Style.from_meta({"@click": f"screen.page('{name}')"}))
