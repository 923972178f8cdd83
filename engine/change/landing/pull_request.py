"""Landing by pull request: offering a checked commit, and learning what became of it.

Gate output is left out of the description, since it may hold secrets.
"""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path

from engine.change.landing.outcomes import Landing
from engine.change.workspace import Workspace
from engine.change.worktree.cleanup import delete_if_held
from engine.change.worktree.committing import without_trailer
from engine.core import Wait, Waiting
from engine.gateways.forges import (
    ForgeError,
    ForgeUnavailable,
    PullRequestStatus,
    forge_for,
    forge_of,
    postable,
    postable_title,
)
from engine.gateways.git import origin
from engine.work import lifecycle, transitions
from stores.database import Tx
from stores.disk.files import write_atomically
from stores.dispatch import steps
from stores.formats import markdown
from stores.formats.markdown import code, section, table
from stores.work import items, runs
from stores.work.items import Disposition, LandBlocked, PullRequest, WorkItem
from stores.work.runs import TRAILER, GateResult

_LONGEST_PAUSE = timedelta(minutes=5)


def latest_review(tx: Tx, item: WorkItem) -> str:
    """Work that the owner lands was reviewed under the item that made it."""
    run = runs.find(tx, item.id)
    if run and run.review:
        return run.review
    return latest_review(tx, items.get(tx, item.resumes)) if item.resumes else ""


def description(
    item: WorkItem, message: str, review: str, remarks: str, gates: Sequence[GateResult]
) -> str:
    prose = partial(
        postable, worktree=Path(item.outcome.worktree) if item.outcome.worktree else None
    )
    unreviewed = "No agent reviewed this change."
    return markdown.paragraphs(
        prose(without_trailer(message)),
        section("Objective", prose(item.objective)),
        section("Review", prose(remarks), prose(review) or unreviewed),
        section("Gates", table(["Gate", "Command", "Result"], map(_row, gates)) or "None ran."),
        f"Opened by Foundry for {code(item.id)}.",
    )


def _row(gate: GateResult) -> list[str]:
    result = "passed" if gate.passed else f"failed, exit {gate.exit_code}"
    return [code(gate.name), code(gate.command), result + " (advisory)" * (not gate.required)]


async def already_proposed(space: Workspace) -> Landing | None:
    """By this run, before a restart."""
    found = await forge_for(space.project).pull_request_from(space.run.branch)
    return None if found is None else _awaiting(space, found)


async def require_no_earlier_proposal(space: Workspace) -> None:
    """The work it takes up may have one open: it was stopped, or never learnt of its success."""
    for branch in await space.step.read(partial(_earlier_branches, item=space.step.item)):
        found = await forge_for(space.project).pull_request_from(branch)
        if found and found.state == "OPEN":
            raise ForgeError(
                f"{found.url} is still open for this work. Merge it, or close it and land this."
            )


def _earlier_branches(tx: Tx, item: WorkItem) -> list[str]:
    branches = []
    for earlier in filter(None, [item.resumes, *item.continues]):
        if (run := runs.find(tx, earlier)) and run.has_work:
            branches.append(run.branch)
        if proposed := items.get(tx, earlier).outcome.pull_request:
            branches.append(proposed.branch)
        branches += _earlier_branches(tx, items.get(tx, earlier))
    return list(dict.fromkeys(branches))


async def trunk_on_origin(space: Workspace) -> str:
    branch = space.run.project.branch
    if tip := await origin.fetch(space.repository, branch):
        return tip
    remote = space.repository.remote
    raise ForgeError(f"{remote} has no {branch} to open a pull request against. Push it first.")


async def propose(
    space: Workspace, commit: str, gates: Sequence[GateResult], remarks: str
) -> Landing:
    """The commit is on origin already, as the run's branch."""
    run, body = space.run, space.step.folder / "pull-request.md"
    subject, _, message = (await space.repository.message_of(commit)).partition("\n")
    title = await asyncio.to_thread(postable_title, subject, run.worktree)
    review = await space.step.read(partial(latest_review, item=space.step.item))
    text = await asyncio.to_thread(description, space.step.item, message, review, remarks, gates)
    await asyncio.to_thread(write_atomically, body, text.encode())
    opened = await forge_for(space.project).open_pull_request(
        space.step.processes, head=run.branch, base=run.project.branch, title=title, body=body
    )
    return _awaiting(space, opened)


def wait_for_forge(space: Workspace, outage: ForgeUnavailable) -> Waiting:
    """The item steps aside with its worktree, and can be stopped meanwhile."""
    step = space.step

    def step_aside(tx: Tx) -> None:
        lifecycle.change(tx, step.item.id, transitions.step_aside)
        if waiting := steps.next_in(tx, step.chain_id):
            steps.save(tx, waiting.but(irrevocable=False))

    until = outage.until or step.next_look(_LONGEST_PAUSE)
    return Waiting(Wait(f"waits for its forge: {outage}", until, [space.saved, step_aside]))


def _awaiting(space: Workspace, status: PullRequestStatus) -> Landing:
    proposed = PullRequest(
        number=status.number, url=status.url, repo=space.project.repo, branch=space.run.branch
    )
    return Landing(blocked=LandBlocked.AWAITING_MERGE, pull_request=proposed)


async def result_of(space: Workspace, proposed: PullRequest) -> Landing | None:
    """None while it is open. Raises FoundryError if that cannot be told just now."""
    status = await forge_of(space.project, proposed).pull_request(proposed.number)
    if status.state == "OPEN":
        return None
    if status.state == "CLOSED":
        return _declined(proposed, "was closed without merging")
    if status.base_ref_name != space.run.project.branch:
        return _declined(proposed, f"was merged into {status.base_ref_name} instead")
    trunk, merge = await space.trunk(fetch=True), status.merge_commit
    if not (merge and await space.repository.resolve(merge) and await trunk.holds_on_origin(merge)):
        why = trunk.unreachable or "it is not there yet"
        raise ForgeError(
            f"it has merged, and {trunk.repository.remote}'s {trunk.branch} does not show it: {why}"
        )
    merged = proposed.but(merge_commit=merge)
    *earlier, last = await _our_part(space, merge)
    return Landing(commit=last, earlier=tuple(earlier), pushed=True, pull_request=merged)


def _declined(proposed: PullRequest, how: str) -> Landing:
    note = f"{proposed.url} {how}"
    return Landing(blocked=LandBlocked.PULL_REQUEST_CLOSED, note=note, pull_request=proposed)


async def _our_part(space: Workspace, merge: str) -> list[str]:
    """What a revert should undo. A rebase ends on whatever commit a reviewer added last."""
    trailer = f"--grep=^{TRAILER}: {space.run.item_id}$"
    ours = await space.repository.commits(space.run.base, merge, "--first-parent", trailer)
    return [each.commit for each in ours] or [merge]


async def clean_up_merged(space: Workspace, proposed: PullRequest, result: Landing) -> Disposition:
    """A merged branch goes, here and on origin. A closed one is the work, and stays."""
    disposition = space.step.item.outcome.but(land_blocked=result.blocked, pull_request=proposed)
    if result.commit is None:
        return disposition
    trunk, landed = await space.trunk(fetch=False), [space.run.item_id]
    remains = await origin.fetch(space.repository, proposed.branch) is not None
    delete = partial(delete_if_held, space.step, trunk, landed=landed)
    cleanup = await delete(proposed.branch, on_origin=remains)
    if (unpushed := disposition.preservation_ref) and unpushed != proposed.branch:
        cleanup += await delete(unpushed, on_origin=False)
    return disposition.but(
        landed_commit=result.commit, pushed=True, preservation_ref=None, branch_cleanup=cleanup
    )
