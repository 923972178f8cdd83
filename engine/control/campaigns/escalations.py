"""Campaigns that have stopped for their owner, and setting them going again."""

import math
from dataclasses import dataclass

from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import missions
from engine.control.campaigns.controls import NO_EXTENSION, Extension
from engine.control.campaigns.missions import Mission, mission_of
from engine.control.work import actions
from engine.control.work.actions import Action
from engine.control.work.queue import Row, row_of
from engine.formations.missions.campaigns.decision import ONLY_THE_OWNER_CAN_LAND
from engine.formations.missions.initiative_state import questions
from engine.formations.missions.initiative_state.membership import membership
from stores.database import Tx
from stores.errors import Refused
from stores.missions import campaigns as stored
from stores.missions.campaigns import Campaign, CampaignStatus, Escalation
from stores.store import Store

_MORE_CYCLES = 2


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


def suggested_extension(mission: Mission) -> Extension:
    """Of whatever has run out, enough to get on with: two cycles, and half of the cap again."""
    half = max(1, math.ceil((mission.campaign.budget.max_usd or 0) * 50)) / 100
    return Extension(_MORE_CYCLES * mission.needs_cycles, half * mission.needs_money)


async def carry_on(
    store: Store, seen: Campaign, decision: str = "", more: Extension = NO_EXTENSION
) -> None:
    """Answer the campaign as the owner saw it, or with no decision resume it; then advance it."""
    campaign = (await missions.mission(store, seen.name)).campaign
    if campaign.open_escalation != seen.open_escalation:
        raise Refused(f"campaign '{seen.name}' has moved on, and is now '{campaign.status}'.")
    if decision:
        await campaigns.decide(store, seen.name, decision, more)
    else:
        await campaigns.resume(store, seen.name, more)
    member = await store.db.read(lambda tx: membership(tx, campaign))
    if not (member and member.steered):  # Otherwise it is for steering to say when.
        await campaigns.advance(store, seen.name)
