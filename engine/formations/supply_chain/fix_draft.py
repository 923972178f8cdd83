"""Making one auto-fix in a worktree, and checking all that can be checked short of the gates."""

import asyncio
from collections.abc import Sequence
from functools import partial
from types import NoneType

from engine.formations.dependencies.holds import holds_at
from engine.formations.supply_chain.auditing import audit_change, site_of
from engine.formations.supply_chain.fix_limits import overridden_hold, oversteps, pins_for
from engine.formations.supply_chain.fix_plan import Attempt, Progress
from engine.gateways.ecosystems.discovery import inventory_at
from engine.gateways.ecosystems.inventory import Scope
from engine.gateways.fixers import Action, CannotPin, Manifests, Pin, fixer_for
from engine.gateways.scanners.site import failure
from engine.landing.message import commit_message
from engine.landing.provisions import open_worktree, provide
from engine.landing.workspace import Workspace
from stores import limits, times
from stores.advisories import Finding, FixStatus
from stores.errors import FoundryError
from stores.record import Record


class Draft(Record):
    commit: str
    provided: tuple[str, ...]
    left: tuple[Finding, ...]
    """What its lockfile still has."""
    note: str


class Abandoned(Exception):
    def __init__(self, status: FixStatus, why: str) -> None:
        self.status = status
        self.why = why


async def draft(space: Workspace, progress: Progress, attempt: Attempt) -> Draft:
    """Raises Abandoned. Its reason reads on from the name of what was tried."""
    repository, base = space.repository, space.run.base
    before = await inventory_at(repository, base)
    holds = await holds_at(repository, base, times.today())
    scope = next((each for each in before.scopes if each.lockfile == attempt.lockfile), None)
    if scope is None:
        raise Abandoned(
            FixStatus.APPLY_FAILED, f"could not read {attempt.lockfile} and its manifest"
        )
    pins = pins_for(scope.ecosystem, attempt.findings, holds) if attempt.package else []
    override = overridden_hold(scope.ecosystem, attempt.package or "", pins, holds)

    space = await provide(await open_worktree(space), None)
    tree = await space.step.journal.once("move", str, partial(_move, space, scope, attempt, pins))
    if tree == await repository.tree_of(base):
        raise Abandoned(FixStatus.APPLY_FAILED, "changed nothing")
    exempt = [str(attempt.package)] if override else []
    for overstep in oversteps(before, await inventory_at(repository, tree), holds, exempt):
        raise Abandoned(FixStatus.ROLLED_BACK, overstep)

    left = await _rescan(space, progress, attempt, tree)
    message = _message(attempt, pins, progress.cleared(attempt, left))
    commit = await space.step.journal.once("commit", str, partial(_commit, space, tree, message))
    try:  # Only now, so that the gates run against the new versions.
        space = await provide(space, space.project.setup_command)
    except FoundryError as error:
        raise Abandoned(FixStatus.ROLLED_BACK, f"broke the setup. {error}") from None
    return Draft(commit=commit, provided=space.run.provided, left=left, note=override)


async def _move(space: Workspace, scope: Scope, attempt: Attempt, pins: Sequence[Pin]) -> str:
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


def _actions(manifests: Manifests, attempt: Attempt, pins: Sequence[Pin]) -> list[Action]:
    fixer = fixer_for(attempt.lockfile)
    assert fixer is not None, "ruled out before any attempt"
    try:
        return fixer.pin(manifests, attempt.package, pins) if attempt.package else [fixer.refresh]
    except CannotPin as error:
        raise Abandoned(FixStatus.APPLY_FAILED, f"is not possible: {error}") from None


async def _rescan(
    space: Workspace, progress: Progress, attempt: Attempt, tree: str
) -> tuple[Finding, ...]:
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


def _message(attempt: Attempt, pins: Sequence[Pin], cleared: Sequence[Finding]) -> str:
    subject = "chore: update dependency lockfile to latest compatible versions"
    if attempt.package:
        to = ", ".join(pin.new for pin in pins if pin.new)
        subject = f"chore(deps): bump {attempt.package}{to and f' to {to}'} (supply-chain auto-fix)"
    fixes = dict.fromkeys(f"Fixes {found.cve} in {found.package}." for found in cleared)
    return "\n".join([subject, "", *fixes])
