"""What every ecosystem's module provides."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree

NOT_FROM_A_REGISTRY = "it comes from a repository or an address, not from a registry"


@dataclass(frozen=True)
class Declared:
    """A dependency as a manifest states it. One on the project's own code is left out."""

    name: str
    constraint: str = ""
    problem: str | None = None
    """Why it cannot be classified."""
    dynamic: bool = False


@dataclass(frozen=True)
class Locked:
    package: str
    version: str
    source: str | None = ""
    """Its registry, as the lockfile names it: empty for the usual one, and None for none."""
    local: bool = False
    constraint: str | None = None
    """Stands in for a declared constraint that only points to a catalog."""
    artifacts: tuple[str, ...] = ()
    """The packages that share one version in a Gradle catalog."""


@dataclass(frozen=True)
class Lockfile:
    packages: Sequence[Locked]
    members: Sequence[str] = ()
    """The other manifests of its workspace."""
    placed: Mapping[tuple[str, str], Locked] | None = None
    """By manifest and declared name, where the lockfile says. Otherwise the constraint decides."""
    runtime: str = ""
    """The constraint on Python that every release has to work with."""


class LockReader(Protocol):
    def lock(self, tree: Tree, lockfile: str) -> Lockfile: ...


class ManifestReader(LockReader, Protocol):
    ECOSYSTEM: Ecosystem
    MANIFEST: str
    LOCKFILES: Sequence[str]
    OTHER_FILES: Sequence[str]
    """Whatever else it, or its registry's module, reads from the tree."""

    def declared(self, tree: Tree, manifest: str) -> Iterable[Declared]: ...
