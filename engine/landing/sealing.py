"""Turning saved work into the commit that lands: made with the owner's hooks and signature."""

from engine.gateways.gates import scaled
from engine.gateways.git import GitError
from engine.gateways.git.status import is_within
from engine.landing.gate_view import show_only
from engine.landing.guards import watch_of
from engine.landing.workspace import Workspace
from stores.record import Record
from stores.text import storable

_HOOK_SECONDS = 300


class Sealed(Record):
    commit: str
    """If it was refused, the draft."""
    refusal: str | None = None


def hook_timeout(space: Workspace) -> float:
    return min(space.project.timeout, scaled(_HOOK_SECONDS))


async def seal(space: Workspace, draft: str, parent: str) -> Sealed:
    """Leaves the worktree holding exactly the result, ready for the gates."""
    await watch_of(space).begin()
    sealed = Sealed(commit=draft)
    if draft != parent:
        await space.restore(draft)
        try:
            sealed = await _commit(space, draft, parent)
        except GitError as error:
            sealed = Sealed(commit=draft, refusal=storable(error.output))
    await space.restore(sealed.commit)
    await show_only(space, parent)
    return sealed


async def _commit(space: Workspace, draft: str, parent: str) -> Sealed:
    worktree, message = space.worktree, await space.repository.message_of(draft)

    async def attempt() -> None:
        await worktree.detach_at(parent)
        await worktree.commit_staged(message, hook_timeout(space))

    async def stage_rewrites() -> bool:
        rewritten = [d.path for d in await worktree.differences("no") if d.unstaged]
        await worktree.stage(rewritten)
        return bool(rewritten)

    # A formatting hook rewrites files and may fail for it. Like a person, add them and try again.
    try:
        await attempt()
    except GitError:
        if not await stage_rewrites():
            raise
        await attempt()
    else:
        if await worktree.differences("no"):
            await worktree.unstage_all()  # What the hook staged is in the commit already.
            if await stage_rewrites():
                await attempt()
    commit = await worktree.head()
    for path in await space.repository.changed_paths(draft, commit):
        if is_within(path, space.never_lands):
            await worktree.detach_at(draft)
            await worktree.unstage(space.never_lands, to=draft)
            raise GitError("commit", f"a hook added {path}, which must not land")
    return Sealed(commit=commit)
