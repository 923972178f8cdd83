"""The triage digest, in Markdown."""

from datetime import date

from engine.formations.triage.payloads import (
    Decision,
    InfraIncident,
    MaintenanceTriageCompleted,
    Verdict,
)
from stores.markdown import bullets, code, document, section, table, text

_HEADINGS = {
    Decision.ESCALATE: "Deadlock Escalations",
    Decision.AUTO_FIXABLE: "Auto-fixable Proposals",
    Decision.SUPPRESS_INFRA: "Infra-suppressed (Isolated)",
    Decision.POLICY_CALL: "Policy Calls",
    Decision.NEEDS_INVESTIGATION: "Needs Investigation",
    Decision.RECLASSIFY_BENIGN: "Reclassified as Benign",
}


def render(day: date, triage: MaintenanceTriageCompleted) -> str:
    title = f"Maintenance Triage — {day}"
    if not triage.total_failures:
        return document(title, "Nothing was failing when the run ended.")
    parts = [section("Summary", _counts(triage))]
    for decision, heading in _HEADINGS.items():
        if decision is Decision.SUPPRESS_INFRA:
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
        "Benign": sum(it.decision is Decision.RECLASSIFY_BENIGN for it in triage.verdicts),
    }
    return table(["Failures", "Count"], ([name, str(count)] for name, count in counts.items()))


def _verdict(verdict: Verdict) -> str:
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
