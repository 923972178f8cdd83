"""Every way a campaign can change. Each is a pure function that returns it or refuses."""

import math
from datetime import datetime
from enum import StrEnum

from engine.work.transitions import answer_from
from stores.errors import InvalidInput, Refused
from stores.missions.campaigns import (
    Campaign,
    CampaignStatus,
    CycleOutcome,
    CycleResult,
    Escalation,
    HistoryEntry,
    OwnerDecision,
)
from stores.text import counted, dollars, shorten

_REMEMBERED_CYCLES = 8
_REMEMBERED_OBJECTIVE = 1200


class CampaignControl(StrEnum):
    ADVANCE = "advance"
    DECIDE = "decide"
    RESUME = "resume"
    PAUSE = "pause"
    COMPLETE = "complete"
    CANCEL = "cancel"


_UNFINISHED = (
    CampaignStatus.STAGED,
    CampaignStatus.ACTIVE,
    CampaignStatus.PAUSED,
    CampaignStatus.ESCALATED,
)
ALLOWED_FROM = {
    CampaignControl.ADVANCE: (CampaignStatus.STAGED, CampaignStatus.ACTIVE),
    CampaignControl.DECIDE: (
        CampaignStatus.ACTIVE,
        CampaignStatus.PAUSED,
        CampaignStatus.ESCALATED,
    ),
    CampaignControl.RESUME: (CampaignStatus.PAUSED, CampaignStatus.ESCALATED),
    CampaignControl.PAUSE: _UNFINISHED,
    CampaignControl.COMPLETE: (*_UNFINISHED, CampaignStatus.COMPLETED),
    CampaignControl.CANCEL: (*_UNFINISHED, CampaignStatus.CANCELLED),
}
# Cancel is not here, so that a campaign with no owner can still be ended.
_NEEDS_AN_OWNER = (CampaignControl.DECIDE, CampaignControl.RESUME, CampaignControl.COMPLETE)


def refusal(campaign: Campaign, control: CampaignControl) -> str | None:
    if campaign.status not in (allowed := ALLOWED_FROM[control]):
        statuses = " or ".join(status for status in allowed if not status.has_ended)
        return (
            f"campaign '{campaign.name}' is '{campaign.status}';"
            f" {control} requires {statuses} status"
        )
    if control in _NEEDS_AN_OWNER and not campaign.authorized_by:
        return f"campaign '{campaign.name}' has no authorized_by owner, which {control} requires"
    return None


def activate(campaign: Campaign) -> Campaign:
    _require(campaign, CampaignControl.ADVANCE)
    return _now(campaign, CampaignStatus.ACTIVE)


def pause(campaign: Campaign, reason: str, provider: str | None = None) -> Campaign:
    _require(campaign, CampaignControl.PAUSE)
    return _now(campaign, CampaignStatus.PAUSED, reason).but(paused_for_provider=provider)


def resume(campaign: Campaign, spent: float, add_cycles: int = 0, add_usd: float = 0) -> Campaign:
    _require(campaign, CampaignControl.RESUME)
    return _reactivate(campaign, spent, add_cycles, add_usd)


def decide(
    campaign: Campaign,
    decision: str,
    now: datetime,
    spent: float,
    add_cycles: int = 0,
    add_usd: float = 0,
) -> Campaign:
    """Answers an escalation. At any other time it only records a policy."""
    _require(campaign, CampaignControl.DECIDE)
    if escalation := campaign.open_escalation:
        question = escalation.question or escalation.reason
        ruled = _with_decision(campaign, answer_from(decision, escalation.choices), now, question)
        return _reactivate(ruled, spent, add_cycles, add_usd)
    if campaign.owner_decisions and campaign.owner_decisions[-1].decision == decision:
        raise Refused(
            f"campaign '{campaign.name}' already records this owner decision as its latest;"
            " nothing to apply"
        )
    if add_cycles or add_usd:
        raise Refused(
            f"campaign '{campaign.name}' is '{campaign.status}', and decide extends the"
            " budget only of an escalated one. Pause it and resume it with the extension."
        )
    return _with_decision(campaign, decision, now)


def take_answer(campaign: Campaign, answer: OwnerDecision, cycles_left: int) -> Campaign:
    """From its initiative, which also grants a spent member the cycles that it has left."""
    if campaign.out_of_cycles:
        most = campaign.cycles_completed + cycles_left
        campaign = campaign.but(budget=campaign.budget.but(max_cycles=most))
    return _now(campaign, CampaignStatus.ACTIVE).but(
        owner_decisions=(*campaign.owner_decisions, answer)
    )


def complete(campaign: Campaign, reason: str, now: datetime) -> Campaign:
    return _end(campaign, CampaignControl.COMPLETE, CampaignStatus.COMPLETED, reason, now)


def cancel(campaign: Campaign, reason: str, now: datetime) -> Campaign:
    return _end(campaign, CampaignControl.CANCEL, CampaignStatus.CANCELLED, reason, now)


def finish(campaign: Campaign, reason: str) -> Campaign:
    """Planning has found the mission done."""
    _require(campaign, CampaignControl.ADVANCE)
    return _now(campaign, CampaignStatus.COMPLETED, reason).but(pending_run_result=None)


def escalate(
    campaign: Campaign,
    reason: str,
    now: datetime,
    question: str | None = None,
    choices: tuple[str, ...] = (),
) -> Campaign:
    _require(campaign, CampaignControl.ADVANCE)
    escalation = Escalation(
        reason=reason,
        escalated_at=now,
        cycles_completed=campaign.cycles_completed,
        cycles_landed=campaign.cycles_landed,
        question=question,
        choices=choices,
    )
    return _now(campaign, CampaignStatus.ESCALATED, reason).but(
        open_escalation=escalation, result_seen_by_owner=campaign.pending_run_result is not None
    )


def dispatch(campaign: Campaign, objective: str, base_ref: str | None) -> Campaign:
    cycle = campaign.cycles_completed + 1
    entry = HistoryEntry(cycle=cycle, objective=shorten(objective, _REMEMBERED_OBJECTIVE))
    return activate(campaign).but(
        cycles_completed=cycle,
        objective_history=(*campaign.objective_history, entry)[-_REMEMBERED_CYCLES:],
        pending_run_result=None,
        result_seen_by_owner=False,
        unmerged_ref=base_ref,
    )


def record_result(campaign: Campaign, cycle: int, event_id: str, result: CycleResult) -> Campaign:
    """In any status: a cycle that ends after a pause or a cancel has still happened."""
    outcome = CycleOutcome.model_validate(result.to_json())
    history = (
        entry.but(outcome=outcome) if entry.cycle == cycle else entry
        for entry in campaign.objective_history
    )
    # A cycle that failed before it began leaves the earlier work still to be carried.
    never_began = result.verdict == "runner_error" and result.land_blocked is None
    unmerged = result.preservation_ref or (campaign.unmerged_ref if never_began else None)
    return campaign.but(
        cycles_landed=campaign.cycles_landed + result.landed,
        last_run_event_id=event_id,
        objective_history=tuple(history),
        pending_run_result=None if campaign.status.has_ended else result,
        result_seen_by_owner=False,
        unmerged_ref=None if result.landed else unmerged,
    )


def _require(campaign: Campaign, control: CampaignControl) -> None:
    if why := refusal(campaign, control):
        raise Refused(why)


def _now(campaign: Campaign, status: CampaignStatus, reason: str | None = None) -> Campaign:
    return campaign.but(
        status=status, status_reason=reason, open_escalation=None, paused_for_provider=None
    )


def needs_cycles(campaign: Campaign) -> bool:
    """A last cycle that is still running, or a pause for a provider, needs no more to go on."""
    in_flight = bool(campaign.objective_history) and campaign.objective_history[-1].outcome is None
    return campaign.out_of_cycles and not in_flight and not campaign.paused_for_provider


def _reactivate(campaign: Campaign, spent: float, add_cycles: int, add_usd: float) -> Campaign:
    if not math.isfinite(add_usd):  # It would be stored as no cap at all.
        raise InvalidInput(f"{add_usd} is not an amount of dollars.")
    budget = campaign.budget.but(max_cycles=campaign.budget.max_cycles + add_cycles)
    if add_usd:
        # On top of any overshoot, or the extension could be spent before it was given.
        budget = budget.but(max_usd=round(max(budget.max_usd or 0, spent) + add_usd, 9))
    extended = campaign.but(budget=budget)
    if needs_cycles(extended):
        shared = f" Initiative '{campaign.initiative}' owns the budget that they come from."
        raise Refused(
            f"campaign '{campaign.name}' has used its {counted(budget.max_cycles, 'cycle')}."
            f" Authorize more with --add-cycles N.{shared * bool(campaign.initiative)}"
        )
    if extended.out_of_money(spent):
        raise Refused(
            f"campaign '{campaign.name}' has spent {dollars(spent)}"
            f" of {dollars(budget.max_usd or 0)}. Authorize more with --add-usd N."
        )
    return _now(extended, CampaignStatus.ACTIVE)


def _with_decision(
    campaign: Campaign, text: str, now: datetime, question: str | None = None
) -> Campaign:
    owner = str(campaign.authorized_by)
    decision = OwnerDecision(decision=text, authorized_by=owner, decided_at=now, question=question)
    return campaign.but(owner_decisions=(*campaign.owner_decisions, decision))


def _end(
    campaign: Campaign, control: CampaignControl, status: CampaignStatus, reason: str, now: datetime
) -> Campaign:
    _require(campaign, control)
    if campaign.status is status:
        return campaign
    if campaign.authorized_by:
        campaign = _with_decision(campaign, f"{status.capitalize()} externally: {reason}", now)
    return _now(campaign, status, reason).but(pending_run_result=None)
