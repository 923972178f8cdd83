"""A live list. Rows have keys, so the selection and the scroll hold still while rows change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from textual import events
from textual.content import Content
from textual.message import Message

from foundry_tui.styles import KEY, MUTED, SELECTED, styled
from foundry_tui.widgets.pane import Pane

T = TypeVar("T")

_GUTTER = 2


class RowList(Pane, Generic[T]):
    @dataclass
    class Moved(Message):
        """The owner moved the selection."""

        rows: "RowList[Any]"

    @dataclass
    class Overran(Message):
        """The owner tried to move one row past an end."""

        rows: "RowList[Any]"
        direction: int

    def __init__(
        self,
        title: str,
        key_of: Callable[[T], str],
        draw: Callable[[T, int], Content],
        *,
        empty: str = "",
        id: str | None = None,
    ) -> None:
        """`draw` is given a row and the width it may fill."""
        super().__init__(title, id=id)
        self.rows: Sequence[T] = ()
        self.cursor = 0
        self.top = 0
        self.empty = empty
        self.active = True
        """Whether the selection shows. Of lists that share one selection, only one is active."""
        self.marked: set[str] = set()
        self._key_of = key_of
        self._draw = draw
        self._positions: dict[str, int] = {}
        self._drawn: dict[tuple[int, int, str], Content] = {}

    @property
    def selected(self) -> T | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def near_end(self) -> bool:
        return self.cursor + 2 * self.size.height >= len(self.rows)

    def show(self, rows: Sequence[T]) -> None:
        """If the selected row has gone, the next that remains takes its place on the screen."""
        positions = {self._key_of(row): position for position, row in enumerate(rows)}
        if self.active or self.top:
            following = (self._key_of(row) for row in self.rows[self.cursor :])
            last = max(0, len(rows) - 1) if self.rows else 0
            cursor = next((positions[key] for key in following if key in positions), last)
            self.top += cursor - self.cursor
            self.cursor = cursor
        else:  # Nobody is in it, so let it show what is newest.
            self.cursor = 0
        self.rows, self._positions, self._drawn = rows, positions, {}
        self.redraw()

    def select(self, key: str) -> bool:
        if key in self._positions:
            self.place(self._positions[key])
        return key in self._positions

    def place(self, position: int) -> None:
        self.cursor = max(0, min(position, len(self.rows) - 1))
        self.redraw()

    def action_move(self, rows: int) -> None:
        before = self.cursor
        self.place(before + rows)
        overran = self.cursor == before and abs(rows) == 1
        self.post_message(self.Overran(self, rows) if overran else self.Moved(self))

    def action_jump(self, to_end: bool) -> None:
        self.place(len(self.rows) if to_end else 0)
        self.post_message(self.Moved(self))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and self.top + offset.y < len(self.rows):
            self.place(self.top + offset.y)
            self.post_message(self.Moved(self))

    def lines(self) -> list[Content]:
        height = self.size.height
        self.top = min(max(self.top, self.cursor - height + 1), self.cursor)
        self.top = max(0, min(self.top, len(self.rows) - height))
        end = min(self.top + height, len(self.rows))
        hidden = (("↑", self.top), ("↓", len(self.rows) - end))
        self.footnote(" ".join(f"{arrow}{count}" for arrow, count in hidden if count))
        if not self.rows:
            return [styled(" " * _GUTTER, (self.empty, MUTED))]
        return [self._line(position) for position in range(self.top, end)]

    def _line(self, position: int) -> Content:
        row, width = self.rows[position], self.size.width
        selected = self.active and position == self.cursor
        gutter = ("▸" if selected else " ") + ("*" if self._key_of(row) in self.marked else " ")
        if (likeness := (position, width, gutter)) not in self._drawn:
            room, highlight = width - _GUTTER - 1, "reverse" if self.app.no_color else SELECTED
            line = styled((gutter, KEY), self._draw(row, room).truncate(room, ellipsis=True))
            line = line.truncate(width, pad=True)
            self._drawn[likeness] = line.stylize_before(highlight) if selected else line
        return self._drawn[likeness]
