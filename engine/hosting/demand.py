"""Whether an engine is wanted. An idle engine and a command that might start one both ask this."""

from engine.change.worktree.pool_limits import surplus_slots
from engine.core import between_steps
from engine.formations.hooks import WORK_HOOKS
from engine.work import scheduler
from engine.work.conditions import Conditions
from stores.store import Store


async def has_work(store: Store) -> bool:
    if any(slot.is_idle for slot in await surplus_slots(store)):
        return True  # Deleting them may be what makes room for the work that waits.
    conditions = Conditions.of(store)
    return await store.db.read(
        lambda tx: between_steps.has_work(tx) or scheduler.has_work(tx, conditions, WORK_HOOKS)
    )
