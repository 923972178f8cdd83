"""What unattended work covers in a project that does not have `all_manifests`.

Everything else is read and reported all the same. It starts no agent, changes no file and holds up
no release until the owner asks, since an upgrade of Foundry must not make a night spend more.
"""

import posixpath
import tomllib
from dataclasses import replace

from engine.gateways.ecosystems.inventory import Dependency, Inventory, Scope, Unclassified
from engine.gateways.ecosystems.manifests import cargo, gradle, hex, npm, pypi, swiftpm
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree

_MANIFESTS = {each.MANIFEST for each in (cargo, gradle, hex, npm, pypi, swiftpm)}
# At the root, each of these leaves a scan in doubt unless its ecosystem has a usual manifest.
_DOUBTS: dict[str, Ecosystem | None] = {
    **dict.fromkeys(["build.gradle", "build.gradle.kts"], Ecosystem.MAVEN),
    **dict.fromkeys(["requirements.txt", "setup.py", "Pipfile"], Ecosystem.PYPI),
    **dict.fromkeys(["CMakeLists.txt", "Gemfile", "composer.json", "go.mod", "pom.xml"]),
}


def usual_part(inventory: Inventory) -> Inventory:
    tree = inventory.tree
    scopes = [
        replace(scope, dependencies=tuple(it for it in scope.dependencies if _counts(tree, it)))
        for scope in inventory.scopes
        if _is_usual(tree, scope.manifest) and not _is_yarns(scope)
    ]
    served = {it.manifest for it in scopes} | {
        path for scope in scopes for it in scope.dependencies for path in it.declared_in
    }
    unclassified = [
        it
        for it in inventory.unclassified
        if _has_a_usual_name(tree, it.scope) and it.reason != pypi.DYNAMIC
        if it.ecosystem  # A link to nothing has none.
        if it.scope in served or not _is_below_yarn(tree, it)
    ]
    seen = {it.ecosystem for it in scopes} | {it.ecosystem for it in unclassified}
    unclassified += [
        Unclassified(scope=name, ecosystem=ecosystem, reason="it needs all_manifests")
        for name, ecosystem in _DOUBTS.items()
        if name in tree.files and ecosystem not in seen
    ]
    return replace(inventory, scopes=tuple(scopes), unclassified=tuple(unclassified))


def _counts(tree: Tree, dependency: Dependency) -> bool:
    return not dependency.dynamic and any(_is_usual(tree, it) for it in dependency.declared_in)


def _is_usual(tree: Tree, manifest: str) -> bool:
    if manifest.endswith(".toml"):
        try:
            tomllib.loads(tree.text(manifest).rstrip())
        except ValueError:
            return False  # It is in TOML 1.1.
    return _has_a_usual_name(tree, manifest)


def _has_a_usual_name(tree: Tree, manifest: str) -> bool:
    return posixpath.basename(manifest) in _MANIFESTS and manifest not in tree.aside


def _is_yarns(scope: Scope) -> bool:
    return posixpath.basename(scope.lockfile) == "yarn.lock"


def _is_below_yarn(tree: Tree, entry: Unclassified) -> bool:
    return entry.ecosystem is Ecosystem.NPM and any(tree.above(entry.scope, "yarn.lock"))
