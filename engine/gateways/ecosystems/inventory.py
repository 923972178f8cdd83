"""What a commit depends on, and at which versions. No registry is asked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from pydantic import ConfigDict, Field

from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.names import Ecosystem, canonical
from engine.gateways.ecosystems.tree import Tree
from engine.gateways.ecosystems.versions import Move
from stores.record import Record
from stores.reports.advisories import SkippedManifest


@dataclass(frozen=True)
class Dependency:
    """A direct one. Members of a workspace that lock it at one version share one of these."""

    ecosystem: Ecosystem
    manifest: str
    """The one beside its lockfile."""
    package: str
    locked: str
    constraints: tuple[str, ...] = ()
    declared_in: tuple[str, ...] = ()
    artifacts: tuple[str, ...] = ()
    runtime: str = ""
    source: str = field(default="", repr=False)
    """It may hold a password."""
    dynamic: bool = False
    """No manifest states it. A build backend does."""

    def joined(self, other: "Dependency") -> "Dependency":
        """With what another manifest says of the same version."""
        return replace(
            self,
            constraints=tuple(dict.fromkeys([*self.constraints, *other.constraints])),
            declared_in=tuple(dict.fromkeys([*self.declared_in, *other.declared_in])),
            dynamic=self.dynamic and other.dynamic,
        )

    @property
    def names(self) -> set[str]:
        return {canonical(self.ecosystem, name) for name in (self.package, *self.artifacts)}

    def accepts(self, version: str) -> bool:
        """Without an edit to any manifest."""
        return all(ranges.admits(self.ecosystem, each, version) for each in self.constraints)


@dataclass(frozen=True)
class Published:
    newer: tuple[str, ...] = ()
    """The releases that it could move to, oldest first."""
    withdrawn: bool = False
    """The locked release is yanked, retired or deprecated."""
    unknown: str | None = None
    forking: tuple[str, ...] = ()
    """Those of `newer` that uv can lock only for some of the project's Pythons."""
    too_new: str | None = None
    """The newest release that the package manager's own waiting period keeps out."""


@dataclass(frozen=True)
class Scope:
    """A lockfile and the manifests that it serves."""

    ecosystem: Ecosystem
    manifest: str
    lockfile: str
    dependencies: tuple[Dependency, ...]
    locked: Mapping[str, frozenset[str]]
    """The versions of every package, direct or not, by canonical name."""


class Unclassified(Record):
    scope: str
    ecosystem: Ecosystem | None = None
    package: str | None = None
    reason: str


class Moved(Record):
    model_config = ConfigDict(validate_by_name=True)

    ecosystem: Ecosystem
    manifest: str
    package: str
    old: str = Field(alias="from")
    new: str = Field(alias="to")
    kind: Move

    def __str__(self) -> str:
        return f"{self.package} {self.old} → {self.new}"


@dataclass(frozen=True)
class Inventory:
    tree: Tree
    scopes: tuple[Scope, ...] = ()
    unclassified: tuple[Unclassified, ...] = ()
    vendored: tuple[str, ...] = ()
    skipped: tuple[SkippedManifest, ...] = ()

    @property
    def dependencies(self) -> list[Dependency]:
        return [dependency for scope in self.scopes for dependency in scope.dependencies]

    def moves_to(self, later: "Inventory") -> Iterator[Moved]:
        """Each direct dependency that is locked at a version it did not have here."""
        before = self.direct_versions()
        for after in later.dependencies:
            ecosystem, had = after.ecosystem, before.get(identity(after), [])
            if had and after.locked not in had:
                below = [old for old in had if versions.is_below(ecosystem, old, after.locked)]
                old = below[-1] if below else had[0]
                yield Moved(
                    ecosystem=ecosystem,
                    manifest=after.manifest,
                    package=after.package,
                    old=old,
                    new=after.locked,
                    kind=versions.move(ecosystem, old, after.locked) or Move.MAJOR,
                )

    def versions_of(self, manifest: str, name: str) -> frozenset[str]:
        """Direct or not, by canonical name."""
        locks = (scope.locked for scope in self.scopes if scope.manifest == manifest)
        return next(locks, {}).get(name, frozenset())

    def direct_versions(self) -> dict[tuple[str, str], list[str]]:
        """Oldest first, by `identity`."""
        found: dict[tuple[str, str], list[str]] = {}
        for each in self.dependencies:
            known = found.get(identity(each), [])
            found[identity(each)] = versions.ascending(each.ecosystem, [*known, each.locked])
        return found


def identity(dependency: Dependency | Moved) -> tuple[str, str]:
    return dependency.manifest, canonical(dependency.ecosystem, dependency.package)
