"""Controls that change an item's state. Given several ids, all take effect or none does."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from engine.change.workspace import repository_of
from engine.change.worktree.spent_refs import drop_attempts
from engine.control.owner import given_text, operator_origin, require_owner
from engine.core import claim
from engine.work import lifecycle, scheduler, transitions
from engine.work.conditions import Conditions
from stores import times
from stores.database import Tx
from stores.errors import FoundryError, InvalidInput
from stores.store import Store
from stores.work import items, runs
from stores.work.items import Section, State, WorkItem
from stores.work.runs import Run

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
    """Closing the lead of a piece closes all of it. Preserved work stays on its branch."""
    reason = given_text(reason, "The reason")
    if not reason.strip():
        raise InvalidInput("Closing needs a reason, for whoever looks at it later.")
    give_up = partial(
        transitions.close, reason=reason, origin=operator_origin(origin), now=times.now()
    )

    def close_piece(tx: Tx, item: WorkItem) -> WorkItem:
        piece = items.in_piece(tx, item.id)
        if closed_together(item, piece):  # A script may close each open item in turn.
            return item
        closed = give_up(item)
        if items.lead_of(piece).id == item.id:
            for other in piece:
                if other.id != item.id and other.state.section is Section.OPEN:
                    lifecycle.change(tx, other.id, give_up)
        return closed

    closed = await _apply(store, ids, close_piece)
    for item in closed:
        await _drop_attempts(store, item)
    return closed


def closed_together(item: WorkItem, piece: Sequence[WorkItem]) -> list[WorkItem]:
    """The other items that one `close` gave up along with this one."""
    closed = [it for it in piece if it.operator_action and it.operator_action.command == "close"]
    others = [it for it in closed if it.id != item.id and it.settled_at == item.settled_at]
    return others if item in closed else []


async def _drop_attempts(store: Store, closed: WorkItem) -> None:
    def read(tx: Tx) -> list[Run]:
        piece = items.in_piece(tx, closed.id)
        is_final = items.lead_of(piece).state.section is Section.SETTLED
        found = (runs.find(tx, it.id) for it in piece if is_final)
        return [run for run in found if run and run.attempt_commits]

    if kept := await store.db.read(read):
        with suppress(FoundryError, OSError):  # It is closed, even if its repository is gone.
            await drop_attempts(await repository_of(store, kept[-1]), [it.item_id for it in kept])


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
