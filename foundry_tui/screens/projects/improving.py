"""Starting an iteration, a scout or a review. Each costs money, so it is a form, not a bare key."""

import re

from engine.control.upkeep import improvement
from engine.control.work import reviews
from foundry_tui.app_state import AppState, Draft
from foundry_tui.screens.dialogs.form import YES_OR_NO, Field, Form
from foundry_tui.screens.dialogs.new_task import agent_field
from foundry_tui.styles import styled
from stores.errors import InvalidInput

_ROUNDS = {"": "one", "3": "up to 3, area by area", "5": "up to 5, area by area"}


def iterate_form(app_state: AppState, project: str) -> Form:
    async def submit(entered: Draft) -> str:
        direction = entered["direction"].strip()
        item = await improvement.iterate(
            app_state.store,
            project,
            agent=entered["agent"] or None,
            max_iterations=int(entered["rounds"] or bool(direction)) or None,
            direction=direction,
        )
        return f"Queued {item.id} in {project}."

    fields = [
        Field("rounds", "Changes", choices=_ROUNDS),
        Field("direction", "Towards", hint="whatever most needs it"),
        agent_field(app_state, "the project's"),
    ]
    intro = styled("An agent chooses what to improve. Only the gates check it: there is no review.")
    return Form(f"Iterate on {project}", fields, submit, intro=intro)


def scout_form(app_state: AppState, project: str) -> Form:
    async def submit(entered: Draft) -> str:
        item = await improvement.scout(app_state.store, project, agent=entered["agent"] or None)
        return f"Queued {item.id} in {project}. Its findings will show under Settled."

    intro = styled(
        "An agent lists where the code has drifted from its intent, and changes nothing."
    )
    return Form(f"Scout {project}", [agent_field(app_state, "the project's")], submit, intro=intro)


def review_form(app_state: AppState, project: str) -> Form:
    async def submit(entered: Draft) -> str:
        if not (number := re.fullmatch(r"[#!]?([1-9][0-9]{0,8})", entered["number"].strip())):
            raise InvalidInput("Give the pull request's number.")
        agent, again = entered["agent"] or None, entered["again"] == "yes"
        item = await reviews.review(
            app_state.store, project, int(number[1]), agent=agent, again=again
        )
        return f"Queued {item.id} in {project}."

    fields = [
        Field("number", "Number", hint="of the pull request"),
        agent_field(app_state, "the project's"),
        Field("again", "Again", "no", choices=YES_OR_NO),
    ]
    intro = styled("It is gated and reviewed, and the result is posted on it. Nothing is merged.")
    return Form(f"Review a pull request to {project}", fields, submit, intro=intro)
