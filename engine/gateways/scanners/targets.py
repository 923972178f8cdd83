"""Which scanner audits what in a commit, and what none of them can."""

import posixpath
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from engine.gateways.ecosystems.discovery import READERS, inventory_at
from engine.gateways.ecosystems.inventory import Inventory, Unclassified
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree, beside
from engine.gateways.git import Repository
from engine.gateways.scanners import (
    cargo_audit,
    dependency_check,
    mix_audit,
    npm_audit,
    osv_scanner,
    pip_audit,
)
from engine.gateways.scanners.common import Scan
from stores.reports.advisories import Vulnerability

Scanner = Callable[[Scan], Awaitable[list[Vulnerability]]]

_SCANNERS: dict[str, tuple[Ecosystem, Scanner]] = {
    "Cargo.lock": (Ecosystem.CARGO, cargo_audit.audit),
    "package-lock.json": (Ecosystem.NPM, npm_audit.audit),
    "npm-shrinkwrap.json": (Ecosystem.NPM, npm_audit.audit),
    "bun.lock": (Ecosystem.NPM, osv_scanner.audit),
    "pnpm-lock.yaml": (Ecosystem.NPM, osv_scanner.audit),
    "yarn.lock": (Ecosystem.NPM, osv_scanner.audit),
    "uv.lock": (Ecosystem.PYPI, pip_audit.audit),
    "poetry.lock": (Ecosystem.PYPI, pip_audit.audit),
    "mix.lock": (Ecosystem.HEX, mix_audit.audit),
    "Package.resolved": (Ecosystem.SWIFTPM, osv_scanner.audit),
    "gradlew": (Ecosystem.MAVEN, dependency_check.audit),
}
# Foundry does not read these, so it cannot tell which manifests below them they serve.
_SERVE_ALL_BELOW = {Ecosystem.NPM: "yarn.lock", Ecosystem.MAVEN: "gradlew"}


@dataclass(frozen=True)
class ScanTarget:
    lockfile: str
    ecosystem: Ecosystem
    scanner: Scanner
    vendored: bool


@dataclass(frozen=True)
class ScanTargets:
    targets: Sequence[ScanTarget]
    gaps: Sequence[str]
    """Why some of its dependencies cannot be audited."""


async def find_targets(repository: Repository, commit: str) -> ScanTargets:
    inventory = await inventory_at(repository, commit)
    locks = await Tree.read(repository, commit, _SCANNERS)
    found = (
        ScanTarget(path, *_SCANNERS[posixpath.basename(path)], vendored=path in locks.vendored)
        for path in sorted(locks.files)
    )
    # `cargo vendor` copies each crate's lockfile, which has no say in what is built.
    targets = [it for it in found if not (it.vendored and it.ecosystem is Ecosystem.CARGO)]
    return ScanTargets(targets, list(_gaps(inventory, locks, targets)))


def _gaps(inventory: Inventory, locks: Tree, targets: Sequence[ScanTarget]) -> Iterator[str]:
    def is_served(entry: Unclassified) -> bool:
        ours = (each.lockfile for each in targets if each.ecosystem is entry.ecosystem)
        if any(posixpath.dirname(path) == posixpath.dirname(entry.scope) for path in ours):
            return True
        name = entry.ecosystem and _SERVE_ALL_BELOW.get(entry.ecosystem)
        return bool(name and any(locks.above(entry.scope, name)))

    files = inventory.tree.files
    unread = {it.scope for it in inventory.unclassified if not (it.package or is_served(it))}
    unread |= {
        it.manifest
        for it in inventory.scopes
        if it.ecosystem is Ecosystem.MAVEN and not any(locks.above(it.manifest, "gradlew"))
    }
    if not targets:
        unread |= {reader.MANIFEST for reader in READERS if reader.MANIFEST in files}
    for manifest in sorted(unread):
        if beside(manifest, "bun.lockb") in files:
            yield f"{manifest}: bun.lockb is binary; save it as bun.lock"
        else:
            yield f"{manifest}: no lockfile that Foundry can audit"
