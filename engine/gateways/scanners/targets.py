"""Which scanner audits what in a commit, and what none of them can."""

import asyncio
import posixpath
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from engine.gateways.ecosystems.discovery import NOT_LOCKED, READERS, inventory_at
from engine.gateways.ecosystems.inventory import Inventory, Unclassified
from engine.gateways.ecosystems.manifests import requirements
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree, beside, vendor_folder
from engine.gateways.ecosystems.usual import usual_part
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
from stores.reports.advisories import SkippedManifest, Vulnerability
from stores.text import storable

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


@dataclass(frozen=True)
class ScanTarget:
    lockfile: str
    ecosystem: Ecosystem
    scanner: Scanner
    vendored: bool
    usual: bool = True
    """What it finds is acted on in a project without `all_manifests` too."""


@dataclass(frozen=True)
class ScanTargets:
    targets: Sequence[ScanTarget]
    gaps: Sequence[str]
    """Why some of its dependencies cannot be audited."""
    skipped: Sequence[SkippedManifest] = ()
    usual_gaps: Sequence[str] = ()
    """The same, of the part that is acted on without `all_manifests`."""


async def find_targets(repository: Repository, commit: str) -> ScanTargets:
    inventory = await inventory_at(repository, commit)
    locks = await Tree.read(repository, commit, lambda it: posixpath.basename(it) in _SCANNERS)
    found = (
        ScanTarget(path, *_SCANNERS[posixpath.basename(path)], vendored=path in locks.vendored)
        for path in sorted(locks.files.keys() - locks.aside)
    )
    # `cargo vendor` copies each crate's lockfile, which has no say in what is built.
    usual = [it for it in found if not (it.vendored and it.ecosystem is Ecosystem.CARGO)]
    targets = [*usual, *_their_own_lockfiles(inventory)]
    gaps = [*_gaps(inventory, locks, usual, is_bare=not targets), *_unpinned(inventory)]
    part = await asyncio.to_thread(usual_part, inventory)
    usual_gaps = list(_gaps(part, locks, usual, is_bare=not usual))
    skipped = (*inventory.skipped, *_vendored(inventory, targets))
    return ScanTargets(targets, gaps, skipped, usual_gaps)


def _vendored(inventory: Inventory, targets: Sequence[ScanTarget]) -> Iterator[SkippedManifest]:
    """Those that have no audited lockfile beside them."""
    audited = {it.lockfile for it in targets}
    left = (
        path
        for path in inventory.vendored
        if not any(
            beside(path, name) in audited
            for reader in READERS
            if posixpath.basename(path) == reader.MANIFEST
            for name in reader.LOCKFILES
        )
    )
    for path in dict.fromkeys(map(vendor_folder, left)):
        yield SkippedManifest(path=storable(path), reason="vendored, with no lockfile to audit")


def _their_own_lockfiles(inventory: Inventory) -> Iterator[ScanTarget]:
    scanners = {Ecosystem.GO: osv_scanner.audit, Ecosystem.PYPI: pip_audit.audit}
    for it in inventory.scopes:
        if it.lockfile == it.manifest and it.locked and it.ecosystem in scanners:
            scanner = scanners[it.ecosystem]
            yield ScanTarget(it.lockfile, it.ecosystem, scanner, vendored=False, usual=False)


def _unpinned(inventory: Inventory) -> Iterator[str]:
    """A requirements file is audited by its pins, and a manifest by what its lockfile holds."""
    files = requirements.files_of(inventory.tree)
    packages: dict[str, list[str]] = {}
    for it in inventory.unclassified:
        is_loose = it.scope in files and it.reason != requirements.NO_INDEX
        if it.package and (is_loose or it.reason == NOT_LOCKED):
            packages.setdefault(it.scope, []).append(it.package)
    for path, names in sorted(packages.items()):
        named = ", ".join(names) if len(names) <= 4 else f"{len(names)} packages"
        yield f"{path}: no pinned version to audit for {named}"


def _gaps(
    inventory: Inventory, locks: Tree, targets: Sequence[ScanTarget], is_bare: bool
) -> Iterator[str]:
    """`is_bare` is whether nothing at all is audited."""

    def is_built_by_gradle(manifest: str) -> bool:
        return any(locks.above(manifest, "gradlew"))

    def is_served(entry: Unclassified) -> bool:
        """Its lockfile is audited, although Foundry could not read one of the two."""
        if entry.ecosystem is Ecosystem.MAVEN:
            return is_built_by_gradle(entry.scope)
        ours = [each.lockfile for each in targets if each.ecosystem is entry.ecosystem]
        if entry.scope in ours:
            return True
        return posixpath.basename(entry.scope) in manifests and any(
            posixpath.dirname(path) == posixpath.dirname(entry.scope) for path in ours
        )

    files, manifests = inventory.tree.files, {reader.MANIFEST for reader in READERS}
    unread = {it.scope for it in inventory.unclassified if not (it.package or is_served(it))}
    unread |= {
        it.manifest
        for it in inventory.scopes
        if it.ecosystem is Ecosystem.MAVEN and not is_built_by_gradle(it.manifest)
    }
    if is_bare:
        # A go.mod is its own lockfile, so one that requires nothing has nothing to hide.
        unread |= manifests.intersection(files) - {"go.mod"}
    for manifest in sorted(unread):
        if beside(manifest, "bun.lockb") in files:
            yield f"{manifest}: bun.lockb is binary; save it as bun.lock"
        else:
            yield f"{manifest}: no lockfile that Foundry can audit"
