"""From the choices, the policy, the holds and the advisories to the brief. Pure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from engine.formations.dependencies.updates.brief import HeldPackage, Update, UpdateBrief
from engine.formations.dependencies.updates.classification import Choices, newest
from engine.formations.dependencies.updates.holds import Holds, permits
from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.inventory import Dependency, Inventory, Published, Scope, identity
from engine.gateways.ecosystems.names import Ecosystem, canonical
from engine.gateways.ecosystems.versions import Move
from stores.reports.advisories import Vulnerability
from stores.settings.exemptions import DependencyHold
from stores.settings.registry import UpdatePolicy


@dataclass(frozen=True)
class Exposure:
    """One locked version of the package whose upgrade removes an advisory."""

    scope: Scope
    locked: str
    finding: Vulnerability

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


def exposures(inventory: Inventory, findings: Sequence[Vulnerability]) -> list[Exposure]:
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


def _suspects(scope: Scope, finding: Vulnerability) -> list[str]:
    """The version that was scanned or, if it has moved since, whatever is there now."""
    locked = scope.locked.get(canonical(scope.ecosystem, finding.upgrade), frozenset())
    scanned = [version for version in locked if version == finding.upgrade_from]
    return scanned or versions.ascending(scope.ecosystem, locked)


def write_brief(
    choices: Sequence[Choices],
    chosen_policy: UpdatePolicy | None,
    holds: Holds,
    exposures: Sequence[Exposure],
) -> UpdateBrief:
    policy = chosen_policy or UpdatePolicy.MINOR
    rulings = [
        _Ruling(
            each,
            policy,
            holds.on(each.dependency.ecosystem, *each.dependency.names),
            [it for it in exposures if it.is_of(each.dependency)],
        )
        for each in choices
    ]
    moves = [update for each in rulings for update in each.moves()]
    moves += transitive_fixes(exposures, holds)
    return UpdateBrief(
        policy=policy,
        policy_set=chosen_policy is not None,
        apply=tuple(update for update in moves if update.kind is not Move.MAJOR),
        held_by_policy=tuple(filter(None, (each.held_by_policy() for each in rulings))),
        held_by_hold=tuple(filter(None, (each.held_by_hold() for each in rulings))),
        majors=tuple(update for update in moves if update.kind is Move.MAJOR),
    )


def usual_choices(part: Inventory, published: Mapping[Dependency, Published]) -> list[Choices]:
    """Those of a project without `all_manifests`, given the `usual_part` of its inventory."""
    return [
        Choices(each, [it for it in published[each].newer if it not in published[each].forking])
        for each in part.dependencies
    ]


def narrowed(full: UpdateBrief, usual: UpdateBrief) -> UpdateBrief:
    """The usual brief, which also tells of what only the full one would do."""
    taken = {(identity(it), it.new) for it in (*usual.apply, *usual.majors)}
    left = (it for it in (*full.apply, *full.majors) if (identity(it), it.new) not in taken)
    return usual.but(
        held_by_policy=full.held_by_policy, held_by_hold=full.held_by_hold, left_alone=tuple(left)
    )


@dataclass(frozen=True)
class _Ruling:
    """On one direct dependency."""

    choices: Choices
    policy: UpdatePolicy
    hold: DependencyHold | None
    exposures: Sequence[Exposure]

    def moves(self) -> Iterator[Update]:
        if target := self._target():
            exceeds = self.policy is UpdatePolicy.PATCH and target not in self.choices.in_range
            yield self._update(target, self.exposures).but(beyond_policy=exceeds)
        left = [it for it in self.exposures if not (target and it.is_fixed_in(target))]
        if major := self._safest(self._inside_hold(self.choices.majors), self.choices.majors, left):
            yield self._update(major, left)

    def held_by_policy(self) -> Update | None:
        wanted, target = newest(self._inside_hold(self.choices.non_major)), self._target()
        return self._update(wanted, ()) if wanted and self._is_past(wanted, target) else None

    def held_by_hold(self) -> HeldPackage | None:
        dependency, hold, latest = self.choices.dependency, self.hold, newest(self.choices.newer)
        stale = not self._permits(dependency.locked)
        taken = [update.new for update in self.moves()]
        holds_back = latest and not self._permits(latest) and latest not in taken
        if hold is None or not (stale or holds_back):
            return None
        return HeldPackage(
            ecosystem=dependency.ecosystem,
            manifest=dependency.manifest,
            package=dependency.package,
            current=dependency.locked,
            available=latest,
            max=hold.max,
            reason=hold.reason,
            expires=hold.expires,
            stale=stale,
        )

    def _target(self) -> str | None:
        choices = self.choices
        ceiling = choices.in_range if self.policy is UpdatePolicy.PATCH else choices.non_major
        return self._safest(self._inside_hold(ceiling), choices.non_major, self.exposures)

    def _safest(
        self, allowed: Sequence[str], possible: Sequence[str], exposures: Sequence[Exposure]
    ) -> str | None:
        """The newest allowed release, unless it takes another to fix all that can be fixed.

        Then it is the oldest such release, which goes past a ceiling or a hold the least.
        """
        fixed = {each: sum(it.is_fixed_in(each) for it in exposures) for each in possible}
        most = max(fixed.values(), default=0)
        safe = [each for each in possible if fixed[each] == most]
        return newest([each for each in allowed if each in safe]) or (safe[0] if most else None)

    def _update(self, version: str, exposures: Sequence[Exposure]) -> Update:
        dependency = self.choices.dependency
        return Update(
            ecosystem=dependency.ecosystem,
            manifest=dependency.manifest,
            package=dependency.package,
            old=dependency.locked,
            new=version,
            kind=self.choices.size_of(version) or Move.MAJOR,
            constraint_edit=not dependency.accepts(version),
            security=advisories_of(it for it in exposures if it.is_fixed_in(version)),
            overrides_hold=self.hold.max if self.hold and not self._permits(version) else None,
        )

    def _inside_hold(self, releases: Sequence[str]) -> list[str]:
        return list(filter(self._permits, releases))

    def _permits(self, version: str) -> bool:
        return not self.hold or permits(self.hold, self.choices.dependency.ecosystem, version)

    def _is_past(self, version: str, other: str | None) -> bool:
        return not other or versions.is_below(self.choices.dependency.ecosystem, other, version)
