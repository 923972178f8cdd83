from typing import Annotated, Literal

from engine.change.requests import AgentRunRequested
from engine.formations.missions.campaigns.decision import Decision
from engine.work.admission import Ticket
from stores.events import Payload
from stores.missions.campaigns import CycleResult
from stores.record import Omitted, Record
from stores.settings.document import NonBlank
from stores.work.items import Kind
from stores.work.runs import GateResult


class CampaignAdvanceRequested(AgentRunRequested):
    EVENT = "campaign_advance_requested"
    INDEPENDENT = True

    workflow: Literal["campaign"] = "campaign"
    campaign: NonBlank
    run_event_id: str | None = None
    run_result: CycleResult | None = None
    operator_origin: str | None = None
    agent_provider: str | None = None
    """The one that will form it, so that the queue knows which outages keep it waiting."""

    @property
    def escalates(self) -> bool:
        return True

    def ticket(self) -> Ticket:
        by = f" ({self.operator_origin})" if self.operator_origin else ""
        objective = f"Decide the next step of {self.campaign}"
        origin = f"campaign {self.campaign} advance{by}"
        return Ticket(Kind.WORKFLOW, objective, origin, self.first_agent, self.campaign)


class PlanningInputs(Record):
    """All absent when the decision was forced, which shows that no agent was asked."""

    prompt: str | None = None
    agent_provider: str | None = None
    gate_results: Annotated[tuple[GateResult, ...], Omitted] = ()


class CampaignPlanningDiscarded(Payload, PlanningInputs):
    """The campaign changed while it formed, and the change stands."""

    EVENT = "campaign_formation_discarded"

    campaign: str
    operator_origin: str | None = None
    formations: int


class CampaignAdvanceCompleted(Payload, Decision, PlanningInputs):
    EVENT = "campaign_advance_completed"

    campaign: str
    cycles_completed: int
    cycles_landed: int
    success: bool = True
    last_run_event_id: str | None = None
