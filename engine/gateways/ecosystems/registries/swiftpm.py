"""A Swift package's releases are the tags of its repository, or of that repository's mirror."""

import re
from pathlib import Path

from engine.gateways.ecosystems.inventory import Dependency
from engine.gateways.ecosystems.registries import addresses
from engine.gateways.ecosystems.registries.lookups import Lookups, Release
from engine.gateways.ecosystems.tree import Tree, beside
from stores.formats import limits

_MIRRORS = ".swiftpm/configuration/mirrors.json"


class GitTags:
    def __init__(self, tree: Tree, manifest: str) -> None:
        # As in SwiftPM, a package's own mirrors replace the user's rather than add to them.
        text = tree.text(beside(manifest, _MIRRORS)) or addresses.text_of(Path.home() / _MIRRORS)
        listed = limits.load_json(text)["object"] if text else []
        self._mirrors = {entry["original"]: entry["mirror"] for entry in listed}

    async def releases(self, dependency: Dependency, lookups: Lookups) -> list[Release]:
        tags = await lookups.tags(self._mirrors.get(dependency.source, dependency.source))
        names = (tag.version.removeprefix("v") for tag in tags)
        return [Release(version=re.sub(r"^\d+\.\d+$", r"\g<0>.0", name)) for name in names]
