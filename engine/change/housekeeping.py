"""Removing worktrees and branches that Foundry left behind and that hold nothing."""

from pathlib import Path

from engine.change.landing.trunk import Trunk
from engine.change.workspace import BRANCH_PREFIX, Workspace, live_worktrees
from engine.change.worktree import hand_edits
from engine.change.worktree.cleanup import delete_if_held
from engine.core import Mutator, Outcome, StepContext
from engine.gateways.git import GitError, Worktree
from stores.events import Payload
from stores.work import items


class ReadyForTidying(Payload):
    """The base of a verdict on a project. One that is not in order is left exactly as it is."""

    @property
    def found_in_order(self) -> bool:
        raise NotImplementedError


class CleanupBranches(Mutator[ReadyForTidying]):
    name = "Cleanup Branches"
    needs_item = True

    def accepts(self, payload: ReadyForTidying) -> bool:
        return payload.found_in_order

    async def run(self, payload: ReadyForTidying, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        trunk, notes = await space.trunk(fetch=False), []
        for path in list(await space.repository.checkouts())[1:]:
            try:
                reason = await _why_keep(step, trunk, path)
                if reason is None:
                    await space.repository.git.write("worktree", "remove", str(path))
            except GitError as error:
                reason = error.output
            notes.append(f"kept {path}: {reason}" if reason else f"removed {path}")
        for name in await space.repository.refs(f"refs/heads/{BRANCH_PREFIX}"):
            results = await delete_if_held(
                step, trunk, BRANCH_PREFIX + name, landed=(), on_origin=False
            )
            notes += [f"deleted {result.reference}" for result in results if result.deleted]
        return Outcome("; ".join(notes) or "nothing to tidy", output="\n".join(notes))

    def simulate(self, payload: ReadyForTidying, step: StepContext) -> Outcome:
        return Outcome("would remove spent worktrees and branches")


async def _why_keep(step: StepContext, trunk: Trunk, path: Path) -> str | None:
    if not path.is_relative_to(step.home.worktrees.resolve()):
        return "outside Foundry ownership"
    if path in await step.read(live_worktrees):
        return "owned by live work"
    if path in hand_edits.folders(step.home):
        return "the owner edits work there"
    if not path.exists():
        return None
    item = await step.read(lambda tx: items.find(tx, path.name))
    if item and item.is_unpreserved:
        return "holding unpreserved work"
    git = Worktree(trunk.repository, path).git
    elsewhere = ["--remotes", *([trunk.local] if trunk.local else [])]
    files = await git.read("status", "--porcelain", "--ignored", "--untracked-files=normal")
    if files or await git.read("rev-list", "-1", "HEAD", "--not", *elsewhere):
        return "holding unpreserved work"
    return None
