"""Controls that change an item's state. Given several ids, all take effect or none does."""

from collections.abc import Callable, Sequence
from functools import partial

from engine.control.owner import given_text, operator_origin, require_owner
from engine.core import claim
from engine.work import lifecycle, scheduler, transitions
from engine.work.conditions import Conditions
from stores import times
from stores.database import Tx
from stores.errors import InvalidInput
from stores.store import Store
from stores.work import items
from stores.work.items import State, WorkItem

_Control = Callable[[Tx, WorkItem], WorkItem]


async def hold(store: Store, ids: Sequence[str], origin: str | None = None) -> list[WorkItem]:
    return await _apply(store, ids, lambda _, item: transitions.hold(item, operator_origin(origin)))


async def release(store: Store, ids: Sequence[str], origin: str | None = None) -> list[WorkItem]:
    conditions = Conditions.of(store)

    def back_in_the_queue(tx: Tx, item: WorkItem) -> WorkItem:
        found = {id_: items.find(tx, id_) for id_ in item.depends_on}
        dead = [
            id_
            for id_, it in found.items()
            if not it or not (it.state.is_live or it.state is State.LANDED)
        ]
        released = transitions.release(item, operator_origin(origin), dead)
        return released.but(reason=scheduler.wait_reason(tx, released, conditions))

    return await _apply(store, ids, back_in_the_queue)


async def cancel(store: Store, ids: Sequence[str], origin: str | None = None) -> list[WorkItem]:
    by = operator_origin(origin)
    return await _apply(store, ids, lambda _, item: transitions.cancel(item, by, times.now()))


async def close(
    store: Store, ids: Sequence[str], reason: str, origin: str | None = None
) -> list[WorkItem]:
    """Preserved work stays on its branch."""
    reason = given_text(reason, "The reason")
    if not reason.strip():
        raise InvalidInput("Closing needs a reason, for whoever reads the ledger later.")
    by = operator_origin(origin)
    return await _apply(
        store, ids, lambda _, item: transitions.close(item, reason, by, times.now())
    )


async def stop(store: Store, ids: Sequence[str], origin: str | None = None) -> list[WorkItem]:
    """Records the request. The engine ends the processes, saves the work and settles the item."""

    def ask_to_stop(tx: Tx, item: WorkItem) -> WorkItem:
        asked = transitions.request_stop(item, operator_origin(origin))
        claim.wake(tx, item.root_event_id)
        return asked

    return await _apply(store, ids, ask_to_stop)


async def _apply(store: Store, ids: Sequence[str], control: _Control) -> list[WorkItem]:
    await require_owner(store)
    conditions = Conditions.of(store)

    def apply(tx: Tx) -> list[WorkItem]:
        distinct = dict.fromkeys(items.get(tx, id_).id for id_ in ids)
        changed = [lifecycle.change(tx, id_, partial(control, tx)) for id_ in distinct]
        scheduler.refresh_reasons(tx, conditions)
        return changed

    return await store.db.transaction(apply)
