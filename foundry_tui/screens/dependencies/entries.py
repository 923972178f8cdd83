"""A project's dependencies and advisories, as rows and in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from textual.content import Content

from engine.control.upkeep.dependencies import DependencyView, LineTopic, Upgrade, Vulnerability
from foundry_tui.screens.work.summary import when
from foundry_tui.styles import (
    ASKS,
    BAD,
    CAUTION,
    GOOD,
    LIVE,
    MUTED,
    column,
    dotted,
    flat,
    short_ids,
    styled,
)
from stores.text import counted

_STYLES = {
    LineTopic.APPLIED: GOOD,
    LineTopic.NOT_APPLIED: CAUTION,
    LineTopic.TO_APPLY: LIVE,
    LineTopic.MAJOR: ASKS,
    LineTopic.LEFT_ALONE: CAUTION,
    LineTopic.LAPSED: CAUTION,
    LineTopic.WITHDRAWN: CAUTION,
    LineTopic.UNCLASSIFIED: CAUTION,
}
# What the owner can act on comes first.
_FIRST = (LineTopic.MAJOR, LineTopic.LAPSED, LineTopic.HELD, LineTopic.HELD_BY_POLICY)
_TOPIC = 15


@dataclass(frozen=True)
class DependencyRow:
    topic: str
    style: str
    subject: str
    remarks: str
    upgrade: Upgrade | None = None

    @property
    def key(self) -> str:
        """A major's remarks change as it is taken up, and it must stay selected."""
        return f"{self.topic} {self.subject} {'' if self.upgrade else self.remarks}"


def entries(outlook: DependencyView) -> list[DependencyRow]:
    lines = outlook.drift.lines if outlook.drift else []
    lines.sort(key=lambda it: _FIRST.index(it.topic) if it.topic in _FIRST else len(_FIRST))
    return [*_advisories(outlook)] + [
        DependencyRow(it.topic, _STYLES.get(it.topic, MUTED), it.subject, it.remarks, it.upgrade)
        for it in lines
    ]


def entry_line(entry: DependencyRow, width: int) -> Content:
    subject = column(entry.subject, min(44, max(24, (width - _TOPIC) * 2 // 5)))
    remarks = (short_ids(flat(entry.remarks)), MUTED)
    return styled(column(entry.topic, _TOPIC, entry.style), subject, " ", remarks)


def drift_in_brief(outlook: DependencyView) -> Content:
    if (drift := outlook.drift) is None:
        return styled(("being checked…" if outlook.reviewing else "never checked", MUTED))
    held = len(drift.found.brief.held_by_hold)
    return dotted(
        drift.found.classification.tally,
        (counted(len(drift.upgrades), "major") * bool(drift.upgrades), ASKS),
        f"{held} held" * bool(held),
        ("being checked…" if outlook.reviewing else when(drift.as_of), MUTED),
    )


def advisories_in_brief(outlook: DependencyView) -> Content:
    """A scan that could not run is never shown as clean."""
    if outlook.scan is None or outlook.scanned_at is None:
        return styled(("not scanned", MUTED))
    scan = outlook.scan
    bare = "nothing scanned" if scan.skipped else "nothing to scan"
    nothing = bare if scan.no_manifests else "" if scan.scan_error else "none"
    return dotted(
        (f"{len(scan.findings)} live", BAD) if scan.findings else nothing,
        ("the scan failed" * bool(scan.scan_error), CAUTION),
        (when(outlook.scanned_at), MUTED),
    )


def _advisories(outlook: DependencyView) -> Iterator[DependencyRow]:
    if (scan := outlook.scan) is None:
        return
    if scan.scan_error:
        yield DependencyRow("Not scanned", CAUTION, scan.project, scan.scan_error)
    for found in scan.findings:
        subject = " ".join(filter(None, [found.package, found.version]))
        yield DependencyRow("Advisory", BAD, subject, _remarks(found))
    for accepted in scan.suppressed:
        if accepted.status == "allowlisted":
            yield DependencyRow("Allowlisted", MUTED, accepted.cve, accepted.reason)


def _remarks(found: Vulnerability) -> str:
    fix = found.fix_version and f"fixed by {found.upgrade} {found.fix_version}"
    said = (found.cve, found.severity, fix or found.fix_command or "no fix", found.lockfile)
    return ", ".join(filter(None, said))
