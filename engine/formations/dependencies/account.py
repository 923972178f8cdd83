"""A project's dependencies, line by line, for the summary, the command and the screen. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from engine.formations.dependencies.brief import Held
from engine.formations.dependencies.majors import Status, Upgrade
from engine.formations.dependencies.payloads import DependencyUpdatesClassified
from engine.gateways.ecosystems.inventory import Moved, identity


class Topic(StrEnum):
    APPLIED = "Applied"
    NOT_APPLIED = "Not applied"
    TO_APPLY = "To apply"
    HELD_BY_POLICY = "Held by policy"
    HELD = "Held"
    MAJOR = "Major"
    LAPSED = "Lapsed hold"
    WITHDRAWN = "Withdrawn"
    UNCLASSIFIED = "Not classified"
    VENDORED = "Vendored"


@dataclass(frozen=True)
class Line:
    topic: Topic
    subject: str
    remarks: str
    upgrade: Upgrade | None = None

    @property
    def command(self) -> str | None:
        """For a major that nobody has taken up."""
        taken = (Status.DISPATCH, Status.DEDUPED)
        return self.upgrade.command if self.upgrade and self.upgrade.status not in taken else None


def account(
    found: DependencyUpdatesClassified, upgrades: Sequence[Upgrade], *, started: bool = False
) -> list[Line]:
    """`started` is whether the lane's decisions are being acted on."""
    return list(_lines(found, upgrades, started))


def is_all_current(lines: Sequence[Line]) -> bool:
    """Of what could be classified."""
    behind = (Topic.NOT_APPLIED, Topic.TO_APPLY, Topic.HELD_BY_POLICY, Topic.HELD, Topic.MAJOR)
    return not any(line.topic in behind for line in lines)


def _lines(
    found: DependencyUpdatesClassified, upgrades: Sequence[Upgrade], started: bool
) -> Iterator[Line]:
    brief, classification = found.brief, found.classification
    missed = set(map(identity, found.not_applied))

    def placed(subject: Moved | Held) -> str:
        several = len(classification.classified) > 1
        return f"{subject} ({subject.manifest})" if several else str(subject)

    for update in found.applied:
        yield Line(Topic.APPLIED, placed(update), update.remarks)
    for update in sorted(brief.apply, key=lambda it: identity(it) not in missed):
        topic = Topic.NOT_APPLIED if identity(update) in missed else Topic.TO_APPLY
        yield Line(topic, placed(update), update.remarks)
    for update in brief.held_by_policy:
        yield Line(Topic.HELD_BY_POLICY, placed(update), update.remarks)
    for held in brief.held_by_hold:
        yield Line(Topic.HELD, placed(held), held.remarks)
    for major in upgrades:
        decision = ": ".join(filter(None, [major.status.told(started), major.reason]))
        yield Line(Topic.MAJOR, placed(major), ", ".join([decision, *major.notes]), major)
    for lapsed in classification.lapsed_holds:
        yield Line(Topic.LAPSED, lapsed.subject, lapsed.remarks)
    for release in classification.withdrawn:
        yield Line(Topic.WITHDRAWN, release, "yanked, retired or deprecated by its publisher")
    for subject, reason in classification.unknowns:
        yield Line(Topic.UNCLASSIFIED, subject, reason)
    for scope in classification.vendored:
        yield Line(Topic.VENDORED, scope, "vendored, updated upstream")
