"""Ending members' work, gracefully: what is running finishes, and what is queued never starts."""

from functools import partial

from engine.core.recording import Place
from engine.formations.missions.campaigns import ledger as campaign_ledger
from engine.formations.missions.campaigns import transitions as campaign_transitions
from engine.formations.missions.initiative_state import ledger, transitions
from engine.formations.missions.initiative_state import snapshot as standings
from engine.formations.missions.initiatives import wakes
from engine.work import lifecycle
from stores import times
from stores.database import Tx
from stores.missions.campaigns import CampaignStatus
from stores.missions.initiatives import Initiative
from stores.work.items import Section


def stop_member(tx: Tx, name: str, member: str | None, reason: str, place: Place) -> None:
    """With no member, the tasks that belong to none."""
    snapshot = standings.read(tx, name)
    campaign = snapshot.campaigns.get(member or "")
    if campaign and not campaign.status.has_ended:
        cancel = partial(campaign_transitions.cancel, reason=reason, now=times.now())
        campaign_ledger.change(tx, campaign.name, cancel, place)
    tasks = {it.work_item for it in snapshot.initiative.task_dispatches if it.member == member}
    its = (it for it in snapshot.work if it.id in tasks or (member and it.campaign == member))
    lifecycle.withdraw(tx, [it for it in its if it.state.section is Section.QUEUED], reason)


def end(tx: Tx, name: str, status: CampaignStatus, reason: str, place: Place) -> Initiative:
    snapshot, why = standings.read(tx, name), f"initiative {name} {status}: {reason}"
    transitions.require_open(snapshot.initiative)
    ledger.change(tx, name, lambda it: it.initiative.but(status=status, status_reason=reason))
    for campaign in snapshot.campaigns.values():
        if (
            status is CampaignStatus.COMPLETED
            and campaign.cycles_landed
            and not campaign.status.has_ended
        ):
            complete = partial(campaign_transitions.complete, reason=why, now=times.now())
            campaign_ledger.change(tx, campaign.name, complete, place)
    for member in (*(it.name for it in snapshot.initiative.members), None):
        stop_member(tx, name, member, why, place)
    ending = place.filing.item_id if place.filing else None
    own = [it for it in standings.own_items(tx, name) if it.state.is_live and it.id != ending]
    lifecycle.withdraw(tx, own, why)
    wakes.retire_failures(tx, name, why)
    ended = standings.read(tx, name).initiative
    ledger.announce_status(tx, f"initiative_{status}", ended, place, reason=reason)
    return ended
