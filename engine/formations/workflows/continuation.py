"""Asking for a run to go on, in a linked item."""

from dataclasses import dataclass, field

from engine.formations.tasks.payloads import request_of
from engine.formations.workflows.payloads import Resumption, WorkflowRequested
from stores import events
from stores.database import Tx
from stores.errors import Refused
from stores.record import Json
from stores.work import items, workflow_runs
from stores.work.items import WorkItem
from stores.work.workflow_runs import WorkflowBudget, WorkflowRun


@dataclass(frozen=True)
class Revision:
    """What the owner changes in resuming a run."""

    caps: WorkflowBudget = field(default_factory=WorkflowBudget)
    vars: Json = field(default_factory=dict)
    force: bool = False


AS_IT_WAS = Revision()


def is_workflow(tx: Tx, item: WorkItem) -> bool:
    return events.get(tx, item.root_event_id).event_type == WorkflowRequested.EVENT


def is_under_way(tx: Tx, item: WorkItem) -> bool:
    """Once it has submitted its change, it is followed up as any task is."""
    return is_workflow(tx, item) and request_of(tx, item) is None


def latest_run(tx: Tx, item_id: str) -> WorkflowRun:
    """As the last item to carry it left it, whichever item of its piece is named."""
    item = items.get(tx, item_id)
    found = (workflow_runs.find(tx, it.id) for it in items.in_piece(tx, item.id))
    if carried := [run for run in found if run]:
        return workflow_runs.priced(tx, max(carried, key=lambda run: len(run.earlier_items)))
    has_yet_to = "has not begun its" if is_workflow(tx, item) else "is not a"
    raise Refused(f"{item.id} {has_yet_to} workflow run.")


def resume_request(
    tx: Tx,
    item: WorkItem,
    revision: Revision = AS_IT_WAS,
    *,
    answer: str | None = None,
    note: str = "",
    agent: str | None = None,
) -> WorkflowRequested:
    asked = WorkflowRequested.model_validate(events.get(tx, item.root_event_id).payload)
    if workflow_runs.find(tx, item.id):
        here = Resumption(item_id=item.id, base_ref=item.outcome.preservation_ref, answer=answer)
        asked = asked.but(vars={}, budget=WorkflowBudget(), resumes=here)
    # Otherwise it never began, and what it was asked still stands.
    if resumes := asked.resumes:
        resumes = resumes.but(note=note or resumes.note, force=revision.force or resumes.force)
    return asked.but(
        vars=asked.vars | revision.vars,
        budget=asked.budget.overridden_by(revision.caps),
        agent_provider=agent or asked.agent_provider,
        resumes=resumes,
    )
