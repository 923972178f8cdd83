"""What has been published of each dependency, or why that is not known."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.inventory import Dependency, Inventory, Published, Scope
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.registries.addresses import Unavailable
from engine.gateways.ecosystems.registries.cargo import CargoIndex
from engine.gateways.ecosystems.registries.go import GoModules
from engine.gateways.ecosystems.registries.hex import HexRepository
from engine.gateways.ecosystems.registries.lookups import Lookups, Release, open_lookups
from engine.gateways.ecosystems.registries.maven import MavenRepositories
from engine.gateways.ecosystems.registries.npm import NpmRegistry
from engine.gateways.ecosystems.registries.pypi import PythonIndex
from engine.gateways.ecosystems.registries.swiftpm import GitTags
from engine.gateways.ecosystems.tree import MISSHAPEN, Tree

_MISCONFIGURED = "the settings that name its registry cannot be used"
_UNDATED = "its package manager waits for releases to age, and its registry gives no dates"


class PackageRegistry(Protocol):
    def __init__(self, tree: Tree, manifest: str) -> None:
        """Reads the project's configuration and the user's."""

    async def releases(self, dependency: Dependency, lookups: Lookups) -> Sequence[Release]:
        """Raises Unavailable."""


_REGISTRIES: Mapping[Ecosystem, type[PackageRegistry]] = {
    Ecosystem.CARGO: CargoIndex,
    Ecosystem.GO: GoModules,
    Ecosystem.HEX: HexRepository,
    Ecosystem.MAVEN: MavenRepositories,
    Ecosystem.NPM: NpmRegistry,
    Ecosystem.PYPI: PythonIndex,
    Ecosystem.SWIFTPM: GitTags,
}


async def look_up(inventory: Inventory, cache: Path) -> dict[Dependency, Published]:
    if not inventory.dependencies:
        return {}
    async with open_lookups(cache) as lookups:
        asked = (_of_scope(inventory.tree, scope, lookups) for scope in inventory.scopes)
        answers = [answer for of_scope in await asyncio.gather(*asked) for answer in of_scope]
    return dict(zip(inventory.dependencies, answers, strict=True))


async def _of_scope(tree: Tree, scope: Scope, lookups: Lookups) -> list[Published]:
    if not scope.dependencies:
        return []
    try:
        registry = await asyncio.to_thread(_REGISTRIES[scope.ecosystem], tree, scope.manifest)
    except (Unavailable, OSError, *MISSHAPEN) as error:
        return [_unknown(error)] * len(scope.dependencies)
    return await asyncio.gather(*(_of(each, registry, lookups) for each in scope.dependencies))


async def _of(dependency: Dependency, registry: PackageRegistry, lookups: Lookups) -> Published:
    try:
        releases = await registry.releases(dependency, lookups)
    except (Unavailable, ValueError) as error:
        return _unknown(error)
    ecosystem, locked = dependency.ecosystem, dependency.locked
    current = [each for each in releases if versions.is_same(ecosystem, each.version, locked)]
    if not current:
        # It may be another package of the same name, whose releases are no upgrades.
        return Published(unknown=f"its registry does not list the locked version, {locked}")
    offered = [each for each in releases if not each.withdrawn]

    def upgrades(among: Callable[[Release], bool]) -> list[str]:
        return versions.upgrades(ecosystem, locked, (it.version for it in offered if among(it)))

    if upgrades(lambda it: it.too_new) and not any(each.published for each in releases):
        return Published(unknown=_UNDATED)
    newer, every = upgrades(lambda it: not it.too_new), upgrades(lambda it: True)
    return Published(
        tuple(newer),
        current[0].withdrawn,
        forking=tuple(upgrades(lambda it: it.forks and not it.too_new)),
        too_new=every[-1] if every[-1:] != newer[-1:] else None,
    )


def _unknown(error: Exception) -> Published:
    """Only Foundry's own words are passed on, since a library's may quote a password."""
    return Published(unknown=str(error) if isinstance(error, Unavailable) else _MISCONFIGURED)
