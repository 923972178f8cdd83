"""From the choices, the policy, the holds and the advisories to the brief. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from engine.formations.dependencies.brief import Brief, Held, Update
from engine.formations.dependencies.classification import Choices, newest
from engine.formations.dependencies.holds import Holds, permits
from engine.formations.dependencies.security import Exposure, advisories_of, transitive_fixes
from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.versions import Move
from stores.settings.holds import Hold
from stores.settings.registry import UpdatePolicy


def write_brief(
    choices: Sequence[Choices],
    chosen_policy: UpdatePolicy | None,
    holds: Holds,
    exposures: Sequence[Exposure],
) -> Brief:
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
    return Brief(
        policy=policy,
        policy_set=chosen_policy is not None,
        apply=tuple(update for update in moves if update.kind is not Move.MAJOR),
        held_by_policy=tuple(filter(None, (each.held_by_policy() for each in rulings))),
        held_by_hold=tuple(filter(None, (each.held_by_hold() for each in rulings))),
        majors=tuple(update for update in moves if update.kind is Move.MAJOR),
    )


@dataclass(frozen=True)
class _Ruling:
    """On one direct dependency."""

    choices: Choices
    policy: UpdatePolicy
    hold: Hold | None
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

    def held_by_hold(self) -> Held | None:
        dependency, hold, latest = self.choices.dependency, self.hold, newest(self.choices.newer)
        stale = not self._permits(dependency.locked)
        taken = [update.new for update in self.moves()]
        holds_back = latest and not self._permits(latest) and latest not in taken
        if hold is None or not (stale or holds_back):
            return None
        return Held(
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
