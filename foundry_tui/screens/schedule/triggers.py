"""How a trigger reads on the Schedule screen, and the form that switches one on."""

import asyncio
import json

from textual.content import Content

from engine.control.upkeep import triggers
from engine.control.upkeep.triggers import Standing
from engine.control.work import workflows
from foundry_tui.app_state import AppState, Draft
from foundry_tui.reading.passages import Paragraph, say
from foundry_tui.schedule_wording import causes, change_in, rules_of, state_of, when
from foundry_tui.screens.dialogs.form import Field, Form
from foundry_tui.screens.dialogs.new_task import project_field
from foundry_tui.screens.projects.forms import tilde
from foundry_tui.screens.work.summary import field
from foundry_tui.styles import CAUTION, MUTED, styled
from stores.errors import InvalidInput

_VARIABLE = "var "


def status_of(it: Standing) -> str:
    return f"next {when(it.next_fire_at)}" if it.next_fire_at and not it.changed else state_of(it)


def facts_of(it: Standing) -> list[Paragraph]:
    facts = [*(field(*rule) for rule in rules_of(it)), field("File", tilde(it.file))]
    if it.trigger and it.trigger.vars:
        facts.append(field("Variables", json.dumps(it.trigger.vars, ensure_ascii=False)))
    if it.enabled and it.changed:
        facts.insert(0, say((f"! {change_in(it)} u takes that up.", CAUTION)))
    return facts


async def switching_on(app_state: AppState, it: Standing) -> Form:
    """It tells of the file as it is now, since that is what will run."""
    store = app_state.store
    workflow = await asyncio.to_thread(workflows.examine, store, str(it.file))
    if workflow.faults:
        raise InvalidInput(str(workflow.faults[0]))
    given = it.trigger.vars if it.trigger else {}
    needed = [
        name
        for name, default in workflow.vars.items()
        if default is None and not all(name in on.vars for on in workflow.on)
    ]

    async def submit(entered: Draft) -> str:
        typed = {name: entered[_VARIABLE + name] for name in needed}
        if missing := [name for name in needed if not typed[name].strip()]:
            raise InvalidInput(f"{workflow.name} needs a value for {', '.join(missing)}.")
        enabled = await triggers.enable(store, str(it.file), entered["project"], typed)
        return f"{enabled.name} is on."

    fields = [
        project_field(app_state, it.trigger.project if it.trigger else None, "A trigger"),
        *(Field(_VARIABLE + name, name, str(given.get(name, ""))) for name in needed),
    ]
    return Form(f"Switch on {workflow.name}", fields, submit, intro=_warning(it, workflow))


def _warning(it: Standing, workflow: workflows.CheckedWorkflow) -> Content:
    starts = causes(Standing(it.name, it.file, workflow.on))
    said = f"It will start by itself, and may spend money, on: {starts}."
    edited = " Its file has changed since you last switched it on." if it.changed else ""
    return styled((said, MUTED), (edited, CAUTION))
