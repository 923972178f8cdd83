"""Providers that are out of action."""

from contextlib import suppress
from functools import partial

from engine.control.owner import operator, operator_origin, require_owner
from engine.core.recording import Place, root_envelope
from engine.gateways.agents import agent_for
from engine.work import health, scheduler
from engine.work.conditions import Conditions
from stores.database import Tx
from stores.errors import Refused
from stores.missions import campaigns
from stores.missions.campaigns import CampaignStatus
from stores.store import Store
from stores.work import outages
from stores.work.outages import Outage


def names(store: Store) -> list[str]:
    return store.agents.read().names()


async def current_outages(store: Store) -> list[Outage]:
    """One with no `until` needs the owner."""
    return list((await store.db.read(outages.current)).values())


async def restore(store: Store, name: str, origin: str | None = None) -> bool:
    """Clear an outage, and carry on with the campaigns it paused. Returns whether there was one."""
    from engine.control.campaigns import controls  # Loads every formation.

    await require_owner(store)
    conditions = Conditions.of(store)
    provider = agent_for(name.strip().lower(), conditions.agents).name

    def clear(tx: Tx) -> bool:
        was_down = health.restore(
            tx, provider, operator_origin(origin), Place(root_envelope("system", operator()))
        )
        scheduler.refresh_reasons(tx, conditions)
        return was_down

    was_down = await store.db.transaction(clear)
    for campaign in await store.db.read(partial(campaigns.by_name, status=CampaignStatus.PAUSED)):
        if campaign.paused_for_provider == provider:
            with suppress(Refused):  # Out of money as well, say. It stays paused, and says so.
                await controls.resume(store, campaign.name)
                await controls.advance(store, campaign.name, origin)
    return was_down
