"""The rules of the merge queue. Pure.

Each entry is tried on trunk plus the entries ahead of it that have not failed. One that fails
keeps its place, and is passed over, until it is at the head: before then the fault may lie with
a change that will never land. Only the head lands, and only if trunk is still its parent.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from stores.work.merge_queue import EntryState, QueueEntry

Queue: TypeAlias = Mapping[str, QueueEntry]
"""By item."""

NARROWEST_WINDOW = 2
WIDEST_WINDOW = 16


@dataclass(frozen=True)
class Place:
    position: int
    """The head is 0."""
    stands: bool
    """What it was last built on is still what it would land on."""
    parent: str | None
    """What to build on. None for the head, which asks trunk, and while those ahead are unbuilt."""
    ahead: tuple[str, ...]
    """The items whose changes that commit holds, besides trunk."""

    @property
    def is_head(self) -> bool:
        return self.position == 0

    def may_build(self, window: int) -> bool:
        return self.is_head or (self.parent is not None and self.position < window)


def places(queue: Queue) -> dict[str, Place]:
    """In order."""
    in_line = [it for it in queue.items() if it[1].state is not EntryState.LEFT]
    found: dict[str, Place] = {}
    tip: str | None = None
    ahead: tuple[str, ...] = ()
    for position, (item_id, entry) in enumerate(sorted(in_line, key=lambda it: it[1].turn)):
        stands = entry.on_trunk if position == 0 else tip is not None and entry.parent == tip
        found[item_id] = Place(position, stands, tip, ahead)
        if stands and entry.state is EntryState.FAILED:
            tip = entry.parent
        else:
            tip, ahead = entry.candidate if stands else None, (*ahead, item_id)
    return found


def joined(queue: Queue, item_id: str) -> Queue:
    if item_id in places(queue):
        return queue
    last = max((entry.turn for entry in queue.values()), default=0)
    return {**queue, item_id: QueueEntry(turn=last + 1)}


def rebasing(queue: Queue, item_id: str, parent: str, is_trunk: bool) -> Queue:
    """The parent is also trunk if an entry that sits on trunk has the same one."""
    on_trunk = is_trunk or any(
        queue[it].on_trunk and queue[it].parent == parent for it in places(queue)
    )
    entry = QueueEntry(
        turn=queue[item_id].turn, state=EntryState.REBASING, parent=parent, on_trunk=on_trunk
    )
    return {**queue, item_id: entry}


def left(queue: Queue, item_id: str, landed: str | None = None) -> Queue:
    """Whatever was built on the commit that `landed` now sits on trunk."""
    after = {
        other: it.but(on_trunk=it.parent == landed) if landed else it for other, it in queue.items()
    }
    return after | {item_id: queue[item_id].but(state=EntryState.LEFT)}


def resized(window: int, *, landed: bool) -> int:
    """A failure wastes the gate runs behind it, so fewer are risked until landings resume."""
    return min(window + 1, WIDEST_WINDOW) if landed else max(window // 2, NARROWEST_WINDOW)
