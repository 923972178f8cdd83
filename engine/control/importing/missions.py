"""Campaigns, initiatives and findings."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from engine.agents.answers import without_nulls
from engine.control.importing.files import NO_COPIES, Copies
from engine.control.importing.initiative_shapes import translated
from engine.control.importing.records import Lists, fields_of, keys_lost, placed
from engine.control.importing.report import ImportReport
from engine.formations.missions.campaigns import ledger as campaign_ledger
from engine.formations.missions.initiative_state import questions, snapshots
from stores import events, times
from stores.database import Tx
from stores.missions import campaigns, findings, initiatives
from stores.missions.campaigns import Campaign, CampaignStatus, Escalation
from stores.missions.findings import Finding, FindingKind, Origin
from stores.missions.initiatives import Initiative
from stores.missions.steering import Steering, SteeringResult
from stores.record import Json
from stores.settings.document import validate
from stores.text import digest, one_line
from stores.work.items import Section

_DEFAULTS = {"agent_provider": "codex"}
"""The Rust Foundry's, where this one's differ."""
_SAID_ELSEWHERE = {f"pending_run_result.{key}" for key in ("project", "campaign", "campaign_cycle")}
_CAN_BE_REDONE = {
    *("deferred_questions", "close_proposals", "integration_results"),
    *("completion_proposal", "completion_confirmation", "completion_receipts"),
}


def import_missions(
    tx: Tx, path: Path, lists: Lists, report: ImportReport, copies: Copies = NO_COPIES
) -> None:
    parts: Sequence[tuple[str, list[Any], Callable[[Tx, Json, str, ImportReport], bool]]] = (
        ("campaigns", lists.campaigns, partial(_add_campaign, copies=copies)),
        ("initiatives", lists.initiatives, partial(_add_initiative, copies=copies)),
        ("findings", lists.findings, _add_finding),
    )
    for part, entries, add in parts:
        for where, entry in placed(path, part, entries):
            with report.one_of(part) as tally:
                tally.count(add(tx, fields_of(without_nulls(entry), where), where, report))


def _add_campaign(tx: Tx, fields: Json, where: str, report: ImportReport, copies: Copies) -> bool:
    if isinstance(fields.get("name"), str) and campaigns.find(tx, fields["name"]):
        return False
    campaign = validate(Campaign, _DEFAULTS | copies.with_bundles(fields, report), where)
    report.lose("campaigns", *keys_lost(fields, campaign) - _SAID_ELSEWHERE)
    campaign = _stopped_by_recovery(campaign, report)
    escalation = (
        _escalation_of(tx, campaign) if campaign.status is CampaignStatus.ESCALATED else None
    )
    campaigns.save(
        tx,
        campaign.but(
            open_escalation=escalation,
            status_reason=escalation.reason if escalation else campaign.status_reason,
            result_seen_by_owner=bool(escalation and campaign.pending_run_result),
            unmerged_ref=_unmerged_ref(tx, campaign),
        ),
    )
    if campaign.status is CampaignStatus.ACTIVE:
        report.notes.append(f"Campaign '{campaign.name}' is active, and waits to be advanced.")
    return True


def _stopped_by_recovery(campaign: Campaign, report: ImportReport) -> Campaign:
    """There it stayed active and ran nothing. Here, that is a pause."""
    recovery, name = campaign.recovery, campaign.name
    if recovery is None or recovery.resolution or campaign.status.has_ended:
        return campaign
    if campaign.status is CampaignStatus.ESCALATED:
        report.note(f"Campaign '{name}' is also held up by {one_line(recovery.in_words)}")
        return campaign
    report.note(
        f"Campaign '{name}' is paused ({one_line(recovery.in_words)})."
        f" Once that is mended, run `foundry campaign resume {name}`."
    )
    return campaign.but(status=CampaignStatus.PAUSED, status_reason=recovery.in_words)


def _escalation_of(tx: Tx, campaign: Campaign) -> Escalation:
    """Older records keep none, and leave it to the event log."""
    if campaign.open_escalation:
        return campaign.open_escalation
    event = events.last_earlier(tx, campaign_ledger.CampaignEscalated.EVENT, campaign=campaign.name)
    return Escalation(
        reason=str((event and event.payload.get("reason")) or "escalated before it was imported"),
        escalated_at=event.occurred_at if event else times.now(),
        cycles_completed=campaign.cycles_completed,
        cycles_landed=campaign.cycles_landed,
    )


def _unmerged_ref(tx: Tx, campaign: Campaign) -> str | None:
    if result := campaign.pending_run_result:
        return None if result.landed else result.preservation_ref
    newest_first = campaigns.items_of(tx, campaign.name, Section.OPEN)
    return next(filter(None, (item.outcome.preservation_ref for item in newest_first)), None)


def _add_initiative(tx: Tx, fields: Json, where: str, report: ImportReport, copies: Copies) -> bool:
    history, lost = fields.pop("steering_history", []), set[str]()
    asked = (questions.asked_by(it) for it in campaigns.by_name(tx, CampaignStatus.ESCALATED))
    fields = translated(_DEFAULTS | fields, [it.id for it in asked if it], lost.add)
    dropped = _unreadable_in(fields) & _CAN_BE_REDONE
    kept = {key: value for key, value in fields.items() if key not in dropped}
    initiative = validate(Initiative, kept, where)
    name = initiative.name
    if initiatives.find(tx, name):
        return False
    report.lose("initiatives", *lost | dropped | keys_lost(kept, initiative))
    for number, entry in enumerate(history if isinstance(history, list) else [history]):
        with report.one_of("initiatives"):
            steering = validate(Steering, entry, f"{where}, steering_history[{number}]")
            report.lose("initiatives.steering_history", *keys_lost(entry, steering))
            initiatives.add_steering(tx, name, _with_its_outcome(steering))
    if latest := initiatives.steerings(tx, name, 1):
        initiative = initiative.but(steering=latest[0].but(prompt=None))
    if brief := initiative.brief:
        initiative = initiative.but(brief=brief.but(path=copies.brief(brief.path)))
    initiatives.save(tx, initiative)
    _renew_proposal(tx, initiative, report)
    _raise_recovery(tx, initiative, report)
    if dropped:
        report.note(f"Initiative '{name}' is without its {', '.join(sorted(dropped))}.")
    return True


def _with_its_outcome(steering: Steering) -> Steering:
    decision = steering.decision or {}
    if decision.get("decision") != "wait":
        return steering
    return steering.but(outcome=SteeringResult.WAITED, reason=str(decision.get("reason", "")))


def _renew_proposal(tx: Tx, initiative: Initiative, report: ImportReport) -> None:
    """Its digest of the policy was made another way, and would lapse it at the first change."""
    if (proposal := initiative.completion_proposal) is None or initiative.status.has_ended:
        return
    name = initiative.name
    policy = snapshots.read(tx, name).policy
    initiatives.save(tx, initiative.but(completion_proposal=proposal.but(policy=policy)))
    report.note(f"Initiative '{name}' is proposed as done: see `foundry initiative show {name}`.")


def _raise_recovery(tx: Tx, initiative: Initiative, report: ImportReport) -> None:
    """As a finding, which is how steering and the members learn of an obstacle here."""
    recovery = initiative.recovery
    if recovery is None or recovery.resolution or initiative.status.has_ended:
        return
    blocker = Finding.by(
        Origin(kind="recovery", id=recovery.id or initiative.name),
        id=f"fnd_recovery_{digest(recovery.id)[:8]}",
        initiative=initiative.name,
        kind=FindingKind.BLOCKER,
        text=recovery.in_words,
        recorded_at=recovery.recorded_at,
    )
    findings.save(tx, blocker)
    report.note(f"Initiative '{initiative.name}' has a blocker: {one_line(recovery.in_words)}")


def _unreadable_in(fields: Json) -> set[str]:
    try:
        Initiative.model_validate(fields)
    except ValidationError as error:
        return {str(fault["loc"][0]) for fault in error.errors() if fault["loc"]}
    return set()


def _add_finding(tx: Tx, fields: Json, where: str, report: ImportReport) -> bool:
    finding = validate(Finding, fields, where)
    is_new = findings.find(tx, finding.initiative, finding.id) is None
    if is_new:
        report.lose("findings", *keys_lost(fields, finding))
        findings.save(tx, finding)
    return is_new
