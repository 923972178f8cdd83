"""What the auto-fix engine tries next, and what each try comes to. Pure.

Each lockfile gets one full update. Whatever that leaves gets a pin, one package at a time.
"""

import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence

from engine.formations.dependencies.updates.majors import task_for
from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.versions import Move
from engine.gateways.fixers import fixer_for
from engine.gateways.scanners.common import is_preview
from stores.record import Record
from stores.reports.advisories import FixOutcome, FixStatus, Vulnerability


class FixAttempt(Record):
    lockfile: str
    package: str | None = None
    """None for the full update."""
    findings: tuple[Vulnerability, ...]


class FixProgress(Record):
    project: str
    live: tuple[Vulnerability, ...]
    outcomes: tuple[FixOutcome, ...] = ()
    updated: Mapping[str, str] = {}
    """The lockfiles that have had their full update, and why it was not enough."""

    @property
    def pending(self) -> list[Vulnerability]:
        decided = {outcome.identity for outcome in self.outcomes}
        return [it for it in self.live if it.fixable and it.identity not in decided]

    def triaged(self, vendored: Collection[str]) -> "FixProgress":
        """With an outcome for each finding that is not the engine's to fix."""
        return self._with(
            filter(None, (_ruled_out(self.project, it, vendored) for it in self.pending))
        )

    def next_attempt(self) -> FixAttempt | None:
        for first in self.pending:
            beside = tuple(it for it in self.pending if it.lockfile == first.lockfile)
            if first.lockfile not in self.updated:
                return FixAttempt(lockfile=str(first.lockfile), findings=beside)
            alike = tuple(it for it in beside if it.upgrade == first.upgrade)
            return FixAttempt(lockfile=str(first.lockfile), package=first.upgrade, findings=alike)
        return None

    def landed(
        self, attempt: FixAttempt, left: Sequence[Vulnerability], detail: str
    ) -> "FixProgress":
        """`left` is what the attempt's lockfile still has."""
        fixed = self.decide(
            self.cleared(attempt, left), FixStatus.APPLIED, self.told(attempt, detail)
        )
        elsewhere = (it for it in self.live if it.lockfile != attempt.lockfile)
        why = "the full update left it" if attempt.package is None else "the pin left it"
        return fixed.but(live=(*elsewhere, *left)).failed(attempt, FixStatus.APPLY_FAILED, why)

    def failed(self, attempt: FixAttempt, status: FixStatus, why: str) -> "FixProgress":
        if attempt.package is None:
            return self.but(updated={**self.updated, attempt.lockfile: why})
        tried = {it.identity for it in attempt.findings}
        left = (it for it in self.pending if it.identity in tried)
        return self.decide(left, status, self.told(attempt, why))

    def cleared(self, attempt: FixAttempt, left: Sequence[Vulnerability]) -> list[Vulnerability]:
        remaining = {it.identity for it in left}
        ours = (it for it in self.live if it.lockfile == attempt.lockfile)
        return [it for it in ours if it.identity not in remaining]

    def told(self, attempt: FixAttempt, detail: str) -> str:
        if attempt.package is None:
            return f"full_update: {detail}"
        return f"targeted_pin (after {self.updated[attempt.lockfile]}): {detail}"

    def decide(
        self, findings: Iterable[Vulnerability], status: FixStatus, detail: str
    ) -> "FixProgress":
        return self._with(FixOutcome.of(self.project, it, status, detail) for it in findings)

    def skipping_the_rest(self, why: str) -> "FixProgress":
        return self.decide(self.pending, FixStatus.SKIPPED, why)

    def _with(self, outcomes: Iterable[FixOutcome]) -> "FixProgress":
        latest = {outcome.identity: outcome for outcome in (*self.outcomes, *outcomes)}
        return self.but(outcomes=tuple(latest.values()))


def _ruled_out(project: str, found: Vulnerability, vendored: Collection[str]) -> FixOutcome | None:
    def outcome(status: FixStatus, detail: str) -> FixOutcome:
        return FixOutcome.of(project, found, status, detail)

    if found.lockfile in vendored:
        return outcome(FixStatus.SKIPPED, "vendored, updated upstream")
    if not found.lockfile or not found.ecosystem or not fixer_for(found.lockfile):
        name = posixpath.basename(found.lockfile or "its lockfile")
        return outcome(FixStatus.NO_FIXER, f"Foundry has no fixer for {name}")
    ecosystem, old, new = Ecosystem(found.ecosystem), found.upgrade_from, found.fix_version
    if old is None or new is None:
        return None
    if versions.is_below(ecosystem, new, old):
        return outcome(FixStatus.SKIPPED, f"the only fix takes {found.upgrade} back to {new}")
    if is_preview(ecosystem, new):
        return outcome(FixStatus.SKIPPED, f"the only fix is the pre-release {new}")
    if versions.move(ecosystem, old, new) is Move.MAJOR:
        major = outcome(FixStatus.TASK_LANE, f"{found.upgrade} {old} to {new} is a major upgrade")
        _, command = task_for(project, found.upgrade, old, new)
        return major.but(command=command)
    return None
