"""A project's dependencies, line by line, for the summary, the command and the screen. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from engine.formations.dependencies.updates.brief import HeldPackage
from engine.formations.dependencies.updates.majors import Upgrade, UpgradeStatus
from engine.formations.dependencies.updates.payloads import DependencyUpdatesClassified
from engine.gateways.ecosystems.inventory import Moved, identity


class LineTopic(StrEnum):
    APPLIED = "Applied"
    NOT_APPLIED = "Not applied"
    TO_APPLY = "To apply"
    HELD_BY_POLICY = "Held by policy"
    HELD = "Held"
    MAJOR = "Major"
    LEFT_ALONE = "Left alone"
    TOO_NEW = "Too new"
    LAPSED = "Lapsed hold"
    WITHDRAWN = "Withdrawn"
    UNCLASSIFIED = "Not classified"
    VENDORED = "Vendored"
    SKIPPED = "Skipped"


@dataclass(frozen=True)
class DependencyLine:
    topic: LineTopic
    subject: str
    remarks: str
    upgrade: Upgrade | None = None

    @property
    def command(self) -> str | None:
        """For a major that nobody has taken up."""
        taken = (UpgradeStatus.DISPATCH, UpgradeStatus.DEDUPED)
        return self.upgrade.command if self.upgrade and self.upgrade.status not in taken else None


def dependency_lines(
    found: DependencyUpdatesClassified, upgrades: Sequence[Upgrade], *, started: bool = False
) -> Iterator[DependencyLine]:
    """`started` is whether the lane's decisions are being acted on."""
    brief, classification = found.brief, found.classification
    missed = set(map(identity, found.not_applied))

    def placed(subject: Moved | HeldPackage) -> str:
        several = len(classification.classified) > 1
        return f"{subject} ({subject.manifest})" if several else str(subject)

    for update in found.applied:
        yield DependencyLine(LineTopic.APPLIED, placed(update), update.remarks)
    for update in sorted(brief.apply, key=lambda it: identity(it) not in missed):
        topic = LineTopic.NOT_APPLIED if identity(update) in missed else LineTopic.TO_APPLY
        yield DependencyLine(topic, placed(update), update.remarks)
    for update in brief.held_by_policy:
        yield DependencyLine(LineTopic.HELD_BY_POLICY, placed(update), update.remarks)
    for held in brief.held_by_hold:
        yield DependencyLine(LineTopic.HELD, placed(held), held.remarks)
    for major in upgrades:
        decision = ": ".join(filter(None, [major.status.told(started), major.reason]))
        yield DependencyLine(
            LineTopic.MAJOR, placed(major), ", ".join([decision, *major.notes]), major
        )
    for update in brief.left_alone:
        remarks = ", ".join([update.kind, *update.notes, "needs all_manifests"])
        yield DependencyLine(LineTopic.LEFT_ALONE, placed(update), remarks)
    for release in classification.too_new:
        yield DependencyLine(LineTopic.TOO_NEW, release, "the package manager waits for it to age")
    for lapsed in classification.lapsed_holds:
        yield DependencyLine(LineTopic.LAPSED, lapsed.subject, lapsed.remarks)
    for release in classification.withdrawn:
        yield DependencyLine(
            LineTopic.WITHDRAWN, release, "yanked, retired or deprecated by its publisher"
        )
    for subject, reason in classification.unknowns:
        yield DependencyLine(LineTopic.UNCLASSIFIED, subject, reason)
    for scope in classification.vendored:
        yield DependencyLine(LineTopic.VENDORED, scope, "vendored, updated upstream")
    for skipped in classification.skipped:
        yield DependencyLine(LineTopic.SKIPPED, skipped.path, skipped.reason)


def is_all_current(lines: Sequence[DependencyLine]) -> bool:
    """Of what could be classified."""
    behind = (
        LineTopic.NOT_APPLIED,
        LineTopic.TO_APPLY,
        LineTopic.HELD_BY_POLICY,
        LineTopic.HELD,
        LineTopic.MAJOR,
        LineTopic.LEFT_ALONE,
    )
    return not any(line.topic in behind for line in lines)
