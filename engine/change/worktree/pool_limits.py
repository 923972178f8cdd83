"""How much of the pool is worth keeping."""

import asyncio

from engine.change.worktree import pool
from engine.change.worktree.pool import Slot
from engine.gateways import disk
from engine.work.conditions import Conditions
from stores.dispatch import chains
from stores.errors import InvalidInput
from stores.store import Store

_MOST_IDLE = 8
"""On the host, unless more items than that may run at once."""


async def surplus_slots(store: Store, *, keep_idle: bool = True) -> list[Slot]:
    # Listed before the ledger is read, so that an item starting meanwhile cannot look finished.
    if not (slots := pool.every_slot(store.home)):
        return []
    live, conditions = await store.db.read(chains.items_under_way), Conditions.of(store)
    wanted = {it.folder_name for it in conditions.registry.projects if it.warm}
    most = max(_MOST_IDLE, conditions.pacing.max_running)
    keep_idle = keep_idle and not _is_short_of_disk(store)
    return pool.surplus(slots, live=live, wanted=wanted, most=most if keep_idle else 0)


async def trim_pool(store: Store) -> bool:
    """Returns whether anything went."""
    slots = await surplus_slots(store)
    for slot in slots:
        await asyncio.to_thread(slot.discard)
    return bool(slots)


def _is_short_of_disk(store: Store) -> bool:
    try:
        return disk.shortage([store.home.worktrees]) is not None
    except InvalidInput:  # The queue reports a floor that is not a number.
        return False
