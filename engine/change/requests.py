"""Asking for work that needs a worktree, and what a reviewed change's agents are told."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator

from engine.agents.prompt import load_prompt
from engine.change.pipeline import Feedback
from engine.work.admission import Ticket
from stores import events
from stores.database import Tx
from stores.events import Event, Payload
from stores.missions.initiatives import Briefing, read_brief
from stores.record import Json, Omitted, Record
from stores.settings.document import NonBlank
from stores.settings.registry import Project
from stores.work.change_policy import ChangePolicy, Preflight, Stage
from stores.work.items import Kind, WorkItem

REVIEWED = ChangePolicy(
    workflow="task",
    after_green_gates=Stage.REVIEW,
    after_red_gates=Stage.REVIEW,
    ends_with_verdict=True,
)

_INITIATIVE = load_prompt(__file__, "initiative.md")


class InWorkflow(Payload):
    """The pipeline passes `workflow` along, so that each formation can pick out its own events."""

    workflow: str


class RunRequested(InWorkflow):
    """The base of every root event whose work needs a worktree."""

    POLICY: ClassVar[ChangePolicy | None] = None
    """That of the change that it asks for."""
    TICKET: ClassVar[Ticket]
    """How it appears in the queue. One that says more than this overrides `ticket`."""
    INDEPENDENT: ClassVar[bool] = False
    """Emitted from within another item, it is still queued as an item of its own."""

    unregistered: Project | None = None
    """Stands in for the registry's entry."""

    def ticket(self) -> Ticket:
        return replace(self.TICKET, agent=self.first_agent)

    def change_policy(self, item: WorkItem) -> ChangePolicy:
        return self.POLICY or ChangePolicy(workflow=self.workflow)

    def kind_after(self, earlier: Kind) -> Kind:
        """Of its item, when that follows up another."""
        return earlier

    def with_comments(self, said: str) -> Self | None:
        """The owner's, on the work that it takes up. None if no agent would read them."""
        return None

    @property
    def goal(self) -> str:
        """What it is for, in place of the objective of an item that it follows up."""
        return ""

    @property
    def repairs_allowed(self) -> int | None:
        """In place of the project's `repairs`."""
        return None

    @property
    def first_agent(self) -> str | None:
        """The provider that it needs first. Empty means the project's, and None no agent."""
        return None

    @property
    def starts_from(self) -> str | None:
        """The preserved work that it takes up."""
        return None

    @property
    def lands_on(self) -> str | None:
        """A local branch, instead of trunk."""
        return None

    @property
    def verifier(self) -> str | None:
        """A command that binds it like a required gate of trunk's."""
        return None

    @property
    def takes_messages(self) -> bool:
        """Of work that is no task: it may lead to a change that an agent can be told about."""
        return self.POLICY is not None and self.POLICY.preflight is not Preflight.ONLY

    @property
    def delegates(self) -> bool:
        """It makes no change itself, but further requests that do."""
        return False

    @property
    def escalates(self) -> bool:
        """It looks for an altered repository itself, so as to ask its owner rather than fail."""
        return False


class AgentRunRequested(RunRequested):
    """A root whose work begins with an agent."""

    agent_provider: str | None = None

    @property
    def first_agent(self) -> str:
        return self.agent_provider or ""


class BucketUnit(Record):
    id: str
    title: str
    file: Path
    criteria: str
    verifier: str | None = None
    risk_tier: str | None = None

    @property
    def heading(self) -> str:
        return f"{self.id}: {self.title}"


class Assignment(AgentRunRequested):
    """What the author of a change is asked for, and its reviewer holds it to."""

    workflow: Annotated[
        Literal["task"], BeforeValidator(lambda name: "task" if name == "prompt" else name)
    ] = "task"
    prompt: NonBlank
    background: str | None = None
    """The history of the landed work that it builds on."""
    review_provider: str | None = None
    """If unset, the same."""
    guidance: Annotated[tuple[str, ...], Omitted] = ()
    """The owner's notes and answers so far, oldest first."""
    comments: Annotated[str, Omitted] = ""
    """The owner's, on lines of the work that it takes up. Only this item's agent is given them."""
    earlier_comments: Annotated[tuple[str, ...], Omitted] = ()
    """Those of the items before it, so that a reviewer knows what was asked for."""
    unit: BucketUnit | None = None
    """The written unit that it is for."""
    initiative: Briefing | None = None
    feedback: Feedback | None = None
    """What was wrong with the earlier work that it takes up."""


class ChangeSubmitted(Payload):
    """Work that began without an assignment is given one, to be reviewed against."""

    EVENT = "change_submitted"

    request: Assignment


def assignment_of(tx: Tx, item: WorkItem) -> Assignment:
    if submitted := events.latest(tx, ChangeSubmitted, item.root_event_id):
        return submitted.request
    asked = as_asked(events.get(tx, item.root_event_id), item)
    return Assignment.model_validate(asked if "prompt" in asked else {"prompt": item.objective})


def as_asked(root: Event, item: WorkItem) -> Json:
    """An item's request, in the owner's latest words. The event itself never changes."""
    return root.payload | {"prompt": item.objective} if item.reworded else root.payload


def initiative_section(briefing: Briefing | None) -> str:
    """The brief is named by its path, so its hash is checked before an agent is sent there."""
    if briefing and briefing.brief:
        read_brief(briefing.brief)
    return _INITIATIVE.render(briefing=briefing).strip() if briefing else ""
