from typing import Annotated, Literal

from engine.change.requests import RunRequested
from engine.formations.missions.campaigns.decision import Decision
from stores.events import Payload
from stores.missions.campaigns import CycleResult
from stores.record import Omitted, Record
from stores.settings.document import NonBlank
from stores.work.runs import GateResult


class CampaignAdvanceRequested(RunRequested):
    EVENT = "campaign_advance_requested"

    workflow: Literal["campaign"] = "campaign"
    campaign: NonBlank
    run_event_id: str | None = None
    run_result: CycleResult | None = None
    operator_origin: str | None = None
    agent_provider: str | None = None
    """The one that will form it, so that the queue knows which outages keep it waiting."""

    @property
    def first_agent(self) -> str:
        return self.agent_provider or ""

    @property
    def escalates(self) -> bool:
        return True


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
