"""Where a campaign's time and money went, and what each planning run decided."""

from dataclasses import dataclass

from engine.control.activity.spend import Grouping, Tally, grouped, tally
from engine.control.campaigns.missions import Mission, decisions_of, mission_of
from stores.database import Tx
from stores.events import Event
from stores.missions import campaigns
from stores.store import Store
from stores.work import sessions
from stores.work.runs import GateResult
from stores.work.sessions import AgentSession


@dataclass(frozen=True)
class CampaignReport:
    mission: Mission
    sessions: list[AgentSession]
    decisions: list[Event]

    @property
    def stages(self) -> tuple[Tally, ...]:
        order = {"formation": 0, "execution": 1}
        return tuple(
            sorted(grouped(self.sessions, Grouping.STAGE), key=lambda it: order.get(it.key, 2))
        )

    @property
    def total(self) -> Tally:
        return tally("total", self.sessions)

    @property
    def done_gates(self) -> list[GateResult]:
        """As they stood at the last planning run that ran them."""
        results = (event.payload.get("gate_results") for event in reversed(self.decisions))
        return [*map(GateResult.model_validate, next(filter(None, results), ()))]

    def of_item(self, item_id: str) -> Tally:
        return tally(item_id, [session for session in self.sessions if session.item_id == item_id])


async def report(store: Store, name: str) -> CampaignReport:
    def read(tx: Tx) -> CampaignReport:
        found = mission_of(tx, campaigns.get(tx, name))
        return CampaignReport(found, sessions.of_campaign(tx, name), decisions_of(tx, found))

    return await store.db.read(read)
