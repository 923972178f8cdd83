"""Settling open items whose work has reached trunk by another road."""

from collections.abc import Sequence
from functools import partial

from engine.change.guards.bypass import has_bypassed
from engine.change.landing.trunk import Trunk
from engine.change.worktree.cleanup import delete_if_held
from engine.change.worktree.replay import find_preserved
from engine.change.worktree.spent_refs import (
    archive_branch,
    drop_attempts,
    leftovers,
    put_away,
    with_archived,
)
from engine.core import Change, StepContext
from engine.gateways.git import GitError, origin
from engine.gateways.git.watch import alarm_of
from engine.work import lifecycle, transitions
from engine.work.ledger import open_attempts
from stores import times
from stores.database import Tx
from stores.record import Record
from stores.settings.registry import Project
from stores.text import one_line
from stores.work import items
from stores.work.items import BranchCleanup, ItemFilter, Section, State, WorkItem
from stores.work.runs import Run


class SupersessionCheck(Record):
    item_id: str
    trunk_commit: str | None = None
    """The commit that holds its work, if one does."""
    explanation: str
    via: str | None = None
    """The linked item that landed it, in which case no proof is needed."""


def open_with_work(tx: Tx, project: str) -> list[WorkItem]:
    found = items.in_section(tx, Section.OPEN, ItemFilter(project=project))
    return [item for item in found if item.outcome.preservation_ref]


async def examine(trunk: Trunk, item: WorkItem, *, allowed: bool = False) -> SupersessionCheck:
    """`allowed` is the owner's `queue land`, which accepts work however it got to trunk."""
    if has_bypassed(item) and not allowed:
        why = "its work reached trunk without being landed, which is yours to accept or undo"
        return SupersessionCheck(item_id=item.id, explanation=why)
    try:
        commit, explanation = await _examine(trunk, item, item.outcome.preservation_ref or "")
    except GitError as error:
        commit, explanation = None, str(error)
    return SupersessionCheck(
        item_id=item.id, trunk_commit=commit, explanation=one_line(explanation)
    )


async def _examine(trunk: Trunk, item: WorkItem, ref: str) -> tuple[str | None, str]:
    repository = trunk.repository
    if await alarm_of(repository):  # A graft or a replace ref can make up any proof.
        return None, "the repository was altered while an agent ran"
    tip = await find_preserved(repository, ref, fetch=False)
    if tip is None:
        return None, f"{ref} cannot be found"
    published = await repository.branch_tip(ref) and await origin.last_seen(repository, ref)
    if published and not await repository.contains(tip, published):
        return None, f"{ref} differs here and on {repository.remote}"
    if item.state is not State.PRESERVED and item.started_at:
        committed = int(await repository.git.read("log", "-1", "--format=%ct", tip, "--"))
        if committed < int(item.started_at.timestamp()):
            return None, "it made no commit, so what it owes is its question or its fault"
    return await trunk.prove_holds(tip)


def with_earlier_tries(tx: Tx, examined: Sequence[SupersessionCheck]) -> list[SupersessionCheck]:
    """A follow-up that reaches trunk by another road settles what it took up, as landing does."""
    found = {one.item_id: one for one in examined}
    for one in (it for it in examined if it.trunk_commit and not it.via):
        for earlier in open_attempts(tx, items.get(tx, one.item_id).but(continues=())):
            known = found.get(earlier.id)
            if not (known and known.trunk_commit) and not has_bypassed(earlier):
                found[earlier.id] = one.but(
                    item_id=earlier.id, explanation="followed up", via=one.item_id
                )
    return list(found.values())


async def settle_superseded(
    step: StepContext, project: Project, trunk: Trunk, examined: Sequence[SupersessionCheck]
) -> list[Change]:
    """Delete the branches that are no longer needed, and return the changes that settle them."""
    proved = [one for one in examined if one.trunk_commit]

    async def clean_up(item_id: str) -> tuple[BranchCleanup, ...]:
        item = await step.read(partial(items.get, typed_id=item_id))
        branch = item.outcome.preservation_ref or item.outcome.task_branch
        if branch is None or item.state.section is not Section.OPEN:
            return ()
        landed = [one.item_id for one in proved]
        return await delete_if_held(step, trunk, branch, landed=landed, on_origin=project.publishes)

    changes: list[Change] = []
    for one in proved:
        cleanup = await step.journal.once(
            f"clean-{one.item_id}", tuple[BranchCleanup, ...], partial(clean_up, one.item_id)
        )
        # Trunk does not hold the branch of work that was reworked before it landed.
        superseded = one.via and _is_unheld(cleanup)
        archived = await archive_branch(step, trunk.repository, one.item_id) if superseded else None
        await drop_attempts(trunk.repository, [one.item_id])
        changes.append(partial(_settle, examined=one, cleanup=cleanup, archived=archived))
        if not one.via:
            spent = await step.read(partial(leftovers, landed_id=one.item_id))
            changes += await put_away(step, trunk.repository, spent)
    return changes


def _is_unheld(cleanup: tuple[BranchCleanup, ...]) -> bool:
    return any(not (it.remote or it.deleted) for it in cleanup)


def _is_passed_over(tx: Tx, item: WorkItem, landed_by: str | None) -> bool:
    """What landed went on from an earlier item than this one, and not from this one."""
    links, taken_up = [landed_by], set()
    while links:
        if (id_ := links.pop()) and id_ not in taken_up and (linked := items.find(tx, id_)):
            taken_up.add(id_)
            links += [linked.resumes, *linked.continues]
    return bool(landed_by and item.resumes) and item.has_substance and item.id not in taken_up


def _settle(
    tx: Tx, examined: SupersessionCheck, cleanup: tuple[BranchCleanup, ...], archived: Run | None
) -> None:
    item = items.get(tx, examined.item_id)
    if item.state.section is not Section.OPEN:
        return  # The owner got there first.
    via = f" via {examined.via}" if examined.via else ""
    outcome = with_archived(item.outcome.but(branch_cleanup=cleanup), archived)
    left_out = _is_unheld(cleanup) and _is_passed_over(tx, item, examined.via)
    superseded = partial(
        transitions.supersede,
        reason=f"superseded by {examined.trunk_commit}{via}" + ", which left it out" * left_out,
        disposition=outcome.but(
            landed_commit=examined.trunk_commit,
            superseded=True,
            landed_by=examined.via,
            left_out=left_out,
        ),
        now=times.now(),
    )
    lifecycle.change(tx, item.id, superseded)
