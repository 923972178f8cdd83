"""The supply-chain digest. No agent writes it, since an advisory's name must never be reworded."""

from collections.abc import Iterable, Sequence
from datetime import date

from stores.formats.markdown import bullets, code, document, section, table, text
from stores.reports.advisories import (
    FixOutcome,
    FixStatus,
    ProjectScan,
    SupplyChainRemediated,
    Vulnerability,
    less_what_was_fixed,
)
from stores.settings.exemptions import lapse

_COLUMNS = ("Advisory", "Package", "Severity", "Version", "Fix", "Lockfile")
_REMEDIATION = {
    "Auto-fixed": [FixStatus.APPLIED],
    "Reverted": [FixStatus.ROLLED_BACK],
    "Major upgrades (run each as its own task)": [FixStatus.TASK_LANE],
    "Not auto-fixed (needs attention)": [
        FixStatus.APPLY_FAILED,
        FixStatus.NO_FIXER,
        FixStatus.SKIPPED,
    ],
}


def render(day: date, scan: SupplyChainRemediated) -> str:
    projects = sorted(less_what_was_fixed(scan).projects, key=lambda each: each.project)
    return document(
        f"Supply-chain scan, {day}",
        scan.triage,
        section("Live findings", *map(_live, projects)),
        section("Remediation", *(_outcomes(heading, scan.outcomes) for heading in _REMEDIATION)),
        section("Lapsed acceptances", bullets(_acceptances(projects, day, lapsed=True))),
        section("Accepted", bullets(_acceptances(projects, day, lapsed=False))),
        _by_project(
            "Allowlists that cannot be read",
            ((it.project, it.allowlist_warning) for it in projects),
        ),
        _by_project("Not scanned", ((it.project, it.scan_error) for it in projects)),
        _by_project(
            "Skipped manifests",
            ((scan.project, f"{it.path}, {it.reason}") for scan in projects for it in scan.skipped),
        ),
        section(
            "No dependency manifests",
            bullets(text(it.project) for it in projects if it.no_manifests and not it.skipped),
        ),
    )


def _live(scan: ProjectScan) -> str:
    rows = (
        [
            text(cell or "unknown")
            for cell in (it.cve, it.package, it.severity, it.version, _fix(it), it.lockfile)
        ]
        for it in scan.findings
    )
    return section(text(scan.project), table(_COLUMNS, rows), level=3)


def _fix(found: Vulnerability) -> str:
    version = " ".join(filter(None, [found.fix_package, found.fix_version]))
    if version and found.fix_command:
        return f"{version} ({found.fix_command})"
    return version or found.fix_command or "policy call"


def _outcomes(heading: str, outcomes: Sequence[FixOutcome]) -> str:
    lines = (
        f"{text(it.project)}: {text(it.cve)} in {text(it.package)}: {text(it.detail)}"
        + (f": {code(it.command)}" if it.command else "")
        for it in sorted(
            outcomes, key=lambda it: (it.project, it.package, it.cve, it.lockfile or "")
        )
        if it.status in _REMEDIATION[heading]
    )
    return section(heading, bullets(lines), level=3)


def _acceptances(projects: Sequence[ProjectScan], day: date, *, lapsed: bool) -> Iterable[str]:
    for scan in projects:
        for it in (entry for entry in scan.suppressed if entry.lapsed == lapsed):
            term = f"until {it.expires}" if it.expires else "with no expiry"
            if lapsed:
                term = lapse(it.expired_on, day) or "lapsed"
            reason = it.reason or "no reason given"
            yield f"{text(scan.project)}: {text(it.cve)}, {text(term)}: {text(reason)}"


def _by_project(heading: str, notes: Iterable[tuple[str, str | None]]) -> str:
    return section(heading, bullets(f"{text(name)}: {text(note)}" for name, note in notes if note))
