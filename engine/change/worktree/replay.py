"""Carrying a change from one commit of trunk to another."""

from datetime import timedelta

from engine.change.workspace import Workspace
from engine.change.worktree import conflicts, hand_edits
from engine.core import Wait, Waiting
from engine.gateways.git import GitError, Repository, origin
from engine.gateways.git.worktree import Conflict
from stores.errors import FoundryError
from stores.text import counted
from stores.work.runs import OpenConflict

_BUNDLE = "bundle:"
_LONGEST_PAUSE = timedelta(seconds=30)


class ContinuationConflict(FoundryError):
    code = "continuation_conflict"

    def __init__(self, message: str, conflict: OpenConflict | None) -> None:
        super().__init__(message)
        self.conflict = conflict


async def find_preserved(repository: Repository, ref: str, *, fetch: bool) -> str | None:
    """The commit behind a preservation ref: a branch here or on origin, a commit, or a bundle."""
    if ref.startswith(_BUNDLE):
        return await _from_bundle(repository, ref.removeprefix(_BUNDLE), fetch)
    if found := await repository.branch_tip(ref) or await repository.resolve(ref):
        return found
    if fetch and await origin.exists(repository):
        return await origin.fetch(repository, ref)
    return await origin.last_seen(repository, ref)


async def continue_from(ref: str, space: Workspace) -> str:
    """Preserved work, as one commit on the base. Its own ref is left as it is."""
    repository, base = space.repository, space.run.base
    try:
        await hand_edits.hand_over(space.step.store, ref)
    except hand_edits.BeingEdited:
        reason = "waits for you to leave the shell or the editor that is open on its work"
        raise Waiting(Wait(reason, space.step.next_look(_LONGEST_PAUSE))) from None
    tip = await find_preserved(repository, ref, fetch=True)
    fork = tip and await _fork_of(space, tip)
    if not tip or not fork:
        raise FoundryError(f"The preserved work at {ref} is gone, or shares no history with trunk.")
    # Whatever the owner has added to the branch, its first commit says what it is for.
    message = await repository.message_of(
        [*(it.commit for it in await repository.commits(fork, tip)), tip][0]
    )
    whole = await repository.record_commit(await repository.tree_of(tip), fork, message)
    if fork == base:
        return whole
    try:
        return await repository.record_commit(await space.worktree.apply(whole), base, message)
    except Conflict as conflict:
        behind = counted(len(await repository.commits(tip, base)), "commit")
        raise ContinuationConflict(
            f"{ref} ({tip[:12]}) is {behind} behind trunk and does not rebase: {conflict}."
            " Resume this item to have an agent resolve that, or rebase the branch yourself.",
            await conflicts.describe(
                repository,
                conflict,
                work=whole,
                base=fork,
                onto=base,
                blocked=ContinuationConflict.code,
            ),
        ) from None


async def _fork_of(space: Workspace, tip: str) -> str | None:
    """Where the work left either trunk. The owner's unpushed commits are no part of it."""
    repository = space.repository
    fork = await repository.merge_base(space.run.base, tip)
    local = await repository.branch_tip(space.run.target)
    later = local and await repository.merge_base(local, tip)
    return later if fork and later and await repository.contains(later, fork) else fork


async def _from_bundle(repository: Repository, path: str, fetch: bool) -> str | None:
    try:
        listing = await repository.git.read("bundle", "list-heads", path)
    except GitError:
        return None
    heads = dict(line.split(" ", 1) for line in listing.splitlines())
    if len(heads) != 1:
        return None
    [(commit, name)] = heads.items()
    if fetch:
        await origin.fetch_from(repository, path, name)
    return await repository.resolve(commit)
