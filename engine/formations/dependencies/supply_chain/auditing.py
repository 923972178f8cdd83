"""Auditing the versions that one commit locks, and telling live advisories from accepted ones."""

from collections.abc import Collection, Sequence
from datetime import date
from functools import partial
from types import NoneType

from engine.change.workspace import Workspace
from engine.change.worktree.setup import set_up
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.scanners.common import Scan, ScanError
from engine.gateways.scanners.targets import ScanTargets, find_targets
from stores import times
from stores.errors import FoundryError, SettingsError
from stores.reports.advisories import ProjectScan, ReportedOnly, Suppressed, Vulnerability
from stores.settings.document import parse
from stores.settings.exemptions import ALLOWLIST_FILE, Acceptance, Allowlist, lapse
from stores.text import digest, one_line, storable

_BY_THE_REGISTRY = "listed in the registry's audit_exceptions"


def apply_allowlist(
    scan: ProjectScan, allowlist: bytes | None, exceptions: Sequence[str], today: date
) -> ProjectScan:
    """An allowlist that cannot be read accepts nothing."""
    entries: list[Acceptance] = []
    try:
        if allowlist is not None:
            entries += parse(Allowlist, allowlist, ALLOWLIST_FILE).allowed
    except SettingsError as error:
        scan = scan.but(allowlist_warning=f"{str(error).rstrip('.')}. It accepts nothing.")
    entries += [
        Acceptance(cve=name, reason=_BY_THE_REGISTRY) for name in exceptions if name.strip()
    ]
    rulings = [(found, _ruling(found, entries, today)) for found in scan.findings]
    return scan.but(
        findings=tuple(found for found, ruling in rulings if not ruling or ruling.lapsed),
        suppressed=tuple(dict.fromkeys(ruling for _, ruling in rulings if ruling)),
    )


def _ruling(found: Vulnerability, entries: Sequence[Acceptance], today: date) -> Suppressed | None:
    """An active entry under any of its names outweighs a lapsed one."""
    matching = [entry for entry in entries if found.goes_by([entry.cve])]
    for entry in matching:
        if not lapse(entry.expires, today):
            return Suppressed(
                cve=found.cve, reason=entry.reason, status="allowlisted", expires=entry.expires
            )
    for entry in matching:
        return Suppressed(
            cve=found.cve, reason=entry.reason, status="expired", expired_on=entry.expires
        )
    return None


async def audit_commit(space: Workspace, commit: str, trunk: str) -> ProjectScan:
    """Borrows the place of the item's worktree, so that a stop clears it away as it would that.

    What is accepted is for `trunk` to say, even about an old release.
    """
    once = space.step.journal.once

    async def audit() -> ProjectScan:
        found = await find_targets(space.repository, commit)
        if found.targets:
            await once("checkout", NoneType, partial(space.worktree.create, commit, None))
            await set_up(space, None)  # An untracked `.npmrc` may say which registry to ask.
        return await _audit(space, commit, trunk, found)

    try:
        scan = await once("audit", ProjectScan, audit)
    except FoundryError as error:
        scan = _blank(space, commit).but(scan_error=one_line(str(error)))
    await space.worktree.remove()
    return scan


async def audit_change(space: Workspace, lockfiles: Collection[str | None]) -> ProjectScan:
    """In the worktree, which holds the change. Only trunk's acceptances count."""
    found = await find_targets(space.repository, space.commit)
    targets = [each for each in found.targets if each.lockfile in lockfiles]
    gone = sorted(set(filter(None, lockfiles)) - {each.lockfile for each in targets})
    gaps = [f"{it} is gone" for it in gone]
    return await _audit(space, space.commit, space.run.base, ScanTargets(targets, gaps, (), gaps))


async def _audit(space: Workspace, commit: str, trunk: str, plan: ScanTargets) -> ProjectScan:
    findings: list[Vulnerability] = []
    errors, usual_errors = list(plan.gaps), list(plan.usual_gaps)
    for target in plan.targets:
        await space.step.say(f"auditing {target.lockfile}")
        try:
            found = await target.scanner(site_of(space, target.lockfile, target.ecosystem, "audit"))
        except ScanError as error:
            found = list(error.found_anyway)
            errors.append(f"{target.lockfile} ({target.ecosystem}): {one_line(str(error))}")
            usual_errors += errors[-1:] if target.usual else []
        where = {"lockfile": storable(target.lockfile), "ecosystem": target.ecosystem.value}
        findings += [each.but(**where) for each in found]
    scan = _blank(space, commit).but(
        findings=tuple(sorted(set(findings), key=lambda it: (it.identity, it.to_text()))),
        scan_error=storable("; ".join(errors)) or None,
        no_manifests=not plan.targets and not errors,
        skipped=tuple(plan.skipped),
    )
    others = tuple(storable(it.lockfile) for it in plan.targets if not it.usual)
    if not space.project.all_manifests and (others or errors != usual_errors):
        beyond = ReportedOnly(
            lockfiles=others,
            scan_error=storable("; ".join(usual_errors)) or None,
            no_manifests=len(others) == len(plan.targets) and not usual_errors,
        )
        scan = scan.but(reported_only=beyond)
    allowlist = await space.repository.file_at(trunk, ALLOWLIST_FILE)
    return apply_allowlist(scan, allowlist, space.project.audit_exceptions, times.today())


def _blank(space: Workspace, commit: str) -> ProjectScan:
    return ProjectScan(project=space.project.name, stack=space.project.stack, commit=commit)


def site_of(space: Workspace, lockfile: str, ecosystem: Ecosystem, purpose: str) -> Scan:
    checkout = space.repository.checkout
    return Scan(
        lockfile=space.run.worktree / lockfile,
        ecosystem=ecosystem,
        owners_folders=() if space.is_confined else ((checkout / lockfile).parent, checkout),
        scratch=space.step.folder / f"{purpose}-{digest(lockfile)}",
        processes=space.step.processes,
        item_id=space.run.item_id,
        sandbox=space.sandbox,
    )
