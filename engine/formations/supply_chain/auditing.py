"""Auditing the versions that one commit locks."""

from collections.abc import Collection
from functools import partial
from types import NoneType

from engine.formations.supply_chain.acceptance import sift
from engine.gateways.ecosystems.tags import Ecosystem
from engine.gateways.scanners.choice import Target, survey
from engine.gateways.scanners.site import ScanError, Site
from engine.landing.provisions import provide
from engine.landing.workspace import Workspace
from stores import times
from stores.advisories import Finding, ProjectScan
from stores.errors import FoundryError
from stores.settings.allowlist import ALLOWLIST_FILE
from stores.text import digest, one_line, storable


async def audit_commit(space: Workspace, commit: str, trunk: str) -> ProjectScan:
    """Borrows the place of the item's worktree, so that a stop clears it away as it would that.

    What is accepted is for `trunk` to say, even about an old release.
    """
    once = space.step.journal.once

    async def audit() -> ProjectScan:
        found = await survey(space.repository, commit)
        if found.targets:
            await once("checkout", NoneType, partial(space.worktree.create, commit, None))
            await provide(space, None)  # An untracked `.npmrc` may say which registry to ask.
        return await _audit(space, commit, trunk, found.targets, found.gaps)

    try:
        scan = await once("audit", ProjectScan, audit)
    except FoundryError as error:
        scan = _blank(space, commit).but(scan_error=one_line(str(error)))
    if space.run.worktree.exists():
        await space.worktree.remove()
    return scan


async def audit_change(space: Workspace, lockfiles: Collection[str | None]) -> ProjectScan:
    """In the worktree, which holds the change. Only trunk's acceptances count."""
    found = await survey(space.repository, space.commit)
    targets = [each for each in found.targets if each.lockfile in lockfiles]
    gone = sorted(set(filter(None, lockfiles)) - {each.lockfile for each in targets})
    return await _audit(
        space, space.commit, space.run.base, targets, [f"{it} is gone" for it in gone]
    )


async def _audit(
    space: Workspace, commit: str, trunk: str, targets: Collection[Target], gaps: Collection[str]
) -> ProjectScan:
    findings: list[Finding] = []
    errors = list(gaps)
    for target in targets:
        await space.step.say(f"auditing {target.lockfile}")
        try:
            found = await target.scanner(site_of(space, target.lockfile, target.ecosystem, "audit"))
        except ScanError as error:
            found = list(error.found_anyway)
            errors.append(f"{target.lockfile} ({target.ecosystem}): {one_line(str(error))}")
        where = {"lockfile": storable(target.lockfile), "ecosystem": target.ecosystem.value}
        findings += [each.but(**where) for each in found]
    scan = _blank(space, commit).but(
        findings=tuple(sorted(set(findings), key=lambda it: (it.identity, it.to_text()))),
        scan_error=storable("; ".join(errors)) or None,
        no_manifests=not targets and not errors,
    )
    allowlist = await space.repository.file_at(trunk, ALLOWLIST_FILE)
    return sift(scan, allowlist, space.project.audit_exceptions, times.today())


def _blank(space: Workspace, commit: str) -> ProjectScan:
    return ProjectScan(project=space.project.name, stack=space.project.stack, commit=commit)


def site_of(space: Workspace, lockfile: str, ecosystem: Ecosystem, purpose: str) -> Site:
    checkout = space.repository.checkout
    return Site(
        lockfile=space.run.worktree / lockfile,
        ecosystem=ecosystem,
        owners_folders=((checkout / lockfile).parent, checkout),
        scratch=space.step.folder / f"{purpose}-{digest(lockfile)}",
        processes=space.step.processes,
        item_id=space.run.item_id,
    )
