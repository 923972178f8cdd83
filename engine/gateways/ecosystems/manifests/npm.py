"""`package.json`, with the lockfile of npm, pnpm, Yarn or Bun."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import jsonc

from engine.gateways.ecosystems.manifests import pnpm_yaml, yarn_lock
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
    "yarn.lock",
)
OTHER_FILES: Sequence[str] = (
    ".npmrc",
    "bunfig.toml",
    "pnpm-workspace.yaml",
    ".yarnrc",
    ".yarnrc.yml",
)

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
    if lockfile.endswith("yarn.lock"):
        return _yarn(tree, lockfile, yarn_lock.load(tree.text(lockfile)))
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


def _yarn(tree: Tree, lockfile: str, entries: dict[str, yarn_lock.YarnEntry]) -> Lockfile:
    root = beside(lockfile, MANIFEST)
    installed = {key: _by_yarn(key, entry) for key, entry in entries.items()}
    folders = {it.resolution.partition("@workspace:")[2] for it in entries.values()} - {""}
    members = [beside(lockfile, it, MANIFEST) for it in folders] or _workspaces(tree, root)
    documents = {it: tree.json(it) for it in (root, *members) if tree.files.get(it)}
    siblings = {document.get("name") for document in documents.values()}
    forced = documents[root].get("resolutions", {})
    settings = pnpm_yaml.settings(tree.text(beside(lockfile, ".yarnrc.yml")))
    catalogs = {"default": settings.get("catalog", {}), **settings.get("catalogs", {})}
    placed = {}
    for manifest, document in documents.items():
        for name, stated in _listed(document).items():
            listed = catalogs.get(_catalog(stated), {}).get(name)
            asked = [forced.get(name), forced.get(f"**/{name}"), listed or stated]
            keys = (
                f"{name}@{it}{each}" for each in asked if each is not None for it in ("", "npm:")
            )
            if found := next(filter(None, map(installed.get, keys)), None):
                placed[manifest, name] = replace(found, constraint=listed)
            elif name in siblings:  # The classic format leaves a workspace's own packages out.
                placed[manifest, name] = Locked(name, "", local=True)
    return Lockfile(list(installed.values()), members, placed)


def _by_yarn(descriptor: str, entry: yarn_lock.YarnEntry) -> Locked:
    stated = entry.resolution or descriptor
    name, _, rest = stated[1:].partition("@")
    is_alias = not entry.resolution and rest.startswith("npm:")
    package = rest[4] + rest[5:].partition("@")[0] if is_alias else stated[0] + name
    elsewhere = not rest.startswith("npm:") and re.search("[/:]", rest)
    return Locked(package, entry.version, None if elsewhere else "", rest.startswith(_LOCAL))


def _workspaces(tree: Tree, root: str) -> list[str]:
    """The manifests that the root's globs match."""
    stated = tree.json(root).get("workspaces", [])
    globs = stated.get("packages", []) if isinstance(stated, dict) else stated
    patterns = [_glob(beside(root, each, MANIFEST)) for each in globs]
    return [it for it in tree.named(MANIFEST) if any(each.fullmatch(it) for each in patterns)]


def _glob(pattern: str) -> re.Pattern[str]:
    def restate(found: re.Match[str]) -> str:
        if found[1]:
            return f"(?:{'|'.join(_glob(each).pattern for each in found[1].split(','))})"
        return {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}.get(found[0], re.escape(found[0]))

    return re.compile(re.sub(r"\{([^{}]+)\}|\*\*/|.", restate, pattern))


def _listed(owner: Json) -> Json:
    return {name: value for key in _SECTIONS for name, value in (owner.get(key) or {}).items()}


def _named(text: str, otherwise: str = "") -> Locked:
    """From `name@version` or a bare version, either of which may end in its peers."""
    parts = _AT_VERSION.match(text)
    name, version = parts.groups() if parts else (otherwise, text.partition("(")[0])
    return Locked(name, version, local=version.startswith(_LOCAL))


def _catalog(stated: str) -> str | None:
    return (stated.removeprefix("catalog:") or "default") if stated.startswith("catalog:") else None
