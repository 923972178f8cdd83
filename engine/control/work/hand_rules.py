"""Which work its owner may open in a shell or an editor."""

from pathlib import Path

from engine.control.work.queue import Row
from stores.work.items import State, WorkItem


def refusal(row: Row, *, editing: bool = False) -> str | None:
    """Why nothing can be opened on it. Unless `editing`, a run's own worktree will do."""
    item = row.item
    if is_preserved(item):
        later = row.lead.id != item.id
        return f"The work of {item.id} has moved on, and is now {row.lead.id}." if later else None
    if worktree_of_its_run(item) and not editing:
        return None
    if item.state is State.RUNNING:
        return f"{item.id} is running. Stop it, and its work is yours to change."
    if item.state is State.LANDED:
        return f"{item.id} has landed, so its work is in the project's own checkout."
    return f"{item.id} has no worktree, and no preserved work."


def is_preserved(item: WorkItem) -> bool:
    ended = not item.state.is_live and item.state is not State.LANDED
    return ended and item.outcome.preservation_ref is not None


def worktree_of_its_run(item: WorkItem) -> Path | None:
    # Once it has gone back to the pool, the path may be another item's.
    folder = None if item.outcome.worktree_removed else item.outcome.worktree
    return Path(folder) if folder and Path(folder).is_dir() else None
