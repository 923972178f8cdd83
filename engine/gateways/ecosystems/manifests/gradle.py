"""A Gradle version catalog, which is both the manifest and the lockfile."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.manifests.reader import Declared, Locked, Lockfile
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree
from stores.record import Json

ECOSYSTEM = Ecosystem.MAVEN
MANIFEST = "libs.versions.toml"
LOCKFILES: Sequence[str] = (MANIFEST,)
OTHER_FILES: Sequence[str] = (
    "settings.gradle.kts",
    "settings.gradle",
    "build.gradle.kts",
    "build.gradle",
)


def declared(tree: Tree, manifest: str) -> Iterator[Declared]:
    for entry in _entries(tree.toml(manifest)):
        floats = versions.read(ECOSYSTEM, entry.version) is None
        problem = f"'{entry.constraint}' names no one version; give it a `prefer`"
        yield Declared(entry.package, entry.constraint or "", problem if floats else None)


def lock(tree: Tree, lockfile: str) -> Lockfile:
    return Lockfile(list(_entries(tree.toml(lockfile))))


def _entries(catalog: Json) -> Iterator[Locked]:
    """Whatever shares a key in `[versions]` moves as one, under the key's name."""
    sharing: dict[str, list[str]] = defaultdict(list)
    for artifact, version in _artifacts(catalog):
        if isinstance(version, dict) and "ref" in version:
            sharing[version["ref"]].append(artifact)
        elif version:  # Otherwise a platform chooses it.
            yield _entry(artifact, version, [artifact])
    for key, artifacts in sharing.items():
        name = key if len(artifacts) > 1 else artifacts[0]
        yield _entry(name, catalog["versions"][key], artifacts)


def _artifacts(catalog: Json) -> Iterator[tuple[str, str | Json | None]]:
    for stated in catalog.get("libraries", {}).values():
        if isinstance(stated, str):
            group, name, *version = stated.split(":")
            yield f"{group}:{name}", "".join(version[:1])
        else:
            module = stated.get("module") or f"{stated['group']}:{stated['name']}"
            yield module, stated.get("version")
    for stated in catalog.get("plugins", {}).values():
        if isinstance(stated, str):
            stated = dict(zip(("id", "version"), stated.split(":"), strict=False))
        yield f"{stated['id']}:{stated['id']}.gradle.plugin", stated.get("version")


def _entry(name: str, version: str | Json, artifacts: list[str]) -> Locked:
    if isinstance(version, str):
        required, _, preferred = version.partition("!!")
    else:
        required = version.get("strictly") or version.get("require", "")
        preferred = version.get("prefer", "")
    exact = versions.read(ECOSYSTEM, required) is not None
    chosen = required if exact else preferred
    return Locked(name, chosen, constraint=required or preferred, artifacts=tuple(artifacts))
