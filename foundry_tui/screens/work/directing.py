"""The keys that direct an item without changing its state: reword, move up, ask and follow up."""

from collections.abc import Sequence
from contextlib import aclosing, suppress
from functools import partial
from typing import ClassVar

from textual.app import App
from textual.content import Content

from engine.control import Store
from engine.control.activity import feed
from engine.control.work import asking, building_on, directions, waiting
from engine.control.work.directions import Direction
from engine.control.work.queue import Row
from foundry_tui.app_state import Draft
from foundry_tui.keys import Keys, key
from foundry_tui.screens.dialogs.form import Field, Form, Submit
from foundry_tui.screens.dialogs.new_task import agent_field, landing_field
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.work.controls import DIRECTIONS
from foundry_tui.styles import MUTED, flat, styled
from stores.errors import FoundryError
from stores.text import counted, shorten
from stores.work.inquiries import Inquiry

_ACTIONS = {f"direct('{direction}')": direction for direction in Direction}
_SECONDS_TO_READ = 20
ASK_TITLE, ASK_HINT = "Ask about this work", "Why is this safe to retry?"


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
        if self.refuses(f"direct('{name}')"):
            return
        direction = Direction(name)
        rows = self._directed(direction)
        if direction is Direction.TOP:
            self.attempt(self._move_up(rows))
            return
        forms = {
            Direction.EDIT: self._rewording,
            Direction.ASK: self._asking,
            Direction.FOLLOW_UP: self._following_up,
        }
        title, fields, submit = forms[direction](rows[0])
        draft = self.app_state.drafts[f"{direction} {rows[0].item.id}"]
        await self.open_form(Form(title, fields, submit, draft, _intro(direction, rows[0])))

    def answerer_field(self) -> Field:
        return agent_field(self.app_state, "its own")

    async def ask(self, row: Row, entered: Draft) -> str:
        app, agent = self.app, entered["agent"] or None
        inquiry = await asking.ask(self.store, row.item.id, entered["note"], agent)
        app.run_worker(_announce_answer(app, self.store, inquiry))
        return f"Asked about {row.item.id}. The answer will be in its summary."

    def _directed(self, direction: Direction) -> Sequence[Row]:
        marked = self.marked_rows() if direction is Direction.TOP else []
        return marked or ([self.row] if self.row else [])

    async def _move_up(self, rows: Sequence[Row]) -> str:
        await waiting.move_up(self.store, [row.item.id for row in rows])
        self.controlled(rows)
        return f"Moved {rows[0].item.id if len(rows) == 1 else counted(len(rows), 'item')} up."

    def _rewording(self, row: Row) -> tuple[str, list[Field], Submit]:
        async def submit(entered: Draft) -> str:
            item = await waiting.reword(self.store, row.item.id, entered["objective"])
            return f"Reworded {item.id}."

        words = Field("objective", "Objective", row.item.objective, prose=True)
        return "Edit this task", [words], submit

    def _asking(self, row: Row) -> tuple[str, list[Field], Submit]:
        question = Field("note", "Question", hint=ASK_HINT, prose=True)
        return ASK_TITLE, [question, self.answerer_field()], partial(self.ask, row)

    def _following_up(self, row: Row) -> tuple[str, list[Field], Submit]:
        async def submit(entered: Draft) -> str:
            item = await building_on.follow_up(
                self.store,
                row.item.id,
                entered["objective"],
                agent=entered["agent"] or None,
                no_land=bool(entered["no_land"]),
            )
            return f"Queued {item.id} in {item.project}."

        objective = Field("objective", "Objective", hint="What should come next?", prose=True)
        fields = [objective, agent_field(self.app_state, "the same as before"), landing_field()]
        return "Follow this up", fields, submit


def _intro(direction: Direction, row: Row) -> Content:
    effect = styled((f"{DIRECTIONS[direction].effect}.", MUTED))
    if direction is Direction.EDIT:
        return effect
    return styled(
        (f"{row.item.project}  ", MUTED), shorten(flat(row.objective), 56), "\n\n", effect
    )


async def _announce_answer(app: App[object], store: Store, inquiry: Inquiry) -> None:
    with suppress(FoundryError):  # The screen meets the same fault, and reports it.
        async with aclosing(feed.changes(store, prompt=False)) as changes:
            async for _ in changes:
                if not (inquiry := await asking.reread(store, inquiry)).is_open:
                    break
        if inquiry.answer:
            said = shorten(flat(inquiry.answer), 200)
            app.notify(said, title=f"About {inquiry.item_id}", timeout=_SECONDS_TO_READ)
        else:
            title = f"No answer about {inquiry.item_id}"
            app.notify(str(inquiry.failure), title=title, severity="warning")
