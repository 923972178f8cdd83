from pathlib import PurePath

from engine.change.stages.prepare import ChooseBase
from engine.formations.formation import Formation
from engine.formations.workflows.beginning import BeginWorkflow, RetireEarlierBranch
from engine.formations.workflows.ending import HaltWorkflow
from engine.formations.workflows.payloads import WorkflowRequested
from engine.formations.workflows.stepping import RunNode
from engine.work.admission import Ticket, WorkRoot
from stores.events import Event
from stores.work_item import Kind


def ticket_for(request: WorkflowRequested, origin: str | None = None) -> Ticket:
    """The first text that it was given is the likeliest to say what this run is for."""
    texts = [value.strip() for value in request.vars.values() if isinstance(value, str)]
    about = [*filter(None, texts)][:1]
    return Ticket(Kind.WORKFLOW, ": ".join([PurePath(request.workflow).stem, *about]), origin)


def _ticket(root: Event) -> Ticket:
    return ticket_for(WorkflowRequested.model_validate(root.payload))


WORKFLOWS = Formation(
    blocks=[
        ChooseBase.on(WorkflowRequested),
        BeginWorkflow(),
        RetireEarlierBranch(),
        RunNode(),
        HaltWorkflow(),
    ],
    span_openers=[WorkflowRequested],
    work_roots={WorkflowRequested: WorkRoot(_ticket, independent=True)},
)
