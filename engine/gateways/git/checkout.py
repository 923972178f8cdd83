"""Moving a branch that the owner may have checked out. Their files are never at risk."""

import asyncio
import os
from functools import partial
from pathlib import Path, PurePosixPath

from engine.gateways.git import origin, owner_hooks
from engine.gateways.git.commands import Git, GitError
from engine.gateways.git.config import own_git_dir
from engine.gateways.git.repository import Repository
from engine.gateways.git.status import differences, is_within, refresh_untouched
from engine.gateways.git.worktree_git import GitWithoutReplacements
from stores.text import storable

_UNDER_WAY = {
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
}
_INDEX_LOCK_TRIES = 10


async def obstacle(repository: Repository, branch: str, commit: str) -> str | None:
    """Why `branch` cannot be fast-forwarded to `commit` without disturbing the owner."""
    tip = await repository.branch_tip(branch)
    git = await _checked_out(repository, branch)
    if git is None or tip is None:
        return _being_rebased(repository, branch)
    admin = own_git_dir(git.directory)
    for name, operation in _UNDER_WAY.items():
        if (admin / name).exists():
            return f"{operation} is under way in {git.directory}"
    if not await _index_is_free(admin):
        return f"{admin / 'index.lock'} exists, so another git command is running or has crashed"
    listing = await repository.git.read_list("diff-tree", "-r", "-z", "--name-status", tip, commit)
    changed = set(listing[1::2])
    added = [path for how, path in zip(listing[::2], listing[1::2], strict=True) if how == "A"]
    dirty = {difference.path for difference in await differences(git)}
    overlap = {path for path in dirty if is_within(path, changed)}
    overlap |= {path for path in changed if is_within(path, dirty)}
    gone = {path.casefold(): path for path in changed.difference(added)}
    added = [path for path in added if not _is_respelling(git.directory, path, gone)]
    overlap |= {found for path in added if (found := _in_the_way(git.directory, path, changed))}
    if overlap:
        names = storable(", ".join(sorted(overlap)[:8]))
        return f"the landing changes {names}, which you have changed in {git.directory}"
    return None


async def fast_forward(repository: Repository, branch: str, commit: str) -> None:
    git = await _checked_out(repository, branch)
    complaint = f"{branch} did not move to {commit[:12]}"
    try:
        if git is None:
            await origin.fetch_from(repository, ".", f"{commit}:refs/heads/{branch}")
        else:
            await _merge(repository, git, branch, commit)
    except GitError as error:  # It may have moved all the same: a post-merge hook can time out.
        complaint = error.output
    tip = await repository.branch_tip(branch)
    if tip is None or not await repository.contains(tip, commit):
        raise GitError("merge", complaint)


async def _merge(repository: Repository, git: Git, branch: str, commit: str) -> None:
    merge = partial(
        git.write,
        *("merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash"),
        *("--no-verify-signatures", "--quiet", commit),
        settings=[f"branch.{branch}.mergeoptions="],
        # One would run what has just landed in the owner's checkout, which no sandbox may write.
        hooks=repository.git.confiner is None,
        relayed=await owner_hooks.may_exist(git),
    )
    try:
        await merge()
    except GitError:
        changed = await repository.changed_paths(f"refs/heads/{branch}", commit)
        if not await refresh_untouched(git, set(changed)):
            raise
        await merge()


async def _checked_out(repository: Repository, branch: str) -> Git | None:
    for path, its_branch in (await repository.checkouts()).items():
        if its_branch == branch and path.exists():
            git = GitWithoutReplacements(path, repository.git.lock)
            git.hook_variables = repository.git.hook_variables
            return git
    return None


def _being_rebased(repository: Repository, branch: str) -> str | None:
    """HEAD is detached meanwhile, so the branch looks free."""
    for pattern in ("rebase-*/head-name", "worktrees/*/rebase-*/head-name"):
        for note in repository.git_dir.glob(pattern):
            if note.read_bytes().strip() == f"refs/heads/{branch}".encode():
                return f"a rebase of {branch} is under way"
    return None


async def _index_is_free(admin: Path) -> bool:
    """Editors and shell prompts take the lock for an instant, all day long."""
    for _ in range(_INDEX_LOCK_TRIES):
        if not (admin / "index.lock").exists():
            return True
        await asyncio.sleep(0.1)
    return False


def _is_respelling(checkout: Path, new_path: str, changed: dict[str, str]) -> bool:
    """On a disk that ignores case, a file that is about to be renamed answers to both names."""
    old_path = changed.get(new_path.casefold())
    try:
        return old_path is not None and os.path.samestat(
            (checkout / old_path).lstat(), (checkout / new_path).lstat()
        )
    except OSError:
        return False


def _in_the_way(checkout: Path, new_path: str, changed: set[str]) -> str | None:
    """An ignored file, which `git status` does not list, where the landing puts something."""
    target = checkout / new_path
    below = target.rglob("*") if target.is_dir() and not target.is_symlink() else [target]
    for found in below:
        name, is_file = str(found.relative_to(checkout)), found.is_symlink() or found.is_file()
        if is_file and (found == target or name not in changed):
            return name
    for parent in map(str, PurePosixPath(new_path).parents):
        if (checkout / parent).is_file() and parent not in changed:
            return parent
    return None
