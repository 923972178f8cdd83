"""Making one auto-fix in a worktree, and checking all that can be checked short of the gates."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from types import NoneType

from engine.change.workspace import Workspace
from engine.change.worktree.committing import commit_message
from engine.change.worktree.setup import open_worktree, set_up
from engine.formations.dependencies.supply_chain.auditing import audit_change, site_of
from engine.formations.dependencies.supply_chain.fix_plan import FixAttempt, FixProgress
from engine.formations.dependencies.updates.holds import Holds, holds_at, permits
from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.discovery import inventory_at
from engine.gateways.ecosystems.inventory import Inventory, Scope
from engine.gateways.ecosystems.names import Ecosystem, canonical
from engine.gateways.ecosystems.versions import Move
from engine.gateways.fixers import Action, CannotPin, Manifests, Pin, fixer_for
from engine.gateways.scanners.common import failure
from engine.gateways.scanners.npm_audit import first_unaffected
from stores import times
from stores.errors import FoundryError
from stores.formats import limits
from stores.record import Record
from stores.reports.advisories import FixStatus, Vulnerability


def pins_for(ecosystem: Ecosystem, findings: Sequence[Vulnerability], holds: Holds) -> list[Pin]:
    """For each locked version, the release that fixes all of its advisories."""
    fixes: dict[str | None, list[str]] = {}
    for found in findings:
        fix = _within_its_hold(ecosystem, found, holds)
        fixes.setdefault(found.upgrade_from, []).extend(filter(None, [fix]))
    return [
        Pin(old=old, new=next(reversed(versions.ascending(ecosystem, new)), None))
        for old, new in fixes.items()
    ]


def _within_its_hold(ecosystem: Ecosystem, found: Vulnerability, holds: Holds) -> str | None:
    """npm proposes its newest release, where an older one may fix it as well."""
    hold, nearest = holds.on(ecosystem, found.package), first_unaffected(found)
    if hold and nearest and not found.fix_package and permits(hold, ecosystem, nearest):
        return nearest
    return found.fix_version


def overridden_hold(ecosystem: Ecosystem, package: str, pins: Sequence[Pin], holds: Holds) -> str:
    hold = holds.on(ecosystem, package)
    if hold and any(pin.new and not permits(hold, ecosystem, pin.new) for pin in pins):
        return f"it overrides the hold at {hold.max}, inside which no release is fixed"
    return ""


def violations(
    before: Inventory, after: Inventory, holds: Holds, exempt: Collection[str]
) -> Iterator[str]:
    """The moves that rule a change out. The packages in `exempt` may pass their holds."""
    for moved in before.moves_to(after):
        step = f"{moved.package} from {moved.old} to {moved.new}"
        if versions.is_below(moved.ecosystem, moved.new, moved.old):
            yield f"moved {step}, which is backwards"
        elif moved.kind is Move.MAJOR:
            yield f"moved {step}, which is a major"
    for scope in after.scopes:
        free = {canonical(scope.ecosystem, name) for name in exempt}
        for name, version, hold in holds.passed(before, scope):
            if name not in free:
                yield f"moved {name} to {version}, past its hold at {hold.max}"


class Draft(Record):
    commit: str
    provided: tuple[str, ...]
    left: tuple[Vulnerability, ...]
    """What its lockfile still has."""
    note: str


class Abandoned(Exception):
    def __init__(self, status: FixStatus, why: str) -> None:
        self.status = status
        self.why = why


async def draft(space: Workspace, progress: FixProgress, attempt: FixAttempt) -> Draft:
    """Raises Abandoned. Its reason reads on from the name of what was tried."""
    repository, base = space.repository, space.run.base
    stock = partial(inventory_at, repository, everything=bool(space.project.all_manifests))
    before = await stock(base)
    holds = await holds_at(repository, base, times.today())
    scope = next((each for each in before.scopes if each.lockfile == attempt.lockfile), None)
    if scope is None:
        raise Abandoned(
            FixStatus.APPLY_FAILED, f"could not read {attempt.lockfile} and its manifest"
        )
    pins = pins_for(scope.ecosystem, attempt.findings, holds) if attempt.package else []
    override = overridden_hold(scope.ecosystem, attempt.package or "", pins, holds)

    space = await set_up(await open_worktree(space), None)
    tree = await space.step.journal.once("move", str, partial(_move, space, scope, attempt, pins))
    if tree == await repository.tree_of(base):
        raise Abandoned(FixStatus.APPLY_FAILED, "changed nothing")
    exempt = [str(attempt.package)] if override else []
    for violation in violations(before, await stock(tree), holds, exempt):
        raise Abandoned(FixStatus.ROLLED_BACK, violation)

    left = await _rescan(space, progress, attempt, tree)
    message = _message(attempt, pins, progress.cleared(attempt, left))
    commit = await space.step.journal.once("commit", str, partial(_commit, space, tree, message))
    try:  # Only now, so that the gates run against the new versions.
        space = await set_up(space, space.project.setup_command)
    except FoundryError as error:
        raise Abandoned(FixStatus.ROLLED_BACK, f"broke the setup. {error}") from None
    return Draft(commit=commit, provided=space.run.provided, left=left, note=override)


async def _move(space: Workspace, scope: Scope, attempt: FixAttempt, pins: Sequence[Pin]) -> str:
    """Returns the tree. Nothing but the lockfile and its manifests gets into it."""
    root, once = space.run.worktree, space.step.journal.once
    paths = sorted(
        {scope.manifest, *(it for each in scope.dependencies for it in each.declared_in)}
    )

    async def read() -> dict[str, str]:
        return {path: limits.read(root / path, limits.BULK).decode() for path in paths}

    async def write(manifests: Manifests) -> None:
        for path, text in manifests.items():
            await asyncio.to_thread((root / path).write_bytes, text.encode())

    actions = _actions(await once("manifests", dict[str, str], read), attempt, pins)
    for number, action in enumerate(actions):
        if isinstance(action, tuple):
            await space.step.say(" ".join(action))
            site = site_of(space, scope.lockfile, scope.ecosystem, f"fix-{number}")
            if not (finished := await site.run(*action)).ok:
                raise Abandoned(FixStatus.APPLY_FAILED, f"failed: {failure(action[0], finished)}")
        else:
            await once(f"edit-{number}", NoneType, partial(write, action))
    await space.worktree.stage([scope.lockfile, *paths])
    return await space.worktree.staged_tree()


def _actions(manifests: Manifests, attempt: FixAttempt, pins: Sequence[Pin]) -> list[Action]:
    fixer = fixer_for(attempt.lockfile)
    assert fixer is not None, "ruled out before any attempt"
    try:
        return fixer.pin(manifests, attempt.package, pins) if attempt.package else [fixer.refresh]
    except CannotPin as error:
        raise Abandoned(FixStatus.APPLY_FAILED, f"is not possible: {error}") from None


async def _rescan(
    space: Workspace, progress: FixProgress, attempt: FixAttempt, tree: str
) -> tuple[Vulnerability, ...]:
    scan = await audit_change(space.but(commit=tree), [attempt.lockfile])
    if scan.scan_error:
        raise Abandoned(FixStatus.ROLLED_BACK, f"could not be scanned: {scan.scan_error}")
    known = {found.identity for found in progress.live}
    if new := sorted({found.cve for found in scan.findings if found.identity not in known}):
        raise Abandoned(FixStatus.ROLLED_BACK, f"brought in {', '.join(new)}")
    if not progress.cleared(attempt, scan.findings):
        raise Abandoned(FixStatus.ROLLED_BACK, "cleared nothing")
    return scan.findings


async def _commit(space: Workspace, tree: str, message: str) -> str:
    worded = commit_message(message, space.run.item_id)
    commit = await space.repository.record_commit(tree, space.run.base, worded)
    await space.restore(commit)
    return commit


def _message(attempt: FixAttempt, pins: Sequence[Pin], cleared: Sequence[Vulnerability]) -> str:
    subject = "chore: update dependency lockfile to latest compatible versions"
    if attempt.package:
        to = ", ".join(pin.new for pin in pins if pin.new)
        subject = f"chore(deps): bump {attempt.package}{to and f' to {to}'} (supply-chain auto-fix)"
    fixes = dict.fromkeys(f"Fixes {found.cve} in {found.package}." for found in cleared)
    return "\n".join([subject, "", *fixes])
