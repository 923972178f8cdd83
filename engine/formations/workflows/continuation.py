"""Asking for a run to go on, in a linked item."""

from dataclasses import dataclass, field

from engine.formations.tasks.payloads import request_of
from engine.formations.workflows.payloads import Resumption, WorkflowRequested
from stores import events
from stores.database import Tx
from stores.record import Json
from stores.work import workflow_runs
from stores.work.items import WorkItem
from stores.work.workflow_runs import WorkflowBudget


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
