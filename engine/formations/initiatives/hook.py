"""An initiative hears of each item that ends, and queues the assessments that it is owed."""

from engine.formations.initiatives import results, wakes
from engine.work.conditions import Conditions
from engine.work.hooks import WorkHook
from stores.database import Tx
from stores.store import Store
from stores.work_item import WorkItem


class InitiativeHook(WorkHook):
    def ended(self, tx: Tx, item: WorkItem, store: Store) -> None:
        results.item_ended(tx, item, store)

    def has_due_work(self, tx: Tx, conditions: Conditions) -> bool:
        return bool(wakes.due(tx, conditions))

    def queue_due_work(self, tx: Tx, conditions: Conditions) -> None:
        wakes.request_due(tx, conditions)
