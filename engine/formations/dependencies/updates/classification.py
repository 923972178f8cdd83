"""How far behind a commit's dependencies are, whatever the policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from engine.formations.dependencies.updates.holds import Holds, LapsedHold
from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.inventory import Dependency, Inventory, Published, Unclassified
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.versions import Move
from stores.record import Omitted, Record
from stores.reports.advisories import SkippedManifest, Vulnerability
from stores.text import counted


@dataclass(frozen=True)
class Choices:
    """The releases that a dependency could move to, oldest first."""

    dependency: Dependency
    newer: Sequence[str]

    @property
    def majors(self) -> list[str]:
        return [version for version in self.newer if self.size_of(version) is Move.MAJOR]

    @property
    def non_major(self) -> list[str]:
        return [version for version in self.newer if self.size_of(version) is not Move.MAJOR]

    @property
    def in_range(self) -> list[str]:
        return [version for version in self.non_major if self.dependency.accepts(version)]

    def size_of(self, version: str) -> Move | None:
        return versions.move(self.dependency.ecosystem, self.dependency.locked, version)


class Outdated(Record):
    ecosystem: Ecosystem
    manifest: str
    package: str
    current: str
    constraint: str
    in_range: str | None = None
    non_major: str | None = None
    major: str | None = None


class Classified(Record):
    ecosystem: Ecosystem
    manifest: str
    dependencies: int


class Classification(Record):
    commit: str
    outdated: tuple[Outdated, ...] = ()
    classified: tuple[Classified, ...] = ()
    unclassified: tuple[Unclassified, ...] = ()
    vendored: Annotated[tuple[str, ...], Omitted] = ()
    skipped: Annotated[tuple[SkippedManifest, ...], Omitted] = ()
    too_new: Annotated[tuple[str, ...], Omitted] = ()
    """The latest releases that the package manager's own waiting period keeps out."""
    withdrawn: Annotated[tuple[str, ...], Omitted] = ()
    """The locked releases that are yanked, retired or deprecated."""
    lapsed_holds: Annotated[tuple[LapsedHold, ...], Omitted] = ()
    holds_warning: str | None = None
    transitive_advisories: Annotated[tuple[Vulnerability, ...], Omitted] = ()
    advisory_source: str | None = None
    trunk_warning: str | None = None

    @property
    def is_empty(self) -> bool:
        found = (self.classified, self.unclassified, self.vendored, self.skipped)
        return not (any(found) or self.holds_warning)

    @property
    def tally(self) -> str:
        total = sum(scope.dependencies for scope in self.classified)
        known = f"{len(self.outdated)} of {total} outdated" if total else "nothing classified"
        unknown = f", {len(self.unclassified)} not classified" if self.unclassified else ""
        unknown += f", {len(self.vendored)} vendored" if self.vendored and not total else ""
        unknown += f", {len(self.skipped)} skipped" if self.skipped else ""
        return known + unknown if total or unknown else "no dependencies"

    @property
    def unknowns(self) -> list[tuple[str, str]]:
        """What is not classified, and why. A registry that is down is named once."""
        packages: dict[tuple[str, str], list[str]] = {}
        for each in self.unclassified:
            packages.setdefault((each.scope, each.reason), []).extend(filter(None, [each.package]))
        return [(scope + _naming(names), reason) for (scope, reason), names in packages.items()]


def classify(
    commit: str, inventory: Inventory, published: Mapping[Dependency, Published], holds: Holds
) -> Classification:
    unknown = [
        Unclassified(
            scope=each.manifest, ecosystem=each.ecosystem, package=each.package, reason=it.unknown
        )
        for each, it in published.items()
        if it.unknown
    ]
    classified = [
        Classified(ecosystem=scope.ecosystem, manifest=scope.manifest, dependencies=count)
        for scope in inventory.scopes
        if (count := sum(not published[each].unknown for each in scope.dependencies))
    ]
    withdrawn = (f"{each.package} {each.locked}" for each, it in published.items() if it.withdrawn)
    too_new = (f"{each.package} {it.too_new}" for each, it in published.items() if it.too_new)
    idle = (
        f"The hold on {hold.package} matches no locked package."
        for hold in holds.idle(inventory)
        if not inventory.unclassified  # It may be in a lockfile that went unread.
    )
    return Classification(
        commit=commit,
        outdated=tuple(_outdated(Choices(d, it.newer)) for d, it in published.items() if it.newer),
        classified=tuple(classified),
        unclassified=(*inventory.unclassified, *unknown),
        vendored=inventory.vendored,
        skipped=inventory.skipped,
        too_new=tuple(dict.fromkeys(too_new)),
        withdrawn=tuple(dict.fromkeys(withdrawn)),
        lapsed_holds=holds.lapsed,
        holds_warning=" ".join(filter(None, [holds.warning, *idle])) or None,
    )


def newest(releases: Sequence[str]) -> str | None:
    return releases[-1] if releases else None


def _outdated(choices: Choices) -> Outdated:
    dependency = choices.dependency
    return Outdated(
        ecosystem=dependency.ecosystem,
        manifest=dependency.manifest,
        package=dependency.package,
        current=dependency.locked,
        constraint="; ".join(dependency.constraints),
        in_range=newest(choices.in_range),
        non_major=newest(choices.non_major),
        major=newest(choices.majors),
    )


def _naming(packages: Sequence[str]) -> str:
    named = ", ".join(packages) if len(packages) <= 4 else counted(len(packages), "package")
    return named and f" ({named})"
