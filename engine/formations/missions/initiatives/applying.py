"""Carrying out a plan. The records change in the same transaction that queues its work."""

from engine.core.recording import Place, record, root_envelope
from engine.formations.missions.campaigns import ledger as campaign_ledger
from engine.formations.missions.campaigns import transitions as campaign_transitions
from engine.formations.missions.campaigns.hook import CampaignHook
from engine.formations.missions.campaigns.payloads import CampaignAdvanceRequested
from engine.formations.missions.initiative_state import ledger, membership
from engine.formations.missions.initiative_state import snapshot as standings
from engine.formations.missions.initiatives.action_rules import ActionPlan
from engine.formations.missions.initiatives.actions import Dispatch
from engine.formations.tasks.payloads import ExecutionRequested
from engine.work import admission
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from engine.work.transitions import ruling
from stores.database import Tx
from stores.errors import Refused
from stores.missions import campaigns
from stores.missions.initiatives import TaskDispatch
from stores.work.items import Kind, WorkItem


def apply_plan(
    tx: Tx, plan: ActionPlan, place: Place, conditions: Conditions, by: str | None = None
) -> WorkItem | None:
    """Returns the work that it queued. `by` is the owner's origin, if it is their doing."""
    name = plan.initiative.name
    if new := plan.new_campaign:
        if campaigns.find(tx, new.name):
            raise Refused(f"a campaign named '{new.name}' exists already")
        campaigns.save(tx, new)
        campaign_ledger.announce(tx, "campaign_added", new, place, {"mission": new.mission})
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
    snapshot = standings.read(tx, name)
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
