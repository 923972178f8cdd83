from functools import partial

from engine.change.payloads import TaskRunCompleted
from engine.change.stages.prepare import ChooseBase
from engine.change.stages.review import authors_account
from engine.core import Emit, Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.missions.campaigns import ledger, transitions
from engine.formations.missions.campaigns.advance import AdvanceCampaign
from engine.formations.missions.campaigns.decision import forced
from engine.formations.missions.campaigns.payloads import CampaignAdvanceRequested
from engine.formations.missions.initiative_state.membership import membership
from stores.missions import campaigns
from stores.missions.campaigns import Campaign, CampaignStatus, CycleResult
from stores.work.items import LandBlocked, State


class RequestCampaignAdvance(Observer[TaskRunCompleted]):
    """Records a cycle's result, in the same transaction that queues the next planning run."""

    name = "Request Campaign Advance"
    needs_item = True

    def accepts(self, payload: TaskRunCompleted) -> bool:
        return payload.campaign is not None

    async def run(self, payload: TaskRunCompleted, step: StepContext) -> Outcome:
        if step.dry_run:
            return Outcome("a dry run stops after one cycle")
        item, name = step.item, str(payload.campaign)
        account = await step.read(partial(authors_account, item_id=item.id))
        result = CycleResult.model_validate(payload.to_json() | {"account": account or None})
        declined = payload.land_blocked is LandBlocked.PULL_REQUEST_CLOSED
        stopped = declined or (item.state is State.CANCELLED and item.outcome.verdict is None)
        why = f"cycle {item.cycle} was {'closed without merging' if declined else 'stopped'}"

        def record(campaign: Campaign) -> Campaign:
            campaign = transitions.record_result(campaign, item.cycle or 0, step.event.id, result)
            if stopped and campaign.status is CampaignStatus.ACTIVE:
                campaign = transitions.pause(campaign, why)
            return campaign.but(result_seen_by_owner=stopped)

        changes = [partial(ledger.change, name=name, transition=record, place=step.place)]
        if stopped:
            return Outcome(why, changes=changes)
        campaign = record(await step.read(partial(campaigns.get, name=name)))
        if member := await step.read(partial(membership, campaign=campaign)):
            campaign = member.governing(campaign)
            if member.steered and not _needs_no_steering(campaign):
                return Outcome(f"cycle {item.cycle} recorded; steering goes on", changes=changes)
        provider = campaign.provider_of("formation")
        request = CampaignAdvanceRequested(
            campaign=name, run_event_id=step.event.id, run_result=result, agent_provider=provider
        )
        emits = [Emit(request, source=campaigns.source_of(name))]
        return Outcome(f"cycle {item.cycle} recorded", emits, changes=changes)


def _needs_no_steering(member: Campaign) -> bool:
    """Its planning can start no cycle: it will put a question, or judge the last one."""
    ruling = forced(member, spent=0)
    return ruling.decision == "escalate" if ruling else member.out_of_cycles


CAMPAIGNS = Formation(
    blocks=[ChooseBase.on(CampaignAdvanceRequested), AdvanceCampaign(), RequestCampaignAdvance()],
    requests=[CampaignAdvanceRequested],
)
