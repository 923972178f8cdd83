"""Defining a campaign. Whatever this form leaves out can be given to `foundry campaign add`."""

from collections.abc import Callable

from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import definitions as campaign_definitions
from engine.control.work import board
from foundry_tui.app_state import AppState, Draft
from foundry_tui.screens.dialogs.form import Field, Form
from foundry_tui.screens.dialogs.new_task import agent_field
from foundry_tui.screens.missions.campaign_controls import amount, whole_number
from stores.errors import Refused
from stores.record import Json

_START = {"now": "now", "later": "later: leave it staged"}


async def new_campaign_form(
    app_state: AppState, project: str | None, added: Callable[[str], None]
) -> Form:
    """`added` is given the name once it is saved."""
    store = app_state.store
    names = {each.name: each.name for each in board.known_projects(store)}
    if not names:
        raise Refused("A campaign needs a project. Press 3, then S to scan for repositories.")
    project = project if project in names else next(iter(names))
    start = await campaign_definitions.starting_definition(store, project)

    async def submit(entered: Draft) -> str:
        definition = campaign_definitions.definition_from(_definition(entered))
        name = (await campaign_definitions.add(store, definition)).name
        added(name)
        if entered["start"] == "later":
            return f"Added {name}. Press s to start it."
        await campaigns.advance(store, name)
        return f"Started {name}."

    fields = [
        Field("name", "Name", hint="A short name, like safe-import"),
        Field("project", "Project", project, choices=names),
        Field("mission", "Mission", hint="What should become true?", prose=True),
        Field("statement", "Done when", hint="What would prove it (if blank, the mission)"),
        Field("gate", "Done gate", hint="A command that must pass on trunk (optional)"),
        Field("ask", "Ask when", hint="What only you may decide (optional)"),
        Field("cycles", "Cycles", str(start["budget"]["max_cycles"])),
        Field("usd", "Dollar cap", hint="none"),
        Field("owner", "Owner", start["authorized_by"]),
        agent_field(app_state, "the project's"),
        Field("start", "Start", choices=_START),
    ]
    return Form("New campaign", fields, submit, app_state.drafts["new campaign"])


def _definition(entered: Draft) -> Json:
    said = {name: text.strip() for name, text in entered.items()}
    review = {"kind": "review", "statement": said["statement"] or said["mission"]}
    gates = [{"kind": "gate", "command": said["gate"]}] if said["gate"] else []
    return {
        "name": said["name"],
        "project": entered["project"],
        "mission": said["mission"],
        "done_evidence": [review, *gates],
        "budget": {
            "max_cycles": whole_number(said["cycles"], "Cycles"),
            "max_usd": amount(said["usd"], "Dollar cap") if said["usd"] else None,
        },
        "escalation": [said["ask"]] if said["ask"] else [],
        "authorized_by": said["owner"] or None,
        "agent_provider": said["agent"] or None,
    }
