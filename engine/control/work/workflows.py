"""Finding, checking and starting declared workflows. `follow_ups` answers and resumes them."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from engine.control.owner import require_owner, require_small
from engine.control.work import event_names
from engine.control.work.submission import enqueue, origin_of, require_agent, require_workable
from engine.formations.workflows import continuation, resuming, walk
from engine.formations.workflows.continuation import Revision
from engine.formations.workflows.enforceable import require_enforceable
from engine.formations.workflows.language import branches, library
from engine.formations.workflows.language.checks import InvalidWorkflow, WorkflowFault
from engine.formations.workflows.language.definition import Agent, Prompted, Wait, Workflow
from engine.formations.workflows.language.diagram import mermaid
from engine.formations.workflows.language.file_schema import file_schema
from engine.formations.workflows.language.on import On
from engine.formations.workflows.language.reading import read
from engine.formations.workflows.language.templates import TemplateFault, render
from engine.formations.workflows.nodes.fan_out import items_of
from engine.formations.workflows.nodes.visit import NodeFailed
from engine.formations.workflows.payloads import WorkflowRequested, goal_among
from stores.database import Tx
from stores.errors import Refused
from stores.record import Json, Omitted, Record
from stores.settings.document import validate
from stores.settings.registry import Project
from stores.store import Store
from stores.work import items, workflow_runs
from stores.work.items import WorkItem
from stores.work.workflow_runs import WorkflowBudget, WorkflowRun

__all__ = [
    "CheckedWorkflow",
    "Revision",
    "diagram",
    "doubts_about",
    "examine",
    "file_schema",
    "listing",
    "names",
    "require_run",
    "start",
]


class CheckedWorkflow(Record):
    name: str
    file: Path
    example: bool
    """It comes with Foundry."""
    description: str = ""
    vars: Json = Field(default_factory=dict)
    on: Annotated[tuple[On, ...], Omitted] = ()
    faults: tuple[WorkflowFault, ...] = ()

    def to_output(self) -> Json:
        return super().to_output() | {"valid": not self.faults}


def listing(store: Store) -> list[CheckedWorkflow]:
    named = sorted(library.by_name(store.home).items())
    return [_examine(store, path).but(name=name) for name, path in named]


def names(store: Store) -> list[str]:
    """The owner's own first. No file is read."""
    found = library.by_name(store.home)
    return sorted(found, key=lambda name: (found[name].parent == library.EXAMPLES, name))


def examine(store: Store, file_or_name: str) -> CheckedWorkflow:
    return _examine(store, _locate(store, file_or_name))


def doubts_about(store: Store, file_or_name: str) -> list[str]:
    """A valid file's events that look misspelt. A wait would last until its timeout for one."""
    workflow = _load(store, _locate(store, file_or_name))
    waits = (node.event for node in workflow.nodes.values() if isinstance(node, Wait))
    named = [it for it in (*(on.event for on in workflow.on), *waits) if it]
    return event_names.doubts_about(named, only_near_misses=True) if named else []


def diagram(store: Store, file_or_name: str) -> str:
    return mermaid(_load(store, _locate(store, file_or_name)))


async def start(
    store: Store,
    file_or_name: str,
    project: str,
    given: Json,
    caps: WorkflowBudget,
    agent: str | None = None,
    origin: str | None = None,
) -> WorkItem:
    await require_owner(store)
    require_small(given, "The text of the variables")
    registered, path = store.registry.read().get(project), _locate(store, file_or_name)
    request = WorkflowRequested(workflow=str(path), vars=given, budget=caps, agent_provider=agent)
    await require_workable(store, registered)
    run = await check_start(store, registered, request)
    ticket = replace(request.ticket(), origin=origin_of("workflow run", origin))
    ticket = replace(
        ticket, objective=goal_among(walk.outermost(run).vars | given) or ticket.objective
    )

    def submit(tx: Tx) -> WorkItem:
        item = enqueue(tx, store, registered.name, request, ticket)
        workflow_runs.save(tx, run.but(item_id=item.id))
        return item

    return await store.db.transaction(submit)


async def require_run(store: Store, item_id: str) -> None:
    if not await store.db.read(lambda tx: continuation.is_workflow(tx, items.get(tx, item_id))):
        raise Refused(f"{item_id} is not a workflow run. Use `foundry queue resume`.")


async def require_startable(store: Store, event_type: str, project: str, payload: Json) -> None:
    """For an event that is emitted or scheduled by hand."""
    if event_type == WorkflowRequested.EVENT:
        request = validate(WorkflowRequested, payload, f"the payload of {event_type}")
        await check_start(
            store, request.unregistered or store.registry.read().get(project), request
        )


async def check_start(store: Store, project: Project, request: WorkflowRequested) -> WorkflowRun:
    """Do what its item will do first, so that the owner hears now of what would stop it."""
    if (resumes := request.resumes) is None:
        run = await asyncio.to_thread(resuming.new_run, store.home, request, "")
    else:
        earlier = await store.db.read(partial(resuming.earlier_run, resumption=resumes))
        if resumes.answer is None and not resumes.force:
            resuming.require_unchanged(earlier, resumes)
        run = await asyncio.to_thread(resuming.resumed_run, store.home, earlier, request, "")
        halt = walk.advance(run, project.name).halt
        if halt and halt.kind == "budget" and resumes.answer is None:
            raise Refused(
                f"The run is still {halt.reason}. Raise that cap: see"
                " `foundry workflow resume --help`."
            )
    require_providers(store, project, request, run)
    return run


def require_providers(
    store: Store, project: Project, request: WorkflowRequested, run: WorkflowRun
) -> None:
    usual = None
    for provider in _providers(run):
        agent = require_agent(store, project, provider or request.agent_provider)
        usual = usual if provider else agent.name
    require_enforceable(run.files, store.agents.read(), run.frames[0].given, usual)


def _providers(run: WorkflowRun) -> set[str]:
    """Those that can be told beforehand. Empty stands for the run's own, which also reviews."""
    found = {""} if walk.outermost(run).worktree else set()
    for file in run.files:
        workflow = walk.workflow_at(run, file.path)
        known = {"vars": workflow.vars | run.frames[0].given} if file is run.files[0] else {}
        for node in workflow.nodes.values():
            if isinstance(node, Prompted) and node.asks_a_model:
                with suppress(TemplateFault):
                    found.add(render(node.provider, known).strip())
            if isinstance(node, Agent) and node.supervisor and node.supervisor.provider:
                found.add(node.supervisor.provider)
    return found | _providers_by_item(walk.outermost(run), run.frames[0].given)


def _providers_by_item(workflow: Workflow, given: Json) -> set[str]:
    """Of the fan-outs that need every branch, and that the run cannot be done without."""
    found, known = set[str](), {"vars": workflow.vars | given}
    for name, fan_out in workflow.fan_outs.items():
        node = workflow.nodes.get(fan_out.each or "")
        is_needed = fan_out.join == "wait_all" and branches.is_unavoidable(workflow, name)
        if is_needed and isinstance(node, Prompted) and node.asks_a_model:
            with suppress(TemplateFault, NodeFailed):
                scopes = (known | {"item": it} for it in items_of(fan_out, known))
                found |= {render(node.provider, scope).strip() for scope in scopes}
    return found


def _locate(store: Store, file_or_name: str) -> Path:
    return library.locate(store.home, file_or_name, Path.cwd())


def _load(store: Store, path: Path) -> Workflow:
    files = library.load(store.home, path)
    require_enforceable(files, store.agents.read(), {}, None)
    return read(files[0].path, files[0].text).workflow


def _examine(store: Store, path: Path) -> CheckedWorkflow:
    found = CheckedWorkflow(name=path.stem, file=path, example=path.parent == library.EXAMPLES)
    try:
        workflow = _load(store, path)
    except InvalidWorkflow as invalid:
        return found.but(faults=tuple(invalid.faults))
    return found.but(description=workflow.description, vars=workflow.vars, on=workflow.on)
