"""Campaigns, initiatives and findings."""

from pathlib import Path

from pydantic import ValidationError

from engine.agents.answers import without_nulls
from engine.control.importing.records import Lists, fields_of, placed
from engine.control.importing.report import ImportReport
from engine.formations.missions.campaigns import ledger as campaign_ledger
from stores import events, times
from stores.database import Tx
from stores.missions import campaigns, findings, initiatives
from stores.missions.campaigns import Campaign, CampaignStatus, Escalation
from stores.missions.findings import Finding
from stores.missions.initiatives import Initiative
from stores.missions.steering import Steering
from stores.record import Json
from stores.settings.document import validate
from stores.work.items import Section

_DEFAULTS = {"agent_provider": "codex"}
"""The Rust Foundry's, where this one's differ."""
_IN_FLIGHT = ("pending_actions", "reservations", "work_admissions", "pairing_base_cycles")
_CAN_BE_REDONE = {
    *("steering", "deferred_questions", "close_proposals", "integration_results"),
    *("completion_proposal", "completion_confirmation", "completion_receipts"),
}


def import_missions(tx: Tx, path: Path, lists: Lists, report: ImportReport) -> None:
    for part, entries, add in (
        ("campaigns", lists.campaigns, _add_campaign),
        ("initiatives", lists.initiatives, _add_initiative),
        ("findings", lists.findings, _add_finding),
    ):
        for where, entry in placed(path, part, entries):
            with report.one_of(part) as tally:
                tally.count(add(tx, fields_of(without_nulls(entry), where), where, report))


def _add_campaign(tx: Tx, fields: Json, where: str, report: ImportReport) -> bool:
    fields.pop("recovery", None)
    campaign = validate(Campaign, _DEFAULTS | fields, where)
    if campaigns.find(tx, campaign.name):
        return False
    escalation = (
        _escalation_of(tx, campaign) if campaign.status is CampaignStatus.ESCALATED else None
    )
    campaigns.save(
        tx,
        campaign.but(
            open_escalation=escalation,
            status_reason=escalation.reason if escalation else None,
            result_seen_by_owner=bool(escalation and campaign.pending_run_result),
            unmerged_ref=_unmerged_ref(tx, campaign),
        ),
    )
    if campaign.status is CampaignStatus.ACTIVE:
        report.notes.append(f"Campaign '{campaign.name}' is active, and waits to be advanced.")
    return True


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


def _add_initiative(tx: Tx, fields: Json, where: str, report: ImportReport) -> bool:
    history = fields.pop("steering_history", [])
    fields = _DEFAULTS | {key: value for key, value in fields.items() if key not in _IN_FLIGHT}
    dropped = _unreadable_in(fields) & _CAN_BE_REDONE
    kept = {key: value for key, value in fields.items() if key not in dropped}
    initiative = validate(Initiative, kept, where)
    if initiatives.find(tx, initiative.name):
        return False
    for number, entry in enumerate(history if isinstance(history, list) else [history]):
        with report.one_of("initiatives"):
            steering = validate(Steering, entry, f"{where}, steering_history[{number}]")
            initiatives.add_steering(tx, initiative.name, steering)
    latest = next(iter(initiatives.steerings(tx, initiative.name, 1)), initiative.steering)
    decisions = tuple(it.but(for_all=not it.members) for it in initiative.owner_decisions)
    initiative = initiative.but(owner_decisions=decisions)
    initiatives.save(tx, initiative.but(steering=latest.but(prompt=None) if latest else None))
    if lost := ", ".join(sorted(dropped - {"steering"})):
        report.notes.append(f"Initiative '{initiative.name}' is without its {lost}.")
    return True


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
        findings.save(tx, finding)
    return is_new
