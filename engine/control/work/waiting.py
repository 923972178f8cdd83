"""Controls on work that has not started: rewording it, and moving it up.

Each is one transaction, as the scheduler's starting an item is. So an item starts with its new
words, or the control is refused because it has started.
"""

from collections.abc import Sequence
from functools import partial

from engine.control.owner import operator_origin, require_owner, required_text
from engine.control.work import directions
from engine.control.work.directions import Direction
from engine.control.work.queue import row_of
from engine.formations.tasks.payloads import ExecutionRequested, request_of
from engine.work import lifecycle, transitions
from engine.work.payloads import ItemMovedUp, ItemReworded
from stores.database import Tx
from stores.errors import Refused
from stores.store import Store
from stores.work import items
from stores.work.items import Section, WorkItem


async def reword(store: Store, item_id: str, objective: str, origin: str | None = None) -> WorkItem:
    await require_owner(store)
    words, by = required_text(objective, "The objective"), operator_origin(origin)

    def apply(tx: Tx) -> WorkItem:
        item = items.get(tx, item_id)
        directions.require(Direction.EDIT, row_of(tx, item))
        request = request_of(tx, item)
        if not isinstance(request, ExecutionRequested) or request.prompt != item.objective:
            raise Refused(
                f"The objective of {item.id} is only the title of a longer text, such as an issue"
                " or a bucket's unit. Cancel it, change that text, and submit it again."
            )
        if words == item.objective:
            return item
        lifecycle.note(
            tx, item, ItemReworded(item_id=item.id, was=item.objective, now=words, by=by)
        )
        return lifecycle.change(tx, item.id, partial(transitions.reword, objective=words))

    return await store.db.transaction(apply)


async def move_up(store: Store, ids: Sequence[str], origin: str | None = None) -> list[WorkItem]:
    """They become the next of their lanes, in the order given."""
    await require_owner(store)
    by = operator_origin(origin)

    def apply(tx: Tx) -> list[WorkItem]:
        named = {item.id: item for item in (items.get(tx, id_) for id_ in ids)}
        for item in reversed(list(named.values())):
            directions.require(Direction.TOP, row_of(tx, item))
            lane = [it for it in items.in_section(tx, Section.QUEUED) if it.lane is item.lane]
            lifecycle.note(tx, item, ItemMovedUp(item_id=item.id, by=by))
            named[item.id] = lifecycle.change(tx, item.id, partial(transitions.move_up, lane=lane))
        return list(named.values())

    return await store.db.transaction(apply)
