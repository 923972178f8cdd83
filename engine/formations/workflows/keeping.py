"""Holding on to what each node left. The run's branch moves on, and a rewind may want it back."""

from engine.change.workspace import Workspace
from engine.change.worktree.saving import save_work
from stores.work.runs import ATTEMPT_REFS


async def save_and_keep(space: Workspace) -> Workspace:
    space = await save_work(space)
    await keep(space)
    return space


async def keep(space: Workspace) -> None:
    """A ref holds its commit, for as long as one would hold an attempt's."""
    if space.run.has_work:
        ref = f"{ATTEMPT_REFS}{space.run.item_id}/node-{space.commit[:12]}"
        await space.repository.git.write("update-ref", ref, space.commit)
