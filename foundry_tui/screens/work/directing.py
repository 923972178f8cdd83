"""The keys that direct an item without changing its state: reword, move up, ask and follow up."""

from collections.abc import Sequence
from typing import ClassVar

from engine.control.work import directions
from engine.control.work.directions import Direction
from engine.control.work.queue import Row
from foundry_tui.keys import Keys, key
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.work.controls import DIRECTIONS
from stores.text import counted

_ACTIONS = {f"direct('{direction}')": direction for direction in Direction}


class DirectingScreen(LiveScreen):
    BINDINGS: ClassVar[Keys] = [
        key(offer.key, f"direct('{direction}')", offer.label, offer.effect, show=False)
        for direction, offer in DIRECTIONS.items()
    ]

    @property
    def row(self) -> Row | None:
        raise NotImplementedError

    def marked_rows(self) -> Sequence[Row]:
        return []

    def controlled(self, rows: Sequence[Row]) -> None:
        """The owner's control took effect on these."""

    def obstacle(self, action: str) -> str | None:
        if (direction := _ACTIONS.get(action)) is None:
            return super().obstacle(action)
        refusals = [directions.refusal(direction, row) for row in self._directed(direction)]
        return next(filter(None, refusals), None) if refusals else "No item is selected."

    async def action_direct(self, name: str) -> None:
        from foundry_tui.screens.work.direction_forms import form_to  # After the first frame.

        if self.refuses(f"direct('{name}')"):
            return
        direction = Direction(name)
        rows = self._directed(direction)
        if direction is Direction.TOP:
            self.attempt(self._move_up(rows))
        else:
            await self.open_form(form_to(direction, self, rows[0]))

    def _directed(self, direction: Direction) -> Sequence[Row]:
        marked = self.marked_rows() if direction is Direction.TOP else []
        return marked or ([self.row] if self.row else [])

    async def _move_up(self, rows: Sequence[Row]) -> str:
        from engine.control.work import waiting

        await waiting.move_up(self.store, [row.item.id for row in rows])
        self.controlled(rows)
        return f"Moved {rows[0].item.id if len(rows) == 1 else counted(len(rows), 'item')} up."
