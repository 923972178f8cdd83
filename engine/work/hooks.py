"""How a formation takes part in the queue's decisions, without the queue knowing it."""

from collections.abc import Sequence
from typing import TypeAlias

from engine.core.recording import Place
from engine.work.allowance import Cap, Held
from engine.work.conditions import Conditions
from stores.database import Tx
from stores.store import Store
from stores.work.items import WorkItem


class WorkHook:
    """Each method is called for every item, in the transaction that changes the item."""

    def admitting(self, tx: Tx, item: WorkItem) -> WorkItem:
        """The item as it should enter the queue, unless another formation queues it itself."""
        return item

    def started(self, tx: Tx, item: WorkItem) -> None:
        """Not called for a dry run."""

    def caps(self, tx: Tx, item: WorkItem) -> list[Cap]:
        """Further limits on its agents' spend. They hold a run, but never keep it queued."""
        return []

    def held(self, tx: Tx, item: WorkItem, held: Held, place: Place) -> None:
        """It was refused an agent, and is being parked."""

    def ended(self, tx: Tx, item: WorkItem, store: Store) -> None:
        """It has settled and cleaned up."""

    def has_due_work(self, tx: Tx, conditions: Conditions) -> bool:
        """Whether `queue_due_work` would queue anything, so that an engine is wanted."""
        return False

    def queue_due_work(self, tx: Tx, conditions: Conditions) -> None:
        """Called before the scheduler looks at the queue."""


WorkHooks: TypeAlias = Sequence[WorkHook]


def caps_on(tx: Tx, item: WorkItem, hooks: WorkHooks) -> list[Cap]:
    return [cap for hook in hooks for cap in hook.caps(tx, item)]
