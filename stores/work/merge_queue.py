"""An item's entry in its project's merge queue. It is stored on the item, until that settles."""

from enum import StrEnum

from stores.events import Payload
from stores.record import Record


class EntryState(StrEnum):
    WAITING = "waiting"
    REBASING = "rebasing"
    GATING = "gating"
    PASSED = "passed"
    FAILED = "failed"
    """It is red, or it conflicts. That is its own fault only once nothing is ahead of it."""
    LEFT = "left"
    """It is out of the queue, and must take a slot again before it runs an agent."""


class QueueEntry(Record):
    turn: int
    """Entries land in this order."""
    state: EntryState = EntryState.WAITING
    parent: str | None = None
    """The commit that it is being tried on: trunk, or the candidate of an entry ahead."""
    on_trunk: bool = False
    """Trunk had the parent when last seen."""
    candidate: str | None = None
    """Its change, as one commit on the parent."""
    fault: str | None = None


class MergeQueueJoined(Payload):
    EVENT = "merge_queue_joined"

    position: int
    """The head is 1."""


class MergeQueueLeft(Payload):
    EVENT = "merge_queue_left"

    success: bool
    reason: str
