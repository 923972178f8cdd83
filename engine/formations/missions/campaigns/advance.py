"""Planning the next cycle, and applying it only if the campaign is still as it was when read."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from engine.agents.runs import AgentHeld
from engine.change.guards.hazards import RepositoryAltered, require_unaltered
from engine.change.workspace import Workspace
from engine.change.worktree.cleanup import clean_up
from engine.core import Emit, Mutator, Outcome, StepContext
from engine.formations.missions.campaigns import ledger, transitions
from engine.formations.missions.campaigns.decision import Decision, forced, within_bounds
from engine.formations.missions.campaigns.payloads import (
    CampaignAdvanceCompleted,
    CampaignAdvanceRequested,
    CampaignPlanningDiscarded,
    PlanningInputs,
)
from engine.formations.missions.campaigns.planning import decisions_of, plan_next, unmerged_work
from engine.formations.missions.initiative_state.membership import Membership, membership
from engine.formations.tasks.payloads import ExecutionRequested
from engine.work.allowance import HeldBy
from engine.work.providers import provider_for
from stores import times
from stores.database import Tx
from stores.errors import FoundryError, InvalidInput, Refused
from stores.missions import campaigns
from stores.missions.campaigns import Campaign, CampaignStatus
from stores.missions.initiatives import Briefing
from stores.record import Record
from stores.work import sessions
from stores.work.items import LandBlocked

Trigger: TypeAlias = CampaignAdvanceRequested | CampaignPlanningDiscarded

MOST_ATTEMPTS = 3


class _Seen(Record):
    campaign: Campaign
    membership: Membership | None = None

    @property
    def governed(self) -> Campaign:
        return self.membership.governing(self.campaign) if self.membership else self.campaign

    @property
    def briefing(self) -> Briefing | None:
        return self.membership.briefing if self.membership else None


class _Ruling(Record):
    decision: Decision | None = None


class _Planned(Record):
    decision: Decision
    inputs: PlanningInputs = PlanningInputs()
    base_ref: str | None = None
    unusable_provider: str | None = None


class AdvanceCampaign(Mutator[Trigger]):
    name = "Advance Campaign"
    needs_item = True

    async def run(self, payload: Trigger, step: StepContext) -> Outcome:
        read = partial(step.read, partial(_read, name=payload.campaign))
        seen = await step.journal.once("campaign", _Seen, read)
        campaign = seen.campaign
        if campaign.project != step.item.project:
            raise InvalidInput(f"campaign '{campaign.name}' belongs to {campaign.project}")
        space = await Workspace.of(step)
        formed = await step.journal.once("formed", _Planned, partial(_form, space, seen, payload))
        await clean_up(space)
        return _outcome(space, payload, seen, formed)

    def simulate(self, payload: Trigger, step: StepContext) -> Outcome:
        name = payload.campaign
        objective = f"Simulated next objective of campaign {name}"
        completed = CampaignAdvanceCompleted(
            campaign=name,
            cycles_completed=0,
            cycles_landed=0,
            decision="advance",
            reason="dry run",
            objective=objective,
        )
        task = ExecutionRequested(prompt=objective, campaign=name, campaign_cycle=1)
        return Outcome(
            "would form an objective",
            [completed, Emit(task, source=campaigns.source_of(name, 1))],
        )


def _read(tx: Tx, name: str) -> _Seen:
    campaign = campaigns.get(tx, name)
    return _Seen(campaign=campaign, membership=membership(tx, campaign))


async def _form(space: Workspace, seen: _Seen, trigger: Trigger) -> _Planned:
    step, campaign = space.step, seen.governed
    spent = partial(step.read, partial(sessions.usd_of_campaign, name=campaign.name))
    # Decided once, or a restart could overrule a planning run that has been paid for.
    ruling = await step.journal.once("forced", _Ruling, partial(_ruling, step, seen))
    if decision := ruling.decision:
        earlier = PlanningInputs.model_validate(trigger.to_json())
        was_planned = decision.decision == "stood_down" and earlier.prompt is not None
        return _Planned(decision=decision, inputs=earlier if was_planned else PlanningInputs())
    if _attempts_so_far(trigger) >= MOST_ATTEMPTS:
        raise FoundryError(
            f"campaign '{campaign.name}' changed during {MOST_ATTEMPTS} formations in a row, so"
            " nothing was applied. Advance it once the edits stop."
        )
    try:
        await require_unaltered(step, space.project)
    except RepositoryAltered as altered:
        return _Planned(decision=Decision.escalate(str(altered)))
    unmerged = await unmerged_work(space, campaign)
    try:
        decision, inputs = await plan_next(space, campaign, unmerged, seen.briefing)
    except AgentHeld as waiting:
        held = waiting.held
        if held.until or held.cause in (HeldBy.ITEM_CAP, HeldBy.SETTINGS):
            raise
        if held.cause is HeldBy.FORMATION_CAP:
            return _Planned(decision=Decision.escalate(held.reason))
        paused = Decision.stand_down(CampaignStatus.PAUSED, held.reason)
        return _Planned(decision=paused, unusable_provider=held.provider)
    return _Planned(
        decision=within_bounds(decision, campaign, inputs.gate_results, await spent()),
        inputs=inputs,
        base_ref=unmerged.ref if unmerged and not unmerged.settled_by else None,
    )


def _attempts_so_far(trigger: Trigger) -> int:
    return trigger.formations if isinstance(trigger, CampaignPlanningDiscarded) else 0


async def _ruling(step: StepContext, seen: _Seen) -> _Ruling:
    campaign, restraint = seen.governed, seen.membership and seen.membership.restraint

    def rule(tx: Tx) -> Decision | None:
        cycles = [item for item in ledger.in_flight(tx, campaign.name) if item.cycle]
        if cycles and not campaign.status.has_ended:
            return Decision.stand_down(campaign.status, f"{cycles[0].id} is already in flight")
        held = Decision.stand_down(campaign.status, restraint) if restraint else None
        return forced(campaign, sessions.usd_of_campaign(tx, campaign.name)) or held

    return _Ruling(decision=await step.read(rule))


def _outcome(space: Workspace, trigger: Trigger, seen: _Seen, formed: _Planned) -> Outcome:
    step, campaign, decision = space.step, seen.campaign, formed.decision
    after = _transition(formed)(campaign)
    if seen.membership and decision.decision == "advance":
        after = after.but(pairing=seen.membership.pairing)

    def unless_changed(fresh: Campaign) -> Campaign:
        if fresh != campaign:
            raise Refused("the campaign changed while it formed")
        return after

    completed = CampaignAdvanceCompleted(
        campaign=campaign.name,
        cycles_completed=after.cycles_completed,
        cycles_landed=after.cycles_landed,
        last_run_event_id=campaign.last_run_event_id,
        **dict(decision),
        **dict(formed.inputs),
    )
    discarded = CampaignPlanningDiscarded(
        campaign=campaign.name,
        operator_origin=trigger.operator_origin,
        formations=_attempts_so_far(trigger) + 1,
        **dict(formed.inputs),
    )
    cycle = [_cycle(space, trigger, seen, formed)] if decision.decision == "advance" else []
    return Outcome(
        f"{decision.decision}: {decision.objective if cycle else decision.reason}",
        [completed, *cycle],
        changes=[
            space.but(gates=formed.inputs.gate_results).saved,
            partial(
                ledger.change,
                name=campaign.name,
                transition=unless_changed,
                place=step.place,
            ),
        ],
        otherwise=Outcome("discarded: the campaign changed while it formed", [discarded]),
    )


def _transition(formed: _Planned) -> Callable[[Campaign], Campaign]:
    decision = formed.decision
    if formed.unusable_provider:
        return partial(transitions.pause, reason=decision.reason, provider=formed.unusable_provider)
    match decision.decision:
        case "done":
            return partial(transitions.finish, reason=decision.reason)
        case "advance":
            return partial(
                transitions.dispatch,
                objective=str(decision.objective),
                base_ref=formed.base_ref,
            )
        case "escalate":
            return partial(
                transitions.escalate,
                reason=decision.reason,
                now=times.now(),
                question=decision.question,
                choices=decision.choices,
            )
    return lambda campaign: campaign


def _cycle(space: Workspace, trigger: Trigger, seen: _Seen, formed: _Planned) -> Emit:
    campaign = seen.governed
    number, result = campaign.cycles_completed + 1, campaign.pending_run_result
    agents = space.step.store.agents.current()
    request = ExecutionRequested(
        prompt=str(formed.decision.objective),
        campaign=campaign.name,
        campaign_cycle=number,
        operator_origin=trigger.operator_origin,
        agent_provider=provider_for(space.project, agents, campaign.provider_of("execution")),
        review_provider=provider_for(space.project, agents, campaign.provider_of("review")),
        base_ref=formed.base_ref,
        earlier_outcome=result.summary if result and formed.base_ref else None,
        # The owner was told of that, and chose to go on. If it is still red, it is the cycle's job.
        mends_trunk=bool(result and result.land_blocked == LandBlocked.TRUNK_RED),
        guidance=decisions_of(campaign),
        initiative=seen.briefing,
    )
    return Emit(request, source=campaigns.source_of(campaign.name, number))
