"""Cargo's sparse index, after whatever source replacement is configured."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from engine.gateways.ecosystems.inventory import Dependency
from engine.gateways.ecosystems.registries import addresses
from engine.gateways.ecosystems.registries.addresses import Unavailable, setting, variable_for
from engine.gateways.ecosystems.registries.lookups import Lookups, Release, Releases
from engine.gateways.ecosystems.tree import Tree
from stores.formats import limits
from stores.record import Json

_PUBLIC = "crates-io"
_NO_INDEX = (
    "Cargo has not used its public index on this machine yet; run `cargo fetch` in the project,"
    " or set a sparse mirror under [source] in ~/.cargo/config.toml"
)
_GIT_INDEX = "its registry has a Git index, and Foundry reads only one that starts with sparse+"


class CargoIndex:
    def __init__(self, tree: Tree, manifest: str) -> None:
        home = addresses.user_folder("CARGO_HOME", "~/.cargo")
        of_user = ("credentials.toml", "credentials", "config.toml", "config")
        nearest_first = [
            *map(tree.toml, tree.above(manifest, ".cargo/config.toml")),
            *(addresses.toml_of(home / name) for name in of_user),
        ]
        self._sources: dict[str, Json] = {}
        for settings in reversed(nearest_first):
            for table in (settings.get("registries", {}), settings.get("source", {})):
                for name, entry in table.items():
                    self._sources[name] = self._sources.get(name, {}) | entry
        self._public = _public_index(home)

    async def releases(self, dependency: Dependency, lookups: Lookups) -> Releases:
        index = self._index(dependency.source.removeprefix("registry+"))
        if not index.startswith("sparse+"):
            raise Unavailable(_GIT_INDEX if index else _NO_INDEX)
        tokens = (
            setting(f"CARGO_REGISTRIES_{variable_for(name)}_TOKEN") or entry.get("token")
            for name, entry in self._sources.items()
            if self._address(name) == index
        )
        url = addresses.joined(index.removeprefix("sparse+"), _path(dependency.package.lower()))
        return await lookups.get(url, _parse, next(filter(None, tokens), None))

    def _index(self, source: str) -> str:
        # A lockfile names the public registry by its Git index, however it was really reached.
        public = not source.startswith("sparse+") and "/rust-lang/" in source
        index = self._public if public else source.rstrip("/")
        named = (name for name in self._sources if self._address(name) == index)
        name = _PUBLIC if public else next(named, "")
        for _ in self._sources:
            name = self._sources.get(name, {}).get("replace-with", name)
        # A vendor folder has no address, and says nothing of what has been published.
        return self._address(name) or index

    def _address(self, name: str) -> str:
        entry = self._sources.get(name, {})
        given = setting(f"CARGO_REGISTRIES_{variable_for(name)}_INDEX")
        return str(given or entry.get("registry") or entry.get("index", "")).rstrip("/")


def _public_index(home: Path) -> str:
    """Cargo keeps each index in a folder named for its host, with a file that names its site."""
    for config in sorted(home.glob("registry/index/*/config.json")):
        host = config.parent.name.rpartition("-")[0]
        site = addresses.host_of(addresses.public_root("cargo"))
        with suppress(ValueError):
            api = limits.load_json(limits.read(config, limits.DOCUMENT)).get("api") or ""
            if addresses.host_of(api) == site and host.endswith(f".{site}"):
                return f"sparse+https://{host}"
    return ""


def _path(name: str) -> str:
    folders = {1: "1", 2: "2", 3: f"3/{name[0]}"}
    return f"{folders.get(len(name), f'{name[:2]}/{name[2:4]}')}/{name}"


def _parse(page: bytes) -> Iterator[Release]:
    for entry in map(json.loads, filter(bytes.strip, page.splitlines())):
        yield Release(version=entry["vers"], withdrawn=bool(entry.get("yanked")))
