"""What belonging to a campaign means for an item in the queue."""

from functools import partial

from engine.core.recording import Place
from engine.formations.missions.campaigns import ledger, transitions
from engine.work import lifecycle
from engine.work.allowance import Cap, Held, HeldBy
from engine.work.hooks import WorkHook
from stores import times
from stores.database import Tx
from stores.missions import campaigns
from stores.missions.campaigns import Campaign, CampaignStatus
from stores.store import Store
from stores.work import sessions
from stores.work.items import Lane, Section, WorkItem
from stores.work.source import Source, SourceKind


class CampaignHook(WorkHook):
    def admitting(self, tx: Tx, item: WorkItem) -> WorkItem:
        """Whoever asked for it, its source is its campaign, or that campaign's initiative."""
        if not item.campaign:
            return item
        source = item.source
        if source is None or source.kind is not SourceKind.CAMPAIGN:
            source = Source(kind=SourceKind.CAMPAIGN, ref=item.campaign)
        if (campaign := _campaign_of(tx, item)) and campaign.initiative:
            source = source.but(kind=SourceKind.INITIATIVE, ref=campaign.initiative)
        return item.but(source=source, lane=Lane.CAMPAIGN)

    def started(self, tx: Tx, item: WorkItem) -> None:
        """A cycle takes over whatever earlier ones left open, so no person is owed those."""
        if item.campaign and item.cycle:
            reason = f"carried forward by campaign {item.campaign} cycle {item.cycle} ({item.id})"
            lifecycle.withdraw(tx, campaigns.items_of(tx, item.campaign, Section.OPEN), reason)

    def caps(self, tx: Tx, item: WorkItem) -> list[Cap]:
        campaign = _campaign_of(tx, item)
        if campaign is None or campaign.budget.max_usd is None:
            return []
        spent = sessions.usd_of_campaign(tx, campaign.name)
        return [Cap("campaign", HeldBy.FORMATION_CAP, spent, campaign.budget.max_usd)]

    def held(self, tx: Tx, item: WorkItem, held: Held, place: Place) -> None:
        """A hold that only the owner can lift stops the campaign too, so that they hear of it."""
        campaign = _campaign_of(tx, item)
        if campaign is None or held.until is not None:
            return
        if campaign.status.has_ended:
            lifecycle.withdraw(tx, [item], ledger.ending_of(campaign))
        elif campaign.status is CampaignStatus.ACTIVE and held.cause is HeldBy.OUTAGE:
            pause = partial(transitions.pause, reason=held.reason, provider=held.provider)
            ledger.change(tx, campaign.name, pause, place)
        elif campaign.status is CampaignStatus.ACTIVE and held.cause is HeldBy.FORMATION_CAP:
            escalate = partial(transitions.escalate, reason=held.reason, now=times.now())
            ledger.change(tx, campaign.name, escalate, place)

    def ended(self, tx: Tx, item: WorkItem, store: Store) -> None:
        """Work that outlasts its campaign leaves nothing open."""
        if (campaign := _campaign_of(tx, item)) and campaign.status.has_ended:
            left_open = campaigns.items_of(tx, campaign.name, Section.OPEN)
            lifecycle.withdraw(tx, left_open, ledger.ending_of(campaign))


def _campaign_of(tx: Tx, item: WorkItem) -> Campaign | None:
    return campaigns.find(tx, item.campaign) if item.campaign else None
