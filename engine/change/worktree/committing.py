"""Turning saved work into the commit that lands: made with the owner's hooks and signature."""

import re

from engine.change.guards.hazards import watch_of
from engine.change.workspace import Workspace
from engine.change.worktree.gate_view import show_only
from engine.gateways.gates import scaled
from engine.gateways.git import GitError
from engine.gateways.git.status import is_within
from stores.disk import api_keys
from stores.record import Record
from stores.text import shorten, storable
from stores.work.runs import TRAILER

_HOOK_SECONDS = 300
PROPOSAL = "commit-message"
"""The file, in the scratch folder, where an agent may word the message itself."""

_LONGEST_SUBJECT = 72
_LONGEST_BODY = 4000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_OUR_TRAILER = re.compile(rf"^{TRAILER}:.*$\n?", re.MULTILINE | re.IGNORECASE)


class CommitResult(Record):
    commit: str
    """If it was refused, the draft."""
    refusal: str | None = None
    by_hook: bool = False
    """A hook found fault with it. It did not hang, and the signing program did not fail."""


def hook_timeout(space: Workspace) -> float:
    return min(space.project.timeout, scaled(_HOOK_SECONDS))


async def make_commit(space: Workspace, draft: str, parent: str) -> CommitResult:
    """Leaves the worktree holding exactly the result, ready for the gates."""
    await watch_of(space).begin(space.run.item_id)
    committed, is_clean = CommitResult(commit=draft), False
    if draft != parent:
        await space.restore(draft)
        try:
            committed, is_clean = await _commit(space, draft, parent)
        except GitError as error:
            committed = CommitResult(
                commit=draft, refusal=storable(error.output), by_hook=error.status == 1
            )
    if not is_clean:
        await space.restore(committed.commit)
    await show_only(space, parent)
    return committed


async def _commit(space: Workspace, draft: str, parent: str) -> tuple[CommitResult, bool]:
    """Also says whether the worktree was seen to hold the commit with nothing to clear away."""
    worktree, message = space.worktree, await space.repository.message_of(draft)
    is_clean = False

    async def attempt() -> None:
        await worktree.detach_at(parent)
        await worktree.commit_staged(message, hook_timeout(space))

    async def stage_rewrites() -> bool:
        found = await worktree.differences("no")
        rewritten = [d.path for d in found if d.unstaged and not (d.nested and space.is_confined)]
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
        left = await worktree.differences()
        is_clean = all(it.untracked and is_within(it.path, space.never_lands) for it in left)
        if not all(it.untracked for it in left):
            await worktree.unstage_all()  # What the hook staged is in the commit already.
            if await stage_rewrites():
                await attempt()
    commit = await worktree.head()
    for path in await space.repository.changed_paths(draft, commit):
        if is_within(path, space.never_lands):
            await worktree.detach_at(draft)
            await worktree.unstage(space.never_lands, to=draft)
            raise GitError("commit", f"a hook added {path}, which must not land")
    return CommitResult(commit=commit), is_clean


def without_trailer(message: str) -> str:
    return _OUR_TRAILER.sub("", message)


def commit_message(text: str, item_id: str) -> str:
    text = api_keys.masked(_CONTROL.sub("", storable(text)))
    plain = without_trailer(text).strip() or "Change by Foundry"
    first, _, rest = plain.partition("\n")
    subject = shorten(first.strip(), _LONGEST_SUBJECT)
    body = shorten(rest.strip() if subject == first.strip() else plain, _LONGEST_BODY)
    return "\n\n".join(filter(None, [subject, body, f"{TRAILER}: {item_id}"])) + "\n"
