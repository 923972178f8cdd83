"""Putting a revision on top of its pull request, never with force.

What was checked is one commit on trunk. What is pushed has that very tree, and the pull request's
head for its first parent, so every commit that is there stays. Trunk, if it has moved, is merged in
by a commit of its own, which leaves the repair to be read by itself.
"""

from functools import partial

from engine.change.landing.land import MOST_REBASES, Offer, blocked, gate, push, red_after_rebase
from engine.change.landing.outcomes import Landing
from engine.change.landing.pull_request import wait_for_forge
from engine.change.owner import begin_landing
from engine.change.workspace import Workspace
from engine.change.worktree.committing import hook_timeout
from engine.gateways.forges import ForgeUnavailable, forge_of
from engine.gateways.git import Conflict, GitError, origin
from stores.errors import FoundryError, Refused
from stores.record import Record
from stores.work.items import LandBlocked
from stores.work.pull_requests import Revision


class _Tried(Record):
    ended: Landing | None = None
    moved_to: str = ""
    """Someone has pushed meanwhile."""


async def push_revision(space: Workspace, revision: Revision) -> Offer:
    offer, once = Offer.of(space), space.step.journal.once
    await space.step.say("pushing")
    for label in map(str, range(MOST_REBASES + 1)):
        commit = await once(f"on-top-{label}", str, partial(_on_top, space, revision, offer))
        tried = await once(f"push-{label}", _Tried, partial(_try, space, revision, commit))
        if tried.ended:
            return offer.but(ended=tried.ended)
        joined = await once(f"join-{label}", str, partial(_join, space, revision, offer, tried))
        if not joined:
            break
        offer = await gate(space, offer.but(candidate=joined), label)
        if offer.ended or red_after_rebase(offer.results, "", began_level=True):
            break
        revision = revision.but(head=tried.moved_to, level_tree=None)
    why = f"it does not fit what was pushed to #{revision.pull_request.number} meanwhile"
    return Offer.of(space).but(ended=blocked(LandBlocked.BRANCH_MOVED, why))


async def _on_top(space: Workspace, revision: Revision, offer: Offer) -> str:
    """The head itself, if there is nothing to add to it."""
    repository, parents = space.repository, [revision.head]
    record = partial(repository.record_signed, timeout=hook_timeout(space))
    tree = await repository.tree_of(offer.candidate)
    if tree == await repository.tree_of(revision.head):
        return revision.head
    if not await repository.contains(revision.head, offer.parent):
        parents.append(offer.parent)
        if revision.level_tree:
            message = f"Merge {space.run.project.branch} into {revision.pull_request.branch}\n"
            parents = [await record(revision.level_tree, parents, message)]
    if tree == revision.level_tree:
        return parents[0]
    return await record(tree, parents, await repository.message_of(offer.candidate))


async def _try(space: Workspace, revision: Revision, commit: str) -> _Tried:
    try:
        try:
            return await _push(space, revision, commit)
        except GitError as error:
            await _is_open(space, revision)  # Git cannot tell an outage from a refusal.
            tip = await origin.fetch(space.repository, revision.pull_request.branch)
            if tip != revision.head:
                return await _push(space, revision, commit)
            return _Tried(ended=blocked(LandBlocked.PUSH_FAILED, error.output))
    except ForgeUnavailable as error:
        raise wait_for_forge(space, error) from None
    except Refused:
        raise
    except FoundryError as error:
        return _Tried(ended=blocked(LandBlocked.PUSH_FAILED, str(error)))


async def _push(space: Workspace, revision: Revision, commit: str) -> _Tried:
    repository, proposed = space.repository, revision.pull_request
    awaited = Landing(blocked=LandBlocked.AWAITING_MERGE, pull_request=proposed)
    if commit == revision.head:  # If that has moved, it was pushed and the reply was lost.
        return _Tried(ended=awaited if revision == space.run.revision else awaited.but(head=commit))
    tip = await origin.fetch(repository, proposed.branch)
    if not (tip and await repository.contains(tip, commit)):  # Or a restart has come between.
        if not tip or not await _is_open(space, revision):
            return _Tried(ended=blocked(LandBlocked.PUSH_FAILED, f"#{proposed.number} has ended"))
        if tip != revision.head:
            return _Tried(moved_to=tip)
        await begin_landing(space)
        await push(space, repository, commit, proposed.branch)
    return _Tried(ended=awaited.but(head=commit))


async def _is_open(space: Workspace, revision: Revision) -> bool:
    proposed = revision.pull_request
    forge = forge_of(space.project, proposed)
    return (await forge.pull_request(proposed.number)).state == "OPEN"


async def _join(space: Workspace, revision: Revision, offer: Offer, tried: _Tried) -> str:
    """The offer with what has been pushed since, or nothing if the two conflict."""
    repository, message = space.repository, await space.repository.message_of(offer.candidate)
    their_tree = await repository.tree_of(tried.moved_to)
    theirs = await repository.record_commit(their_tree, revision.head, message)
    await space.restore(offer.candidate)
    try:
        tree = await space.worktree.apply(theirs)
    except Conflict:
        return ""
    joined = await repository.record_commit(tree, offer.parent, message)
    await space.restore(joined)
    return joined
