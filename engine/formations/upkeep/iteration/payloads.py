from typing import Annotated, Literal

from pydantic import Field, StrictBool

from engine.change.payloads import WorkflowCompleted
from engine.change.requests import AgentRunRequested
from engine.work.admission import Ticket
from stores.events import Payload
from stores.record import Omitted, Record
from stores.settings.document import NonBlank, Positive
from stores.work.change_policy import ChangePolicy, Preflight
from stores.work.items import Kind

ITERATE = ChangePolicy(workflow="iterate", preflight=Preflight.FIRST, retries=3)


Severity = Annotated[int, Field(ge=1, le=10)]


class Area(Record):
    area: NonBlank
    severity: Severity = 5
    rationale: str = ""


class StrategyProgress(Record):
    iteration: int
    max: int
    total_areas: int
    current_area: Area | None = None
    prompt: str | None = None


class LoopContext(Record):
    strategic: StrategyProgress


class Chaining(Record):
    maintain: StrictBool = False


class ProjectIterationRequested(AgentRunRequested):
    EVENT = "project_iteration_requested"
    POLICY = ITERATE

    workflow: Literal["iterate"] = "iterate"
    actions: Chaining = Chaining()
    strategic: Annotated[StrictBool, Omitted] = False
    max_iterations: Positive | None = None
    strategic_prompt: str | None = None
    loop_context: LoopContext | None = None
    """Set on each round of a strategic iteration."""

    @property
    def delegates(self) -> bool:
        return self.strategic

    def ticket(self) -> Ticket:
        objective = "Improve the project strategically" if self.strategic else "Improve the project"
        return Ticket(Kind.WORKFLOW, self.strategic_prompt or objective, agent=self.first_agent)


class Assessment(Record):
    severity: Severity
    principle: NonBlank
    category: str = ""
    assessment: NonBlank


class AssessmentCompleted(Payload, Assessment):
    EVENT = "assessment_completed"

    audit_name: str


class Triage(Record):
    accepted: StrictBool
    reason: str = ""


class TriageCompleted(Payload, Triage):
    EVENT = "triage_completed"


class ProjectIterationCompleted(WorkflowCompleted):
    EVENT = "project_iteration_completed"


class StrategicCycleStarted(Payload):
    EVENT = "strategic_cycle_started"

    agent_provider: str | None = None
    max_iterations: int
    strategic_prompt: str | None = None


class StrategicAssessmentCompleted(Payload):
    EVENT = "strategic_assessment_completed"

    areas: tuple[Area, ...]
    loop_context: LoopContext


class InnerIterationStarted(Payload):
    EVENT = "inner_iteration_started"

    loop_context: LoopContext


class InnerIterationCompleted(Payload):
    EVENT = "inner_iteration_completed"

    success: bool
    summary: str
    subject: str | None = None
    """Of its commit, if it made one."""
    loop_context: LoopContext


class StrategicCycleCompleted(Payload):
    EVENT = "strategic_cycle_completed"

    success: bool
    summary: str
    iterations_completed: int
