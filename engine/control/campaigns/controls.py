"""The owner's controls over a campaign. Each beats a planning run that is in flight."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from engine.control.owner import operator, operator_origin, require_owner, required_text
from engine.control.work.submission import enqueue, envelope_for
from engine.core.recording import Place
from engine.formations.missions.campaigns import ledger as campaign_ledger
from engine.formations.missions.campaigns import transitions
from engine.formations.missions.campaigns.payloads import CampaignAdvanceRequested
from engine.formations.missions.initiative_state import membership
from engine.work import health, lifecycle, scheduler
from engine.work.conditions import Conditions
from stores import times
from stores.database import Tx
from stores.errors import InvalidInput
from stores.missions import campaigns
from stores.missions.campaigns import Campaign
from stores.store import Store
from stores.work import sessions
from stores.work.items import State, WorkItem


@dataclass(frozen=True)
class Advanced:
    item: WorkItem
    dispatched: bool
    """False if `item` was in flight already."""


@dataclass(frozen=True)
class Extension:
    cycles: int = 0
    usd: float = 0


NO_EXTENSION = Extension()


async def advance(store: Store, name: str, origin: str | None = None) -> Advanced:
    def request(tx: Tx) -> Advanced:
        campaign = _change(tx, name, transitions.activate)
        for item in campaign_ledger.in_flight(tx, name):
            return Advanced(item, dispatched=False)
        membership.require_admission(tx, campaign)
        asked = CampaignAdvanceRequested(
            campaign=name,
            operator_origin=operator_origin(origin),
            agent_provider=membership.former_of(tx, campaign),
        )
        source = campaigns.source_of(name)
        item = enqueue(tx, store, campaign.project, asked, asked.ticket(), source=source)
        return Advanced(item, dispatched=True)

    await require_owner(store)
    return await store.db.transaction(request)


async def pause(store: Store, name: str) -> Campaign:
    """A cycle that is under way finishes, and its result waits."""
    transition = partial(transitions.pause, reason="paused by operator")
    await require_owner(store)
    return await store.db.transaction(lambda tx: _change(tx, name, transition))


async def resume(store: Store, name: str, more: Extension = NO_EXTENSION) -> Campaign:
    """If it was paused for a provider, this is also the owner's word that the provider works."""
    conditions = Conditions.of(store)

    def reactivate(tx: Tx) -> Campaign:
        provider = campaigns.get(tx, name).paused_for_provider
        spent = sessions.usd_of_campaign(tx, name)
        resumed = _change(tx, name, lambda it: transitions.resume(it, spent, more.cycles, more.usd))
        if provider:
            health.restore(
                tx, provider, operator_origin(None), Place(envelope_for("system", operator()))
            )
        scheduler.refresh_reasons(tx, conditions)
        return resumed

    await require_owner(store)
    return await store.db.transaction(reactivate)


async def decide(
    store: Store, name: str, decision: str, more: Extension = NO_EXTENSION
) -> Campaign:
    """A decision that is the number of an offered choice stands for that choice."""
    text = required_text(decision, "A decision")

    def record(tx: Tx) -> Campaign:
        spent, now = sessions.usd_of_campaign(tx, name), times.now()
        return _change(
            tx,
            name,
            lambda it: transitions.decide(it, text, now, spent, more.cycles, more.usd),
        )

    await require_owner(store)
    return await store.db.transaction(record)


async def complete(store: Store, name: str, reason: str) -> Campaign:
    transition = partial(
        transitions.complete, reason=required_text(reason, "A reason"), now=times.now()
    )
    await require_owner(store)
    return await store.db.transaction(lambda tx: _change(tx, name, transition))


async def cancel(
    store: Store, name: str, reason: str, *, now: bool = False, discard_work: bool = False
) -> list[WorkItem]:
    """Without `now`, a cycle that is under way finishes. Returns the items being stopped."""
    if discard_work and not now:
        raise InvalidInput("--discard-work needs --now: a cycle that finishes has saved its work.")
    why = required_text(reason, "A reason")
    transition = partial(transitions.cancel, reason=why, now=times.now())

    def end(tx: Tx) -> list[WorkItem]:
        live = [it for it in campaign_ledger.in_flight(tx, name) if now and it.state.is_live]
        aborted = next((item for item in live if item.state is State.RUNNING), None)
        _change(
            tx,
            name,
            transition,
            terminated_now=now,
            discard_work=discard_work,
            aborted_event_id=aborted and aborted.root_event_id,
            aborted_trace_id=aborted and aborted.trace_id,
        )
        lifecycle.withdraw(tx, live, why, discard_work)
        return live

    await require_owner(store)
    return await store.db.transaction(end)


def _change(
    tx: Tx, name: str, transition: Callable[[Campaign], Campaign], **facts: object
) -> Campaign:
    place = Place(envelope_for(campaigns.get(tx, name).project, operator()))
    return campaign_ledger.change(tx, name, transition, place, **facts)
