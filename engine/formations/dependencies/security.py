"""Which of a commit's packages the latest scan's advisories still apply to."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from engine.formations.dependencies.brief import Update
from engine.formations.dependencies.holds import Holds, permits
from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.inventory import Dependency, Inventory, Scope
from engine.gateways.ecosystems.tags import Ecosystem, canonical
from engine.gateways.ecosystems.versions import Move
from stores.advisories import Finding


@dataclass(frozen=True)
class Exposure:
    """One locked version of the package whose upgrade removes an advisory."""

    scope: Scope
    locked: str
    finding: Finding

    @property
    def package(self) -> str:
        return canonical(self.scope.ecosystem, self.finding.upgrade)

    @property
    def transitive_fix(self) -> str | None:
        """Where to move it, if no manifest names it and the scanner knows a later release."""
        fix, direct = self.finding.fix_version or "", any(map(self.is_of, self.scope.dependencies))
        is_later = versions.is_below(self.scope.ecosystem, self.locked, fix)
        return fix if is_later and not direct else None

    def is_of(self, dependency: Dependency) -> bool:
        same_place = (self.scope.manifest, self.locked) == (dependency.manifest, dependency.locked)
        return same_place and self.package in dependency.names

    def is_fixed_in(self, version: str) -> bool:
        ecosystem, found = self.scope.ecosystem, self.finding
        # npm names its newest release as the fix, so its range is what tells of an earlier one.
        if ecosystem is Ecosystem.NPM and found.vulnerable_range and not found.fix_package:
            with suppress(ValueError):
                return not ranges.admits(ecosystem, found.vulnerable_range, version)
        fixes = versions.ascending(ecosystem, [found.fix_version or ""])
        return any(not versions.is_below(ecosystem, version, fix) for fix in fixes)


def exposures(inventory: Inventory, findings: Sequence[Finding]) -> list[Exposure]:
    """The scan may be days old, so what has been upgraded or removed since is left out."""
    found = (
        Exposure(scope, locked, finding)
        for scope in inventory.scopes
        for finding in findings
        if finding.lockfile in (None, scope.lockfile)
        and finding.ecosystem in (None, scope.ecosystem)
        for locked in _suspects(scope, finding)
    )
    return [each for each in found if not each.is_fixed_in(each.locked)]


def transitive_fixes(found: Iterable[Exposure], holds: Holds) -> Iterator[Update]:
    """For each locked version: one move short of a major, one major, or one of each."""
    groups: dict[tuple[str, str, str, bool], list[Exposure]] = {}
    for it in found:
        if fix := it.transitive_fix:
            is_major = versions.move(it.scope.ecosystem, it.locked, fix) is Move.MAJOR
            groups.setdefault((it.scope.manifest, it.package, it.locked, is_major), []).append(it)
    for fixed in groups.values():
        first, ecosystem = fixed[0], fixed[0].scope.ecosystem
        fix = versions.ascending(ecosystem, filter(None, (it.transitive_fix for it in fixed)))[-1]
        hold = holds.on(ecosystem, first.package)
        yield Update(
            ecosystem=ecosystem,
            manifest=first.scope.manifest,
            package=first.finding.upgrade,
            old=first.locked,
            new=fix,
            kind=versions.move(ecosystem, first.locked, fix) or Move.MAJOR,
            transitive=True,
            security=advisories_of(fixed),
            overrides_hold=hold.max if hold and not permits(hold, ecosystem, fix) else None,
        )


def advisories_of(found: Iterable[Exposure]) -> tuple[str, ...]:
    return tuple(sorted({it.finding.cve for it in found}))


def _suspects(scope: Scope, finding: Finding) -> list[str]:
    """The version that was scanned or, if it has moved since, whatever is there now."""
    locked = scope.locked.get(canonical(scope.ecosystem, finding.upgrade), frozenset())
    scanned = [version for version in locked if version == finding.upgrade_from]
    return scanned or versions.ascending(scope.ecosystem, locked)
