"""What every ecosystem's registry module provides."""

from collections.abc import Sequence
from typing import Protocol

from engine.gateways.ecosystems.inventory import Dependency
from engine.gateways.ecosystems.registries.cache import Release
from engine.gateways.ecosystems.registries.lookups import Lookups
from engine.gateways.ecosystems.tree import Tree


class Registry(Protocol):
    def __init__(self, tree: Tree, manifest: str) -> None:
        """Reads the project's configuration and the user's."""

    async def releases(self, dependency: Dependency, lookups: Lookups) -> Sequence[Release]:
        """Raises Unavailable."""
