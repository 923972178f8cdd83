"""Starting an iteration or a scout. Both cost money, so each is a form and not a bare key."""

from engine.control.upkeep import improvement
from foundry_tui.app_state import AppState, Draft
from foundry_tui.screens.dialogs.form import Field, Form
from foundry_tui.screens.dialogs.new_task import agent_field
from foundry_tui.styles import styled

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
