"""`Cargo.toml` and `Cargo.lock`."""

import posixpath
from collections.abc import Iterator, Sequence

from engine.gateways.ecosystems.manifests.reader import (
    NOT_FROM_A_REGISTRY,
    Declared,
    Locked,
    Lockfile,
)
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree, beside
from stores.record import Json

ECOSYSTEM = Ecosystem.CARGO
MANIFEST = "Cargo.toml"
LOCKFILES: Sequence[str] = ("Cargo.lock",)
OTHER_FILES: Sequence[str] = ("config.toml",)

_SECTIONS = ("dependencies", "dev-dependencies", "build-dependencies")


def declared(tree: Tree, manifest: str) -> Iterator[Declared]:
    document = tree.toml(manifest)
    owners = (document, *document.get("target", {}).values())
    for table in (owner.get(section, {}) for owner in owners for section in _SECTIONS):
        for name, stated in table.items():
            entry = _in_full(stated)
            if entry.get("workspace"):
                entry = _in_full(_shared(tree, manifest)[name])
            if "path" not in entry:
                problem = NOT_FROM_A_REGISTRY if "git" in entry else None
                yield Declared(entry.get("package", name), entry.get("version", "*"), problem)


def lock(tree: Tree, lockfile: str) -> Lockfile:
    packages = [_locked(entry) for entry in tree.toml(lockfile).get("package", [])]
    # Members, listed or merely depended on by path, are the packages that have no source.
    own = {package.package for package in packages if package.local}
    members = [
        manifest
        for manifest in tree.named(MANIFEST, below=posixpath.dirname(lockfile))
        if beside(manifest, "Cargo.lock") not in tree.files and _name(tree, manifest) in own
    ]
    return Lockfile(packages, members)


def _in_full(stated: str | Json) -> Json:
    return {"version": stated} if isinstance(stated, str) else stated


def _shared(tree: Tree, manifest: str) -> Json:
    documents = map(tree.toml, tree.above(manifest, MANIFEST))
    workspace: Json = next((each["workspace"] for each in documents if "workspace" in each), {})
    return dict(workspace.get("dependencies", {}))


def _name(tree: Tree, manifest: str) -> object:
    try:
        return tree.toml(manifest).get("package", {}).get("name")
    except ValueError:
        return None  # A template, perhaps. It is reported when it is read for its own sake.


def _locked(entry: Json) -> Locked:
    source = entry.get("source", "")
    registry = source if source.startswith(("registry+", "sparse+")) else None
    return Locked(entry["name"], entry["version"], registry, local=not source)
