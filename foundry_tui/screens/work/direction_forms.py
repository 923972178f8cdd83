"""The forms that reword an item, ask about it and follow it up."""

from contextlib import aclosing, suppress
from functools import partial

from textual.app import App
from textual.content import Content

from engine.control import Store
from engine.control.activity import feed
from engine.control.work import asking, building_on, waiting
from engine.control.work.directions import Direction
from engine.control.work.queue import Row
from foundry_tui.app_state import Draft
from foundry_tui.screens.dialogs.form import Field, Form, Submit
from foundry_tui.screens.dialogs.new_task import agent_field, landing_field
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.work.controls import DIRECTIONS
from foundry_tui.styles import MUTED, flat, styled
from stores.errors import FoundryError
from stores.text import shorten
from stores.work.inquiries import Inquiry

_SECONDS_TO_READ = 20
ASK_TITLE, ASK_HINT = "Ask about this work", "Why is this safe to retry?"


def form_to(direction: Direction, screen: LiveScreen, row: Row) -> Form:
    forms = {Direction.EDIT: _rewording, Direction.ASK: _asking, Direction.FOLLOW_UP: _following_up}
    title, fields, submit = forms[direction](screen, row)
    draft = screen.app_state.drafts[f"{direction} {row.item.id}"]
    return Form(title, fields, submit, draft, _intro(direction, row))


def answerer_field(screen: LiveScreen) -> Field:
    return agent_field(screen.app_state, "its own")


async def ask(screen: LiveScreen, row: Row, entered: Draft) -> str:
    app, agent = screen.app, entered["agent"] or None
    inquiry = await asking.ask(screen.store, row.item.id, entered["note"], agent)
    app.run_worker(_announce_answer(app, screen.store, inquiry))
    return f"Asked about {row.item.id}. The answer will be in its summary."


def _rewording(screen: LiveScreen, row: Row) -> tuple[str, list[Field], Submit]:
    async def submit(entered: Draft) -> str:
        item = await waiting.reword(screen.store, row.item.id, entered["objective"])
        return f"Reworded {item.id}."

    words = Field("objective", "Objective", row.item.objective, prose=True)
    return "Edit this task", [words], submit


def _asking(screen: LiveScreen, row: Row) -> tuple[str, list[Field], Submit]:
    question = Field("note", "Question", hint=ASK_HINT, prose=True)
    return ASK_TITLE, [question, answerer_field(screen)], partial(ask, screen, row)


def _following_up(screen: LiveScreen, row: Row) -> tuple[str, list[Field], Submit]:
    async def submit(entered: Draft) -> str:
        item = await building_on.follow_up(
            screen.store,
            row.item.id,
            entered["objective"],
            agent=entered["agent"] or None,
            no_land=bool(entered["no_land"]),
        )
        return f"Queued {item.id} in {item.project}."

    objective = Field("objective", "Objective", hint="What should come next?", prose=True)
    fields = [objective, agent_field(screen.app_state, "the same as before"), landing_field()]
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
