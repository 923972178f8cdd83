"""Campaigns that have stopped for their owner."""

from dataclasses import dataclass

from engine.control.campaigns.missions import Mission, mission_of
from engine.control.work import actions
from engine.control.work.actions import Action
from engine.control.work.queue import Row, row_of
from engine.formations.missions.initiative_state import questions
from stores.database import Tx
from stores.missions import campaigns as stored
from stores.missions.campaigns import ONLY_THE_OWNER_CAN_LAND, Campaign, CampaignStatus, Escalation


@dataclass(frozen=True)
class Escalated:
    mission: Mission
    escalation: Escalation
    last_cycle: Row | None

    @property
    def campaign(self) -> Campaign:
        return self.mission.campaign

    @property
    def awaits_landing(self) -> bool:
        cycle = self.last_cycle
        return (
            cycle is not None
            and cycle.item.outcome.land_blocked in ONLY_THE_OWNER_CAN_LAND
            and actions.refusal(Action.LAND, cycle) is None
        )


def escalated(tx: Tx) -> list[Escalated]:
    """The one that has waited longest comes first. An initiative asks for its members."""
    found = []
    for campaign in stored.by_name(tx, CampaignStatus.ESCALATED):
        if (escalation := campaign.open_escalation) and not questions.asked_by(campaign):
            mission = mission_of(tx, campaign)
            last = max(mission.cycles, key=lambda item: item.cycle or 0, default=None)
            found.append(Escalated(mission, escalation, row_of(tx, last) if last else None))
    return sorted(found, key=lambda each: each.escalation.escalated_at)
