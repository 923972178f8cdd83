"""Triaging a night's failures, and writing the digest."""

import asyncio
from datetime import date

from engine.core import Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.routine import todays_report, write_report
from engine.formations.upkeep.nightly.payloads import MaintenanceSummaryRequested
from engine.formations.upkeep.triage.failures import failures_of, triage
from engine.formations.upkeep.triage.payloads import (
    InfraIncident,
    MaintenanceTriageCompleted,
    MaintenanceTriageDigestWritten,
    TriageAction,
    TriagedFailure,
)
from stores import times
from stores.errors import FoundryError
from stores.formats.markdown import bullets, code, document, section, table, text
from stores.text import counted

_HEADINGS = {
    TriageAction.ESCALATE: "Deadlock Escalations",
    TriageAction.AUTO_FIXABLE: "Auto-fixable Proposals",
    TriageAction.SUPPRESS_INFRA: "Infra-suppressed (Isolated)",
    TriageAction.POLICY_CALL: "Policy Calls",
    TriageAction.NEEDS_INVESTIGATION: "Needs Investigation",
    TriageAction.RECLASSIFY_BENIGN: "Reclassified as Benign",
}


def render(day: date, triage: MaintenanceTriageCompleted) -> str:
    title = f"Maintenance Triage — {day}"
    if not triage.total_failures:
        return document(title, "Nothing was failing when the run ended.")
    parts = [section("Summary", _counts(triage))]
    for decision, heading in _HEADINGS.items():
        if decision is TriageAction.SUPPRESS_INFRA:
            incidents = bullets(map(_incident, triage.infra_incidents))
            parts.append(section("Infra-suppressed (Correlated)", incidents))
        lines = (_verdict(verdict) for verdict in triage.verdicts if verdict.decision is decision)
        parts.append(section(heading, bullets(lines)))
    return document(title, *parts)


def _counts(triage: MaintenanceTriageCompleted) -> str:
    counts = {
        "Total": triage.total_failures,
        "Escalations": triage.escalation_count,
        "Auto-fixable": triage.auto_fixable_count,
        "Suppressed": triage.suppressed_count,
        "Policy calls": triage.policy_count,
        "To investigate": triage.investigation_count,
        "Benign": sum(it.decision is TriageAction.RECLASSIFY_BENIGN for it in triage.verdicts),
    }
    return table(["Failures", "Count"], ([name, str(count)] for name, count in counts.items()))


def _verdict(verdict: TriagedFailure) -> str:
    item = f" ({code(verdict.item_id)})" if verdict.item_id else ""
    lines = [
        f"**{text(verdict.project)}**, {code(verdict.gate)}: {code(verdict.failure_class)}{item}",
        text(verdict.evidence),
        verdict.proposed_command and f"Try {code(verdict.proposed_command)}",
    ]
    return "\n  - ".join(filter(None, lines))


def _incident(incident: InfraIncident) -> str:
    projects = ", ".join(map(text, incident.projects))
    return f"{code(incident.signature)} in {projects}\n  - {text(incident.sample_evidence)}"


class TriageMaintenance(Observer[MaintenanceSummaryRequested]):
    name = "Triage Maintenance"

    async def run(self, payload: MaintenanceSummaryRequested, step: StepContext) -> Outcome:
        runs = sorted(payload.item_ids.items())
        failures = await step.read(lambda tx: [it for run in runs for it in failures_of(tx, *run)])
        summary = f"{counted(len(failures), 'failure')} in {counted(len(runs), 'project')}"
        return Outcome(summary, [triage(failures).but(skipped=not runs)])


class WriteTriageDigest(Observer[MaintenanceTriageCompleted]):
    name = "Write Triage Digest"

    def accepts(self, payload: MaintenanceTriageCompleted) -> bool:
        return not payload.skipped

    async def run(self, payload: MaintenanceTriageCompleted, step: StepContext) -> Outcome:
        path, markdown = todays_report(step.home.triage), render(times.today(), payload)
        written = MaintenanceTriageDigestWritten(**dict(payload))
        if step.dry_run:
            return Outcome(f"would write {path}", [written], output=markdown)
        try:
            await asyncio.to_thread(write_report, path, markdown)
        except FoundryError as error:  # Raising would drop the rest of the night's steps.
            return Outcome(str(error), [written.but(success=False)], success=False, output=markdown)
        return Outcome(f"wrote {path}", [written.but(digest_path=path)], output=markdown)


TRIAGE = Formation([TriageMaintenance(), WriteTriageDigest()])
