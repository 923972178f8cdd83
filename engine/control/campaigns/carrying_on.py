"""Setting a campaign going again, after it has stopped for its owner."""

import math

from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import missions
from engine.control.campaigns.controls import NO_EXTENSION, Extension
from engine.control.campaigns.missions import Mission
from engine.formations.missions.initiative_state.membership import membership
from stores.errors import Refused
from stores.missions.campaigns import Campaign
from stores.store import Store

_MORE_CYCLES = 2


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
