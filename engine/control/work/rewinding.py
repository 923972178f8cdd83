"""Taking a workflow run back to a node that it reached: as the same run, or as a new one."""

import asyncio
from dataclasses import dataclass
from functools import partial

from engine.control.owner import given_text, require_owner, require_small
from engine.control.work import actions, follow_ups
from engine.control.work.actions import Action
from engine.control.work.queue import row_of
from engine.control.work.submission import Scheduling, enqueue, origin_of, require_workable
from engine.control.work.workflows import check_start
from engine.formations.workflows import rewinding
from engine.formations.workflows.continuation import AS_IT_WAS, Revision, latest_run
from engine.formations.workflows.language import library
from engine.formations.workflows.payloads import Resumption, WorkflowRequested
from engine.gateways.git import Repository
from engine.work.admission import Ticket
from stores import events
from stores.database import Tx
from stores.errors import InvalidInput, Refused
from stores.store import Store
from stores.work import items, workflow_checkpoints
from stores.work.items import Kind, State, WorkItem
from stores.work.workflow_runs import Mark, WorkflowRun


@dataclass(frozen=True)
class GoingBack:
    node: str | None
    """None is the first that it reached of those that have been edited since."""
    visit: int | None = None
    revision: Revision = AS_IT_WAS
    note: str = ""
    agent: str | None = None
    origin: str | None = None


async def past(store: Store, item_id: str) -> list[Mark]:
    """The arrivals that the run can go back to, oldest first. Raises Refused if there are none."""
    return await store.db.read(lambda tx: _past(tx, latest_run(tx, item_id)))


async def rewind(store: Store, item_id: str, asked: GoingBack) -> WorkItem:
    await require_owner(store)
    item = await store.db.read(partial(require_rewindable, item_id=item_id))
    return await follow_ups.rewind(
        store, item.id, await _request(store, item, asked, fork=False), asked.origin
    )


async def fork(store: Store, item_id: str, asked: GoingBack) -> WorkItem:
    await require_owner(store)
    item = await store.db.read(partial(items.get, typed_id=item_id))
    request = await _request(store, item, asked, fork=True)
    project = request.unregistered or store.registry.read().get(item.project)
    await require_workable(store, project)
    await check_start(store, project, request)
    ticket = Ticket(
        Kind.WORKFLOW,
        request.goal or item.objective,
        origin_of("workflow fork", asked.origin),
        note=asked.note.strip() or None,
    )
    where = Scheduling(run_on=item.run_on)
    return await store.db.transaction(
        lambda tx: enqueue(tx, store, item.project, request, ticket, where)
    )


def require_rewindable(tx: Tx, item_id: str) -> WorkItem:
    """The item that a rewind follows up, which is the newest with anything to show."""
    latest_run(tx, item_id)
    item = items.lead_of(items.in_piece(tx, items.get(tx, item_id).id))
    if item.state is State.LANDED:
        raise Refused(f"{item.id} has landed, so it cannot be rewound. You can fork it.")
    if item.state.is_live:
        first = "Stop" if item.state is State.RUNNING else "Cancel"
        raise Refused(f"{item.id} is {item.state}. {first} it before you rewind it, or fork it.")
    actions.require(Action.RESUME, row_of(tx, item))
    return item


def _past(tx: Tx, run: WorkflowRun) -> list[Mark]:
    if found := workflow_checkpoints.past_of(tx, run):
        return found
    raise Refused(
        f"{run.item_id} has no node to go back to: it has reached none yet, or an earlier version"
        " of Foundry ran it."
    )


async def _request(
    store: Store, item: WorkItem, asked: GoingBack, *, fork: bool
) -> WorkflowRequested:
    note, revision = given_text(asked.note, "The note").strip(), asked.revision
    require_small(revision.vars, "The text of the variables")
    run = await store.db.read(partial(latest_run, item_id=item.id))
    marks = await store.db.read(partial(_past, run=run))
    if asked.node is None:
        mark = await _first_edited(store, run, marks)
    else:
        mark = rewinding.visit_to(run, marks, asked.node.strip(), asked.visit)
    saved = (await store.db.read(partial(workflow_checkpoints.get, mark=mark))).saved
    root = await store.db.read(lambda tx: events.get(tx, items.get(tx, run.item_id).root_event_id))
    before = WorkflowRequested.model_validate(root.payload)
    project = before.unregistered or store.registry.read().get(item.project)
    if saved and not await (await Repository.of(store.home, project)).resolve(saved):
        raise Refused(f"The files as they were at {mark.node} are no longer in {project.path}.")
    resumption = Resumption(
        item_id=run.item_id,
        base_ref=saved,
        note=note or None,
        force=revision.force or asked.node is None,
        back_to=mark,
        fork=fork,
    )
    return before.but(
        vars=revision.vars,
        budget=revision.caps,
        agent_provider=asked.agent or before.agent_provider,
        resumes=resumption,
    )


async def _first_edited(store: Store, run: WorkflowRun, marks: list[Mark]) -> Mark:
    now = await asyncio.to_thread(library.load, store.home, run.files[0].path)
    for mark in marks:
        checkpoint = await store.db.read(partial(workflow_checkpoints.get, mark=mark))
        if rewinding.is_edited(run, checkpoint, now):
            return mark
    raise InvalidInput("No node that the run reached has been edited since. Name one with --node.")
