from pathlib import PurePath
from typing import Annotated, Self

from pydantic import Field

from engine.change.requests import REVIEWED, RunRequested
from engine.work.admission import Ticket
from stores.events import Payload
from stores.record import Json, Omitted, Record
from stores.settings.document import NonBlank
from stores.work.items import Kind
from stores.work.workflow_runs import Halt, Mark, WorkflowBudget


class Resumption(Record):
    """How a run is to be taken up from the item that last carried it."""

    item_id: str
    base_ref: str | None = None
    answer: str | None = None
    note: str | None = None
    force: Annotated[bool, Omitted] = False
    """Go on with the files as they are now."""
    back_to: Mark | None = None
    """Go on from this arrival at a node, and not from where the run stopped."""
    fork: Annotated[bool, Omitted] = False
    """It is a new run, and the one that it comes from is left as it is."""


class Triggered(Record):
    event_id: str | None = None
    """None for a schedule."""
    by: tuple[str, ...]
    """The triggers that led to that event, and then the one that it fired."""


class WorkflowRequested(RunRequested):
    EVENT = "workflow_requested"
    POLICY = REVIEWED
    INDEPENDENT = True

    workflow: NonBlank
    """A name or a file."""
    vars: Json = Field(default_factory=dict)
    budget: WorkflowBudget = WorkflowBudget()
    """In place of the file's."""
    agent_provider: str | None = None
    resumes: Resumption | None = None
    triggered: Triggered | None = None

    @property
    def starts_from(self) -> str | None:
        return self.resumes.base_ref if self.resumes else None

    @property
    def goal(self) -> str:
        return goal_among(self.vars)

    def kind_after(self, earlier: Kind) -> Kind:
        return Kind.WORKFLOW

    def with_comments(self, said: str) -> Self | None:
        if self.resumes is None:
            return None
        note = "\n\n".join(filter(None, [self.resumes.note, said]))
        return self.but(resumes=self.resumes.but(note=note))

    def ticket(self) -> Ticket:
        """Without a goal, the first text given is the likeliest to say what this run is for."""
        texts = [value.strip() for value in self.vars.values() if isinstance(value, str)]
        named = ": ".join([PurePath(self.workflow).stem, *[*filter(None, texts)][:1]])
        return Ticket(Kind.WORKFLOW, self.goal or named)


def goal_among(variables: Json) -> str:
    """It is a run's title, and so its commit's subject if no agent proposes one."""
    goal = variables.get("goal")
    return goal.strip() if isinstance(goal, str) else ""


class WorkflowResumed(Payload):
    EVENT = "workflow_resumed"

    item_id: str
    """The one that it was taken over from."""
    branch: str | None = None
    commit: str | None = None
    """The tip of that item's branch, whose work this one now holds."""


class NodeReached(Payload):
    EVENT = "workflow_node_reached"

    node: str
    type: str
    checkpoint: Mark | None = None


class NodeCompleted(Payload):
    EVENT = "workflow_node_completed"

    node: str
    success: bool
    summary: str
    branch: int | None = None
    """Its index, if the node ran in a fan-out."""


class WorkflowHalted(Payload, Halt):
    EVENT = "workflow_halted"

    node: str
