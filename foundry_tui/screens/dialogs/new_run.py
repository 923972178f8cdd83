"""Starting a workflow or a bucket."""

import asyncio
import json
from pathlib import Path

from engine.control.work import buckets, workflows
from engine.control.work.buckets import DEFAULT_GLOB, DEFAULT_PREFIX, Bucket, RunTerms
from engine.control.work.workflows import CheckedWorkflow
from foundry_tui.app_state import AppState, Draft
from foundry_tui.screens.dialogs.form import Field, Form, amount
from foundry_tui.screens.dialogs.new_task import agent_field, project_field
from foundry_tui.styles import MUTED, styled
from stores.errors import InvalidInput
from stores.text import counted, one_line
from stores.work.workflow_runs import WorkflowBudget

_VARIABLE = "var "


def workflow_form(app_state: AppState, project: str | None) -> Form:
    """It leads to a second form, since each workflow has variables of its own."""
    store, where = app_state.store, project_field(app_state, project, "A workflow")
    listed = workflows.names(store)

    async def submit(entered: Draft) -> None:
        named = entered["file"].strip() or entered["workflow"]
        found = await asyncio.to_thread(workflows.examine, store, named)
        if found.faults:
            raise InvalidInput("\n".join(map(str, found.faults)))
        form.then = _variables_form(app_state, found, entered["project"])

    names = {name: name for name in listed}
    fields = [
        Field("workflow", "Workflow", choices=names),
        Field("file", "Or a file", hint="the path of a workflow's YAML"),
        where,
    ]
    intro = styled((f"Your own are listed once they are in {store.home.workflows}.", MUTED))
    form = Form("Run a workflow", fields, submit, app_state.drafts["workflow"], intro)
    return form


def _variables_form(app_state: AppState, workflow: CheckedWorkflow, project: str) -> Form:
    defaults = {name: _as_typed(value) for name, value in workflow.vars.items()}
    needed = [name for name, value in workflow.vars.items() if value is None]

    async def submit(entered: Draft) -> str:
        typed = {name: entered[_VARIABLE + name] for name in defaults}
        if missing := [name for name in needed if not typed[name].strip()]:
            raise InvalidInput(f"{workflow.name} needs a value for {', '.join(missing)}.")
        given = {name: value for name, value in typed.items() if value != defaults[name]}
        cap = entered["cap"].strip()
        caps = WorkflowBudget(max_cost_usd=amount(cap, "Dollar cap") if cap else None)
        item = await workflows.start(
            app_state.store, str(workflow.file), project, given, caps, entered["agent"] or None
        )
        return f"Queued {item.id} in {project}."

    def field(name: str) -> Field:
        prose = name in needed or "\n" in defaults[name]
        return Field(_VARIABLE + name, name, defaults[name], prose=prose)

    fields = [
        *map(field, sorted(defaults, key=lambda name: name not in needed)),
        agent_field(app_state, "the project's"),
        Field("cap", "Dollar cap", hint="the workflow's own"),
    ]
    intro = styled((one_line(workflow.description, 300), MUTED)) if workflow.description else None
    draft = app_state.drafts[f"workflow {workflow.file}"]
    return Form(f"Run {workflow.name} on {project}", fields, submit, draft, intro)


def _as_typed(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def bucket_form(app_state: AppState, project: str | None) -> Form:
    store, where = app_state.store, project_field(app_state, project, "A bucket")

    async def submit(entered: Draft) -> str:
        if not (folder := entered["units"].strip()):
            raise InvalidInput("Name the folder that holds the units.")
        glob = entered["glob"].strip() or DEFAULT_GLOB
        bucket = Bucket.at(store, entered["project"], Path(folder), glob)
        verifier, tier, prefix, day = (
            entered[name].strip() or None for name in ("verifier", "risk", "prefix", "date")
        )
        terms = RunTerms(verifier, tier, prefix, buckets.day_from(day) if day else None)
        run = await buckets.start(store, bucket, entered["agent"] or None, terms=terms)
        if run is None:
            raise InvalidInput(f"No unit in {bucket.folder} is open.")
        app_state.wanted_campaign = run.id
        units = counted(len(run.units), "unit")
        return f"Running {units} onto {run.plan.branch}. Missions, on 2, follows it."

    fields = [
        Field("units", "Folder", hint="where the units are", folder=True),
        where,
        Field("glob", "Files", hint=DEFAULT_GLOB),
        agent_field(app_state, "the project's"),
        Field("verifier", "Verifier", hint="a command to pass, besides the gates"),
        Field("risk", "Risk tier", hint="such as low or high"),
        Field("prefix", "Prefix", hint=f"{DEFAULT_PREFIX}, for the branch"),
        Field("date", "Date", hint="today, for the branch"),
    ]
    intro = styled(("Its open units are merged onto a branch for you to review.", MUTED))
    return Form("Run a bucket", fields, submit, app_state.drafts["bucket"], intro)
