"""What a change did that its brief did not ask for. Pure.

Whatever the owner has ruled out keeps the change off trunk: a major, a move past a hold or the
policy, and anything that would hide such a move. The rest is reported, since a resolver may have
to move one package in order to move another.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from engine.formations.dependencies.updates.brief import Update, UpdateBrief
from engine.formations.dependencies.updates.holds import Holds
from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.inventory import Dependency, Inventory, Moved, identity
from engine.gateways.ecosystems.names import canonical
from engine.gateways.ecosystems.versions import Move
from stores.record import Record
from stores.settings.exemptions import HOLDS_FILE
from stores.settings.registry import UpdatePolicy


class Violation(Record):
    manifest: str
    package: str | None = None
    what: str
    forbidden: bool = False

    def __str__(self) -> str:
        return f"{self.package} {self.what} ({self.manifest})" if self.package else self.what


@dataclass(frozen=True)
class Comparison:
    brief: UpdateBrief
    holds: Holds
    before: Inventory
    after: Inventory
    holds_edited: bool = False

    def violations(self) -> list[Violation]:
        """One for each package."""
        found = [*self._hidden_changes(), *self._past_holds(), *self._constraints(), *self._moves()]
        gravest: dict[tuple[str, str | None], Violation] = {}
        for it in sorted([*found, *self._added_or_removed()], key=lambda it: not it.forbidden):
            gravest.setdefault((it.manifest, it.package), it)
        return list(gravest.values())

    def applied(self) -> list[Update]:
        """Each direct move as it was made, and each transitive fix that was asked for."""
        asked = {identity(it): it for it in self.brief.apply if not it.transitive}
        stated = {(identity(it), it.constraints) for it in self.before.dependencies}
        edited = {
            identity(it)
            for it in self.after.dependencies
            if (identity(it), it.constraints) not in stated
        }

        def as_made(moved: Moved) -> Update:
            update = asked.get(identity(moved))
            made = update if update and update.new == moved.new else Update(**dict(moved))
            return made.but(constraint_edit=identity(moved) in edited)

        missed = self.not_applied()
        transitive = (it for it in self.brief.apply if it.transitive and it not in missed)
        return [*map(as_made, self.before.moves_to(self.after)), *transitive]

    def not_applied(self) -> list[Update]:
        """Those whose old version is still locked."""
        direct = self.after.direct_versions()

        def locked(update: Update) -> Collection[str]:
            if update.transitive:
                return self.after.versions_of(*identity(update))
            return direct.get(identity(update), ())

        return [update for update in self.brief.apply if update.old in locked(update)]

    def _hidden_changes(self) -> Iterator[Violation]:
        if self.holds_edited:
            yield Violation(manifest=HOLDS_FILE, what=f"{HOLDS_FILE} was edited", forbidden=True)
        known = {each.manifest for each in self.before.dependencies}
        known.update(path for each in self.before.dependencies for path in each.declared_in)
        for each in self.after.unclassified:
            if each.scope in known and each not in self.before.unclassified:
                what = f"can no longer be classified: {each.reason}"
                yield Violation(
                    manifest=each.scope,
                    package=each.package,
                    what=what if each.package else f"{each.scope} {what}",
                    forbidden=True,
                )

    def _past_holds(self) -> Iterator[Violation]:
        for scope in self.after.scopes:
            for name, version, hold in self.holds.passed(self.before, scope):
                shared = (d.package for d in scope.dependencies if name in d.names)
                package = next(shared, name)
                place = scope.manifest, canonical(scope.ecosystem, package)
                if not any(it.overrides_hold for it in self._asking_for(place, version)):
                    what = f"moved to {version}, past its hold at {hold.max}"
                    yield Violation(
                        manifest=scope.manifest, package=package, what=what, forbidden=True
                    )

    def _constraints(self) -> Iterator[Violation]:
        stated = {(identity(each), each.constraints) for each in self.before.dependencies}
        known = {place for place, _ in stated}
        may_edit = {identity(update) for update in self.brief.apply if update.constraint_edit}
        for each in self.after.dependencies:
            if identity(each) not in known or (identity(each), each.constraints) in stated:
                continue
            what = f"had its constraint changed to {'; '.join(each.constraints) or 'anything'}"
            if not each.accepts(each.locked):
                yield _about(each, f"{what}, but is locked at {each.locked}", forbidden=True)
            elif self.brief.policy is UpdatePolicy.PATCH and identity(each) not in may_edit:
                yield _about(each, f"{what}, which the patch policy rules out", forbidden=True)

    def _moves(self) -> Iterator[Violation]:
        for moved in self.before.moves_to(self.after):
            step = f"moved from {moved.old} to {moved.new}"
            if moved.kind is Move.MAJOR:
                yield _about(moved, f"{step}, which is a major", forbidden=True)
            elif versions.is_below(moved.ecosystem, moved.new, moved.old):
                yield _about(moved, f"{step}, which is backwards", forbidden=True)
            elif not self._asking_for(identity(moved), moved.new):
                yield _about(moved, f"{step}, which the brief did not list")

    def _added_or_removed(self) -> Iterator[Violation]:
        for one, other, what in (
            (self.after, self.before, "was added"),
            (self.before, self.after, "was removed"),
        ):
            there = other.direct_versions()
            yield from (_about(it, what) for it in one.dependencies if identity(it) not in there)

    def _asking_for(self, place: tuple[str, str], version: str) -> list[Update]:
        """Stopping short of what was asked is not going beyond it."""
        return [
            update
            for update in self.brief.apply
            if identity(update) == place
            and (update.transitive or not versions.is_below(update.ecosystem, update.new, version))
        ]


def _about(subject: Dependency | Moved, what: str, forbidden: bool = False) -> Violation:
    return Violation(
        manifest=subject.manifest, package=subject.package, what=what, forbidden=forbidden
    )
