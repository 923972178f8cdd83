"""`package.json`, with the lockfile of npm, pnpm or Bun."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import jsonc

from engine.gateways.ecosystems.manifests import pnpm_yaml
from engine.gateways.ecosystems.manifests.reader import (
    NOT_FROM_A_REGISTRY,
    Declared,
    Locked,
    Lockfile,
)
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree, beside
from stores.record import Json

ECOSYSTEM = Ecosystem.NPM
MANIFEST = "package.json"
LOCKFILES: Sequence[str] = (
    "bun.lock",
    "pnpm-lock.yaml",
    "npm-shrinkwrap.json",
    "package-lock.json",
)
OTHER_FILES: Sequence[str] = (".npmrc", "bunfig.toml")

_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies")
_LOCAL = ("workspace:", "file:", "link:", "portal:", ".", "/", "~/")
_AT_VERSION = re.compile(r"/?(?:npm:)?(@?[^@(]+)@([^(]*)")


def declared(tree: Tree, manifest: str) -> Iterator[Declared]:
    for name, stated in _listed(tree.json(manifest)).items():
        if stated.startswith("npm:"):
            yield Declared(name, stated.removeprefix("npm:")[1:].partition("@")[2])
        elif not stated.startswith(_LOCAL):
            elsewhere = re.search("[/:]", stated.removeprefix("catalog:"))
            yield Declared(name, stated, NOT_FROM_A_REGISTRY if elsewhere else None)


def lock(tree: Tree, lockfile: str) -> Lockfile:
    if lockfile.endswith(".yaml"):
        return _pnpm(lockfile, pnpm_yaml.load(tree.text(lockfile)))
    if lockfile.endswith("bun.lock"):
        return _bun(lockfile, jsonc.loads(tree.text(lockfile)))
    return _npm(tree, lockfile, tree.json(lockfile))


def _npm(tree: Tree, lockfile: str, document: Json) -> Lockfile:
    entries = document.get("packages") or {"": {}, **dict(_nested(document))}
    installed = {
        path: _installed(path.rpartition("node_modules/")[2], entry)
        for path, entry in entries.items()
        if "node_modules/" in path
    }
    folders = {beside(lockfile, path, MANIFEST): path for path in entries.keys() - installed.keys()}
    placed = {
        (manifest, name): found
        for manifest, folder in folders.items()
        if tree.files.get(manifest)
        for name in _listed(tree.json(manifest))
        if (found := _nearest(installed, folder, name))
    }
    return Lockfile(list(installed.values()), list(folders), placed)


def _nested(owner: Json, folder: str = "") -> Iterator[tuple[str, Json]]:
    """The first lockfile format, restated as the later ones."""
    for name, entry in owner.get("dependencies", {}).items():
        yield f"{folder}node_modules/{name}", entry
        yield from _nested(entry, f"{folder}node_modules/{name}/")


def _installed(name: str, entry: Json) -> Locked:
    found = _named(entry.get("version", ""), entry.get("name", name))
    return replace(found, local=bool(entry.get("link")))


def _nearest(installed: dict[str, Locked], folder: str, name: str) -> Locked | None:
    """As Node finds it: in the folder's own `node_modules`, and then upwards."""
    found = installed.get(posixpath.join(folder, "node_modules", name))
    return found or (_nearest(installed, posixpath.dirname(folder), name) if folder else None)


def _pnpm(lockfile: str, document: Json) -> Lockfile:
    if float(document["lockfileVersion"]) < 6:
        raise ValueError("it is from pnpm 7 or older")
    importers = document.get("importers", {".": document})
    catalogs = document.get("catalogs", {})
    placed = {}
    for folder, importer in importers.items():
        for name, entry in _listed(importer).items():
            listed = catalogs.get(_catalog(entry["specifier"]), {}).get(name, {})
            found = replace(_named(entry["version"], name), constraint=listed.get("specifier"))
            placed[beside(lockfile, folder, MANIFEST), name] = found
    members = [beside(lockfile, folder, MANIFEST) for folder in importers]
    return Lockfile([_named(key) for key in document.get("packages", {})], members, placed)


def _bun(lockfile: str, document: Json) -> Lockfile:
    installed = {key: _named(entry[0]) for key, entry in document.get("packages", {}).items()}
    catalogs = {"default": document.get("catalog", {}), **document.get("catalogs", {})}
    placed = {}
    for folder, workspace in document["workspaces"].items():
        for name, stated in _listed(workspace).items():
            if found := installed.get(f"{workspace.get('name')}/{name}") or installed.get(name):
                listed = catalogs.get(_catalog(stated), {}).get(name)
                placed[beside(lockfile, folder, MANIFEST), name] = replace(found, constraint=listed)
    members = [beside(lockfile, folder, MANIFEST) for folder in document["workspaces"]]
    return Lockfile(list(installed.values()), members, placed)


def _listed(owner: Json) -> Json:
    return {name: value for key in _SECTIONS for name, value in (owner.get(key) or {}).items()}


def _named(text: str, otherwise: str = "") -> Locked:
    """From `name@version` or a bare version, either of which may end in its peers."""
    parts = _AT_VERSION.match(text)
    name, version = parts.groups() if parts else (otherwise, text.partition("(")[0])
    return Locked(name, version, local=version.startswith(_LOCAL))


def _catalog(stated: str) -> str | None:
    return (stated.removeprefix("catalog:") or "default") if stated.startswith("catalog:") else None
