"""Saving a campaign with the event that its change calls for, and keeping its items in step."""

from collections.abc import Callable

from engine.core.recording import Place
from engine.formations.missions.initiative_state import ledger as initiative_ledger
from engine.work import lifecycle
from stores import events
from stores.database import Tx
from stores.dispatch import undelivered
from stores.errors import Refused
from stores.events import Filing, Payload
from stores.missions import campaigns
from stores.missions.campaigns import Campaign, CampaignStatus
from stores.record import Json
from stores.work import items
from stores.work.items import Section, WorkItem


class CampaignEnded(Payload):
    campaign: str
    cycles_completed: int = 0
    cycles_landed: int = 0
    reason: str = ""


class CampaignEscalated(CampaignEnded):
    EVENT = "campaign_escalated"


class CampaignCompleted(CampaignEnded):
    EVENT = "campaign_completed"


class CampaignCancelled(CampaignEnded):
    EVENT = "campaign_cancelled"


ENDINGS = (CampaignEscalated, CampaignCompleted, CampaignCancelled)
"""Blocks may sink on these. A campaign's other announcements are only recorded."""

_FIRST_ADVANCE = (CampaignStatus.STAGED, CampaignStatus.ACTIVE)
_ON_ENTERING = {
    CampaignStatus.ACTIVE: "campaign_resumed",
    CampaignStatus.PAUSED: "campaign_paused",
    CampaignStatus.ESCALATED: CampaignEscalated.EVENT,
    CampaignStatus.COMPLETED: CampaignCompleted.EVENT,
    CampaignStatus.CANCELLED: CampaignCancelled.EVENT,
}


def in_flight(tx: Tx, name: str) -> list[WorkItem]:
    """With a cycle that has settled and has yet to ask for the next planning run."""
    busy = [item for item in items.occupying(tx) if item.campaign == name]
    return [*campaigns.items_of(tx, name, Section.QUEUED), *busy]


def add(tx: Tx, campaign: Campaign, place: Place) -> None:
    if campaigns.find(tx, campaign.name):
        raise Refused(f"a campaign named '{campaign.name}' exists already")
    campaigns.save(tx, campaign)
    announce(tx, "campaign_added", campaign, place, {"mission": campaign.mission})


def change(
    tx: Tx, name: str, transition: Callable[[Campaign], Campaign], place: Place, **facts: object
) -> Campaign:
    """`facts` go into the event."""
    before = campaigns.get(tx, name)
    after = transition(before)
    if after == before:
        return after
    initiative_ledger.require_allowed(tx, before, after)
    campaigns.save(tx, after)
    if after.owner_decisions != before.owner_decisions and not after.status.has_ended:
        announce(tx, "campaign_decided", after, place, after.owner_decisions[-1].to_json())
    if after.status is not before.status and (before.status, after.status) != _FIRST_ADVANCE:
        announce(tx, _ON_ENTERING[after.status], after, place, facts)
    if after.status.has_ended and not before.status.has_ended:
        parked = (item for item in campaigns.items_of(tx, name, Section.RUNNING) if item.parked)
        unwanted = [*campaigns.items_of(tx, name, Section.OPEN), *parked]
        lifecycle.withdraw(tx, unwanted, ending_of(after))
    initiative_ledger.member_changed(tx, before, after)
    return after


def announce(tx: Tx, event_type: str, campaign: Campaign, place: Place, facts: Json) -> None:
    payload = {
        "campaign": campaign.name,
        "project": campaign.project,
        "cycles_completed": campaign.cycles_completed,
        "cycles_landed": campaign.cycles_landed,
        "reason": campaign.status_reason,
        **facts,
    }
    known = {key: value for key, value in payload.items() if value is not None}
    event = events.append(tx, event_type, known, place.envelope, place.filing or Filing())
    if any(event_type == ending.EVENT for ending in ENDINGS):
        undelivered.add(tx, event.id)


def ending_of(campaign: Campaign) -> str:
    return ": ".join(
        filter(None, [f"campaign {campaign.name} {campaign.status}", campaign.status_reason])
    )
