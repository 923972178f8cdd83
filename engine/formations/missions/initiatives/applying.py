"""Starting and ending members' work, in the same transaction that changes the records.

An ending is graceful: what is running finishes, and what is queued never starts.
"""

from functools import partial

from engine.core.recording import Place, record, root_envelope
from engine.formations.missions.campaigns import ledger as campaign_ledger
from engine.formations.missions.campaigns import transitions as campaign_transitions
from engine.formations.missions.campaigns.hook import CampaignHook
from engine.formations.missions.campaigns.payloads import CampaignAdvanceRequested
from engine.formations.missions.initiative_state import ledger, membership, snapshots, transitions
from engine.formations.missions.initiatives import wakes
from engine.formations.missions.initiatives.action_rules import ActionPlan
from engine.formations.missions.initiatives.actions import Dispatch
from engine.formations.tasks.payloads import ExecutionRequested
from engine.work import admission, lifecycle
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from engine.work.transitions import ruling
from stores import times
from stores.database import Tx
from stores.missions import campaigns
from stores.missions.campaigns import CampaignStatus
from stores.missions.initiatives import Initiative, TaskDispatch
from stores.work.items import Kind, Section, WorkItem


def apply_plan(
    tx: Tx, plan: ActionPlan, place: Place, conditions: Conditions, by: str | None = None
) -> WorkItem | None:
    """Returns the work that it queued. `by` is the owner's origin, if it is their doing."""
    name = plan.initiative.name
    if plan.new_campaign:
        campaign_ledger.add(tx, plan.new_campaign, place)
    ledger.change(tx, name, lambda _: plan.initiative)
    for finding in plan.findings:
        ledger.record_finding(tx, finding, place)
    if plan.advances:
        return advance(tx, plan.advances, place, conditions)
    return _dispatch(tx, name, plan.task, conditions, by) if plan.task else None


def advance(tx: Tx, member: str, place: Place, conditions: Conditions) -> WorkItem:
    campaign = campaign_ledger.change(tx, member, campaign_transitions.activate, place)
    asked = CampaignAdvanceRequested(
        campaign=member, agent_provider=membership.former_of(tx, campaign)
    )
    root = record(tx, asked, root_envelope(campaign.project, campaigns.source_of(member)))
    return admission.admit(tx, root, asked.ticket(), conditions, [CampaignHook()])


def _dispatch(
    tx: Tx, name: str, task: Dispatch, conditions: Conditions, by: str | None
) -> WorkItem:
    snapshot = snapshots.read(tx, name)
    initiative, (_, providers) = snapshot.initiative, membership.providers_for(snapshot)
    request = ExecutionRequested(
        prompt=task.objective,
        agent_provider=providers.execution,
        review_provider=conditions.provider(task.project, providers.review),
        guidance=tuple(
            ruling(each.question, each.decision) for each in initiative.decisions_for(task.member)
        ),
        initiative=membership.briefing(snapshot, task.member),
    )
    root = record(tx, request, root_envelope(task.project, initiative.source))
    origin = f"initiative {name} dispatch" + (f" ({by})" if by else "")
    ticket = Ticket(Kind.TASK, task.objective, origin, agent=request.first_agent)
    item = admission.admit(tx, root, ticket, conditions)
    sent = TaskDispatch(member=task.member, work_item=item.id, project=task.project)
    ledger.change(
        tx, name, lambda _: initiative.but(task_dispatches=(*initiative.task_dispatches, sent))
    )
    return item


def stop_member(tx: Tx, name: str, member: str | None, reason: str, place: Place) -> None:
    """With no member, the tasks that belong to none."""
    snapshot = snapshots.read(tx, name)
    campaign = snapshot.campaigns.get(member or "")
    if campaign and not campaign.status.has_ended:
        cancel = partial(campaign_transitions.cancel, reason=reason, now=times.now())
        campaign_ledger.change(tx, campaign.name, cancel, place)
    tasks = {it.work_item for it in snapshot.initiative.task_dispatches if it.member == member}
    its = (it for it in snapshot.work if it.id in tasks or (member and it.campaign == member))
    lifecycle.withdraw(tx, [it for it in its if it.state.section is Section.QUEUED], reason)


def end(tx: Tx, name: str, status: CampaignStatus, reason: str, place: Place) -> Initiative:
    snapshot, why = snapshots.read(tx, name), f"initiative {name} {status}: {reason}"
    transitions.require_open(snapshot.initiative)
    ledger.change(tx, name, lambda it: it.initiative.but(status=status, status_reason=reason))
    for campaign in snapshot.campaigns.values():
        delivered = campaign.cycles_landed and not campaign.status.has_ended
        if status is CampaignStatus.COMPLETED and delivered:
            complete = partial(campaign_transitions.complete, reason=why, now=times.now())
            campaign_ledger.change(tx, campaign.name, complete, place)
    for member in (*(it.name for it in snapshot.initiative.members), None):
        stop_member(tx, name, member, why, place)
    ending = place.filing.item_id if place.filing else None
    own = [it for it in snapshots.own_items(tx, name) if it.state.is_live and it.id != ending]
    lifecycle.withdraw(tx, own, why)
    wakes.retire_failures(tx, name, why)
    ended = snapshots.read(tx, name).initiative
    ledger.announce_status(tx, f"initiative_{status}", ended, place, reason=reason)
    return ended
